"""Plain sentences about what the numbers show."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any

from spark_clustereval.definitions import FLATTERED_BY_NOISE, OF_INFORMATION, base_metric
from spark_clustereval.errors import percent, rows_phrase
from spark_clustereval.features.profiles import Overlap, is_surely_negative
from spark_clustereval.options import LabelOptions
from spark_clustereval.reporting.distinctness import LOWEST, graded, is_low_by_nature, ungraded
from spark_clustereval.reporting.page import Finding, Names
from spark_clustereval.reporting.wording import clipped, counted, fixed, plain_id, shown
from spark_clustereval.results.chance import MARGIN, beats_chance
from spark_clustereval.results.coverage import Coverage
from spark_clustereval.results.scores import Scores, bounds_of

# A gap between two scores that is worth a reader's time.
GAP = 0.05
_NAMED_CLUSTERS = 3
_LEFT_OUT = {
    "n_unclustered": "without a cluster",
    "n_unlabelled": "without a label",
    "n_small_class_rows": "in classes under min_class_size",
    "n_invalid_features": "with invalid features",
    "n_zero_weight": "of weight 0",
}


def _quoted(ids: Sequence[Any]) -> str:
    return ", ".join(f"“{clipped(shown(id_), 40)}”" for id_ in ids)


def of_scores(
    scores: Scores, options: LabelOptions | None = None, overlap: Overlap | None = None
) -> Iterator[str]:
    """Yield sentences about what the overall scores show.

    `options` are those that the scores were computed with. They say how rows without a cluster or a
    label were counted. `overlap` is that of the clusters by their features, if it is known.
    """

    unclustered = _policy_for_noise(scores, options)
    if unclustered is None:
        yield of_noise(scores)
    unlabelled = options.unlabelled if options and scores.get("n_unlabelled", 0) > 0 else "error"
    estimated = "bcubed_f1" in scores and scores.interval("bcubed_f1") is not None
    yield from _of_bcubed(scores, estimated, unclustered, unlabelled)
    if not math.isnan(scores.get("silhouette", math.nan)):
        yield of_silhouette(scores, options, overlap)
        yield from _behind_the_silhouette(scores)
    yield from _of_density(scores)
    yield from _of_sizes(scores, unclustered)
    yield from _of_rows_left_out(scores, estimated, unclustered)


def _policy_for_noise(scores: Scores, options: LabelOptions | None) -> str | None:
    """Return the option `unclustered`, which says how rows without a cluster were counted.

    If there are no such rows or no options, return "error", for which no sentence mentions noise.
    """
    if options and scores.get("n_unclustered", 0) > 0:
        return options.unclustered
    return "error"


def _of_bcubed(
    scores: Scores, estimated: bool, unclustered: str | None, unlabelled: str
) -> Iterator[str]:
    """Yield sentences on whether BCubed is an estimate, and on its weaker side.

    They say whether precision or recall is lower, and whether small or large classes fare worse,
    each only if the difference is at least `GAP`.
    """
    if estimated:
        classes = counted(scores.get("n_classes", math.nan), "fully labelled class")
        yield (
            f"The scores are estimates for the whole table, from {classes}. What follows about "
            "classes describes that sample."
        )
    precision = scores.get("bcubed_precision", math.nan)
    recall = scores.get("bcubed_recall", math.nan)
    if abs(precision - recall) >= GAP:
        worse = _larger_fault(recall < precision, unclustered, unlabelled)
        sides = f"precision {precision:.2f}, recall {recall:.2f}"
        # The heat map leaves out the unlabelled rows, which cost an estimate its precision.
        hidden = estimated and precision < recall
        evidence = "Clusters that lose most precision" if hidden else "Where each class went"
        yield Finding(f"{worse}: that is the larger fault ({sides}).", evidence)
    for name in ("recall", "precision"):
        by_item = scores.get(f"bcubed_{name}", math.nan)
        macro = scores.get(f"bcubed_{name}_macro", math.nan)
        if abs(by_item - macro) >= GAP:
            yield Finding(
                f"Item and macro {name} disagree ({by_item:.2f} and {macro:.2f}): "
                f"{'small' if macro < by_item else 'large'} classes fare worse.",
                "BCubed by class",
            )


def _of_density(scores: Scores) -> Iterator[str]:
    density = scores.get("dbcv", math.nan)
    if math.isnan(density):
        return
    denser = "denser" if density > 0 else "no denser"
    yield (
        f"With a DBCV of {fixed(density, 2)}, the clusters are {denser} inside than between them. "
        "That holds for any shape."
    )


def _of_sizes(scores: Scores, unclustered: str | None) -> Iterator[str]:
    """Yield a sentence if one cluster holds most items, and one if many items are alone."""
    items = "clustered items" if unclustered in ("drop", "no_credit") else "items"
    if scores.get("largest_cluster_share", 0) > 0.5 and scores.get("n_clusters", 0) > 2:
        pool = "; the rows without a cluster count as one" if unclustered == "one_cluster" else ""
        share = percent(scores["largest_cluster_share"])
        yield Finding(f"One cluster holds {share} of the {items}{pool}.", "Cluster sizes")
    if scores.get("singleton_share", 0) > 0.2:
        alone = "alone in their cluster"
        if unclustered in ("singletons", None):
            alone += ", or have none"
        share = percent(scores["singleton_share"])
        yield Finding(f"Of the {items}, {share} are {alone}.", "Cluster sizes")


def _of_rows_left_out(scores: Scores, estimated: bool, unclustered: str | None) -> Iterator[str]:
    """Yield a sentence that counts the rows that lack a cluster, a label, features or weight.

    It counts the rows of too small classes too. It omits the unlabelled rows of an estimate and the
    noise under the default option, which have sentences of their own.
    """
    explained = {"n_unlabelled": estimated, "n_unclustered": unclustered is None}
    gaps = [
        f"{rows_phrase(scores[name])} {phrase}"
        for name, phrase in _LEFT_OUT.items()
        if scores.get(name, 0) > 0 and not explained.get(name)
    ]
    if gaps:
        yield f"The table has {' and '.join(gaps)}. The options below say how they were counted."


def of_noise(scores: Scores) -> str:
    """Return the sentences on how many rows are noise, and how each score counts them."""
    rows = scores["n_unclustered"]
    share = percent(scores["n_unclustered"] / scores["n_rows"])
    text = f"The clustering calls {rows_phrase(rows)} noise, which is {share} of the table."
    if "bcubed_f1" in scores:
        text += " In BCubed, each such row is a cluster of its own, which raises precision."
    if any(base_metric(name) in OF_INFORMATION for name in scores):
        text += " In NMI and the other scores of information, they are one cluster."
    if "silhouette" in scores:
        text += " In the silhouette, each scores 0."
    if any(not math.isnan(scores.get(name, math.nan)) for name in FLATTERED_BY_NOISE):
        text += " SSE, Davies-Bouldin and Calinski-Harabasz describe only the other rows."
    return text


def _larger_fault(split: bool, unclustered: str | None, unlabelled: str) -> str:
    """Name the fault behind a low recall if `split`, and otherwise behind a low precision."""
    if split:
        if unclustered in ("singletons", "no_credit", None):
            return "Classes are split, or their rows have no cluster"
        return "Classes are split"
    fault = "Classes are mixed together"
    if unclustered == "one_cluster":
        fault += ", or pooled as rows without a cluster"
    if unlabelled in ("singletons", "no_credit"):
        fault += ", or share clusters with unlabelled rows"
    return fault


def of_silhouette(
    scores: Scores, options: LabelOptions | None, overlap: Overlap | None = None
) -> Finding:
    """Return sentences on whether the clusters beat chance, and on how distinct they are."""
    unclustered = _policy_for_noise(scores, options)
    distance = scores.method("silhouette").rpartition(" ")[2]
    sentences = [_against_chance(scores, Coverage.of(scores, unclustered))]
    _, of_the_others = _without_zeros(scores, unclustered)
    better = beats_chance(scores)
    if better:
        sentences.append(graded(of_the_others, distance, overlap))
    elif overlap is not None:
        sentences.append(ungraded(overlap))
    if not _is_too_wide(scores):
        if is_low_by_nature(of_the_others, distance, overlap):
            sentences.append(
                "With so many features, even useful clusters can score this low: read their rows."
            )
        elif better is False:
            sentences.append("Groups that overlap or are not round may not beat chance either.")
        sentences += _held_down(scores, unclustered)
    return Finding(" ".join(sentences), f"Silhouettes ({distance})")


def _is_too_wide(scores: Scores) -> bool:
    """Tell whether the silhouette's interval is wide, and leaves the verdict open."""
    low, high = bounds_of(scores, "silhouette")
    is_chance = high <= scores.get("silhouette_chance", math.nan) + MARGIN
    return high - low > 2 * GAP and not beats_chance(scores) and not is_chance


