# spark-submit jobs/evaluate.py --config conf/evaluate.yaml --new-baseline
# Leave out --new-baseline after the first run, so that the drop gate compares with the run before.
# Every flag is a key here, and a flag overrides its key. `make demo` writes this input.
input: out/demo/digits.parquet
cluster_col: prediction
label_col: digit
features_col: pixels
id_col: id

distance: euclidean
tolerance: 0.002

output: out/demo/results
dataset: digits
tables: [per_class, merge_candidates]
gates:
  - bcubed_f1_adjusted >= 0.5
  - bcubed_f1_adjusted drop <= 0.02
