"""The public function that makes a report."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any, cast

from pyspark.sql import DataFrame

from spark_clustereval.documentation import documented
from spark_clustereval.errors import InputError
from spark_clustereval.evaluation import Evaluation
from spark_clustereval.inputs.columns import find
from spark_clustereval.inputs.truth import Matched, match_truth
from spark_clustereval.labels.variants import VARIANT_OPTIONS, variant_scores
from spark_clustereval.options import LabelOptions, VariantOptions
from spark_clustereval.reporting.memberships import of_memberships
from spark_clustereval.reporting.page import Report, Section
from spark_clustereval.reporting.rendering import render
from spark_clustereval.reporting.sections import (
    of_comparison,
    of_curve,
    of_stability,
    of_sweep,
    require_plot_extra,
)
from spark_clustereval.results.comparison import Comparison
from spark_clustereval.results.stability import Stability
from spark_clustereval.results.sweep import Sweep
from spark_clustereval.results.threshold_curve import ThresholdCurve
from spark_clustereval.scores import Scores

_OF_THE_PAGE = ("text_col", "cols", "show_cols", "stability_cols", "projection")
_SECTIONS: dict[type, Callable[[Any], Section]] = {
    Comparison: of_comparison,
    Sweep: of_sweep,
    ThresholdCurve: of_curve,
    Stability: of_stability,
}


@documented
def report(
    subject: DataFrame | Comparison | Sweep | ThresholdCurve | Stability,
    *,
    title: str = "Clustering report",
    **options: Any,
) -> Report:
    """Return one HTML page that works offline, as a string. It needs the extra `plot`.

    For a truth that is a sample, give `design`. For soft clusters, give `membership_col`. For sets
    of clusters, give `overlapping=True`.

    >>> Path("report.html").write_text(ce.report(df, label_col="category"))
    """
    require_plot_extra()
    for kind, section_of in _SECTIONS.items():
        if isinstance(subject, kind):
            if options:
                raise InputError(f"A report on a finished result takes no {', '.join(options)}.")
            return render(title, [section_of(subject)], {})
    df, overlapping = cast(DataFrame, subject), options.pop("overlapping", False)
    variant = VariantOptions(
        **{n: options.pop(n) for n in VariantOptions.declared() if n in options}
    )
    if sum(map(bool, (overlapping, variant.membership_col, variant.design))) > 1:
        raise InputError("Give only one of design, membership_col and overlapping.")
    if (variant.threshold and not variant.membership_col) or (
        variant.draws_col and not variant.design
    ):
        raise InputError("threshold needs membership_col, and draws_col needs design.")
    if overlapping or variant.membership_col:
        return _of_memberships(df, title, variant, options)
    page = {name: options.pop(name) for name in _OF_THE_PAGE if name in options}
    with (
        _OfASample(df, variant, options)
        if variant.design
        else Evaluation(df, **options) as evaluation
    ):
        return evaluation.report(title=title, **page)


def _refuse_others(given: Mapping[str, Any], allowed: Sequence[str], what: str) -> None:
    if others := sorted(given.keys() - {*allowed, "truth"}):
        raise InputError(f"A report on {what} takes no {', '.join(others)}.")


def _of_memberships(
    df: DataFrame, title: str, variant: VariantOptions, given: dict[str, Any]
) -> Report:
    _refuse_others(given, VARIANT_OPTIONS["overlapping"], "soft or overlapping clusters")
    own = {"cluster_col": variant.membership_col} if variant.membership_col else {}
    options = LabelOptions.of({"label_col": "label"} | given | own)
    find(df, options.cluster_col, "membership_col" if own else "cluster_col")
    matched = match_truth(df, given.get("truth"), options)
    section = of_memberships(variant_scores(matched, options, variant), matched, options, variant)
    return render(title, [section], dict(options.items()) | dict(variant.items()))


class _OfASample(Evaluation):
    """Reports on the sampled classes, under the scores that they estimate for the whole table."""

    def __init__(self, df: DataFrame, variant: VariantOptions, given: dict[str, Any]) -> None:
        _refuse_others(given, [*VARIANT_OPTIONS["design"], "seed", "staging"], "a sampled truth")
        self._variant = variant
        # The unlabelled rows are other classes' items: they count in the clusters' sizes.
        options: dict[str, Any] = {"label_col": "label", **given, "unlabelled": "no_credit"}
        super().__init__(df, **options)

    def _match(self, truth: DataFrame | None) -> Matched:
        return match_truth(self._df, truth, self._options, self._variant.draws_col)

    @cached_property
    def _scores(self) -> Scores:
        return variant_scores(self._labels.matched, self._options, self._variant)
