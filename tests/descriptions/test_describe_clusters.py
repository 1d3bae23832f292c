import math
import re
from collections import Counter

import numpy as np
import pandas as pd
import pytest

import spark_clustereval as ce
from tests.support.jobs import fails, metric_values, run


@pytest.fixture(scope="module")
def rows():
    rng = np.random.default_rng(0)
    cluster = np.sort(rng.integers(0, 3, 150))
    topics = [["Äpfel", "pears", "plums"], ["Кошка", "dogs", "pears"], ["cars", "vans", "e_bike"]]
    texts = [
        f"The {rng.choice(topics[c])}, and the {rng.choice(topics[c]).upper()}! sku{i}"
        for i, c in enumerate(cluster)
    ]
    return pd.DataFrame(
        {
            "prediction": cluster,
            "text": texts,
            "price": 1e9 + cluster + rng.standard_normal(150),
            "row": range(150),
            "code": [f"c{i}" for i in range(150)],
            "colour": np.where(
                rng.random(150) < 0.6, np.array(["red", "blue", "007"])[cluster], "red"
            ),
            "w": rng.integers(1, 3, 150),
        }
    )


def by_key(table, *keys):
    return {tuple(row[key] for key in keys): row for row in table.collect()}


@pytest.mark.runtime
@pytest.mark.slow
def test_terms_match_the_definition(spark, rows):
    found = ce.describe_clusters(spark.createDataFrame(rows), text_col="text", weight_col="w")
    counts = {
        cluster: Counter(re.findall(r"\w+", " ".join(np.repeat(group.text, group.w)).lower()))
        for cluster, group in rows.groupby("prediction")
    }
    total, expected = sum(counts.values(), Counter()), {}
    for cluster, own in counts.items():
        for term, count in own.items():
            elsewhere = (total[term] - count) / (total.total() - own.total())
            if total[term] >= 5 and count / own.total() >= 2 * elsewhere:
                idf = math.log(1 + total.total() / 3 / total[term])
                expected[cluster, term] = count / own.total() * idf
    found = by_key(found, "cluster", "value")
    assert {key: row.score for key, row in found.items()} == pytest.approx(expected)
    assert {(0, "äpfel"), (1, "кошка"), (2, "e_bike")} <= found.keys()
    assert not any(term in ("the", "and") for _, term in found)
    first = sorted((row.rank, -row.score) for (cluster, _), row in found.items() if cluster == 2)
    assert first == sorted(first, key=lambda each: each[1])


@pytest.mark.runtime
def test_numbers_and_categories_without_the_columns_that_are_ids(spark, rows):
    df = spark.createDataFrame(rows.drop(columns=["text", "w"]))
    found = by_key(ce.describe_clusters(df), "cluster", "column", "value")
    assert {key[1] for key in found} == {"price", "colour"}
    own = rows[rows.prediction == 2]
    price, colour = found[2, "price", None], found[2, "colour", "007"]
    gap = (own.price.mean() - rows.price.mean()) / rows.price.std(ddof=0)
    assert (price.kind, price.rank, price.score) == ("number", 1, pytest.approx(gap, rel=1e-5))
    shares = (own.colour == "007").mean(), (rows.colour == "007").mean()
    assert (colour.in_cluster, colour.overall, colour.score) == pytest.approx(
        (*shares, shares[0] / shares[1])
    )


@pytest.mark.runtime
def test_scripts_without_spaces_and_rows_without_a_cluster(spark):
    df = spark.sql(
        "VALUES (1, '北京大学 PC版'), (2, 'हिन्दी'), (2, NULL), (NULL, 'noise') AS t(c, text)"
    )
    options = {"cluster_col": "c", "text_col": "text", "min_count": 1}
    found = by_key(
        ce.describe_clusters(df, unclustered="singletons", **options), "cluster", "value"
    )
    assert set(found) == {
        *((1, term) for term in ("北京", "京大", "大学", "pc", "版")),
        (2, "हिन्दी"),
    }
    assert found[1, "pc"].overall == pytest.approx(1 / 7)
    with pytest.raises(ce.InputError, match="gives no cluster to 1 row"):
        ce.describe_clusters(df, **options)
    with pytest.raises(ce.InputError, match=r"'c' \(text_col\) must hold text"):
        ce.describe_clusters(df, cluster_col="c", text_col="c")