def _against_chance(scores: Scores, coverage: Coverage) -> str:
    value = scores["silhouette"]
    better = beats_chance(scores)
    if _is_too_wide(scores):
        low, high = bounds_of(scores, "silhouette")
        return (
            f"The silhouette lies between {fixed(low, 2)} and {fixed(high, 2)}, which is too wide "
            "to judge the clusters by. Raise max_sample_size."
        )
    if better is None:
        closer = "closer" if value > 0 else "no closer"
        return (
            f"With a silhouette of {fixed(value, 2)}, the average row is {closer} to its own "
            f"cluster than to the next{coverage.caveat}. What chance would score is not known here."
        )
    chance = scores["silhouette_chance"]
    _, luckiest = bounds_of(scores, "silhouette_chance")
    if not better and chance + MARGIN < value <= luckiest + MARGIN:
        return (
            f"The clusters are not clearly better than chance{coverage.caveat}: their silhouette "
            f"is {fixed(value, 3)}, where similar rows without groups score {fixed(chance, 3)}, "
            f"or up to {fixed(luckiest, 3)} by luck, and 1 is perfect."
        )
    text = (
        f"The clusters are {'' if better else 'no '}better than chance{coverage.caveat}: their "
        f"silhouette is {fixed(value, 3)}, where similar rows without groups score "
        f"{fixed(chance, 3)} and 1 is perfect."
    )
    if not better and value > chance:
        text += f" Only a sure lead of over {MARGIN} counts."
    return text


