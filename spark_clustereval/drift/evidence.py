"""How strong the evidence is that chance did not make a change.

Every test has one null: the rows of both tables were dealt out between them at random. The chances
in question are as small as one in a million, which shuffling would take too long to find. So they
are saddlepoint approximations, from sums over the cluster's own rows.

Evidence is the normal deviate that is exceeded with that chance, and at least 0.
"""

from __future__ import annotations

from statistics import NormalDist

import numpy as np

from spark_clustereval.worker.arrays import Array, quotient
from spark_clustereval.worker.drift.score_sums import POWERS, merged

# Without any drift, some cluster is said to have changed in at most about this share of the runs.
_FALSE_ALARMS = 0.005
# A move counts as this many one-sided tests. That gives it half of the false alarms, and the rest
# to growing, shrinking, spreading and tightening.
_TESTS_OF_A_MOVE = 4
# The tilts that are tried, as shares of the one that is best for normal scores.
_TILTS = 2 ** -np.arange(0, 12, 0.25)


def convincing(clusters: int, with_features: bool) -> float:
    """Return the least evidence, in standard deviations, that counts as a change in a cluster.

    It grows with the number of tests, so that without drift at most about 0.5% of the runs find a
    change in any of the `clusters`.
    """
    tests = 4 + _TESTS_OF_A_MOVE if with_features else 2
    return -NormalDist().inv_cdf(_FALSE_ALARMS / (clusters * tests))


def stability_by_chance(clusters: int, rows: float, baseline_rows: float) -> float:
    """Return the population stability index that sampling alone exceeds in 0.1% of the runs."""
    from scipy.special import chdtri

    degrees = max(clusters - 1, 1)
    # This test comes on top of the clusters' tests, so it is held to a fifth of their rate.
    return float(chdtri(degrees, _FALSE_ALARMS / 5) - degrees) * (1 / rows + 1 / baseline_rows)


def of_growth(sizes: Array, other_sizes: Array) -> Array:
    """Return the evidence that each cluster has a greater share of `sizes` than `other_sizes`."""
    return of_higher_share(sizes, sizes.sum(), other_sizes, other_sizes.sum())


def of_higher_share(hits: Array, rows: Array, other_hits: Array, other_rows: Array) -> Array:
    """Return the evidence that `hits / rows` is higher than `other_hits / other_rows`.

    The test is Fisher's exact test, in Skovgaard's approximation.
    """
    total = rows + other_rows
    inside = hits + other_hits
    outside = total - inside
    expected = np.array([inside * rows, outside * other_rows, outside * rows, inside * other_rows])
    expected /= total
    # Half a row is taken off, because the counts are whole.
    excess = hits - 0.5 - expected[0]
    higher = excess > 0
    expected = expected[:, higher]
    deviations = np.outer([1, 1, -1, -1], excess[higher])
    observed = expected + deviations
    log_ratios = np.log1p(deviations / expected)
    deviance = 2 * (observed * log_ratios).sum(axis=0)
    log_odds_ratio = abs(log_ratios).sum(axis=0)
    information = observed.prod(axis=0) / (rows * other_rows * inside * outside / total)[higher]
    evidence = np.zeros(len(hits))
    evidence[higher] = _deviate(deviance, 2 * np.sinh(log_odds_ratio / 2) * np.sqrt(information))
    return evidence


def of_higher_scores(sums: Array, other_sums: Array) -> Array:
    """Return the evidence that each cluster's rows score higher in `sums` than in `other_sums`.

    A score is any number computed for each row, such as its distance from a centroid. Each argument
    has a row for each cluster of one table, as `worker.drift.score_sums` lays it out: the count,
    the sums of the scores' first four powers, the highest score and the negated lowest.
    """
    # What is rare is that the smaller table gets the far rows, so the test looks from its side.
    is_smaller = (sums[:, 0] <= other_sums[:, 0])[:, None]
    smaller = np.where(is_smaller, sums, _negated(other_sums))
    both = merged(smaller, np.where(is_smaller, other_sums, _negated(sums)))
    rows = both[:, 0]
    mean, second, third, fourth = (both[:, 1:POWERS] / rows[:, None]).T
    variance = second - mean**2
    # Less than this is what rounding leaves of equal scores.
    varies = variance > 1e-10 * second + 1e-20
    deviation = np.sqrt(np.where(varies, variance, 1))
    skewness = (third - 3 * mean * second + 2 * mean**3) / deviation**3
    kurtosis = (fourth - 4 * mean * third + 6 * mean**2 * second - 3 * mean**4) / deviation**4
    share = smaller[:, 0] / rows
    excess = np.where(varies, smaller[:, 1] - smaller[:, 0] * mean, 0).clip(0) / deviation
    normal = excess * np.sqrt((rows - 1) / (rows**2 * share * (1 - share)))

    # A sum that a few rows make up grows in steps, so half a step is taken off. Between tables of
    # one size the normal tail is the longer, and needs no such care.
    step = ((smaller[:, POWERS] - mean) / deviation).clip(0) * (1 - 2 * share)
    tail = _two_points(skewness, kurtosis, (both[:, POWERS] - mean) / deviation)
    return np.minimum(normal, _saddlepoint((excess - step / 2).clip(0), rows, share, tail))


