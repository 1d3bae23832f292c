# spark-submit jobs/thresholds.py --config conf/thresholds.yaml
input: out/people/records.parquet
pairs: out/people/pairs.parquet
id_col: id
label_col: person
weak_links: 0.5
output: out/results
dataset: people
gates:
  - best_bcubed_f1 >= 0.8
