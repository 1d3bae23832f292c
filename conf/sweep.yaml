# spark-submit jobs/sweep.py --config conf/sweep.yaml
# `make demo` writes this input. To score existing columns instead: `cluster_cols: [k2, k3, k4]`.
input: out/demo/digits.parquet
features_col: pixels
label_col: digit
estimator: kmeans
ks: [8-10, 12]

output: out/demo/results
dataset: digits
