"""What the tests of stored runs share."""

import pytest

import spark_clustereval as ce
from tests.support.oracles import partitions


@pytest.fixture(scope="module")
def of_rows(spark):
    """Evaluations of three and of four rows, whose scores and cells are computed."""
    rows = partitions(spark, "ab cd", "abc d")
    evaluations = {3: ce.Evaluation(rows.where("id != 'c'"), label_col="label")}
    evaluations[4] = ce.Evaluation(rows, label_col="label")
    for evaluation in evaluations.values():
        evaluation.scores()
    return evaluations
