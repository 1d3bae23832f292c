"""The threshold curve's speed, and how often a review's interval holds the true value."""

from functools import partial

import numpy as np
import pandas as pd
from scipy.stats import binomtest

import spark_clustereval as ce
from benchmarks.harness import as_long, drain, in_turn, load, once, session, warm_up
from benchmarks.public_data import folder
from benchmarks.sampled_truth import class_sums
from benchmarks.scale import peak_worker_memory
from spark_clustereval.review.estimates import Answers, estimate_with_interval


def thresholds():
    df = load("matched-rows")
    pairs = load("scored-pairs")
    curve = partial(ce.threshold_curve, df, pairs=pairs, id_col="id", label_col="label")
    warm_up(partial(ce.evaluate, label_col="label"), df)
    contenders = {
        "evaluate": partial(ce.evaluate, df, label_col="label"),
        "with groups": partial(curve, component_col="block"),
        "without": curve,
    }
    with peak_worker_memory() as peak:
        times = in_turn(contenders)
    for name, target in {"with groups": 7, "without": 12}.items():
        title = f"{len(times[name].result.scores)} thresholds {name}, beside evaluate"
        as_long(title, times[name], times["evaluate"], target)
    print(f"Workers: {peak[0] / 1e6:.0f} MB")


def giant_component():
    curve = partial(ce.threshold_curve, load("records-10m"), id_col="id", label_col="label")
    with peak_worker_memory() as peak:
        seconds, found = once(partial(curve, pairs=load("giant-10m"), higher_is_closer=True))
    print(f"10M random pairs: {seconds:.0f} s, {peak[0] / 1e6:.0f} MB. {found.notes}")


def long_ids():
    """The workers' memory on 200,000 links, between ids of 500 characters."""
    length = 500
    left, right = (f"lpad(string({n}), {length}, 'x')" for n in ("id", "id + 1"))
    df = session().range(200_001).selectExpr(f"{left} AS id", "id div 3 AS label")
    pairs = (
        session()
        .range(200_000)
        .selectExpr(f"{left} AS id_l", f"{right} AS id_r", "IF(id % 3 = 2, 0.1D, 0.9D) AS score")
    )
    given = {"pairs": pairs, "id_col": "id"}
    with peak_worker_memory() as peak:
        ce.threshold_curve(df, label_col="label", **given)
        drain(ce.clusters_from_pairs(df, threshold=0, **given))
        drain(ce.weak_links(df.selectExpr("id", "0 AS prediction"), threshold=0, **given))
    print(f"| ids of {length} characters | {peak[0] / 1e6:.0f} MB |")


def ceaf_on_misplaced_rows():
    def ceaf(rows):
        misplaced = f"IF(pmod(hash(id), 10) > 0, pmod(hash(id, 1), {rows // 5}), id div 5)"
        df = session().range(rows).selectExpr("id div 5 AS label", f"{misplaced} AS prediction")
        return ce.evaluate(df, label_col="label", metrics=["ceaf_e_f1"])

    ceaf(2000)
    found = in_turn({str(rows): partial(ceaf, rows) for rows in (200_000, 20_000)})
    as_long("CEAF with 90% of 200,000 rows misplaced, beside 20,000", *found.values())
    print(found["200000"].result)


def suspects():
    """Count the impure clusters among as many first suspects, beside the mean score alone."""
    df, pairs = (
        session().read.parquet(str(folder() / f"febrl3/{n}.parquet")) for n in ("records", "pairs")
    )
    for threshold in (0.02, 0.05, 0.1, 0.3):
        clusters = ce.clusters_from_pairs(df, pairs=pairs, id_col="id", threshold=threshold)
        found = ce.suspect_clusters(clusters, pairs=pairs, id_col="id").toPandas()
        impure = found.cluster.map(clusters.toPandas().groupby("prediction").entity.nunique() > 1)
        count = impure.sum()
        by_mean = impure[found.mean_score.argsort(kind="stable")]
        print(f"| {threshold} | {count} | {impure[:count].sum()} | {by_mean[:count].sum()} |")


