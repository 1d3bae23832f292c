"""What slices add to the time of a comparison."""

from functools import partial

import spark_clustereval as ce
from benchmarks.harness import REPEATS, as_long, in_turn, session


def comparison_slices(rows=10_000_000, repeats=REPEATS):
    """Entities of 4 rows in 200 slices. Each run puts a tenth of the rows in a random cluster."""
    classes = rows // 4

    def clusters(seed):
        return f"IF(pmod(hash(id, {seed}), 10) = 0, pmod(hash({seed}, id), {classes}), id DIV 4)"

    items = session().range(rows)
    df = items.selectExpr(
        "id DIV 4 AS label",
        f"{clusters(1)} AS previous",
        f"{clusters(2)} AS prediction",
        "pmod(hash(id DIV 4), 200) AS country",
    )
    compare = partial(ce.compare, baseline_col="previous", label_col="label")
    compare(df.limit(1000), slice_col="country")
    contenders = {
        "sliced": partial(compare, df, slice_col="country"),
        "whole": partial(compare, df),
    }
    sliced, whole = in_turn(contenders, repeats).values()
    slices = sliced.result.per_slice.collect()
    total = sum(row.n_compared * row.bcubed_recall_change for row in slices)
    assert abs(total / rows - whole.result.scores["bcubed_recall_change"]) < 1e-9
    as_long(f"compare of {rows:,} labelled rows in 200 slices, beside none", sliced, whole)
