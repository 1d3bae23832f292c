"""The time that `link_errors` takes, beside the curve on the same pairs."""

from functools import partial

import spark_clustereval as ce
from benchmarks.harness import as_long, in_turn, load


def link_errors(df=None, pairs=None):
    """On 5M records and 10M pairs. The clusters cut across the classes, so many pairs are wrong."""
    if df is None:
        df = load("matched-rows")
        pairs = load("scored-pairs")
    pairs = pairs.selectExpr("*", "string(pmod(hash(id_l, id_r), 5)) AS match_key")

    def contenders(df, pairs):
        given = {"pairs": pairs, "id_col": "id", "label_col": "label"}

        def errors(by):
            return ce.link_errors(df, threshold=0.7, by=by, **given).collect()

        return {
            "curve": partial(ce.threshold_curve, df, **given),
            "link_errors": partial(errors, None),
            "link_errors by match_key": partial(errors, "match_key"),
        }

    # The pairs stay inside blocks of 12 records.
    for warm_up in contenders(df.where("id < 12000"), pairs.where("id_l < 12000")).values():
        warm_up()
    times = in_turn(contenders(df, pairs))
    curve = times.pop("curve")
    for name, timed in times.items():
        as_long(f"{name}, beside the curve", timed, curve, 1)
    print({row.cause: row.n_pairs for row in times["link_errors"].result})
