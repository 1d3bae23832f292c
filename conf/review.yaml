# spark-submit jobs/review.py --config conf/review.yaml --sheet review.xlsx
# spark-submit jobs/review.py --config conf/review.yaml --answers review.xlsx
input: out/people/clusters.parquet
id_col: id
show_cols: [name, city, born]
size: 400
output: out/results
dataset: people
gates:
  - review_match_share >= 0.5
  - bcubed_precision >= 0.8
