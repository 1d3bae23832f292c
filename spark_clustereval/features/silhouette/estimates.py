"""The silhouette as the user gets it: with its method, its interval and a note on the sample."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from spark_clustereval.definitions import SILHOUETTES
from spark_clustereval.options import SilhouetteOptions
from spark_clustereval.results.scores import Score
from spark_clustereval.worker.sampling.growing import Round
from spark_clustereval.worker.sampling.intervals import Estimate


def exact_scores(values: Sequence[float], options: SilhouetteOptions) -> dict[str, Score]:
    """Return the means over rows and over clusters, in that order in `values`, as exact scores."""
    method = f"exact, {options.distance}"
    named = zip(SILHOUETTES, values, strict=True)
    return {name: Score(value, method=method) for name, value in named}


def estimated_scores(
    last_round: Round, rows: int, options: SilhouetteOptions, capped: bool = False
) -> dict[str, Score]:
    """Return the mean silhouettes over rows and over clusters as scores, from a sample's estimate.

    They are exact if the sample held all `rows` rows. Otherwise they get intervals and notes, and
    `n_sampled` is added. If the tolerance was missed, the note names the limit that stopped the
    sample: always `max_sample_size` if `capped`.
    """
    mean = last_round.mean.estimate
    macro = last_round.macro
    size = last_round.size
    if size == rows and not mean.half_width:
        return exact_scores([mean.value, macro.value], options)
    note = f"sampled {size:,} of {rows:,} rows"
    mean_note = note
    if mean.half_width > options.tolerance:
        capped = capped or size >= options.max_sample_size
        limit = "max_sample_size" if capped else "the sample's memory"
        mean_note += f"; {limit} stopped it at ±{mean.half_width:.2g}, short of the tolerance"
    method = f"sampled, {options.distance}"
    scores = (with_interval(mean, method, mean_note), with_interval(macro, method, note))
    return dict(zip(SILHOUETTES, scores, strict=True)) | {"n_sampled": Score(size)}


def with_interval(estimate: Estimate, method: str, note: str) -> Score:
    """Return the estimate as a score, with its value and its interval clipped to [-1, 1]."""
    value, half_width = estimate
    low, value, high = np.clip([value - half_width, value, value + half_width], -1, 1).tolist()
    return Score(value, (low, high), method, note)