def febrl3():
    from splink import DuckDBAPI
    from splink.clustering import cluster_pairwise_predictions_at_threshold

    paths = [folder() / "febrl3" / f"{name}.parquet" for name in ("records", "pairs")]
    df, pairs = (session().read.parquet(str(path)) for path in paths)
    expected = pd.read_csv(folder() / "febrl3/curve.csv").set_index("threshold")
    given = {"pairs": pairs, "id_col": "id"}
    grouped = ce.clusters_from_pairs(
        df, threshold=expected.index.min(), output_col="loosest", **given
    )
    for component_col in (None, "loosest"):
        curve = ce.threshold_curve(
            grouped,
            label_col="entity",
            thresholds=expected.index,
            component_col=component_col,
            **given,
        )
        found = pd.DataFrame({t: dict(each) for t, each in curve.scores.items()}).T[
            expected.columns
        ]
        print(f"component_col={component_col}: off by {(found - expected).abs().max().max():.1e}")
    ours = partial(ce.threshold_curve, df, label_col="entity", **given)
    levels = list(ours().scores)
    nodes, edges = map(pd.read_parquet, paths)
    edges = edges.rename(columns={"score": "match_probability"})

    def by_splink():
        for level in levels:
            api = DuckDBAPI()
            cluster_pairwise_predictions_at_threshold(
                nodes, edges, api, "id", "id_l", "id_r", threshold_match_probability=level
            ).as_record_dict(1)

    times = in_turn({"ours": ours, "splink": by_splink})
    as_long(
        f"{len(levels)} thresholds, beside Splink's clustering alone",
        times["ours"],
        times["splink"],
    )
    print("Most recall at 0.99:", ours().best("bcubed_recall", where="bcubed_precision >= 0.99"))
    clusters = ce.clusters_from_pairs(df, threshold=0.1, **given)
    links = ce.weak_links(clusters, threshold=0.1, label_col="entity", **given).toPandas()
    entity = nodes.set_index("id").entity
    false = links[entity[links.id_l].to_numpy() != entity[links.id_r].to_numpy()]
    print(
        f"At 0.1, {false.cluster.nunique()} clusters hang on a false link, of {len(links)} weak "
        "ones."
    )


def paired_changes():
    rows, truth = (
        pd.read_parquet(folder() / f"patentsview/{n}.parquet") for n in ("predictions", "truth")
    )
    rows = rows.merge(truth, how="left", on="id")
    options = {
        "baseline_col": "release_2021",
        "cluster_col": "release_2022",
        "label_col": "inventor",
    }
    scores = ce.compare(session().createDataFrame(rows), design="by_size", **options).scores
    rows = rows.dropna(subset=["release_2021", "release_2022"])
    labels = rows.inventor.fillna(-1).to_numpy()
    drawn = np.random.default_rng(0).random((20_000, len(set(labels)) - 1))
    values = []
    for column in ("release_2021", "release_2022"):
        sizes, precision, squares, *_ = (
            each[1:] for each in class_sums(rows[column].to_numpy(), labels)
        )
        p, r = (
            each[(drawn * len(sizes)).astype(int)].mean(axis=1)
            for each in (precision / sizes, squares / sizes**2)
        )
        values.append(np.array([p, r, 2 * p * r / (p + r)]))
    for name, changes in zip(("precision", "recall", "f1"), values[1] - values[0], strict=True):
        name = f"bcubed_{name}_change"
        ends = (*scores.interval(name), *np.quantile(changes, [0.025, 0.975]))
        print(
            "| {} | {:.4f} | {:.4f} to {:.4f} | {:.4f} to {:.4f} |".format(
                name, scores[name], *ends
            )
        )


def review_coverage(seeds=500, size=400):
    """Draws from the listed pairs by their weights, which the tests hold the sampler to."""
    rng = np.random.default_rng(0)
    labels = np.repeat(np.arange(5000), rng.geometric(0.25, 5000))

    def misplacing(share, clusters=labels):
        return np.where(
            rng.random(len(labels)) < share, rng.integers(0, 5000, len(labels)), clusters
        )

    def weights(clusters):
        items = pd.DataFrame({"item": range(len(labels)), "cluster": clusters})
        pairs = items.merge(items, on="cluster")
        shares = 1 / np.bincount(clusters)[pairs.cluster] / len(labels)
        return pd.Series(shares, pd.MultiIndex.from_frame(pairs[["item_x", "item_y"]]))

    good = misplacing(0.007)
    fair = misplacing(0.1)
    cases = {"precision": [(misplacing(s), None) for s in (0.3, 0.05, 0.007, 0.001)]}
    cases["change"] = [
        (fair, misplacing(0.05, fair)),
        (good, misplacing(0.002, good)),
        (good, good // 2),
        (fair, good),
    ]
    for name, (new, old) in ((name, case) for name, each in cases.items() for case in each):
        d = weights(new) if old is None else weights(new).sub(weights(old), fill_value=0)
        i, j = (d.index.get_level_values(level) for level in (0, 1))
        matches = (labels[i] == labels[j])[i != j]
        base = d[i == j].sum()
        d = d[i != j].to_numpy()
        true = base + d @ matches
        gain = d[d > 0].sum()
        loss = -d[d < 0].sum()
        covered = 0
        widths = [0]
        for seed in range(seeds):
            drawn = np.random.default_rng(seed).choice(len(d), size, p=abs(d) / abs(d).sum())
            sides = [drawn[sign * d[drawn] > 0] for sign in (1, -1)]
            _, low, high = estimate_with_interval(
                base, gain, loss, *(Answers(len(s), matches[s].sum()) for s in sides)
            )
            covered += low <= true <= high
            if old is None:
                wilson = binomtest(matches[drawn].sum(), size).proportion_ci(method="wilson")
                widths.append((high - low) / gain / np.ptp(wilson))
        print(f"| {name} | {true:.4f} | {covered / seeds:.1%} | {max(widths):.2f} |")
