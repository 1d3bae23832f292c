"""The options of the scores that are computed from features, such as the silhouette."""

from collections.abc import Sequence
from numbers import Integral
from typing import Annotated, Literal, get_args

from spark_clustereval.declaring import (
    Arguments,
    CheckedOptions,
    Option,
    metrics_with_features,
    number,
    whole_number,
)
from spark_clustereval.definitions import DISTANCES
from spark_clustereval.errors import InputError, option_text

FeaturesCol = str | Sequence[str]
InvalidFeatures = Literal["error", "drop"]
Distance = Literal["euclidean", "sqeuclidean", "cosine", "manhattan", "gower", "hamming", "jaccard"]
Method = Literal["auto", "exact", "sampled"]
Engine = Literal["numpy", "sql"]
Scale = Literal["standard"] | None

# method="auto" is exact up to this many rows, which is 400 million pairs.
MAX_AUTO_EXACT_ROWS = 20_000
DEFAULT_SAMPLE_SIZE = 20_000
MAX_SAMPLE_SIZE = 200_000

require_seed = number("a 64-bit whole number", lambda seed: abs(seed) < 2**63, Integral)


class SeedArguments(Arguments):
    """The seed of a function that draws a sample."""

    seed: Annotated[
        int, Option("The random seed for the samples.", parse=int, check=require_seed)
    ] = 0


class FeatureArguments(SeedArguments):
    """The features, their distance, and how precise the silhouette must be."""

    features_col: Annotated[
        FeaturesCol | None,
        Option(
            "The features: a column of arrays or ML vectors, or a list of numeric columns. Under "
            "gower and hamming the columns may also hold text, and under jaccard the arrays hold "
            "tokens.",
            affects=metrics_with_features,
        ),
    ] = None
    category_cols: Annotated[
        Sequence[str] | None,
        Option(
            "The features whose values are categories just as they are written, though they look "
            "like numbers, dates or missing values: postcodes, versions, or the region NA. Under "
            "jaccard, the column of arrays whose values are tokens.",
            parse=list,
            affects=metrics_with_features,
        ),
    ] = None
    distance: Annotated[
        Distance,
        Option(
            "The silhouette's distance. Use the one that the clustering used. MLlib's default is "
            "sqeuclidean. For columns of numbers and categories there is gower, for categories "
            "alone hamming, and for sets jaccard.",
            choices=tuple(DISTANCES),
            affects=lambda metric: (
                "silhouette" in metric.name or metric.name == "dbcv" or metric.needs == "drift"
            ),
        ),
    ] = "euclidean"
    scale: Annotated[
        Scale,
        Option(
            "With standard, each feature is scaled to a mean of 0 and a standard deviation of 1 "
            "before it is scored, so that none dominates the distances. That costs one more "
            "scan.",
            choices=("standard",),
            affects=metrics_with_features,
        ),
    ] = None
    method: Annotated[
        Method,
        Option(
            "Whether the silhouette is exact or sampled. With auto it is exact up to 20,000 "
            "rows, for cosine and squared Euclidean distance, and wherever a sample would save "
            "no time. The result tells which ran.",
            choices=get_args(Method),
        ),
    ] = "auto"
    tolerance: Annotated[
        float,
        Option(
            "Sampling stops when the silhouette's 95% interval is within this of the estimate.",
            parse=float,
            check=number("above 0", lambda tolerance: tolerance > 0),
        ),
    ] = 0.002
    max_sample_size: Annotated[
        int,
        Option(
            "The most rows that a second pass compares with the whole table, where the "
            "silhouette needs one. If that stops it early, its note says so.",
            parse=int,
            check=whole_number(10, MAX_SAMPLE_SIZE),
        ),
    ] = DEFAULT_SAMPLE_SIZE
    invalid_features: Annotated[
        InvalidFeatures,
        Option(
            "What to do with rows whose features are null, NaN or infinite, or a zero vector "
            "under cosine distance: refuse them (error), or leave them out and count them "
            "(drop).",
            choices=get_args(InvalidFeatures),
            affects=metrics_with_features,
        ),
    ] = "error"
    engine: Annotated[
        Engine,
        Option(
            "What computes the silhouette. The engine sql needs no NumPy or pyarrow on the "
            "executors, but is much slower and less precise.",
            choices=get_args(Engine),
        ),
    ] = "numpy"
    progress: Annotated[
        bool, Option("Whether work that takes more than 15 seconds reports on stderr.", parse=bool)
    ] = True


class SilhouetteOptions(FeatureArguments, CheckedOptions):
    """The checked options of the features, and of how the silhouette is computed from them."""

    def __post_init__(self) -> None:
        if self.features_col is None:
            # Without features none of these options is used, whatever its value.
            return
        super().__post_init__()
        if self.has_centroids:
            if self.category_cols:
                raise InputError(
                    f"{option_text('category_cols')} needs a distance that takes categories, such "
                    f"as {option_text('distance', 'gower')}."
                )
        elif self.scale == "standard":
            raise self._only_for_numbers("scale", self.scale)
        elif self.engine == "sql":
            raise self._only_for_numbers("engine", self.engine)

    @property
    def has_centroids(self) -> bool:
        """Whether the distance is between numbers, so that a cluster's rows have a mean."""
        return DISTANCES[self.distance].has_centroids

    @property
    def cosine(self) -> bool:
        """Whether rows are scaled to length 1 before distances are taken."""
        return DISTANCES[self.distance].on_unit_sphere

    def _only_for_numbers(self, name: str, value: str) -> InputError:
        return InputError(
            f"{option_text(name, value)} is for numeric features, and does not go with "
            f"{option_text('distance', self.distance)}. Leave {option_text(name)} out."
        )