def of_move(sums: Array, baseline_sums: Array) -> Array:
    """Return the evidence that each cluster's centroid moved between the baseline and the input.

    The gap is the vector between the two centroids, and a row's score is its position along the
    gap. The arguments are the `score_sums` of that score in the input and in the baseline.

    The gap's direction was chosen by the very rows that are tested. If they vary in v directions,
    chance makes the squared gap a chi-square x of v degrees, in some unit. Then the scores differ
    by (x - v) / √x standard errors, and the gap is x / v times its mean. Those two give x and v.
    """
    from scipy.special import log_ndtr, ndtri_exp

    rows = sums[:, 0]
    baseline_rows = baseline_sums[:, 0]
    deviate = of_higher_scores(sums, baseline_sums)
    # The scores are in units of the pooled variance.
    difference = sums[:, 1] / rows - baseline_sums[:, 1] / baseline_rows
    excess = difference / (1 / rows + 1 / baseline_rows)
    moved = (deviate > 0) & (excess > 0) & (np.minimum(rows, baseline_rows) > 1)
    deviate = deviate[moved]
    excess = excess[moved]
    degrees = np.maximum(1, (1 + excess) * (deviate / excess) ** 2)
    # This is x - v.
    surplus = deviate * (deviate + np.sqrt(deviate**2 + 4 * degrees)) / 2
    deviance = surplus - degrees * np.log1p(surplus / degrees)
    one_sided = _deviate(deviance, surplus / np.sqrt(2 * degrees))
    evidence = np.zeros(len(rows))
    evidence[moved] = -ndtri_exp(log_ndtr(-one_sided) - np.log(_TESTS_OF_A_MOVE))
    return evidence


def _deviate(deviance: Array, wald: Array) -> Array:
    """Return Barndorff-Nielsen's r*, whose normal tail is close even for a few rows."""
    root = np.sqrt(np.maximum(deviance, 0))
    # Near 0 the correction is lost to rounding, and of no interest.
    far = root > 0.1
    root[far] += np.log(wald[far] / root[far]) / root[far]
    return np.maximum(root, 0)


def _negated(sums: Array) -> Array:
    """Return the `score_sums` that the same rows would have if every score changed its sign."""
    signs = (-1) ** np.arange(POWERS)
    return np.column_stack([sums[:, :POWERS] * signs, sums[:, POWERS + 1], sums[:, POWERS]])


def _two_points(skewness: Array, kurtosis: Array, highest: Array) -> tuple[Array, Array]:
    """Return two points that stand for a distribution of standardised scores, for each cluster.

    The second array has the share of the variance at each point. The two keep the first four
    moments, and one is the `highest` score. That makes the upper tail as long as the moments allow.
    """
    reach = np.maximum(highest - skewness, 1e-6)
    scatter = np.maximum(kurtosis - skewness**2, 0)
    at_highest = scatter / (scatter + reach**2)
    points = np.array([highest, skewness - scatter / reach])
    return np.where(abs(points) < 1e-3, 1e-3, points), np.array([at_highest, 1 - at_highest])


def _saddlepoint(excess: Array, rows: Array, share: Array, tail: tuple[Array, Array]) -> Array:
    """Return how unlikely the sum `excess` is by chance, as a normal deviate.

    `excess` is the sum of the standardised scores of a cluster's rows in one table. By chance, each
    of the cluster's `rows` would be in that table with the probability `share`. `tail` is the
    result of `_two_points`, which stands for the distribution of the scores.
    """
    points, variance_shares = tail
    counts = rows * variance_shares / points**2
    normal_tilt = quotient(excess, rows * share * (1 - share), 0)
    exponent = np.zeros(len(excess))
    for tilt in np.outer(_TILTS, normal_tilt):
        tilted = tilt * points
        cumulants = np.logaddexp(np.log1p(-share), np.log(share) + tilted) - share * tilted
        exponent = np.maximum(exponent, tilt * excess - (counts * cumulants).sum(axis=0))
    return np.where(excess > 0, np.sqrt(2 * exponent), 0)
