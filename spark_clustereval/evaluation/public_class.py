"""The documented class `Evaluation`. Each method passes its question on to `EvaluationStates`."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from pyspark.sql import DataFrame

from spark_clustereval.evaluation.states import EvaluationStates
from spark_clustereval.inputs.columns import names_in
from spark_clustereval.options import (
    ComparisonArguments,
    DescriptionArguments,
    EvaluationArguments,
    ExampleArguments,
    MergeArguments,
    ReferenceArguments,
    ReportArguments,
    SliceArguments,
    SummaryArguments,
    SuspectArguments,
)
from spark_clustereval.options.comparisons import SLICE_HELP
from spark_clustereval.reporting.page import Report
from spark_clustereval.results.comparison import Comparison
from spark_clustereval.results.scores import Scores
from spark_clustereval.results.stability import Stability
from spark_clustereval.signatures import REQUIRED, public, public_with

if TYPE_CHECKING:
    from spark_clustereval.reporting.plots import Plots


class Evaluation:
    """Scores, breakdowns, plots and a report of one clustering, which share their work.

    Nothing is read until you ask. What one answer computes is kept for the next, so all answers
    agree with each other, and later ones are cheap. The DataFrame is never cached.

    For a truth that is a sample of the classes, give `design`. For soft clusters, give
    `membership_col`. For sets of clusters and of labels, give `overlapping=True`. For a table of
    many separate clusterings, give `group_col`. Every table then has the group's columns too.

    With `staging`, use the evaluation in a `with` block, or call `close`. The DataFrames that it
    returns are lazy, and are then valid only inside the block.
    """

    @public_with(EvaluationArguments)
    def __init__(self, df: DataFrame, options: EvaluationArguments) -> None:
        """Check the options and the columns' names, without reading any row.

        >>> ev = ce.Evaluation(df, label_col="category", features_col="embedding")
        >>> ev.scores()["bcubed_f1"]
        >>> ev.per_class().show()
        """
        self.df = df
        self.options = options
        # Not documented: this is how the rest of the library reaches the work.
        self.states = EvaluationStates(df, options)

    def scores(self) -> Scores:
        """Return the metrics that the columns allow, or those in `metrics`, and the row counts.

        With neither labels nor features, that is the counts and the sizes of the clusters.

        >>> ev.scores().interval("silhouette")
        """
        return self.states.scores()

    def per_group(self) -> DataFrame:
        """Return a row for each group of `group_col`, with what `evaluate` gives on it alone.

        The columns are the group's own, `n_rows`, one for each metric, and further counts. A metric
        is null where it is undefined. Where a large group's silhouette is sampled, its 95% interval
        is in `silhouette_ci_low` and `silhouette_ci_high`, which are otherwise null. A group that
        is all noise has a silhouette of 0, and under "no_credit" a recall and an F1 of 0.

        >>> ce.Evaluation(df, label_col="category", group_col="country").per_group().show()
        """
        return self.states.breakdown("per_group")

    def contingency(self) -> DataFrame:
        """Return a row for each cluster and class that share items: `cluster`, `label` and `n`.

        `n` is the count of rows, or their total weight. Rows that a policy keeps without a cluster
        or a label appear under null.

        >>> ev.contingency().show()
        """
        return self.states.breakdown("contingency")

    def per_class(self) -> DataFrame:
        """Return a row for each class, with the mean BCubed values of its items.

        The columns are `label`, `size`, `precision`, `recall`, `f1`, `n_clusters`, `main_cluster`,
        `main_cluster_share`, `lost_recall` and `lost_recall_share`. Over all classes, `lost_recall`
        adds up to 1 - `bcubed_recall`, and its share adds up to 1.

        >>> ev.per_class().orderBy("lost_recall", ascending=False).show(5)
        """
        return self.states.breakdown("per_class")

    def per_cluster(self) -> DataFrame:
        """Return a row for each cluster. This is the mirror image of `per_class`.

        The columns are `cluster`, `size`, `precision`, `recall`, `f1`, `n_classes`, `main_class`,
        `main_class_share`, `lost_precision` and `lost_precision_share`. The row whose cluster is
        null stands for all the rows that "singletons" or "one_cluster" kept.

        >>> ev.per_cluster().orderBy("lost_precision", ascending=False).show(5)
        """
        return self.states.breakdown("per_cluster")

    @public_with(SliceArguments, {"slice_col": REQUIRED})
    def per_slice(self, options: SliceArguments) -> DataFrame:
        """Return BCubed for each value of a column: `slice`, `size`, `precision`, `recall`, `f1`.

        Items keep the values that they have in the whole table, so a wrong merge across two slices
        counts against both. Null is a slice like any other.

        >>> ev.per_slice(slice_col="country").show()
        """
        return self.states.breakdown("per_slice", options)

    def per_item(self) -> DataFrame:
        """Return every input row, with its own `bcubed_precision` and `bcubed_recall`.

        Both are null for rows that a policy leaves out.

        >>> ev.per_item().where("bcubed_precision < 0.5").show()
        """
        return self.states.breakdown("per_item")

    @public_with(SuspectArguments)
    def suspect_labels(self, options: SuspectArguments) -> DataFrame:
        """Return the rows whose label disagrees with an otherwise pure cluster.

        It adds `suggested_label`, which is the cluster's main class; `cluster_purity`, which is
        that class's share of the cluster's other items; and `cluster_size`.

        >>> ev.suspect_labels().show()
        """
        return self.states.breakdown("suspect_labels", options)

    @public_with(MergeArguments)
    def merge_candidates(self, options: MergeArguments) -> DataFrame:
        """Return the pairs of clusters whose merge would raise BCubed F1 most, best first.

        The columns are `cluster_a`, `cluster_b`, `size_a`, `size_b`, `label` (a class that they
        split), and the exact `precision_change`, `recall_change` and `f1_change` of that one merge.
        The changes are those of BCubed's usual form, in which an item counts itself.

        >>> ev.merge_candidates().show(5)
        """
        return self.states.breakdown("merge_candidates", options)

    @public_with(ReferenceArguments)
    def silhouette_samples(self, options: ReferenceArguments) -> DataFrame:
        """Return every input row, with its silhouette and the distances behind it.

        It adds `compactness` (a), `separation` (b), `nearest_cluster`, `silhouette`, and
        `silhouette_method`, which says whether they are exact. Noise scores 0, and rows that a
        policy leaves out get nulls.

        >>> ev.silhouette_samples().where("silhouette < 0").show()
        """
        return self.states.breakdown("silhouette_samples", options)

    @public_with(ExampleArguments)
    def cluster_examples(self, options: ExampleArguments) -> DataFrame:
        """Return a few rows of `silhouette_samples` from each cluster, to read by eye.

        It adds `example` and `example_rank`. The "typical" rows are those closest to the rest of
        their cluster, and the "worst" are those of lowest silhouette. Both are ranks within the
        cluster, so in a weak cluster even a typical row can have a negative silhouette.

        >>> ev.cluster_examples().show()
        """
        return self.states.breakdown("cluster_examples", options)

    def cluster_profiles(self) -> DataFrame:
        """Return a row for each cluster: how tight it is, and how well it stands apart.

        The columns are `cluster`, `size`, `silhouette` with `ci_low` and `ci_high` (null where
        exact), `negative_share`, `nearest_cluster` (that of most rows), `spread` (the mean
        Euclidean distance to the centroid), `davies_bouldin_term`, `method` and `note`. Where the
        method is "sampled", the negative share and the nearest cluster come from the sample too.
        The singletons that `unclustered` makes have no row, and `nearest_cluster` is null where
        such rows are the nearest.

        >>> ev.cluster_profiles().orderBy("silhouette").show(5)
        """
        return self.states.breakdown("cluster_profiles")

    def split_candidates(self) -> DataFrame:
        """Return the clusters that fall into two, the clearest first. It needs no labels.

        The columns are `cluster`, `size`, `gain`, `larger_share`, `smaller_share`, `method` and
        `silhouette_change`. 2-means cuts each cluster, and `gain` is the share of the whole
        clustering's sum of squares which that removes, beyond what it would if the cluster were one
        Gaussian of the same shape. A cluster is listed only if few rows lie between its halves, and
        neither a Gaussian nor its own columns explain its gain. `silhouette_change` estimates what
        this one split would do to the mean silhouette.

        >>> ev.split_candidates().show(5)
        """
        return self.states.breakdown("split_candidates")

    def similar_clusters(self) -> DataFrame:
        """Return the pairs of clusters that are hard to tell apart, the hardest first.

        The columns are `cluster_a`, `cluster_b`, `size_a`, `size_b`, `overlap`, `method` and
        `silhouette_change`. Along the line between the two centroids, `overlap` is 1 for clusters
        that lie on top of each other, and about 0.19 for the halves of one Gaussian. Pairs are
        listed from 0.1. `silhouette_change` estimates what this one merge would do to the mean
        silhouette.

        >>> ev.similar_clusters().show(5)
        """
        return self.states.breakdown("similar_clusters")

    def misplaced_rows(self) -> DataFrame:
        """Return the input's rows that have over half of their 10 neighbours in one other cluster.

        It adds `suggested_cluster`, that cluster's `share` of the neighbours, and
        `suggestion_method`. On a large table, `share` is among the row's neighbours in a sample of
        the clusters nearest to it, and the method says so.

        >>> ev.misplaced_rows().orderBy("share", ascending=False).show(5)
        """
        return self.states.breakdown("misplaced_rows")

    @public_with(DescriptionArguments)
    def describe_clusters(self, options: DescriptionArguments) -> DataFrame:
        """Return the words, the numbers and the categories that set each cluster apart.

        The columns are those of the function `describe_clusters`.

        >>> ev.describe_clusters(text_col="title").show()
        """
        return self.states.breakdown("describe_clusters", options)

    @public_with(SummaryArguments)
    def cluster_summary(self, options: SummaryArguments) -> DataFrame:
        """Return a row for each cluster, with the name that a report calls it by.

        The columns are `cluster`, `name`, `size` and `share`. `text_col` adds `words`. `cols` add
        `traits`, and without them so do features that are plain columns. Features also add
        `silhouette` and `nearest_cluster`, as in `cluster_profiles`, and labels add `main_class`
        and `main_class_share`.

        A name is the one in `names`, or else is made of the words, the traits or the classes, and
        no two are alike. With nothing to name a cluster by, it is the id. `words` and `traits` are
        texts that end with how much of the cluster the best ones cover, and say if they come from a
        sample. A trait is listed only if it is large and chance cannot explain it.

        Noise has no row. Of over 2,000 clusters, only the 2,000 largest are described, and the
        others are called by their given names or their ids. Groups, and soft or overlapping
        clusters, are refused.

        >>> ev.cluster_summary(text_col="title").orderBy("size", ascending=False).show(5)
        """
        return self.states.breakdown("cluster_summary", options)

    @public(cluster_cols="The columns of other runs of the same clustering.")
    def stability(self, *, cluster_cols: Sequence[str]) -> Stability:
        """Tell how well these clusters come back in other runs. `ce.stability` can fit those too.

        >>> ev.stability(cluster_cols=["seed2", "seed3"]).clusters.show(5)
        """
        return self.states.stability(*names_in(cluster_cols))

    @public_with(ComparisonArguments, slice_col=SLICE_HELP)
    def compare(self, options: ComparisonArguments) -> Comparison:
        """Tell what changed since an earlier clustering, as `ce.compare` does.

        >>> ev.compare(baseline_col="yesterday").scores["split_rate"]
        """
        return self.states.compare(options)

    @cached_property
    def plots(self) -> Plots:
        """The plots, such as `ev.plots.contingency()`. They need the extra `plot`."""
        return self.states.plots()

    @public_with(ReportArguments)
    def report(self, options: ReportArguments) -> Report:
        """Return one HTML page that works offline, as a string. It needs the extra `plot`.

        With `text_col` or `cols`, each cluster's card says what is in it. The example rows show
        only the columns that an option names, so add others with `show_cols`.

        >>> Path("report.html").write_text(ev.report())
        """
        return self.states.report(options)

    def close(self) -> None:
        """Remove what was written to `staging`.

        >>> ev.close()
        """
        self.states.close()

    def __enter__(self) -> Evaluation:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        # A notebook calls this, so it must start no work.
        cluster_col = self.states.label_options.cluster_col
        return (
            f"Evaluation(cluster_col={cluster_col!r}, label_col={self.options.label_col!r}, "
            f"features_col={self.options.features_col!r})"
        )
