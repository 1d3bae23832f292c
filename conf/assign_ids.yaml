# spark-submit jobs/assign_ids.py --config conf/assign_ids.yaml
# `make demo` writes this input. Add --new-baseline the first time, to begin the registry.
input: out/demo/digits.parquet
id_col: id
cluster_col: prediction

output: out/demo/results
dataset: digits
gates:
  # Records have moved between entities. Lift it for one run to accept a new model.
  - changed_id_share <= 0.02
  # The load was partial. Keep the bound below the share of your smallest source.
  - missing_record_share <= 0.05
  # The matcher has passed over the new records. Set the bound to about half of your usual share.
  - arrival_link_share >= 0.2
  # A common value, such as a blank name, has chained strangers together.
  - largest_cluster_size rise <= 100%
