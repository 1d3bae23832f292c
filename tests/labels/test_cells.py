"""The scan that counts the cells does as little as it can for an ordinary row."""

import re

import pytest

from spark_clustereval.inputs.missing_ids import Sign, split_signs
from spark_clustereval.labels.cells import count_cells
from spark_clustereval.options import LabelOptions

ROWS = [(5, 7, 0.5), (1, 7, 2.0), (-9, 8, 1.0), (-1, 7, 0.5), (-2, 7, 2.0), (None, 7, 3.0)]


@pytest.fixture(scope="module")
def df(spark):
    return spark.createDataFrame(ROWS, "prediction int, label long, weight double")


def cells_of(df, **options):
    return count_cells(df, LabelOptions(cluster_col="prediction", label_col="label", **options))


def test_without_weights_the_rows_are_grouped_by_their_two_ids_alone(df, capsys):
    cells_of(df).explain()
    keys = re.findall(r"HashAggregate\(keys=\[(.*?)\]", capsys.readouterr().out)
    assert {len(each.split(", ")) for each in keys} == {2}


@pytest.mark.runtime
def test_each_cell_has_the_signs_and_the_piece_of_its_rows(df):
    def found(**options):
        cells = cells_of(df, **options).collect()
        return {(cell.cluster, cell.piece): split_signs(cell.signs) for cell in cells}

    assert found(weight_col="weight") == {
        (5, None): (Sign.OTHER, Sign.OTHER),
        (1, None): (Sign.ONE, Sign.OTHER),
        (-9, None): (Sign.BELOW_NOISE, Sign.OTHER),
        (None, 0.5): (Sign.MINUS_ONE, Sign.OTHER),
        (None, 1): (Sign.MINUS_TWO_OR_THREE | Sign.MISSING, Sign.OTHER),
    }
    assert found(noise_label=[5, -1, -2, -9]) == {
        (1, None): (0, Sign.OTHER),
        (None, 1): (Sign.NAMED | Sign.MISSING, Sign.OTHER),
    }
    assert found(noise_label=[], missing_label=[])[5, None] == (0, 0)