def _without_zeros(scores: Scores, unclustered: str | None) -> tuple[float, float]:
    """Return the share of the items that score 0 as noise or alone, and the others' silhouette."""
    alone = scores.get("singleton_share", 0)
    if unclustered == "no_credit":
        alone = 1 - (1 - alone) * Coverage.of(scores, unclustered).clustered_share
    value = scores["silhouette"]
    return alone, value / (1 - alone) if alone < 1 else value


def _held_down(scores: Scores, unclustered: str | None) -> Iterator[str]:
    alone, of_the_others = _without_zeros(scores, unclustered)
    if of_the_others - scores["silhouette"] >= GAP:
        which = "noise or alone," if unclustered in (None, "no_credit") else "alone"
        yield (
            f"The score is held down by the {percent(alone)} of the items that are {which} and "
            f"score 0; the others average {of_the_others:.2f}."
        )


def _behind_the_silhouette(scores: Scores) -> Iterator[str]:
    if beats_chance(scores):
        yield (
            "Better than chance means that the clusters show more than the columns give on their "
            "own. It does not mean that they are the best clusters."
        )


def of_classes(worst: Sequence[Any], classes: float) -> Iterator[str]:
    """Yield a sentence on the few classes that lose most recall, if they cause 5% of the loss.

    `worst` holds rows of `per_class`, the worst first. `classes` is the number of all classes.
    """
    top = worst[: max(1, min(5, int(classes // 3)))]
    share = sum(row.lost_recall_share for row in top)
    # Where the loss is spread thin, the first few classes are no place to start.
    if share >= GAP:
        subject = f"{len(top)} classes cause" if len(top) > 1 else "One class causes"
        named = _quoted([row.label for row in top])
        yield Finding(
            f"{subject} {percent(round(share, 9))} of the lost recall: {named}.",
            "Classes that lose most recall",
        )


def of_merges(best: Sequence[Any], name: Names = plain_id) -> Iterator[str]:
    """Yield a sentence on the first row of `merge_candidates`, if there is one."""
    if not best:
        return
    row = best[0]
    yield Finding(
        f"Merging clusters “{name(row.cluster_a)}” and “{name(row.cluster_b)}”, which "
        f"split the class {_quoted([row.label])}, would raise F1 by {shown(row.f1_change)}.",
        "Merges that would help",
    )


def of_profiles(profiles: Sequence[Any], name: Names = plain_id) -> Iterator[str]:
    """Yield sentences about the clusters of lowest silhouette.

    `profiles` are all rows of `cluster_profiles` with more than one item, the worst first.
    """
    negative = [row for row in profiles if is_surely_negative(row)]
    named = negative[:_NAMED_CLUSTERS]
    if not named and profiles and profiles[0].negative_share >= 0.1:
        named = [profiles[0]]
    for row in named:
        nearest = "Nearest to it are rows without a cluster."
        if row.nearest_cluster is not None:
            nearest = f"Its nearest is “{name(row.nearest_cluster)}”."
        yield Finding(
            f"Cluster “{name(row.cluster)}” has {'a negative' if negative else 'the lowest'} "
            f"silhouette ({fixed(row.silhouette, 2)}): {percent(row.negative_share)} of its rows "
            f"lie closer to another cluster. {nearest}",
            LOWEST,
            row.cluster,
        )
    if len(negative) > _NAMED_CLUSTERS:
        yield Finding(f"In all, {len(negative):,} clusters have a negative silhouette.", LOWEST)
