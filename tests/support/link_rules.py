"""Random graphs with rules, and the plain sequential way to cluster them."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np


class Case(NamedTuple):
    # Each record's source, or None.
    sources: dict
    # (left, right, score), and (left, right, match).
    pairs: list
    decisions: list

    def renamed(self, name):
        return Case(
            {name(record): source for record, source in self.sources.items()},
            [(name(left), name(right), score) for left, right, score in self.pairs],
            [(name(left), name(right), match) for left, right, match in self.decisions],
        )


def random_case(seed, graphs=25, size=8):
    """Disjoint graphs with tied, repeated and reversed pairs, and decisions that can all hold."""
    rng = np.random.default_rng(seed)
    case = Case({}, [], [])
    for records in rng.permutation(graphs * size).reshape(graphs, size).tolist():
        entity = dict(zip(records, rng.integers(0, 3, size), strict=True))
        held = set()
        for record in records:
            source = str(rng.choice(list("abcd")))
            is_free = (entity[record], source) not in held and rng.random() < 0.7
            case.sources[record] = source if is_free else None
            held.add((entity[record], source))
        for left, right in rng.choice(records, (rng.integers(2 * size), 2)).tolist():
            case.pairs.append((left, right, int(rng.integers(1, 5)) / 5))
        for left, right in rng.choice(records, (rng.integers(size // 2), 2)).tolist():
            if left != right:
                case.decisions.append((left, right, bool(entity[left] == entity[right])))
    return case


def ruled_clusters(case, threshold):
    """Return the smallest id in each record's cluster."""
    clusters = {record: {record} for record in case.sources}
    noes = [{left, right} for left, right, match in case.decisions if not match]
    matches = [(left, right) for left, right, match in case.decisions if match]
    scored = sorted((-score, *sorted(ends)) for *ends, score in case.pairs if score >= threshold)
    for left, right in matches + [ends for _, *ends in scored]:
        joined = clusters[left] | clusters[right]
        sources = [case.sources[record] for record in joined if case.sources[record] is not None]
        if len(set(sources)) == len(sources) and not any(no <= joined for no in noes):
            clusters.update(dict.fromkeys(joined, joined))
    return {record: min(cluster) for record, cluster in clusters.items()}


def without_sources(case):
    return case._replace(sources=dict.fromkeys(case.sources))


def groups_in(clusters):
    """Return the clusters of two or more, whatever they are named."""
    members = defaultdict(set)
    for record, cluster in clusters.items():
        members[cluster].add(record)
    return {frozenset(group) for group in members.values() if len(group) > 1}
