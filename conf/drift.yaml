# spark-submit jobs/drift.py --config conf/drift.yaml
# `make demo` writes this input. Here one half of it stands for the rows of another night.
input: out/demo/digits.parquet
input_where: id % 2 = 1
baseline: out/demo/digits.parquet
baseline_where: id % 2 = 0
cluster_col: prediction
features_col: pixels
# The report shows example rows by their ids. With text_col or cols it names the clusters too.
id_col: id

output: out/demo/results
dataset: digits-drift
gates:
  # A new topic spread over several clusters can pass the other two gates.
  - new_topic_share <= 0.02
  - population_stability <= 0.1
  - outlier_share <= 0.1