@pytest.mark.slow
def test_the_job_stores_descriptions_and_stability_and_shows_them(spark, rows, tmp_path, capsys):
    rows.assign(again=rows.prediction.clip(upper=1)).to_csv(tmp_path / "rows.csv", index=False)
    options = {"input": tmp_path / "rows.csv", "output": tmp_path / "out", "text_col": "text"}
    run(
        "evaluate",
        cols="price,colour",
        stability_cols="again",
        report=tmp_path / "r.html",
        **options,
    )
    stored = pd.read_parquet(tmp_path / "out" / "describe_clusters").query(
        "cluster == '2' and rank == 1"
    )
    assert dict(zip(stored.kind, stored.column, strict=True)) == {
        "term": "text",
        "number": "price",
        "category": "colour",
    }
    jaccards = pd.read_parquet(tmp_path / "out" / "stability").set_index("cluster").jaccard
    assert (jaccards["0"], jaccards["1"] + jaccards["2"]) == pytest.approx((1, 1))
    assert 0 < metric_values(spark, tmp_path / "out")["stability_adjusted_rand"] < 1
    page = (tmp_path / "r.html").read_text()
    assert all(
        text in page for text in ("colour = 007", "high price", "Least stable", "<td>random</td>")
    )
    assert "nothing" in fails(capsys, "evaluate", cols="nothing", **options)


def test_weights_that_sum_to_one_list_the_same_values(spark, rows):
    df = spark.createDataFrame(rows.assign(w=1 / len(rows)))
    plain, weighted = (
        by_key(
            ce.describe_clusters(df, text_col="text", cols="colour", weight_col=w),
            "cluster",
            "value",
        )
        for w in (None, "w")
    )
    assert (2, "007") in plain
    assert weighted.keys() == plain.keys()


def terms_of(spark, texts, **options):
    """The listed terms of each cluster, from each cluster's texts."""
    rows = [(cluster, text) for cluster, own in enumerate(texts) for text in own]
    df = spark.createDataFrame(rows, "prediction int, text string")
    found = ce.describe_clusters(df, text_col="text", **options).collect()
    return [{row.value for row in found if row.cluster == c} for c in range(len(texts))]


def test_invisible_characters_split_no_word(spark):
    sinhala, persian = "ක්\u200dරිකට්", "می\u200cخواهم"
    words = {
        sinhala: {sinhala},
        f"\u200c{persian}\u200c.": {persian},
        "Zei\u00adtung\u200e": {"zeitung"},
        "love ❤\ufe0f 👩\u200d💻 up\u200bgo": {"love", "up", "go"},
        "葛\U000e0100城": {"葛城"},
    }
    assert terms_of(spark, [[text] for text in words], min_count=1) == list(words.values())


@pytest.mark.parametrize("twins", [2, 8])
def test_clusters_on_one_topic_all_get_its_terms(spark, twins):
    texts = [["my parcel delivery late"] * 12] * twins + [["reset my account password"] * 10]
    *parcels, passwords = terms_of(spark, texts)
    assert parcels == [{"parcel", "delivery", "late"}] * twins
    assert passwords == {"reset", "account", "password"}


def test_a_word_of_its_own_does_not_hide_a_shared_topic(spark):
    texts = [["parcel delivery late"] * 12, ["parcel delivery late again"] * 12, ["password"] * 30]
    topic = {"parcel", "delivery", "late"}
    assert terms_of(spark, texts) == [topic, topic | {"again"}, {"password"}]


def test_a_cluster_in_another_language_makes_no_terms_of_common_words(spark):
    topics = [{"cat", "dog"}, {"car", "van"}, {"tea", "cup"}]
    texts = [["the " + " ".join(topic)] * 12 for topic in topics] + [["der hund bellt"] * 12]
    assert terms_of(spark, texts)[:3] == topics
