"""The sentences on how distinct clusters are by their features, and on the catch-alls."""

from __future__ import annotations

import math
from collections.abc import Sequence

from spark_clustereval.definitions import DISTANCES
from spark_clustereval.errors import percent
from spark_clustereval.features.profiles import Overlap
from spark_clustereval.reporting.page import Finding, Names
from spark_clustereval.reporting.wording import joined
from spark_clustereval.worker.advice.catch_alls import CatchAll

LOWEST = "Clusters of lowest silhouette"
# The lowest silhouette that each phrase stands for. At 0.5, the next cluster is twice as far from a
# row as the row's own.
_CLOSE = "lie close together"
_APART = {"stand well apart": 0.5, "stand somewhat apart": 0.25, _CLOSE: -math.inf}
# The lowest share of rows nearer to another cluster that each phrase stands for.
_HARDLY = "hardly overlap"
_OVERLAPS = {"overlap a lot": 0.2, "overlap in part": 0.05, _HARDLY: 0}
# Among so many features, all distances are much alike, which keeps any silhouette low.
_MANY_FEATURES = 32
_NAMED_FIRST = 2
_NAMED_AT_MOST = 8


def graded(silhouette: float, distance: str, overlap: Overlap | None) -> str:
    """Return sentences on how far apart some clusters stand, and how much they overlap.

    Only clusters that beat chance may be graded, since a cut through rows without groups can score
    as high.
    """
    apart = _how_far_apart(silhouette, distance)
    if overlap is None:
        return f"They {apart}."
    amount = _how_much_overlap(overlap)
    conjunction = "but" if (apart == _CLOSE) == (amount == _HARDLY) else "and"
    return f"They {apart} {conjunction} {amount}: {_nearer_to_another(overlap)}."


def ungraded(overlap: Overlap) -> str:
    """Return the sentence on the overlap of clusters that are not known to beat chance."""
    amount = _how_much_overlap(overlap)
    clause = _nearer_to_another(overlap)
    # That is no praise for such clusters, since k-means leaves little overlap in any rows.
    if amount == _HARDLY:
        return f"{clause[0].upper()}{clause[1:]}."
    return f"They {amount}: {clause}."


def is_low_by_nature(silhouette: float, distance: str, overlap: Overlap | None) -> bool:
    """Tell whether the silhouette is positive but low, among so many features that any would be."""
    if overlap is None or overlap.features < _MANY_FEATURES:
        return False
    return silhouette > 0 and _how_far_apart(silhouette, distance) == _CLOSE


def _how_far_apart(silhouette: float, distance: str) -> str:
    if distance in DISTANCES and DISTANCES[distance].closed_form:
        # These distances are squares, and the same rows must get the same words under their roots.
        silhouette = 1 - math.sqrt(max(0, 1 - silhouette))
    return next(words for words, lowest in _APART.items() if silhouette >= lowest)


def _how_much_overlap(overlap: Overlap) -> str:
    return next(words for words, lowest in _OVERLAPS.items() if overlap.share >= lowest)


def _nearer_to_another(overlap: Overlap) -> str:
    share = percent(overlap.share) if overlap.share else "none"
    if overlap.is_estimate:
        # A sample cannot show that there is none.
        bounded = percent(min(max(overlap.share, 0.001), 0.999))
        share = f"an estimated {bounded}" if bounded[0].isdigit() else f"by an estimate, {bounded}"
    rows = "rows" if overlap.covers_all_rows else "rows that share a cluster"
    if overlap.is_weighted:
        rows += ", by weight,"
    return f"{share} of the {rows} lie nearer to another cluster than to their own"


def of_catch_alls(catch_alls: Sequence[CatchAll], name: Names) -> Finding:
    """Return the sentence for the first screen that names the clearest catch-alls."""
    ids = [catch_all.key[1:] for catch_all in catch_alls]
    names = _listed(ids, name, _NAMED_FIRST)
    if len(ids) == 1:
        return Finding(f"{names} is a catch-all, whose rows have little in common.", LOWEST, ids[0])
    return Finding(f"{names} are catch-alls, whose rows have little in common.", LOWEST)


def of_weakest(cluster: str, name: Names) -> Finding:
    """Return the sentence for the first screen if silhouettes are negative without a catch-all."""
    # It is not called the weakest, since another may tie with it, or be lower by an estimate.
    text = f"“{name(cluster)}” has a negative silhouette, but is not clearly a catch-all."
    return Finding(text, LOWEST)


def catch_all_evidence(catch_alls: Sequence[CatchAll], name: Names) -> Finding:
    """Return the finding that says why these clusters are called catch-alls."""
    ids = [catch_all.key[1:] for catch_all in catch_alls]
    most = max(catch_all.contrast / catch_all.usual_contrast for catch_all in catch_alls)
    text = (
        "A catch-all has a negative silhouette, its rows lie nearest to several different "
        "clusters, and it is much like a random pick of the other rows. That holds for "
        f"{_listed(ids, name, _NAMED_AT_MOST)}. In a sample, {'it' if len(ids) == 1 else 'each'} "
        f"differs from the other rows at most {math.ceil(100 * max(most, 0.01))}% "
        "as much as the usual cluster does. Treat such rows as unsorted, or cluster them "
        "again."
    )
    return Finding(text, LOWEST, ids[0] if len(ids) == 1 else None)


def _listed(ids: Sequence[str], name: Names, most: int) -> str:
    names = [f"“{name(id_)}”" for id_ in ids[:most]]
    if len(ids) > most:
        names.append(f"{len(ids) - most:,} more")
    return joined(names)
