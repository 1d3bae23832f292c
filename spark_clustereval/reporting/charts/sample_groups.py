"""Which of the sampled rows share a colour in a picture, and the caption that says so."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from spark_clustereval.errors import rows_phrase
from spark_clustereval.features.plot_sample import PlotSample
from spark_clustereval.reporting.charts.style import (
    COLORS,
    MARKERS,
    literal,
    natural,
)
from spark_clustereval.reporting.page import Names
from spark_clustereval.reporting.wording import plain_id
from spark_clustereval.worker.arrays import Array
from spark_clustereval.worker.rows.blocks import NAMED

MAX_GROUPS = len(COLORS) * len(MARKERS)
_MAX_NAME = 34


class Group(NamedTuple):
    """The sampled rows that share a colour: one cluster, or a pool of several, or the noise."""

    name: str
    rows: Array
    pooled: bool
    # The cluster's id as text, unless the group is pooled.
    cluster: str | None = None


def groups_of(
    sample: PlotSample,
    merit: Array | None = None,
    most: int = MAX_GROUPS,
    names: Names | None = None,
) -> list[Group]:
    """Split the sample into the sets of rows that a chart draws in one colour each.

    The `most` largest clusters get a set each. If `merit` gives a number for each cluster, those
    with the lowest numbers do instead. Then come one set for all other clusters, and one for the
    rows without a cluster.
    """
    keys = sample.block.keys[0]
    codes = sample.block.codes[0]
    merit = -np.bincount(codes, sample.weights) if merit is None else merit
    named = [code for code in np.argsort(merit, kind="stable") if keys[code][0] == NAMED]
    name_of = names or plain_id
    groups = []
    for code in sorted(named[:most], key=lambda code: natural(keys[code])):
        cluster = keys[code][1:]
        groups.append(Group(literal(name_of(cluster), _MAX_NAME), codes == code, False, cluster))
    groups.append(Group("all others", np.isin(codes, named[most:]), True))
    groups.append(Group("(none)", ~np.isin(codes, named), True))
    return [group for group in groups if group.rows.any()]


def caption_of(sample: PlotSample, chosen: str, most: int | None = MAX_GROUPS) -> str:
    """Return a caption that says which rows are drawn.

    If there are more than `most` clusters, it says that only some are named, and describes those
    with the words `chosen`, such as "largest". With `most=None` it says nothing on names.
    """
    remark = f"All {sample.rows:,} rows."
    if sample.block.rows < sample.rows:
        remark = f"A sample of {sample.block.rows:,} of {sample.rows:,} rows"
        remark += ", with more of each small cluster." if sample.stratified else "."
    if most is not None and sum(key[0] == NAMED for key in sample.block.keys[0]) > most:
        remark += f" The {most} {chosen} are named, and the rest are pooled."
    if sample.left_out:
        remark += (
            f"\nNot shown: {rows_phrase(sample.left_out)} with no cluster or no valid features."
        )
    return remark
