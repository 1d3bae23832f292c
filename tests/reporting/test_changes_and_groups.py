"""The claims of the pages on a comparison and on groups, against counts made from the rows."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest

import spark_clustereval as ce
from spark_clustereval.options import BreakdownOptions, TableOptions
from spark_clustereval.reporting.change_records import tally_and_largest
from spark_clustereval.reporting.changed_clusters import change_tables
from spark_clustereval.reporting.comparisons import of_comparison
from spark_clustereval.reporting.group_spread import score_text
from tests.support.changes import verdicts_by_brute_force
from tests.support.oracles import row_silhouettes


@pytest.mark.parametrize(
    ("options", "labels_needed"),
    [
        ({"unlabelled": "drop", "weight_col": "weight"}, 2),
        ({"design": "uniform"}, 1),
    ],
)
@pytest.mark.slow
def test_right_and_wrong_changes_against_every_pair(spark, options, labels_needed):
    random = np.random.default_rng(0)
    labels = random.integers(0, 70, 240)
    table = pd.DataFrame({"label": [f"c{n}" if n % 3 else None for n in labels]})
    for run in ("new", "old"):
        table[run] = np.where(random.random(240) < 0.8, labels, random.integers(0, 70, 240))
        table.loc[random.random(240) < 0.08, run] = -1
    table["weight"] = random.integers(0, 3, 240) if "weight_col" in options else 1
    rows = table.astype(object).where(table.notna(), None).to_numpy().tolist()
    df = spark.createDataFrame(rows, "label string, new long, old long, weight long")
    change = ce.compare(df, cluster_col="new", baseline_col="old", label_col="label", **options)
    tally, _ = tally_and_largest(change_tables(change), 1)
    repeated = table.loc[table.index.repeat(table.weight)]
    expected = Counter(verdicts_by_brute_force(repeated, labels_needed))
    assert len(expected) >= 6
    assert {(row.kind, row.verdict): row.changes for row in tally} == expected


def test_without_labels_a_change_has_records_but_no_verdict(spark):
    df = spark.range(0, 4, 1, 1).selectExpr("id div 2 AS prediction", "0 AS old")
    section = of_comparison(ce.compare(df, baseline_col="old"), TableOptions())
    assert "1 split, and 0 new clusters merged" in section.answer[1]
    assert "give id_col to compare(), or show_cols to report()" in " ".join(section.findings)
    [[records]] = section.tables[0].records
    assert records.title == "The split of “0”"
    assert records.cells[1:] == [["0", "0", "2"], ["0", "1", "2"]]


@pytest.mark.parametrize(
    ("cluster", "opening", "paragraphs"),
    [
        ("label", "Of 2 groups, 2 are perfect. The mean BCubed F1 of a group is 1.", 1),
        (
            "id",
            "Of 2 groups, none is perfect. The mean BCubed F1 of a group is 0.500. The score is "
            "below 0.9 in 2 groups.",
            3,
        ),
    ],
)
def test_the_opening_on_groups_that_all_tie(spark, cluster, opening, paragraphs):
    df = spark.range(0, 6, 1, 1).selectExpr("id", "id % 2 AS part", "0 AS label")
    df = df.withColumn("prediction", df[cluster])
    evaluation = ce.Evaluation(df, label_col="label", group_col="part", metrics=["bcubed_f1"])
    first, *others = evaluation.states.section(BreakdownOptions()).answer
    assert (first, 1 + len(others)) == (opening, paragraphs)
    assert all("among" in sentence.lower() for sentence in others)


@pytest.mark.slow
def test_groups_with_only_features_open_to_their_worst_fitting_rows(spark):
    random = np.random.default_rng(0)
    table = pd.DataFrame({"part": np.repeat([0, 1, 2], [30, 6, 4]), "x": random.random(40)})
    table = table.assign(id=table.index, prediction=table.index % 2 * (table.part < 2))
    df = spark.createDataFrame(table).selectExpr("*", "array(x) AS features")
    evaluation = ce.Evaluation(df, features_col="features", group_col="part", id_col="id")
    section = evaluation.states.section(BreakdownOptions())
    large, small = (
        row_silhouettes(rows[["x"]].to_numpy(), rows.prediction.to_numpy()).s
        for rows in (table[:30], table[30:36])
    )
    share = (1 - large).sum() / ((1 - large).sum() + (1 - small).sum() + 4)
    assert (
        f"part “0” (30 rows, silhouette {large.mean():.3f}), with {share:.0%}" in section.answer[1]
    )
    [records] = section.tables[0].records[0]
    assert [int(row[0]) for row in records.cells[1:]] == large.argsort()[:8].tolist()


def test_a_score_just_below_1_is_not_shown_as_1():
    assert [score_text(value) for value in (0.99996, 1 - 1e-15, 0.5)] == ["0.99996", "1", "0.500"]
