"""Names a cluster by the words that most of its rows hold, or calls it mixed."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from spark_clustereval.errors import percent
from spark_clustereval.reporting.wording import clipped

# A word may be part of a cluster's name if it is in _NAMING_SHARE of the rows. The cluster is mixed
# unless the words of its name together cover MOST of the rows.
_NAMING_SHARE = 0.15
MOST = 0.5
_WORDS_A_NAME = 3
_ENGLISH = re.compile(
    "a|about|all|also|an|and|any|are|as|at|be|been|but|by|can|for|from|has|have|i|if|in|into|is|it|"
    "its|more|my|no|not|of|on|or|other|our|s|so|some|such|than|that|the|their|then|there|these|"
    "they|this|to|use|used|using|via|was|we|were|when|which|while|who|will|with|you|your"
)


class Naming(NamedTuple):
    """Holds a cluster's short name, and a summary that gives the share of each word."""

    label: str
    summary: str
    is_mixed: bool


def says_something(term: Any, cluster_share: float) -> bool:
    """Tell whether a word from `describe_clusters` can name a cluster, unlike "the" or "und".

    `term` is a row of that table. A word is rejected if it is a common English function word, or if
    it has up to three ASCII characters and is frequent in the other clusters too. `cluster_share`
    is the cluster's share of all clustered rows.
    """
    elsewhere = (term.overall - cluster_share * term.in_cluster) / max(1 - cluster_share, 1e-9)
    is_everywhere = elsewhere > max(0.005, term.in_cluster / 4)
    is_short = len(term.value) <= 3 and term.value.isascii()
    if is_short and is_everywhere:
        return False
    return not _ENGLISH.fullmatch(term.value)


def word_shares(terms: Sequence[str], coverage: Mapping[frozenset[str], float]) -> dict[str, float]:
    """Return the share of a cluster's rows that hold each term, the largest first.

    `coverage` maps each set of terms to the weight of the rows that hold exactly those terms.
    """
    shares = {term: _share([term], coverage) for term in terms}
    return dict(sorted(shares.items(), key=lambda item: -item[1]))


def name_by_words(terms: Sequence[str], coverage: Mapping[frozenset[str], float]) -> Naming:
    """Name a cluster by its commonest terms, or as mixed if those cover under half its rows.

    `coverage` maps each set of terms to the weight of the rows that hold exactly those terms.
    """
    shares = word_shares(terms, coverage)
    chosen = [term for term, share in shares.items() if share >= _NAMING_SHARE][:_WORDS_A_NAME]
    is_mixed = _share(chosen, coverage) < MOST
    name_terms = chosen[:2] if is_mixed else chosen
    words = ", ".join(clipped(term, 24) for term in name_terms)
    summary_terms = chosen or list(shares)[:2]
    listed = ", ".join(
        f"“{clipped(term, 24)}” in {percent(shares[term])}" for term in summary_terms
    )
    if not is_mixed:
        return Naming(words, f"{listed} of its rows", False)
    summary = "no words describe most of its rows"
    if listed:
        summary += f": {listed}"
    return Naming(f"mixed: {words}" if words else "mixed", summary, True)


def _share(terms: Sequence[str], coverage: Mapping[frozenset[str], float]) -> float:
    """Return the share of the rows that hold any of the terms."""
    holding = sum(weight for held, weight in coverage.items() if not held.isdisjoint(terms))
    return holding / (sum(coverage.values()) or 1)
