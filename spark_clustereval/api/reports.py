"""The public function that makes a report."""

from __future__ import annotations

from typing import Any

from pyspark.sql import DataFrame

from spark_clustereval.documentation import documented
from spark_clustereval.errors import InputError
from spark_clustereval.evaluation import Evaluation
from spark_clustereval.reporting.page import Report, render
from spark_clustereval.reporting.sections import (
    of_comparison,
    of_curve,
    of_sweep,
    require_plot_extra,
)
from spark_clustereval.results.comparison import Comparison
from spark_clustereval.results.sweep import Sweep
from spark_clustereval.results.threshold_curve import ThresholdCurve


@documented
def report(
    subject: DataFrame | Comparison | Sweep | ThresholdCurve,
    *,
    title: str = "Clustering report",
    **options: Any,
) -> Report:
    """Return one HTML page that works offline, as a string. It needs the extra `plot`.

    >>> Path("report.html").write_text(ce.report(df, label_col="category"))
    """
    require_plot_extra()
    if not isinstance(subject, Comparison | Sweep | ThresholdCurve):
        with Evaluation(subject, **options) as evaluation:
            return evaluation.report(title=title)
    if options:
        raise InputError(f"A report on a finished result takes no {', '.join(options)}.")
    if isinstance(subject, ThresholdCurve):
        return render(title, [of_curve(subject)], {})
    section = of_sweep(subject) if isinstance(subject, Sweep) else of_comparison(subject)
    return render(title, [section], {})
