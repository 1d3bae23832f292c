"""A cluster's words, traits and classes, as a summary and a page spell them."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from spark_clustereval.descriptions.samples import ClusterSample
from spark_clustereval.descriptions.standing_out import Trait
from spark_clustereval.descriptions.words import MOST, Words
from spark_clustereval.errors import percent
from spark_clustereval.reporting.wording import clipped, plain_id, shown

# A cluster's largest classes, each with its share of the cluster.
Classes = Sequence[tuple[str, float]]
_NOTABLY_MISSING = 0.05


def short_trait(trait: Trait) -> str:
    """Return a trait as a part of a name, such as "high price" or "plan = plus"."""
    column = clipped(trait.column.name, 40)
    if trait.kind in ("high", "low"):
        if trait.column.kind == "time":
            return f"{'late' if trait.kind == 'high' else 'early'} {column}"
        return f"{trait.kind} {column}"
    if trait.kind == "present":
        return f"{column} known"
    text = f"{column} missing"
    if trait.kind == "value":
        text = f"{column} = {clipped(trait.category or '(blank)', 40)}"
    return text if trait.share >= MOST else f"more often {text}"


def full_trait(trait: Trait) -> str:
    """Return a trait with the figures behind it."""
    shares = f"{percent(trait.share)} against {percent(trait.share_elsewhere)} elsewhere"
    if trait.kind == "present":
        return f"{short_trait(trait)} (missing in {shares})"
    if trait.kind not in ("high", "low"):
        return f"{short_trait(trait).removeprefix('more often ')} ({shares})"
    median = _number(trait, trait.median)
    elsewhere = _number(trait, trait.median_elsewhere)
    figures = f"median {median} against {elsewhere} elsewhere"
    if median == elsewhere:
        # Amounts that are mostly 0 differ only in how often they are not.
        side = "above" if trait.kind == "high" else "below"
        figures = f"median {median}, and {side} it in {shares}"
    if trait.missing >= _NOTABLY_MISSING:
        figures += f", missing in {percent(trait.missing)}"
    return f"{short_trait(trait)} ({figures})"


def _number(trait: Trait, value: float) -> str:
    if trait.column.kind == "time":
        return str(np.datetime64(int(value), "D"))
    # Three decimals would make two small medians look alike.
    return f"{value:.3g}" if 0 < abs(value) < 0.01 else shown(value)


def listed_words(words: Words) -> str:
    return ", ".join(f"{clipped(word, 40)} ({percent(share)})" for word, share in words.listed)


def word_coverage(words: Words) -> str:
    """Say how many of the cluster's rows hold the words that name it."""
    *others, last = (f"“{clipped(word, 24)}”" for word in words.naming)
    choice = f"{', '.join(others)} or {last}" if others else last
    text = f"{percent(words.coverage)} of its rows hold {choice}"
    return text if words.are_distinctive else f"{text}, though no word sets it apart"


def trait_coverage(naming: Sequence[Trait], sample: ClusterSample, id_: str) -> str:
    """Say how many of the cluster's rows have all of the traits that name it."""
    rows = sample.members[id_]
    fits = np.all([trait.fits(rows) for trait in naming], axis=0)
    share = float(np.average(fits, weights=sample.weights[rows]))
    traits = " and ".join(short_trait(trait).removeprefix("more often ") for trait in naming)
    return f"{percent(share)} of its rows have {traits}"


def sample_remark(sample: ClusterSample, id_: str) -> str:
    """Return the words that say that a cluster's figures are from a sample, if they are."""
    return f" (in a sample of {len(sample.members[id_]):,})" if id_ in sample.partial else ""


def listed_classes(classes: Classes) -> str:
    parts = [f"“{_class(label)}” {percent(share)}" for label, share in classes]
    rest = 1 - sum(share for _, share in classes)
    if rest > 1e-9:
        parts.append(f"others {percent(rest)}")
    return ", ".join(parts)


def class_name(classes: Classes) -> str:
    """Return the name of a cluster by its largest class, or by the two largest."""
    (first, first_share), *others = classes
    # A second class of this share makes the first one's name misleading.
    if others and (first_share <= MOST or others[0][1] >= 0.25):
        return f"mixed: {_class(first)}, {_class(others[0][0])}"
    return f"class {_class(first)}"


def _class(label: str) -> str:
    return clipped(plain_id(label), 40)
