"""The pages on entities and on thresholds lead to their records, in Chromium."""

import itertools
import re

import pytest

import spark_clustereval as ce
from tests.support.reports import figure_texts

# Cluster 0 has 20 records of person 0, and 2 of each of the people 1 to 10. Person 11 is spread
# over the clusters 1 to 5, and the people from 12 on are perfect.
PEOPLE = [0] * 20 + [*range(1, 11)] * 2 + [11] * 15 + [12, 12, 13, 13]
CLUSTERS = [0] * 40 + [1] * 11 + [2, 3, 4, 5] + [6, 6, 7, 7]


def records_of(page, title, row=0):
    """Open the records beneath a row of a table, and return their rows and their remark."""
    table = page.get_by_role("group", name=title, exact=True)
    details = table.locator("tr.records").nth(row).locator("details").first
    details.locator("summary").click()
    rows = details.locator("table.rows > tbody > tr").all()
    return [row.locator("td").all_inner_texts() for row in rows], details.inner_text()


@pytest.fixture(scope="module")
def entities(spark):
    rows = [
        (n + 0.123456789, *ids, n / 7) for n, ids in enumerate(zip(PEOPLE, CLUSTERS, strict=True))
    ]
    df = spark.createDataFrame(rows, ["id", "person", "prediction", "x"])
    return ce.report(df, label_col="person", id_col="id", show_cols=["x"])


def test_the_worst_card_shows_all_its_people(opened, entities):
    card = opened(entities).locator("article").first
    rows = [row.locator("td").all_inner_texts() for row in card.locator("tbody > tr").all()]
    assert {int(person) for _, _, person, _ in rows} == set(range(11))
    assert "24 of its 40 rows leave out 16. They cover all its 11 classes." in card.inner_text()
    for _, id_, person, x in rows:
        assert id_.endswith(".123456789")
        assert PEOPLE[int(float(id_))] == int(person)
        assert float(x) == pytest.approx(int(float(id_)) / 7, rel=1e-4)
        assert len(x) <= 7


def test_a_class_and_a_merge_open_their_records(opened, entities):
    page = opened(entities)
    title = page.locator("h3", has_text="recall").first.inner_text()
    rows, _ = records_of(page, title)
    assert sorted(int(row[3].split()[0]) for row in rows) == CLUSTERS[40:55]
    rows, _ = records_of(page, "Merges that would help")
    assert {row[2] for row in rows} == {"11"}


# Two triangles of one person each hang together by two links. Records 6 to 9 are a third person.
LABELS = [0, 0, 0, 1, 1, 1, 2, 2, 2, 2]
TIED = 0.9123456789012345
SCORES = dict.fromkeys([*itertools.combinations(range(3), 2), (0, 3), (1, 4)], TIED)
SCORES |= dict.fromkeys(itertools.combinations(range(3, 6), 2), TIED)
SCORES |= {(6, 7): 0.99, (7, 8): 0.2, (0, 8): 0.9112345678}


@pytest.fixture(scope="module")
def thresholds(spark, tmp_path_factory):
    df = spark.createDataFrame(
        [(*row, f"n{row[0]}") for row in enumerate(LABELS)], ["id", "who", "n"]
    )
    pairs = spark.createDataFrame([(*k, v) for k, v in SCORES.items()], ["id_l", "id_r", "score"])
    curve = ce.threshold_curve(
        df, pairs=pairs, id_col="id", label_col="who", show_cols=["n"], thresholds=[0.1, TIED]
    )
    output = tmp_path_factory.mktemp("runs")
    asked = {"weak_links": TIED, "tables": ["suspect_clusters"], "report": True}
    run = ce.write_run(spark, curve, output=output, dataset="d", **asked)
    return run.report, spark.read.parquet(str(output / "suspect_clusters")).collect()


def test_the_best_threshold_is_short_and_marked(opened, thresholds):
    page = opened(thresholds[0])
    assert "0.912" in page.inner_text("header")
    assert not re.search(r"\d{7}", page.inner_text("body").partition("Options used")[0])
    assert re.fullmatch(r"0\.912\s*best", page.locator("tr.marked td").first.inner_text())


def test_a_suspect_has_records_and_a_real_cut_but_no_unchecked_conflicts(opened, thresholds):
    text, stored = thresholds
    page = opened(text)
    rows, _ = records_of(page, "Clusters to check first")
    assert sorted(row[-1] for row in rows) == [f"n{n}" for n in range(6)]
    assert not page.locator("th", has_text="conflicts").count()
    assert [row.n_conflicts for row in stored] == [None, None]
    assert "cut all 2 red links" in page.get_by_alt_text("Cluster 0.").get_attribute("alt")
    assert "#c00000" in figure_texts(text)[1]


def test_each_cause_and_weak_link_opens_its_pairs(opened, thresholds):
    page = opened(thresholds[0])

    def cause(pair):
        if LABELS[pair[0]] == LABELS[pair[1]]:
            return 1 if pair in SCORES else 0
        return 2 if pair in SCORES else 3

    for place in range(4):
        rows, _ = records_of(page, "Errors by cause", place)
        ids = [int(row[2]) for row in rows]
        assert set(map(cause, zip(ids[::2], ids[1::2], strict=True))) == {place}
    rows, _ = records_of(page, "Links to check first")
    assert [row[-1] for row in rows] == ["n6", "n7"]
    assert "1 link is all that holds" in page.inner_text("main")
