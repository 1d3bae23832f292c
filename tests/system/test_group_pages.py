"""The pages on groups and on a comparison, in Chromium, against counts made from the rows."""

import re
from collections import Counter

import pandas as pd
import pytest

import spark_clustereval as ce
from tests.support.changes import bcubed, verdicts_by_brute_force

PHONE = {"width": 360, "height": 740}
ROWS = "table.data > tbody > tr:not(.records)"


@pytest.fixture(scope="module")
def people():
    """Most blocks are perfect, a tiny one scores lowest, and a large one costs most."""
    rows = [(f"fine{n}", row // 2, row // 2, row) for n in range(6) for row in range(4)]
    rows += [("tiny", row, 0, row) for row in range(3)]
    rows += [("<b>large", row // 10, max(1, row // 10), row // 10) for row in range(60)]
    rows += [("parted", 0, row // 7, 0) for row in range(8)]
    table = pd.DataFrame(rows, columns=["block", "label", "prediction", "old"])
    return table.assign(id=table.index, name=[f"n{n}" for n in table.index], email="secret")


def scores_by_block(people, column):
    return {name: bcubed(rows[column], rows.label) for name, rows in people.groupby("block")}


def listing(page, title):
    return page.get_by_role("group", name=title, exact=True)


def records_of_first(table):
    """Open the first row of a list, and return the cells of its first table of records."""
    records = table.locator("tr.records").first
    records.locator("summary").first.click()
    rows = records.locator("table.rows").first.locator("tbody tr")
    return [row.split("\t") for row in rows.all_inner_texts()]


def test_the_groups_page_is_true_with_ties_and_opens_the_costliest(spark, opened, people, scans):
    df = scans.watch(spark.createDataFrame(people))
    options = {"label_col": "label", "group_col": "block", "id_col": "id", "show_cols": ["name"]}
    text = ce.report(df, **options)
    assert scans.taken() == 2
    page = opened(text, viewport=PHONE)
    scores = scores_by_block(people, "prediction")
    f1 = [score.f1 for score in scores.values()]
    sizes = people.block.value_counts()
    losses = {name: sizes[name] * (2 - s.precision - s.recall) for name, s in scores.items()}
    share = losses["<b>large"] / sum(losses.values())
    first, second, third = page.locator(".answer p").all_inner_texts()
    assert first.startswith(
        f"Of 9 groups, {f1.count(1)} are perfect. The mean BCubed F1 of a group is "
        f"{sum(f1) / 9:.3f}. The score is below 0.9 in {sum(value < 0.9 for value in f1)} groups."
    )
    assert re.match(f"The costliest is .*“<b>large” .60 rows.* with {share:.0%} of", second)
    assert re.match(f"The lowest BCubed F1, {min(f1):.3f}, .*“tiny” .3 rows", third)
    box = page.locator(".answer").bounding_box()
    assert box["y"] + box["height"] <= PHONE["height"]
    table = listing(page, "Costliest groups by BCubed F1")
    names = table.locator(f"{ROWS} > td:first-child").all_inner_texts()
    assert names == sorted(filter(losses.get, losses), key=losses.get, reverse=True)
    records = records_of_first(table)
    assert {(label, cluster) for _, label, cluster, _, _ in records} == {("0", "1"), ("1", "1")}
    assert all(people.block[int(id_)] == "<b>large" for id_, *_ in records)
    assert all(name == f"n{id_}" for id_, _, _, name, _ in records)
    assert "The bars leave out 6 perfect groups" in page.locator("img").get_attribute("alt")
    assert "secret" not in text


def test_a_comparison_names_its_winner_and_judges_each_change(spark, opened, people, scans):
    df = scans.watch(spark.createDataFrame(people))
    change = ce.compare(df, baseline_col="old", label_col="label", group_col="block")
    scans.taken()
    text = ce.report(change, show_cols=["name"])
    assert scans.taken() == 2
    page = opened(text, viewport=PHONE)
    first, second, third = page.locator(".answer p").all_inner_texts()
    runs = ("old", "prediction")
    before, after = (
        bcubed(people.block + people[run].map(str), people.block + people.label.map(str))
        for run in runs
    )
    assert {"better": "“prediction” wins", "worse": "“old” wins", "tied": "neither wins"}[
        change.verdict
    ] in first
    assert f"recall went from {before.recall:.3f} to {after.recall:.3f}" in first
    verdicts = verdicts_by_brute_force(people.rename(columns={"prediction": "new"}))
    assert Counter(verdicts) == {
        ("merges", "right"): 12,
        ("merges", "wrong"): 2,
        ("splits", "wrong"): 1,
    }
    assert (
        "1 split (1 wrong), and 14 new clusters merged rows that were apart (12 right, 2 wrong)"
        in second
    )
    assert re.match("Of 9 groups, 6 got better and 3 worse. The costliest .*“<b>large”", third)
    box = page.locator(".answer").bounding_box()
    assert box["y"] + box["height"] <= PHONE["height"]
    merges = listing(page, "Largest merges")
    assert merges.locator(ROWS).first.inner_text().startswith("1\twrong\t0 of 100\t10\t<b>large")
    for table in (merges, listing(page, "Groups that got worse")):
        records = records_of_first(table)
        assert {(new, old) for new, old, *_ in records} == {("1", "0"), ("1", "1")}
        assert all(people.label[int(name[1:])] == int(label) for _, _, name, label, _ in records)
    assert "secret" not in text
