"""Gives each cluster the one name that a summary and every page call it by."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from spark_clustereval.descriptions.samples import ClusterSample
from spark_clustereval.descriptions.standing_out import Trait, traits_of
from spark_clustereval.descriptions.words import Words, best_words
from spark_clustereval.reporting import trait_wording as wording
from spark_clustereval.reporting.trait_wording import Classes
from spark_clustereval.reporting.wording import clipped

_TRAITS_A_NAME = 3
# A further trait of a name must have this share of the first one's strength.
_WORTH_NAMING = 0.4
# Names that are alike get up to this many further words or traits, before their sizes part them.
_ADDED_PARTS = 2
# What a difference from similar clusters makes of a trait of the same column.
_DEGREES = {
    "higher": (("high", "very"), ("low", "fairly")),
    "lower": (("high", "fairly"), ("low", "very")),
    "later": (("late", "very"), ("early", "fairly")),
    "earlier": (("late", "fairly"), ("early", "very")),
}
_NO_TRAIT = "no clear trait"


@dataclass
class Description:
    """Holds what is said of one cluster.

    Attributes:
        name: Its name, without its id. It is empty if there is nothing to name the clusters by.
        summary: How much of the cluster the name covers, for a list of clusters.
        words: Its words with their shares, or None if there is no text.
        traits: Its traits with their figures, or None if no column describes the clusters.
        lines: The words, traits and classes by their headings, for the cluster's card.
    """

    name: str = ""
    summary: str = ""
    words: str | None = None
    traits: str | None = None
    lines: dict[str, str] = field(default_factory=dict)


def describe(
    *samples: ClusterSample,
    sizes: Mapping[str, float] | None = None,
    classes: Mapping[str, Classes] | None = None,
    given: Mapping[str, str] | None = None,
    classes_first: bool = False,
    top: int = 10,
    min_count: int = 5,
) -> dict[str, Description]:
    """Describe the clusters in `sizes`, or else those of the first sample, with no two names alike.

    A cluster has its `given` name, or else is named by its words, its traits or its classes, in
    that order. With `classes_first`, the classes come before the traits. Of the samples, only one
    may have words, and only one may have columns.
    """
    if sizes is None:
        sizes = {id_: samples[0].weights[rows].sum() for id_, rows in samples[0].members.items()}
    descriptions = {id_: Description() for id_ in sizes}
    # Each source gives the parts of a name and its summary, for the clusters that it can name.
    by_words: dict[str, tuple[list[str], str]] = {}
    by_traits: dict[str, tuple[list[str], str]] = {}
    for sample in samples:
        if sample.words is not None:
            by_words = _add_words(descriptions, sample, best_words(sample, top, min_count))
    for sample in samples:
        if sample.columns:
            by_traits = _add_traits(descriptions, sample, top)
    by_classes = {}
    for id_, largest in (classes or {}).items():
        descriptions[id_].lines["classes"] = wording.listed_classes(largest)
        by_classes[id_] = ([wording.class_name(largest)], wording.listed_classes(largest))

    sources = by_classes | by_traits | by_words
    if classes_first:
        sources = by_traits | by_classes | by_words
    # Beside named clusters, a bare id would look like an oversight.
    nameless = []
    if by_words or by_traits:
        nameless = ["no words" if by_words else _NO_TRAIT]
    parts = {}
    for id_, description in descriptions.items():
        parts[id_], description.summary = sources.get(id_, ([*nameless], ""))
    given = {id_: name for id_, name in (given or {}).items() if id_ in descriptions}
    _add_what_differs({id_: parts[id_] for id_ in parts if id_ not in given}, samples, min_count)
    for id_, name in given.items():
        # A page shows the id anyway, and a summary gives it as the name of a nameless cluster.
        parts[id_] = [] if name == id_ else [name]
    for id_, name in _distinct_names(parts, sizes).items():
        descriptions[id_].name = name
    return descriptions


def _add_words(
    descriptions: Mapping[str, Description], sample: ClusterSample, words: Mapping[str, Words]
) -> dict[str, tuple[list[str], str]]:
    """Add the words to the descriptions, and return the names and summaries that they give."""
    names = {}
    for id_, description in descriptions.items():
        if id_ not in words:
            description.words = "its rows hold no words, or only such as “the”"
            continue
        summary = wording.word_coverage(words[id_]) + wording.sample_remark(sample, id_)
        description.words = f"{wording.listed_words(words[id_])}; {summary}"
        if sample.word_limit is not None:
            description.words += f", counting a row's first {sample.word_limit:,} different words"
        description.lines["words, with the share of rows that hold each"] = description.words
        names[id_] = ([clipped(word, 24) for word in words[id_].naming], summary)
    return names


def _add_traits(
    descriptions: Mapping[str, Description], sample: ClusterSample, top: int
) -> dict[str, tuple[list[str], str]]:
    """Add the traits to the descriptions, and return the names and summaries that they give."""
    traits = traits_of(sample, top)
    names = {}
    for id_, description in descriptions.items():
        if id_ not in traits:
            description.traits = "none of its rows is in the sample"
            continue
        remark = wording.sample_remark(sample, id_)
        if not traits[id_]:
            description.traits = f"{_NO_TRAIT}: no difference is both large and beyond chance"
            description.traits += remark
        else:
            naming = _naming_traits(traits[id_])
            coverage = wording.trait_coverage(naming, sample, id_) + remark
            description.traits = "; ".join([*map(wording.full_trait, traits[id_]), coverage])
            names[id_] = ([wording.short_trait(trait) for trait in naming], coverage)
        description.lines["traits"] = description.traits
    return names


def _naming_traits(traits: Sequence[Trait]) -> list[Trait]:
    """Return the strongest few traits, each of another column."""
    # That a value is known says little of a cluster, unless nothing else can be said.
    telling = [trait for trait in traits if trait.kind != "present"] or traits
    by_column: dict[str, Trait] = {}
    for trait in telling:
        if trait.strength >= _WORTH_NAMING * telling[0].strength:
            by_column.setdefault(trait.column.name, trait)
    return list(by_column.values())[:_TRAITS_A_NAME]


def _alike(parts: Mapping[str, list[str]]) -> list[list[str]]:
    """Return the sets of clusters whose names have the same parts, in whatever order or case."""
    by_parts = defaultdict(list)
    for id_, name in parts.items():
        if name:
            pieces = ", ".join(name).casefold().split(", ")
            by_parts[frozenset(pieces)].append(id_)
    return [ids for ids in by_parts.values() if len(ids) > 1]


def _add_what_differs(
    parts: Mapping[str, list[str]], samples: Sequence[ClusterSample], min_count: int
) -> None:
    """Add to names that are alike the word or trait that best sets each apart from the others."""
    for _ in range(_ADDED_PARTS):
        for ids in _alike(parts):
            differences: dict[str, list[str]] = defaultdict(list)
            for sample in samples:
                if not all(id_ in sample.members for id_ in ids):
                    continue
                twins = sample.only(ids)
                for id_, words in best_words(twins, min_count=min_count).items():
                    if words.are_distinctive:
                        differences[id_] += [clipped(word, 24) for word, _ in words.listed]
                for id_, traits in traits_of(twins).items():
                    differences[id_] += [_among_twins(trait) for trait in traits]
            for id_ in ids:
                _add_first_new(parts[id_], differences[id_])


def _add_first_new(name: list[str], differences: Sequence[str]) -> None:
    """Add to the parts of a name the first difference that says something new.

    A name that has "high age" takes "lower age" by turning that part into "fairly high age".
    """
    for difference in differences:
        comparative, _, column = difference.partition(" ")
        degrees = {f"{word} {column}": degree for word, degree in _DEGREES.get(comparative, ())}
        for place, part in enumerate(name):
            if part in degrees:
                name[place] = f"{degrees[part]} {part}"
                return
        has_degree = any(part.partition(" ")[2] in degrees for part in name)
        if difference not in name and not has_degree:
            name.append(difference)
            return


def _among_twins(trait: Trait) -> str:
    """Spell a trait that was found against similar clusters, and may not hold against all rows."""
    text = wording.short_trait(trait)
    if trait.kind not in ("high", "low"):
        return text
    adjective, _, column = text.partition(" ")
    comparatives = {"high": "higher", "low": "lower", "late": "later", "early": "earlier"}
    return f"{comparatives[adjective]} {column}"


def _distinct_names(parts: Mapping[str, list[str]], sizes: Mapping[str, float]) -> dict[str, str]:
    """Join the parts of each name, and number by size those that are still alike."""
    parts = dict(parts)
    while alike := _alike(parts):
        for ids in alike:
            ids.sort(key=lambda id_: (-sizes[id_], id_))
            for place, id_ in enumerate(ids, 1):
                parts[id_] = [f"{', '.join(parts[id_])} ({place} of {len(ids)})"]
    return {id_: ", ".join(name) for id_, name in parts.items()}
