# spark-submit jobs/assign_ids.py --config conf/assign_ids.yaml
# `make demo` writes this input. Add --new-baseline the first time, to begin the registry.
input: out/demo/digits.parquet
id_col: id
cluster_col: prediction

output: out/demo/results
dataset: digits
gates:
  - changed_id_share <= 0.02
