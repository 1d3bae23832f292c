"""The result of comparing new rows with those that a clustering was made for."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from pyspark.sql import DataFrame

from spark_clustereval.errors import InputError, option_text
from spark_clustereval.options import DriftRecord
from spark_clustereval.results.scores import Scores

# The shown values of one row.
Texts = list[str | None]
NOISE = "(noise)"
# A report lists this many clusters, those with the strongest evidence of a change.
LISTED_CLUSTERS = 2000


def listed_id(cluster: str | None, baseline_cluster: str | None) -> str:
    """Return one text for a row of `Drift.clusters`, which may be the noise or lack an id."""
    if cluster is not None:
        return cluster
    return NOISE if baseline_cluster is None else f"(was {baseline_cluster})"


class Description(NamedTuple):
    """Holds what `cluster_summary` says of a cluster or a new topic, or None where it cannot."""

    name: str | None = None
    words: str | None = None
    traits: str | None = None
    # The same two by their headings on a card.
    lines: Mapping[str, str] = {}


class NewTopic(NamedTuple):
    """Holds a kind of row that the baseline lacks. Its size and its share are lower bounds."""

    number: int
    size: int
    share: float
    sampled_rows: int
    # The baseline's cluster whose centroid is nearest: its id there, and its `listed_id`.
    nearest_id: str
    nearest: str
    # The share of its rows that the model put in each cluster, by `listed_id`, the largest first.
    assigned: Mapping[str, float]
    examples: Sequence[Texts]
    # The values of `text_col` and `cols` in its sampled rows.
    described: Sequence[Texts]

    @property
    def id(self) -> str:
        """What stands for the topic among the `listed_id`s of the clusters."""
        return f"(new topic {self.number})"


class DriftDetails(NamedTuple):
    """Holds what a report shows of a `Drift` besides its scores and its table of clusters."""

    topics: Sequence[NewTopic]
    # No topic of a smaller share could have been found. None if none was looked for.
    least_topic_share: float | None
    # The names of the columns of every example row.
    shown_columns: Sequence[str]
    # These two are by `listed_id`. The descriptions include those of the topics.
    examples: Mapping[str, Sequence[Texts]]
    descriptions: Mapping[str, Description]
    # Those of `shown_columns` whose long decimals a page rounds.
    rounded_columns: Sequence[str] = ()

    def description(self, id_: str) -> Description:
        return self.descriptions.get(id_, Description())


@dataclass(frozen=True, repr=False)
class Drift:
    """Holds how the clusters of new rows differ from those of a baseline. `drift` returns it.

    `clusters` has `cluster`, `baseline_cluster`, `size`, `baseline_size`, `share`,
    `baseline_share`, `population_stability`, `centroid_shift`, `outlier_share`, `change`,
    `evidence` and `rank`. The row in which both clusters are null is the noise.

    `evidence` says by how many standard deviations the cluster's share, centroid or spread differs
    from what chance gives, whichever differs most. Where that rules chance out, `change` names it:
    "grew", "shrank", "new", "emptied", "moved", "spread" or "tightened". Otherwise it is null.

    Attributes:
        scores: The scores of the whole table, and the counts.
        clusters: A row for each cluster of either table, the strongest evidence first.

    Example:
        >>> ce.drift(df, baseline=df).clusters.show(5)
    """

    scores: Scores
    clusters: DataFrame = field(compare=False)
    # What it was made with, for a stored run to record.
    options: DriftRecord = field(compare=False)
    _new_topics: DataFrame | None = field(compare=False)
    _details: DriftDetails = field(compare=False)

    @property
    def new_topics(self) -> DataFrame:
        """With features, a row for each kind of row that the baseline lacks, the clearest first.

        It has `topic`, which counts from 1, `name`, `size`, `share`, `sampled_rows`,
        `nearest_cluster`, `noise_share`, `words`, `traits` and `examples`. Topics are found in a
        sample of each table, and their edges are missed, so `size` and `share` are estimates that
        err low. `nearest_cluster` is the baseline's cluster whose centroid is nearest, and
        `noise_share` is the share of the topic's rows that the model left as noise.

        `words` needs `text_col`, `traits` needs `cols`, and `name` either. Each of `examples` maps
        the columns that `id_col`, `text_col`, `show_cols` and `cols` name to a row's values.
        """
        if self._new_topics is None:
            raise InputError(f"new_topics needs {option_text('features_col')}. Give it to drift.")
        return self._new_topics

    def __repr__(self) -> str:
        return repr(self.scores)

    def _repr_html_(self) -> str:
        return self.scores._repr_html_()


def details_of(result: Drift) -> DriftDetails:
    return result._details
