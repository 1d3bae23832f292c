"""Score a clustering against labels, features or both, and write metric tables."""

from __future__ import annotations

from spark_clustereval.app import flags
from spark_clustereval.app.inputs import Inputs, read_inputs
from spark_clustereval.app.job_evaluation import JobEvaluation
from spark_clustereval.app.log import phase
from spark_clustereval.app.parser import Options, Parser, flag_of
from spark_clustereval.app.run import Run
from spark_clustereval.app.sample_evaluation import SampleEvaluation
from spark_clustereval.errors import InputError, require_choice
from spark_clustereval.evaluation import score_each
from spark_clustereval.labels.variants import VARIANT_OPTIONS, variant_scores
from spark_clustereval.options import BreakdownOptions, LabelOptions, VariantOptions, wanted_metrics
from spark_clustereval.registry import STORED_BREAKDOWNS
from spark_clustereval.reporting.memberships import of_memberships
from spark_clustereval.reporting.sections import require_projection

_OF_THE_CLUSTERS = ("tables", "slice_col", "text_col", "cols", "show_cols", "stability_cols")
# The options that each other form of BCubed honours.
_VARIANTS = VARIANT_OPTIONS | {"design": (*VARIANT_OPTIONS["design"], *_OF_THE_CLUSTERS)}
_OF_PLAIN_SCORING = (*_OF_THE_CLUSTERS, "metrics", "features_col", "feature_cols")


def add_options(parser: Parser) -> None:
    flag = parser.add_flags_under("what to score")
    flag("--cluster-col", "One or more columns of clusters to score.", list, default=["prediction"])
    flag("--metrics", "The metrics to compute. By default, all that the columns allow.", list)
    flags.add_label_options(parser)
    flags.add_silhouette_options(parser)
    flag = parser.add_options("breakdowns", BreakdownOptions)
    flag("--tables", f"The breakdowns to write, out of {', '.join(STORED_BREAKDOWNS)}.", list)
    flag = parser.add_options("other forms of BCubed", VariantOptions)
    flag(
        "--overlapping",
        "Score sets of clusters and of labels: arrays, or several rows for one --id-col.",
        bool,
        default=False,
    )


def check(options: Options, parser: Parser) -> None:
    if not options.cluster_col:
        parser.error("Give --cluster-col")
    has_features = flags.silhouette_options(options).features_col is not None
    wanted_metrics(
        options.metrics, flags.label_options(options, options.cluster_col[0]), has_features
    )
    BreakdownOptions.of(vars(options))
    VariantOptions.of(vars(options))
    require_projection(options.projection)
    for name in options.tables or ():
        require_choice("Each of --tables", name, STORED_BREAKDOWNS)
        needs_labels = STORED_BREAKDOWNS[name].needs == "labels"
        if needs_labels and not options.label_col:
            raise InputError(f"The table {name} needs --label-col.")
        if STORED_BREAKDOWNS[name].per_row and not (options.id_col or options.show_cols):
            raise InputError(
                f"The table {name} has a row for each item, and needs --id-col or --show-cols to "
                "say which. It stores no column that you do not name."
            )
        if name == "describe_clusters" and not (options.text_col or options.cols):
            raise InputError(
                "The table describe_clusters needs --text-col or --cols. It stores no values of a "
                "column that you do not name."
            )
        if name == "merge_candidates" and options.design:
            raise InputError(
                "The table merge_candidates does not go with --design: what a merge does to the "
                "unlabelled rows is not known."
            )
        if STORED_BREAKDOWNS[name].needs == "features" and (
            not has_features or options.engine == "sql"
        ):
            raise InputError(f"The table {name} needs features, and --engine numpy.")
    needs = {"threshold": "membership_col", "draws_col": "design"}
    needs |= dict.fromkeys((*_VARIANTS, "slice_col"), "label_col")
    for option, needed in needs.items():
        if getattr(options, option) and not getattr(options, needed):
            raise InputError(f"{flag_of(option)} needs {flag_of(needed)}.")
    if variant := _variant(options):
        refused = {*_VARIANTS, *_OF_PLAIN_SCORING, *LabelOptions.declared()}
        refused -= {variant, *_VARIANTS[variant]}
        if variant == "design" and options.unlabelled == "singletons":
            refused.add("unlabelled")
        for option in sorted(refused):
            if getattr(options, option) != parser.get_default(option):
                raise InputError(f"{flag_of(option)} does not go with {flag_of(variant)}.")


def _variant(options: Options) -> str | None:
    return next((name for name in _VARIANTS if getattr(options, name)), None)


def _has_more_than_scores(run: Run) -> bool:
    return run.wants_report or any(getattr(run.options, name) for name in _OF_THE_CLUSTERS)


def execute(run: Run) -> None:
    options = run.options
    names = list(dict.fromkeys(options.cluster_col))
    run.planned_tables += ["describe_clusters"] * bool(options.text_col or options.cols)
    run.planned_tables += ["stability"] * bool(options.stability_cols)
    inputs = read_inputs(
        run, [] if options.membership_col else [*names, *(options.stability_cols or ())]
    )
    with phase("Scoring"):
        if _variant(options):
            for name in [options.membership_col] if options.membership_col else names:
                _add_variant(run, inputs, name)
        elif _has_more_than_scores(run):
            for name in names:
                JobEvaluation(run, inputs, name).add_to_run()
        else:
            clusterings = [flags.label_options(options, name) for name in names]
            settings = flags.silhouette_options(options), options.metrics
            results = score_each(inputs.df, clusterings, *settings, lambda: inputs.labelled)
            for name, scores in zip(names, results, strict=True):
                run.add_scores(scores, name)


def _add_variant(run: Run, inputs: Inputs, name: str) -> None:
    labels = flags.label_options(run.options, name)
    if run.options.design and _has_more_than_scores(run):
        SampleEvaluation(run, inputs, name).add_to_run()
        return
    variant = VariantOptions.of(vars(run.options))
    scores = variant_scores(inputs.labelled, labels, variant)
    run.add_scores(scores, name)
    if run.wants_report:
        run.sections.append(of_memberships(scores, inputs.labelled, labels, variant))
