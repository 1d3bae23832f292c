"""The option that says how a picture places the rows."""

from typing import Annotated, Literal, get_args

from spark_clustereval.declaring import Arguments, Option

Projection = Literal["pca", "tsne"]


class ProjectionArguments(Arguments):
    """How a picture of the rows is made."""

    projection: Annotated[
        Projection | None,
        Option(
            "How rows are placed in a picture: by their principal components (pca), or by t-SNE "
            "(tsne), which keeps neighbours together and suits embeddings. That needs "
            "scikit-learn. By default they are placed by their principal components, unless two "
            "of those keep under half of the variance and hide the clusters. Each cluster is then "
            "drawn as an island, beside the clusters that are nearest to it.",
            choices=get_args(Projection),
        ),
    ] = None
