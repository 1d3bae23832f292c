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
    method = f"exact, {options.distance}"
    return {name: Score(v, method=method) for name, v in zip(SILHOUETTES, values, strict=True)}


def estimated_scores(
    found: Round, rows: int, options: SilhouetteOptions, capped: bool = False
) -> dict[str, Score]:
    mean = found.mean.estimate
    macro = found.macro
    size = found.size
    if size == rows and not mean.half_width:
        return exact_scores([mean.value, macro.value], options)
    note = f"sampled {size:,} of {rows:,} rows"
    notes = [note, note]
    if mean.half_width > options.tolerance:
        capped = capped or size >= options.max_sample_size
        limit = "max_sample_size" if capped else "the sample's memory"
        notes[0] += f"; {limit} stopped it at ±{mean.half_width:.2g}, short of the tolerance"
    method = f"sampled, {options.distance}"
    scores = (with_interval(e, method, text) for e, text in zip((mean, macro), notes, strict=True))
    return dict(zip(SILHOUETTES, scores, strict=True)) | {"n_sampled": Score(size)}


def with_interval(estimate: Estimate, method: str, note: str) -> Score:
    value, half_width = estimate
    low, value, high = np.clip([value - half_width, value, value + half_width], -1, 1).tolist()
    return Score(value, (low, high), method, note)
