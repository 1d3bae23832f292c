"""Which options change the meaning of which metric. No Spark is needed."""

import json
from pathlib import Path

import pandas as pd
import pytest

from spark_clustereval.cli.flags import add_output_options, add_source
from spark_clustereval.cli.main import JOBS
from spark_clustereval.cli.parser import Parser
from spark_clustereval.definitions import METRICS, SWEEP_RESULTS
from spark_clustereval.runs.history.comparability import caveats, conflicts, settings_of

EVERY_METRIC = [*METRICS, *SWEEP_RESULTS, "purity_change"]
CHANGED_SINCE_FORMAT_1 = {"silhouette_chance", "n_drifted_clusters", "recommended_k"}


def comparable(metric, then, now, job="evaluate", sliced=False):
    return not conflicts(metric, settings_of(job, then), settings_of(job, now), sliced)


@pytest.mark.parametrize(
    ("change", "changed", "unchanged"),
    [
        ({"distance": "cosine"}, "silhouette_macro recommended_k", "bcubed_f1 sse elbow_k"),
        ({"beta": 2.0}, "bcubed_fbeta bcubed_fbeta_change", "bcubed_f1"),
        ({"include_self": False}, "bcubed_recall_macro", "purity best_cluster_recall_macro"),
        ({"label_col": "genus"}, "purity n_classes n_unlabelled", "silhouette n_clusters"),
        ({"min_class_size": 2.0}, "bcubed_f1 rand", "sse n_rows"),
        ({"weight_col": "w"}, "purity sse split_rate largest_cluster_share", "n_rows"),
        ({"noise_label": ["-1"]}, "purity sse n_clusters n_unclustered", "n_rows"),
        ({"feature_cols": ["x"]}, "silhouette sse elbow_k", "purity n_clusters"),
        ({"threshold": 0.2}, "bcubed_f1 n_unclustered", "n_rows"),
        ({"overlapping": True}, "bcubed_f1 n_rows", ""),
        ({"design": "uniform"}, "n_classes n_unlabelled", "bcubed_f1 pairwise_recall"),
        ({"ks": [2, 3]}, "recommended_k elbow_clarity", "silhouette"),
    ],
)
def test_an_option_separates_only_the_metrics_that_it_changes(change, changed, unchanged):
    assert [name for name in changed.split() if comparable(name, {}, change)] == []
    assert [name for name in unchanged.split() if not comparable(name, {}, change)] == []


@pytest.mark.parametrize(
    ("then", "now"),
    [
        ({}, {"seed": 1, "tolerance": 0.1, "method": "sampled", "engine": "sql"}),
        ({"id_col": "id"}, {"id_col": ["source", "id"], "truth_id_col": ["s", "i"]}),
        ({"noise_label": "-1"}, {"noise_label": ["-1"]}),
        ({"noise_label": None}, {"noise_label": ["-3", "-2.0", "-1"]}),
        ({"higher_is_closer": True}, {}),
        ({"unclustered": "error"}, {}),
        ({"noise_label": ["-1", "-2"]}, {"noise_label": ["-2", "-1"]}),
        (
            {"feature_cols": ["x", "y"], "label_col": "a"},
            {"feature_cols": ["Y", "x"], "label_col": "A"},
        ),
        ({"distance": "euclidean", "min_class_size": 1}, {"distance": None, "min_class_size": 1.0}),
        ({"design": "uniform"}, {"design": "by_size", "draws_col": "hits", "unlabelled": "drop"}),
        ({}, {"invalid_features": "drop", "unlabelled": "singletons"}),
        ({"unclustered": "error"}, {"unclustered": "drop"}),
    ],
)
def test_options_that_leave_every_meaning_alone(then, now):
    assert [name for name in EVERY_METRIC if not comparable(name, then, now)] == []


def test_two_policies_that_both_accept_rows_must_be_equal():
    assert not comparable("purity", {"unlabelled": "drop"}, {"unlabelled": "singletons"})
    assert comparable("sse", {"unlabelled": "drop"}, {"unlabelled": "singletons"})
    policies = {"unclustered": "drop"}, {"unclustered": "one_cluster"}
    assert not comparable("sse", *policies)
    assert comparable("n_rows", *policies)
    assert not comparable("n_rows", *policies, sliced=True)


def test_an_estimate_of_the_whole_table_is_not_a_score_of_the_labelled_rows():
    labelled = {"unlabelled": "drop"}
    assert not comparable("bcubed_f1", labelled, labelled | {"design": "uniform"})


@pytest.mark.parametrize("other", [{"noise_label": []}, {"unclustered": "one_cluster"}])
def test_the_default_for_noise_matters_only_if_there_was_noise(other):
    for noise in (0, 1):
        default = settings_of("evaluate", {}) | {"counts": {"n_unclustered": noise}}
        runs = [default, settings_of("evaluate", other)]
        for then, now in (runs, runs[::-1]):
            assert bool(conflicts("purity", then, now)) == bool(noise)


def test_the_default_for_noise_equals_the_policy_that_it_follows():
    usual = {"purity": "singletons", "silhouette": "no_credit", "sse": "drop"}
    usual["v_measure"] = "one_cluster"
    for metric, policy in usual.items():
        found = [p for p in usual.values() if comparable(metric, {}, {"unclustered": p})]
        assert found == [policy]


def test_a_recommended_k_depends_on_the_score_that_ranks():
    for sweep in ({"metric": "purity", "features_col": "x"}, {}):
        then, now = (sweep | {"label_col": name} for name in "ab")
        assert not comparable("recommended_k", then, now, "sweep")
    then, now = ({"features_col": "x", "label_col": name} for name in "ab")
    assert comparable("recommended_k", then, now, "sweep")


def test_a_comparison_goes_by_the_baseline_column():
    then = {"cluster_col": "c", "baseline": "monday"}
    same = {"baseline": "tuesday", "baseline_col": "c"}
    assert comparable("split_rate", then, then | same, "compare")
    assert not comparable("split_rate", then, then | {"unclustered": "singletons"}, "compare")
    assert not comparable("purity_change", then, then | {"baseline_col": "b"}, "compare")


def test_other_filters_and_policies_are_mentioned():
    then, now = (
        settings_of("evaluate", options)
        for options in ({"truth_where": "a > 1"}, {"invalid_features": "drop"})
    )
    filters = "truth_where differs"
    assert caveats("purity", then, now) == [filters]
    assert caveats("sse", then, now) == [
        filters,
        "invalid_features was 'error' and is now 'drop'",
    ]


@pytest.mark.parametrize(
    ("job", "flags"),
    [
        ("evaluate", "--label-col=label --feature-cols=x --id-col=id"),
        ("compare", "--label-col=label --baseline-col=earlier"),
        ("sweep", "--cluster-cols=2=label,3=prediction --feature-cols=x"),
    ],
)
def test_runs_of_format_version_1_agree_with_the_same_flags_today(job, flags):
    runs = pd.read_parquet(Path(__file__).parents[1] / "fixtures" / "format-1" / "runs")
    (stored,) = runs[runs.job == job].options
    parser = Parser(job, None)
    add_source(parser, "input", "rows")
    JOBS[job].add_options(parser)
    add_output_options(parser)
    then = settings_of(job, json.loads(stored), format_version=1, version="0.1.0")
    then |= {"counts": {"n_unclustered": 0}}
    now = settings_of(job, vars(parser.parse(flags.split())))
    for metric in set(EVERY_METRIC) - CHANGED_SINCE_FORMAT_1:
        assert conflicts(metric, then, now) + caveats(metric, then, now) == []
