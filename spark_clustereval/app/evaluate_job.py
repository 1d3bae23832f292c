"""Score a clustering against labels, features or both, and write metric tables."""

from __future__ import annotations

from collections.abc import Callable
from typing import get_args

from spark_clustereval.app import options as flags
from spark_clustereval.app.breakdowns import TABLES, add_breakdown, add_slices, needs_labels
from spark_clustereval.app.inputs import Inputs, read_inputs
from spark_clustereval.app.options import Options, Parser, flag_of
from spark_clustereval.app.run import Run, phase
from spark_clustereval.arguments import call, parameters
from spark_clustereval.errors import InputError, require_choice
from spark_clustereval.evaluation import score_each, wanted_metrics
from spark_clustereval.extrinsic.overlapping import overlapping_bcubed
from spark_clustereval.extrinsic.sampled_truth import Design, estimate_from_sample
from spark_clustereval.extrinsic.soft import soft_bcubed
from spark_clustereval.intrinsic.samples import REFERENCE_SIZE
from spark_clustereval.reporting import reports
from spark_clustereval.reporting.page import Section
from spark_clustereval.scores import Scores, with_entries

# The option that selects each other kind of scoring.
_MODES: dict[str, Callable[..., Scores]] = {
    "membership_col": soft_bcubed,
    "overlapping": overlapping_bcubed,
    "design": estimate_from_sample,
}


def add_options(parser: Parser) -> None:
    parser.list_flag("--cluster-col", "one or more columns", default=["prediction"])
    flags.add_row_options(parser)
    flags.add_feature_options(parser)
    parser.list_flag("--metrics", "by default, all that the columns allow")
    parser.flag("--slice-col", "also give BCubed for each value of this column")
    parser.list_flag("--tables", f"breakdowns to write: {', '.join(TABLES)}")
    parser.flag("--min-purity", "of suspect_labels", type=float, default=0.9)
    parser.flag("--limit", "rows of merge_candidates", type=int, default=1000)
    parser.flag("--clusters-per-class", "that merge_candidates pairs", type=int, default=20)
    parser.flag("--examples", "of each kind in cluster_examples", type=int, default=3)
    parser.flag("--reference-size", "of silhouette_samples", type=int, default=REFERENCE_SIZE)
    parser.flag("--membership-col", "score soft memberships: vectors, arrays or maps")
    parser.flag("--threshold", "score the memberships at or above it as sets", type=float)
    parser.switch("--overlapping", "score sets: arrays, or several rows an --id-col", False)
    parser.flag("--design", "estimate from classes sampled this way", choices=get_args(Design))
    parser.flag("--draws-col", "how often each sampled class was hit")


def check(options: Options, parser: Parser) -> None:
    if not options.cluster_col:
        parser.error("Give --cluster-col")
    flags.rows_of(options, options.cluster_col[0])
    has_features = flags.geometry_of(options) is not None
    wanted_metrics(options.metrics, options.label_col is not None, has_features, options.beta)
    for name in options.tables or ():
        require_choice("Each of --tables", name, TABLES)
        if needs_labels(name) and not options.label_col:
            raise InputError(f"The table {name} needs --label-col.")
        if not needs_labels(name) and (not has_features or options.engine == "sql"):
            raise InputError(f"The table {name} needs features, and --engine numpy.")
    needs = {"threshold": "membership_col", "draws_col": "design"}
    needs |= dict.fromkeys((*_MODES, "slice_col"), "label_col")
    for option, needed in needs.items():
        if getattr(options, option) and not getattr(options, needed):
            raise InputError(f"{flag_of(option)} needs {flag_of(needed)}.")
    mode = _mode(options)
    if mode is not None:
        others = {*_MODES, "slice_col", "tables", "metrics", "features_col", "feature_cols"}
        others |= {"weight_col", "noise_label", "beta", "include_self", "min_class_size"}
        if options.unlabelled == "singletons":
            others.add("unlabelled")
        for option in sorted(others - {mode} - parameters(_MODES[mode])):
            if getattr(options, option) != parser.get_default(option):
                raise InputError(f"{flag_of(option)} does not go with {flag_of(mode)}.")


def _mode(options: Options) -> str | None:
    return next((name for name in _MODES if getattr(options, name)), None)


def execute(run: Run) -> None:
    options, mode = run.options, _mode(run.options)
    names = list(dict.fromkeys(options.cluster_col))
    inputs = read_inputs(run, [] if options.membership_col else names)
    labelled = inputs.labelled
    with phase("Scoring"):
        if mode is None:
            clusterings = [flags.rows_of(options, name) for name in names]
            settings = options.metrics, options.beta, options.include_self
            geometry = flags.geometry_of(options)
            results = score_each(inputs.df, clusterings, geometry, *settings, labelled)
        else:
            names = [options.membership_col] if options.membership_col else names
            found = (
                call(_MODES[mode], labelled.df, inputs.options(run), cluster_col=name)
                for name in names
            )
            with labelled.explaining_gaps():
                results = [with_entries(scores, labelled.counts) for scores in found]
    for name, scores in zip(names, results, strict=True):
        run.add_scores(scores, name)
        if options.slice_col:
            add_slices(run, inputs, name)
        for table in dict.fromkeys(options.tables or ()):
            with phase(f"Preparing {table} of {name}"), labelled.explaining_gaps():
                add_breakdown(run, table, inputs, name)
        if run.wants_report:
            with phase(f"Reporting on {name}"):
                run.sections.append(_section(run, inputs, name, scores))


def _section(run: Run, inputs: Inputs, name: str, scores: Scores) -> Section:
    options = run.options
    if _mode(options) in ("membership_col", "overlapping"):
        return reports.of_scores(name, scores, flags.rows_of(options, name))
    columns = {"cluster_col": name, "features_col": options.features_col or options.feature_cols}
    return reports.of_clustering(
        inputs.df, inputs.labelled.df, scores, inputs.options(run) | columns
    )
