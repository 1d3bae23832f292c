"""SQL that turns what the pass found in each group into its scores, and sums those over groups.

The pass gives the fields of `GroupCounts` and `GroupGeometry`, each as `own_<field>`.
"""

from __future__ import annotations

from collections.abc import Sequence

from spark_clustereval.features.scores import why_no_coordinates
from spark_clustereval.options import LabelOptions, SilhouetteOptions
from spark_clustereval.registry import METRICS, SILHOUETTES
from spark_clustereval.worker.passes.by_group import GroupCounts

# Each silhouette's half width, and what it is a mean over.
_SILHOUETTES = {
    "silhouette": ("own_half_width", "own_weight"),
    "silhouette_macro": ("own_macro_half_width", "own_clusters"),
}


def columns(
    metrics: Sequence[str], clustering: LabelOptions, options: SilhouetteOptions
) -> dict[str, str]:
    """Return the columns of `per_group`. A score is null where it is undefined."""
    noise = "own_unclustered_weight" if clustering.unclustered is None else "0"
    items, share = f"(own_weight + {noise})", _clustered_share(clustering)
    values = {
        **{name: f"{share} * own_{name}" for name in SILHOUETTES},
        "calinski_harabasz": "IF(own_within = 0, double('inf'), own_between * "
        "(own_weight - own_clusters) / (own_within * (own_clusters - 1)))",
        "davies_bouldin": "own_davies_bouldin",
        "sse": "own_within",
        "noise_share": "own_unclustered / own_rows",
        "largest_cluster_size": "own_largest",
        "largest_cluster_share": f"least(1, own_largest / {items})",
        "singleton_share": f"(own_singletons + {noise}) / {items}",
    }
    counts = {"n_rows": "rows", "n_clusters": "clusters", "n_unclustered": "unclustered"}
    if options.invalid_features == "drop":
        counts["n_invalid_features"] = "invalid_features"
    found = {name: f"bigint(own_{field})" for name, field in counts.items()}
    for name in metrics:
        metric, tests = METRICS[name], ["own_weight > 0" if name != "noise_share" else "true"]
        tests += ["own_fractional = 0"] * metric.whole_weights
        tests += ["own_clusters > 1", "own_singletons < own_weight"] * metric.several_clusters
        tests += ["false"] * bool(why_no_coordinates(metric, options))
        defined = " AND ".join(tests)
        otherwise = "NULL"
        if name in SILHOUETTES:
            otherwise = f"IF(own_fractional = 0 AND {_only_noise(clustering)}, 0D, NULL)"
        found[name] = f"IF({defined}, {values[name]}, {otherwise})"
        for end, sign in {"ci_low": "-", "ci_high": "+"}.items() if name in SILHOUETTES else ():
            bound = f"greatest(-1, least(1, own_{name} {sign} {_SILHOUETTES[name][0]}))"
            found[f"{name}_{end}"] = (
                f"IF({defined} AND own_sampled_rows > 0, {share} * {bound}, NULL)"
            )
    return found


def totals(metrics: Sequence[str], clustering: LabelOptions) -> dict[str, str]:
    added = (*GroupCounts._fields, "clusters", "singletons", "weight", "within", "sampled_rows")
    found = {name: f"sum(own_{name})" for name in added} | {
        "largest": "max(own_largest)",
        "most_clusters": "max(own_clusters)",
        "sampled_groups": "count_if(own_sampled_rows > 0)",
        "signs": "bit_or(signs)",
        "widths": "collect_set(width)",
    }
    for name in set(metrics) & set(SILHOUETTES):
        half, size = _SILHOUETTES[name]
        # The groups are sampled independently, so their half widths add up as squares.
        terms = f"own_{name} * {size}", f"pow({half} * {size}, 2)"
        sums = (f"sum(IF({name} IS NULL, 0, {term}))" for term in terms)
        # A group of one cluster, or of only singletons, has no value, and counts as 0.
        found[f"pooled {name}"] = f"array({', '.join(sums)}, sum({size}))"
        counts_in_mean = f"own_fractional = 0 AND (own_weight > 0 OR {_only_noise(clustering)})"
        found[f"groups of {name}"] = f"count_if({counts_in_mean})"
        scaled = f"{half} * {_clustered_share(clustering)}"
        found[f"squares of {name}"] = f"sum(IF({name} IS NULL, 0, pow({scaled}, 2)))"
    return found


def _only_noise(clustering: LabelOptions) -> str:
    """Return SQL that tells a group whose rows all score 0, because they are noise."""
    scores_noise = clustering.unclustered_with_features == "no_credit"
    return "(own_weight = 0 AND own_unclustered_weight > 0)" if scores_noise else "false"


def _clustered_share(clustering: LabelOptions) -> str:
    """Noise scores 0, and keeps its share of the rows in both means of the silhouette."""
    scores_noise = clustering.unclustered_with_features == "no_credit"
    return "own_weight / (own_weight + own_unclustered_weight)" if scores_noise else "1"
