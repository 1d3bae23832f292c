import math

import pytest
from chispa import assert_df_equality

from spark_clustereval.results.scores import ROW_SCHEMA, Score, Scores, undefined

SCORES = Scores(
    {
        "n_rows": Score(12_000),
        "silhouette": Score(0.5, (0.49, 0.51), "sampled, euclidean"),
        "rand": undefined("<b> is text"),
    }
)


def test_is_a_frozen_mapping_of_floats():
    assert list(SCORES) == ["rand", "silhouette", "n_rows"]
    assert all(type(value) is float for value in dict(SCORES).values())
    assert math.isnan(SCORES["rand"])
    with pytest.raises(TypeError):
        SCORES["rand"] = 1
    with pytest.raises(KeyError, match="silhouette"):
        SCORES["purity"]


def test_prints_as_a_table():
    assert "silhouette  0.5        0.49 to 0.51  sampled, euclidean" in str(SCORES)
    assert "&lt;b&gt; is text" in SCORES._repr_html_()


def test_to_df(spark):
    rows = [
        ("rand", None, None, None, "exact", "undefined: <b> is text"),
        ("silhouette", 0.5, 0.49, 0.51, "sampled, euclidean", None),
        ("n_rows", 12_000.0, None, None, "exact", None),
    ]
    assert_df_equality(SCORES.to_df(spark), spark.createDataFrame(rows, ROW_SCHEMA))
