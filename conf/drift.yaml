# spark-submit jobs/drift.py --config conf/drift.yaml
# `make demo` writes this input. Here one half of it stands for the rows of another night.
input: out/demo/digits.parquet
input_where: id % 2 = 1
baseline: out/demo/digits.parquet
baseline_where: id % 2 = 0
cluster_col: prediction
features_col: pixels

output: out/demo/results
dataset: digits-drift
gates:
  - population_stability <= 0.1
  - outlier_share <= 0.1
