import numpy as np
import pytest

import spark_clustereval as ce
from spark_clustereval.definitions import METRICS
from tests.support.oracles import assert_scores, entity_metrics, noisy_labels, partitions, table

NAMES = [name for name, metric in METRICS.items() if metric.on_request and metric.needs == "labels"]


@pytest.mark.parametrize("policy", ["singletons", "one_cluster", "no_credit"])
def test_against_the_definitions(spark, policy):
    clusters, labels = noisy_labels(4, rows=50, classes=14, clusters=18)
    clusters[:3], labels[:3] = 40, 40
    rows = [
        (None if i % 7 == 6 else int(c), None if i % 5 == 3 else int(k))
        for i, (c, k) in enumerate(zip(clusters, labels, strict=True))
    ]
    unlabelled = "no_credit" if policy == "no_credit" else "singletons"

    def groups(side, if_none):
        made_up = {"singletons": lambda i: -1 - i, "one_cluster": lambda _: -1}.get(
            if_none, lambda _: None
        )
        ids = [made_up(i) if row[side] is None else row[side] for i, row in enumerate(rows)]
        return [{i for i, each in enumerate(ids) if each == id_} for id_ in set(ids) - {None}]

    expected = entity_metrics(groups(0, policy), groups(1, unlabelled))
    expected["matched_accuracy"] *= np.nan if policy == "no_credit" else 1
    df = table(spark, rows, "prediction int, label int")
    options = {"unclustered": policy, "unlabelled": unlabelled, "metrics": NAMES}
    assert_scores(ce.evaluate(df, label_col="label", **options), expected)


@pytest.mark.runtime
def test_the_example_of_pradhan_and_others(spark, monkeypatch):
    """Their CEAF (2014), and the LEA that Moosavi and Strube (2016) give for it."""
    df = partitions(spark, "abc defg", "ab cd fghi")
    options = {"label_col": "label", "unclustered": "no_credit", "unlabelled": "no_credit"}
    expected = {
        "ceaf_e_recall": 0.65,
        "ceaf_e_precision": 1.3 / 3,
        "lea_recall": 5 / 21,
        "lea_precision": 1 / 3,
    }
    assert_scores(ce.evaluate(df, metrics=NAMES, **options), expected)
    assert not set(NAMES) & set(ce.evaluate(df, **options))
    monkeypatch.setattr("spark_clustereval.labels.entity_scores.MAX_MATCHED_CELLS", 2)
    assert "more than 2 cells" in ce.evaluate(df, metrics=NAMES, **options).note("ceaf_e_f1")
