# spark-submit jobs/compare.py --config conf/compare.yaml
# `make demo` writes this input. For an earlier run in its own table, add `baseline: PATH`.
input: out/demo/digits.parquet
id_col: id
baseline_col: k8
cluster_col: prediction
label_col: digit

output: out/demo/results
dataset: digits
