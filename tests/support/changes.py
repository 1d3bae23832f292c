"""BCubed, and the verdicts on merges and splits, from every pair of rows."""

from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd


class BCubed(NamedTuple):
    precision: float
    recall: float
    f1: float


def bcubed(clusters, labels):
    together, alike = (np.equal.outer(ids, ids) for ids in map(np.asarray, (clusters, labels)))
    shared = (together & alike).sum(1)
    precision, recall = (float(np.mean(shared / pairs.sum(1))) for pairs in (together, alike))
    return BCubed(precision, recall, 2 * precision * recall / (precision + recall))


def verdicts_by_brute_force(table, labels_needed=2):
    """Return the kind and the verdict of each change from `old` to `new`. -1 is noise."""
    verdicts = []
    for kind, own, other in (("merges", "new", "old"), ("splits", "old", "new")):
        keys = [own, "block"] if "block" in table else own
        for _, rows in table[table[own] != -1].groupby(keys):
            pairs = combinations(zip(rows[other], rows.label, strict=True), 2)
            changed = [(a, b) for (one, a), (two, b) in pairs if one != two or one == -1]
            judged = [pair for pair in changed if pd.notna(list(pair)).sum() >= labels_needed]
            lead = sum(1 if pd.notna([a, b]).all() and a == b else -1 for a, b in judged)
            if judged and lead:
                verdicts.append((kind, "right" if (lead > 0) == (kind == "merges") else "wrong"))
            elif changed:
                verdicts.append((kind, "even" if judged else "unjudged"))
    return verdicts
