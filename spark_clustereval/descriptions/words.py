"""The words that many of a cluster's sampled rows hold, and few of the other rows."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy import sparse

from spark_clustereval.descriptions.function_words import FUNCTION_WORDS
from spark_clustereval.descriptions.samples import ClusterSample
from spark_clustereval.worker.arrays import Array

# A word sets a cluster apart if it is this many times as common there as in the other rows.
_MIN_LIFT = 1.5
# This is added to both shares, so that a rare word gains little by being absent elsewhere.
_SMOOTHING = 0.01
_CANDIDATES = 30
_WORDS_A_NAME = 3
# A further word of a name must have this share of the first one's score.
_WORTH_NAMING = 0.12
# A row that holds a word of the name already counts this much towards the next word.
_COVERED = 0.5
MOST = 0.5


class Words(NamedTuple):
    """Holds the words of one cluster."""

    # The best words, each with the share of the rows that hold it.
    listed: list[tuple[str, float]]
    # The words of its name, and the share of the rows that hold any of them.
    naming: list[str]
    coverage: float
    # False if no word sets it apart, so that these are only its commonest.
    are_distinctive: bool


def best_words(sample: ClusterSample, top: int = 10, min_count: int = 5) -> dict[str, Words]:
    """Return the words of each cluster whose rows hold any.

    A word in a share p of the cluster's rows and q of the others scores p ln(p / q). Words in under
    `min_count` sampled rows count only where a cluster has no other.
    """
    if sample.words is None:
        return {}
    vocabulary = sorted({word for held in sample.words for word in held} - FUNCTION_WORDS)
    holds = _rows_by_words(sample, vocabulary)
    totals = holds.T @ sample.weights
    is_frequent = holds.T @ sample.repeats >= min_count
    is_short = np.array([len(word) <= 3 and word.isascii() for word in vocabulary], dtype=bool)
    all_weight = sample.weights.sum()
    described = {}
    for id_, rows in sample.members.items():
        of_cluster = holds[rows]
        present, places = np.unique(of_cluster.indices, return_inverse=True)
        if not len(present):
            continue
        held = sparse.csr_matrix((of_cluster.data, places, of_cluster.indptr))
        weights = sample.weights[rows]
        counts = held.T @ weights
        shares = np.minimum(counts / weights.sum(), 1)
        # A cluster that is alone has nothing to be compared with.
        elsewhere = shares
        if len(rows) < len(sample.weights):
            elsewhere = (totals[present] - counts).clip(0) / (all_weight - weights.sum())
        # A short word that is common everywhere is likely a function word of another language.
        is_filler = is_short[present] & (elsewhere > np.maximum(0.05, shares / 4))
        is_lifted = (shares >= _MIN_LIFT * elsewhere) & ~is_filler
        scores = shares * np.log((shares + _SMOOTHING) / (elsewhere + _SMOOTHING))
        frequent = is_frequent[present]
        choices = (is_lifted & frequent, ~is_filler & frequent, is_lifted, shares > 0)
        usable = np.flatnonzero(next(choice for choice in choices if choice.any()))
        are_distinctive = bool(is_lifted[usable].all())
        if not are_distinctive:
            scores = shares
        # Rounded, so that equal scores rank by spelling however they were summed.
        order = np.argsort(-scores[usable].round(9), kind="stable")
        best = usable[order[: max(top, _CANDIDATES)]]
        words = [vocabulary[position] for position in present[best]]
        matrix = held[:, best].toarray() > 0
        naming = _naming(words, matrix, weights / weights.sum(), scores[best])
        shown = sorted({*naming, *range(len(words))}, key=lambda place: place not in naming)[:top]
        described[id_] = Words(
            listed=[(words[place], float(shares[best[place]])) for place in shown],
            naming=[words[place] for place in naming],
            coverage=float(np.average(matrix[:, naming].any(axis=1), weights=weights)),
            are_distinctive=are_distinctive,
        )
    return described


def _rows_by_words(sample: ClusterSample, vocabulary: list[str]) -> sparse.csr_matrix:
    """Return a matrix with a 1 where a row holds a word."""
    places = {word: place for place, word in enumerate(vocabulary)}
    held = [[places[word] for word in row if word in places] for row in sample.words or ()]
    starts = np.cumsum([0, *map(len, held)])
    indices = np.array([place for row in held for place in row], dtype=np.intp)
    shape = (len(held), len(vocabulary))
    return sparse.csr_matrix((np.ones(len(indices)), indices, starts), shape)


def _naming(words: list[str], holds: Array, weights: Array, scores: Array) -> list[int]:
    """Choose the words of a name one by one, favouring those in rows that it does not cover yet.

    A name that covers under half of the rows gets one word more than usual.
    """
    chosen = [0]
    while True:
        covered = holds[:, chosen].any(axis=1)
        most_words = _WORDS_A_NAME if weights @ covered >= MOST else _WORDS_A_NAME + 1
        gains = scores * (np.where(covered, _COVERED, 1) * weights @ holds) / (weights @ holds)
        singulars = {words[place].removesuffix("s") for place in chosen}
        gains[[word.removesuffix("s") in singulars for word in words]] = -np.inf
        best = int(gains.round(9).argmax())
        if len(chosen) >= most_words or gains[best] < _WORTH_NAMING * scores[0]:
            return chosen
        chosen.append(best)
