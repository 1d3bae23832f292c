"""How the silhouette is computed."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, fields
from numbers import Integral, Real
from typing import Any, Literal, get_args

from spark_clustereval.errors import InputError, require_choice, require_count
from spark_clustereval.frames.columns import IdCol
from spark_clustereval.frames.features import FeaturesCol

Distance = Literal["euclidean", "sqeuclidean", "cosine", "manhattan"]
Method = Literal["auto", "exact", "sampled"]
Engine = Literal["numpy", "sql"]
InvalidFeatures = Literal["error", "drop"]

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
    id_col: IdCol | None = None
    invalid_features: InvalidFeatures = "error"
    engine: Engine = "numpy"
    progress: bool = True

    @classmethod
    def of(cls, arguments: Mapping[str, Any]) -> Geometry:
        return cls(**{f.name: arguments[f.name] for f in fields(cls) if f.name in arguments})

    def __post_init__(self) -> None:
        require_choice("distance", self.distance, get_args(Distance))
        require_choice("method", self.method, get_args(Method))
        require_choice("invalid_features", self.invalid_features, get_args(InvalidFeatures))
        require_choice("engine", self.engine, get_args(Engine))
        if not isinstance(self.tolerance, Real) or not self.tolerance > 0:
            raise InputError(f"tolerance must be above 0; got {self.tolerance!r}.")
        require_count("max_sample_size", self.max_sample_size, 10, MAX_SAMPLE_SIZE)
        if not isinstance(self.seed, Integral) or not abs(self.seed) < 2**63:
            raise InputError(f"seed must be a 64-bit whole number; got {self.seed!r}.")

    @property
    def cosine(self) -> bool:
        return self.distance == "cosine"
