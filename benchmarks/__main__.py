"""python -m benchmarks [NAME ...] prints rows of the tables in docs/performance.md."""

import os
import sys

from benchmarks import (
    accuracy,
    advice,
    chance,
    comparison_slices,
    components,
    default_calls,
    entity_resolution,
    evaluation,
    groups,
    link_errors,
    link_rules,
    public_data,
    sampled_truth,
    scale,
    silhouette_shapes,
    stored_runs,
    with_labels,
    without_labels,
)

GENERATED = [
    default_calls.default_scores,
    default_calls.default_reports,
    default_calls.reports_on_5000_clusters,
    default_calls.default_job,
    default_calls.other_silhouettes,
    default_calls.the_curve,
    with_labels.topics,
    with_labels.entities,
    with_labels.breakdowns,
    with_labels.overlapping,
    with_labels.overlapping_10m,
    sampled_truth.class_sample_coverage,
    without_labels.blobs,
    without_labels.embeddings,
    without_labels.exact,
    without_labels.gower,
    without_labels.dbcv,
    without_labels.noise,
    without_labels.ten_columns,
    silhouette_shapes.wide_rows,
    silhouette_shapes.real_embeddings,
    silhouette_shapes.many_partitions,
    silhouette_shapes.many_clusters,
    silhouette_shapes.report_on_many_clusters,
    evaluation.report_on_blobs,
    evaluation.report_on_entities,
    evaluation.report_on_small,
    evaluation.second_question,
    evaluation.evaluate_beside_the_release,
    evaluation.report_beside_a_commit,
    evaluation.descriptions,
    advice.planted_faults,
    advice.cost_of_advice,
    groups.groups_with_labels,
    groups.groups_with_features,
    groups.paired_coverage,
    groups.drift,
    groups.drift_beside_the_release,
    groups.cost_of_new_topics,
    entity_resolution.thresholds,
    link_errors.link_errors,
    link_rules.decisions,
    link_rules.component_past_the_size,
    link_rules.febrl4,
    comparison_slices.comparison_slices,
    entity_resolution.giant_component,
    entity_resolution.long_ids,
    entity_resolution.ceaf_on_misplaced_rows,
    components.many_pairs,
    components.forced_rounds,
    components.chains,
    entity_resolution.review_coverage,
    stored_runs.beside_stored_runs,
    stored_runs.thresholds_on_eight_records,
    accuracy.coverage,
    accuracy.cluster_coverage,
    accuracy.row_errors,
    chance.cost_of_chance,
    accuracy.sql_errors,
    scale.worker_memory,
    scale.ten_times_the_rows,
    scale.billion_rows,
]
PUBLIC = [
    public_data.known_scores,
    public_data.circles,
    public_data.conll,
    public_data.conll_documents,
    public_data.patentsview,
    public_data.sweeps,
    accuracy.birch1_error,
    entity_resolution.febrl3,
    entity_resolution.suspects,
    entity_resolution.paired_changes,
]

# These run only when they are named.
ALONE = [components.graphframes, link_rules.largest_task]
by_name = {benchmark.__name__: benchmark for benchmark in [*GENERATED, *PUBLIC, *ALONE]}
default = [each.__name__ for each in GENERATED + (PUBLIC if "PUBLIC_DATA" in os.environ else [])]
if not set(sys.argv[1:]) <= by_name.keys():
    sys.exit(f"The benchmarks are: {', '.join(by_name)}")
for name in sys.argv[1:] or default:
    print(f"\n{name}", flush=True)
    by_name[name]()
