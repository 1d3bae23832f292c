"""Score a matcher's pairs at every threshold, and find the links that clusters hang on."""

from __future__ import annotations

from dataclasses import replace

from pyspark.sql import DataFrame

from spark_clustereval.app import flags
from spark_clustereval.app.inputs import Inputs, read_inputs
from spark_clustereval.app.log import log, phase
from spark_clustereval.app.parser import Options, Parser, names
from spark_clustereval.app.run import Run
from spark_clustereval.errors import require_choice
from spark_clustereval.inputs.columns import find, free_name, names_in
from spark_clustereval.inputs.truth import match_truth
from spark_clustereval.labels.sampled_truth import check_design
from spark_clustereval.labels.state import LabelState
from spark_clustereval.options import PairOptions, VariantOptions
from spark_clustereval.pairs.components import with_components
from spark_clustereval.pairs.links import Links
from spark_clustereval.pairs.pair_scores import require_threshold
from spark_clustereval.pairs.threshold_curve import checked_thresholds, curve_of
from spark_clustereval.pairs.weak_links import bridges_in_clusters
from spark_clustereval.reporting.sections import of_curve, of_weak_links
from spark_clustereval.results.threshold_curve import ThresholdCurve
from spark_clustereval.scores import Score, Scores, score_of


def add_options(parser: Parser) -> None:
    flags.add_source(parser, "pairs", "the scored pairs")
    flag = parser.add_options("what to score", PairOptions)
    flag(
        "--thresholds",
        "The thresholds to score. By default, all are tried, and the best and about 100 others are "
        "stored.",
        list,
        type=numbers,
    )
    flag(
        "--weak-links",
        "Also write the table weak_links, of the clusters at this threshold.",
        float,
        metavar="THRESHOLD",
    )
    flags.add_label_options(
        parser, "weight_col", "noise_label", "min_class_size", "beta", "include_self"
    )
    parser.add_options("a truth that is a sample", VariantOptions, ("membership_col", "threshold"))


def numbers(text: str) -> list[float]:
    return [float(each) for each in names(text)]


def check(options: Options, parser: Parser) -> None:
    if flags.source_of(options, "pairs") is None or not options.id_col:
        parser.error("Give --pairs or --pairs-table, and --id-col")
    require_choice("--unclustered", options.unclustered or "error", ("error", "singletons", "drop"))
    checked_thresholds(options.thresholds)
    if options.weak_links is not None:
        require_threshold("--weak-links", options.weak_links)
    check_design(flags.label_options(options, ""), VariantOptions.of(vars(options)))


def execute(run: Run) -> None:
    options, source = run.options, flags.source_of(run.options, "pairs")
    assert source is not None
    if options.weak_links is not None:
        run.planned_tables.append("weak_links")
    inputs = read_inputs(run, names_in(options.component_col), joining=False)
    columns, name = PairOptions.of(vars(options)), options.score_col
    with phase("Reading the pairs"):
        ends = [*names_in(options.left_col), *names_in(options.right_col)]
        pairs = run.reader.read(source, ids=ends, numbers=[name])
    with phase("Scoring the thresholds"):
        settings = flags.label_options(options, ""), columns, VariantOptions.of(vars(options))
        curve = curve_of(inputs.df, pairs, inputs.truth, *settings, options.thresholds)
    print(f"\n{curve}\n", flush=True)
    for threshold, scores in curve.scores.items():
        run.add_scores(scores, name, parameter=threshold, show=False)
    if options.label_col is not None:
        run.add_scores(_best(curve), name, show=False)
    if run.wants_report:
        run.sections.append(of_curve(curve))
    if options.weak_links is not None:
        with phase("Finding the weak links"):
            found = _weak_links(run, inputs, pairs, columns)
            found = run.store.staging.put(found) if run.wants_report else found
        run.add_table("weak_links", found, clustering=name, parameter=options.weak_links)
        if run.wants_report:
            run.sections.append(of_weak_links(found, options.weak_links))


def _best(curve: ThresholdCurve) -> Scores:
    best = curve.best("bcubed_f1")
    assert best is not None
    threshold = Score(best, method="curve", note=" ".join(curve.notes))
    return Scores(
        {"best_threshold": threshold, "best_bcubed_f1": score_of(curve.scores[best], "bcubed_f1")}
    )


def _weak_links(run: Run, inputs: Inputs, pairs: DataFrame, columns: PairOptions) -> DataFrame:
    threshold, options = run.options.weak_links, flags.label_options(run.options, "")
    truth = inputs.truth
    if run.options.design:
        log.info("With --design, the weak links have no changes in F1: most rows have no label.")
        options, truth = replace(options, label_col=None), None
    own = options.label_col if truth is None else None
    needed = dict.fromkeys(
        [*names_in(options.id_col), *names_in(own), *names_in(columns.component_col)]
    )
    items = inputs.df.select(
        *(find(inputs.df, name, "column").column.alias(name) for name in needed)
    )
    # The clusters are named by the items' ids, which mark no noise.
    options = replace(options, cluster_col=free_name("cluster", items), noise_label=[])
    links = Links(items, pairs, options.id_col, columns, threshold)
    clustered = run.store.staging.put(with_components(links, options.cluster_col))
    labels = LabelState(lambda: match_truth(clustered, truth, options), options)
    return bridges_in_clusters(labels, pairs, columns, threshold)
