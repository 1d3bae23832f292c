"""How often clusters are called better than chance, on rows without groups and with them."""

from functools import partial

import numpy as np
from scipy import sparse
from sklearn.cluster import AgglomerativeClustering, KMeans
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.metrics import euclidean_distances, silhouette_score
from sklearn.preprocessing import normalize

from benchmarks.scorecard.rates import Rate
from benchmarks.scorecard.shapes import CORRELATED, GENERATED, Table
from spark_clustereval.features.chance import chance_of
from spark_clustereval.results.chance import beats_chance
from spark_clustereval.results.scores import Score, Scores
from spark_clustereval.worker.chance.trial_silhouette import mean_silhouette
from spark_clustereval.worker.chance.trials import Sample
from spark_clustereval.worker.geometry.mismatches import FIRST_CATEGORY, MISSING, prepared

VERDICT = "better than chance"
SEEDS = 100
# Each trial takes one of these numbers of rows, and without groups one of these of clusters.
ROWS = (200, 500, 1500)
CLUSTERS = (2, 3, 5, 8, 20)
# Tables without centroids need a matrix of all distances, here and in the library.
CODED_ROWS = (200, 400)
CODED = ("gower", "hamming", "jaccard")


def judged(points, clusters, distance="euclidean", seed=0):
    """Return scikit-learn's silhouette of all rows, and the library's yardstick."""
    if distance in CODED:
        value = silhouette_score(_distances(points), clusters, metric="precomputed")
    else:
        value = silhouette_score(points, clusters, metric=distance)
    names, codes = np.unique(clusters, return_inverse=True)
    sample = Sample(points, np.ones(len(codes)), codes)
    chance = chance_of(sample, len(codes), len(names), distance, seed)
    return Scores({"silhouette": Score(value), "silhouette_chance": chance})


def _distances(points):
    distances = prepared(points).distances(points)
    np.fill_diagonal(distances, 0)
    return distances


def by_k_means(draw, rows, random, distance="euclidean"):
    """Draw rows, and cluster them as a user would: with one start of k-means, or the best of 5."""
    points = draw(rows, random)
    fitted = normalize(points) if distance == "cosine" else points
    distinct = rows if sparse.issparse(points) else len(np.unique(points, axis=0))
    count = min(random.choice(CLUSTERS), distinct)
    model = KMeans(count, n_init=random.choice([1, 5]), random_state=random.integers(2**31))
    return Table(points, model.fit_predict(fitted))


def by_linkage(draw, rows, random):
    """Draw rows, and cluster them by average or single linkage, which mostly peel off outliers."""
    points = draw(rows, random)
    linkage = random.choice(["average", "single"])
    model = AgglomerativeClustering(random.choice(CLUSTERS[:-1]), linkage=linkage)
    return Table(points, model.fit_predict(points))


def by_distances(draw, rows, random):
    """Draw rows, and cluster them by average linkage or k-medoids, or copy their last column."""
    points = draw(rows, random)
    count = random.choice(CLUSTERS[:-1])
    method = random.choice(["linkage", "medoids", "copy"])
    if method == "copy":
        last = points[:, [-1]]
        return Table(points, (last.toarray() if sparse.issparse(last) else last).ravel())
    distances = _distances(points)
    if method == "linkage":
        model = AgglomerativeClustering(count, metric="precomputed", linkage="average")
        return Table(points, model.fit_predict(distances))
    medoids = random.choice(rows, count, replace=False)
    for place in list(range(count)) * 3:
        others = distances[np.delete(medoids, place)].min(axis=0)
        medoids[place] = np.minimum(distances, others).sum(axis=1).argmin()
    return Table(points, distances[medoids].argmin(axis=0))


def box(rows, random):
    """An even spread in a box that is turned, so that no column shows its sides."""
    return (random.random((rows, 3)) * [3, 2, 1]) @ np.linalg.qr(random.normal(size=(3, 3)))[0]


def one_column(rows, random):
    """Gaussian, skewed or even values, in which k-means finds every clump of chance."""
    kinds = (random.normal, random.lognormal, random.uniform)
    return kinds[random.integers(len(kinds))](size=(rows, 1))


def flags_with_one_raised(rows, random):
    """Independent flags without the rows of zeros, which cosine distance refuses."""
    flags = random.random((rows, random.choice([4, 8]))) < 0.3
    return flags[flags.any(axis=1)].astype(float)


def correlated_amounts(rows, random):
    return np.exp(0.6 * random.normal(size=(rows, 1)) + 0.5 * random.normal(size=(rows, 4)))


def skewed_segments(rows, random):
    """Three segments of lognormal amounts. They overlap less than those of the shared shape."""
    clusters = random.integers(3, size=rows)
    return Table(random.lognormal(2.5 * np.eye(3)[clusters].repeat(2, axis=1), 0.5), clusters)


def one_hot(rows, random):
    categories = [np.eye(size)[random.integers(size, size=rows)] for size in (3, 4, 6)]
    return np.hstack([*categories, 0.3 * random.normal(size=(rows, 1))])


def _category(clusters, values, random, loyalty=0.85):
    """Return codes that mostly follow the clusters, or are independent if there is one cluster."""
    shares = random.dirichlet(np.full(values, 5))
    codes = random.choice(values, len(clusters), p=shares)
    follows = clusters.any() & (random.random(len(clusters)) < loyalty)
    return FIRST_CATEGORY + np.where(follows, clusters, codes)


