# spark-submit jobs/thresholds.py --config conf/thresholds.yaml
input: out/people/records.parquet
pairs: out/people/pairs.parquet
id_col: id
label_col: person
thresholds: [0.5]
weak_links: 0.5
output: out/results
dataset: people
gates:
  - bcubed_f1_adjusted >= 0.5
