"""A column may be in the input or in a table that is joined to it, in CSV as in Parquet."""

import pytest

from tests.support.jobs import fails, metric_values, run


@pytest.fixture
def given(tmp_path):
    (tmp_path / "rows.csv").write_text("id,prediction,name\n1,0,n\n2,0,n\n3,1,n\n")
    (tmp_path / "truth.csv").write_text("id;label;Row Weight\n1;a;1,5\n2;b;0,5\n3;b;2\n")
    files = {"input": tmp_path / "rows.csv", "truth": tmp_path / "truth.csv"}
    return files | {"id_col": "id", "label_col": "label", "output": tmp_path / "out"}


def test_weights_only_in_the_truth_and_groups_only_in_the_input(spark, given):
    run("evaluate", weight_col="row_weight", group_col="name", **given)
    assert metric_values(spark, given["output"])["purity"] == pytest.approx(3.5 / 4)


def test_weights_that_neither_table_has_are_named(spark, given, capsys):
    assert "'mass' (--weight-col) does not exist" in fails(
        capsys, "evaluate", weight_col="mass", **given
    )
