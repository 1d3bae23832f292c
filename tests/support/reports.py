"""A report on awkward data, and reading the figures out of a page."""

import base64
import re

import numpy as np

import spark_clustereval as ce
from tests.support.oracles import points_table

NAMES = ["<b>bold</b>", "$x$", "中文", "<script>alert(1)</script>"]


def awkward_report(spark):
    """The first class is split in two, and each class gives one row to a stray cluster.

    One row has neither a cluster nor features.
    """
    labels = np.repeat(np.arange(4), [40, 10, 10, 10])
    clusters = np.where(np.arange(70) < 20, 4, labels)
    clusters[[0, 40, 50, 60]] = 5
    points = np.c_[10 * labels, np.sin(np.arange(70))]
    df = points_table(spark, points, clusters, label=np.array(NAMES)[labels])
    df = df.unionByName(spark.sql("SELECT '$x$' AS label"), allowMissingColumns=True)
    options = {"label_col": "label", "features_col": "features", "unclustered": "drop"}
    return ce.report(df, title="<i>title</i>", id_col="id", **options)


def figure_texts(page):
    return [base64.b64decode(svg).decode() for svg in re.findall(r'base64,([^"]+)"', page)]
