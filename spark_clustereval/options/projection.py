"""The option that says how a picture places the rows."""

from typing import Annotated, Literal, get_args

from spark_clustereval.declaring import Arguments, Option

Projection = Literal["pca", "tsne"]


class ProjectionArguments(Arguments):
    """How a picture of the rows is made."""

    projection: Annotated[
        Projection,
        Option(
            "How rows are placed in a picture: by their principal components (pca), or by t-SNE "
            "(tsne), which keeps neighbours together and suits embeddings. That needs "
            "scikit-learn.",
            choices=get_args(Projection),
        ),
    ] = "pca"