def customers(rows, random, segments=1):
    """Gower's codes of an income with nulls, an age, a plan, a channel and a country."""
    clusters = random.integers(segments, size=rows)
    numbers = np.column_stack([random.lognormal(clusters, 0.5), random.normal(3 * clusters)])
    numbers = (numbers - numbers.min(axis=0)) / np.ptp(numbers, axis=0)
    numbers[random.random(rows) < 0.2, 0] = MISSING
    categories = [_category(clusters, values, random) for values in (4, 3, 3)]
    return Table(np.column_stack([numbers, *categories]), clusters)


def answers(rows, random, segments=1):
    clusters = random.integers(segments, size=rows)
    columns = [_category(clusters, values, random, 0.7) for values in (3, 3, 4, 5, 15, 3)]
    return Table(np.column_stack(columns), clusters)


def _word_counts(rows, random, segments, words, length):
    """Counts of words by Zipf's law. Three in four of a document's words are its topic's."""
    clusters = random.integers(segments, size=rows)
    owners = np.repeat(np.arange(rows), 1 + random.poisson(length * random.gamma(4, 0.25, rows)))
    shares = 1 / np.arange(1, words + 1)
    ranks = random.choice(words, len(owners), p=shares / shares.sum())
    shifts = clusters[owners] * (words // segments) * (random.random(len(owners)) < 0.75)
    # The most common word comes last, for `by_distances` to copy.
    columns = words - 1 - (ranks + shifts) % words
    counts = sparse.csr_matrix((np.ones(len(owners)), (owners, columns)), (rows, words))
    return Table(counts, clusters)


def documents(rows, random, segments=1):
    counts, clusters = _word_counts(rows, random, segments, words=5000, length=30)
    return Table(TfidfTransformer().fit_transform(counts), clusters)


def baskets(rows, random, segments=1):
    counts, clusters = _word_counts(rows, random, segments, words=200, length=10)
    return Table(counts.sign(), clusters)


def _points_of(draw):
    return lambda rows, random: draw(rows, random).points


def _rate(name, kind, draw, distance, seeds):
    hits = 0
    for seed in range(seeds):
        random = np.random.default_rng([seed, *name.encode()])
        sizes = CODED_ROWS if distance in CODED else ROWS
        points, clusters = draw(sizes[seed % len(sizes)], random)
        hits += beats_chance(judged(points, clusters, distance, seed))
    return Rate(VERDICT, name, kind, hits, seeds)


def _rate_on_large_tables(seeds, rows=60_000, sampled=10_000, scored=1000):
    """A draw has far fewer rows than these tables, and so less of the tail that k-means cuts up."""
    hits = 0
    for seed in range(seeds):
        random = np.random.default_rng(seed)
        points = random.lognormal(0, random.choice([0.75, 1, 1.5]), (rows, random.choice([2, 4])))
        count = random.choice(CLUSTERS)
        clusters = KMeans(count, n_init=1, random_state=seed).fit_predict(points)
        means = [
            euclidean_distances(points[clusters == each], points[:scored]).mean(axis=0)
            for each in range(count)
        ]
        first_rows = np.unique(clusters, return_index=True)[1]
        taken = np.union1d(np.arange(sampled), first_rows)
        weights = np.where(taken < sampled, rows / sampled, 1)
        sample = Sample(points[taken], weights, clusters[taken])
        scores = {
            "silhouette": Score(mean_silhouette(np.array(means), clusters)),
            "silhouette_chance": chance_of(sample, rows, count, "euclidean", seed),
        }
        hits += beats_chance(Scores(scores))
    return Rate(VERDICT, f"skewed, {rows:,} rows", "false", hits, seeds)


def _real_rows(shape, rows, random):
    """The real tables have up to 50 clusters, which need more rows than the generated ones."""
    return shape.with_groups(1500, random)


def rates(shapes, seeds=SEEDS):
    """Measure the shared shapes, and then the kinds of table that only this verdict meets.

    Finding groups is nearly certain and the real tables are wide, so those take fewer seeds.
    """
    few = max(1, seeds * 2 // 5)
    yield from shared_rates(shapes, seeds, few)
    others = {
        "a uniform box": box,
        "one column": one_column,
        "correlated amounts": correlated_amounts,
        "one-hot": one_hot,
    }
    for name, draw in (others | CORRELATED).items():
        trials = few if name in CORRELATED else seeds
        yield _rate(name, "false", partial(by_k_means, draw), "euclidean", trials)
    draw = partial(by_k_means, flags_with_one_raised, distance="cosine")
    yield _rate("flags, by cosine", "false", draw, "cosine", seeds)
    yield _rate("skewed segments that overlap less", "found", skewed_segments, "euclidean", few)
    for shape in GENERATED[:2]:
        draw = partial(by_linkage, shape.without_groups)
        yield _rate(f"{shape.name}, cut by linkage", "false", draw, "euclidean", seeds)
    yield _rate_on_large_tables(few)
    yield from coded_rates(seeds, few)
    without_topics = partial(by_k_means, _points_of(documents), distance="cosine")
    yield _rate("TF-IDF", "false", without_topics, "cosine", few)
    yield _rate("TF-IDF", "found", partial(documents, segments=4), "cosine", few // 2)


def shared_rates(shapes, seeds, seeds_with_groups):
    for shape in shapes:
        if shape.without_groups:
            draw = partial(by_k_means, shape.without_groups)
            yield _rate(shape.name, "false", draw, shape.distance, seeds)
        draw = partial(_real_rows, shape) if shape.real else shape.with_groups
        yield _rate(shape.name, "found", draw, shape.distance, seeds_with_groups)


def coded_rates(seeds, seeds_with_groups):
    for distance, draw in zip(CODED, (customers, answers, baskets), strict=True):
        name = f"{draw.__name__}, by {distance.title()}"
        yield _rate(name, "false", partial(by_distances, _points_of(draw)), distance, seeds)
        yield _rate(name, "found", partial(draw, segments=3), distance, seeds_with_groups)
