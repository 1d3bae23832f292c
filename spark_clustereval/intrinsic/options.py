"""How the silhouette is computed."""

from __future__ import annotations

from dataclasses import dataclass
from numbers import Integral, Real
from typing import Literal, get_args

from spark_clustereval.errors import InputError, require_choice
from spark_clustereval.frames.features import FeaturesCol

Distance = Literal["euclidean", "sqeuclidean", "cosine", "manhattan"]
Method = Literal["auto", "exact", "sampled"]

# method="auto" is exact up to this many rows, which is 400 million pairs.
MAX_AUTO_EXACT_ROWS = 20_000
DEFAULT_SAMPLE_SIZE = 20_000
MAX_SAMPLE_SIZE = 200_000


@dataclass(frozen=True, kw_only=True)
class Geometry:
    features_col: FeaturesCol
    distance: Distance = "euclidean"
    method: Method = "auto"
    tolerance: float = 0.002
    max_sample_size: int = DEFAULT_SAMPLE_SIZE
    seed: int = 0
    id_col: str | None = None

    def __post_init__(self) -> None:
        require_choice("distance", self.distance, get_args(Distance))
        require_choice("method", self.method, get_args(Method))
        if not isinstance(self.tolerance, Real) or not self.tolerance > 0:
            raise InputError(f"tolerance must be above 0; got {self.tolerance!r}.")
        size = self.max_sample_size
        if not isinstance(size, Integral) or not 10 <= size <= MAX_SAMPLE_SIZE:
            raise InputError(
                f"max_sample_size must be a whole number from 10 to {MAX_SAMPLE_SIZE:,}; "
                f"got {size!r}."
            )
        if not isinstance(self.seed, Integral) or not abs(self.seed) < 2**63:
            raise InputError(f"seed must be a 64-bit whole number; got {self.seed!r}.")

    @property
    def cosine(self) -> bool:
        return self.distance == "cosine"
