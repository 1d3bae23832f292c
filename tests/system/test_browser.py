"""The report in Chromium, with and without scripts."""

import itertools
import math
import re
import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect

import spark_clustereval as ce
from tests.support.reports import NAMES, awkward_report, figure_texts

# `make test-system` fetches it.
AXE = Path(sys.prefix, "axe", "node_modules", "axe-core", "axe.min.js")


@pytest.fixture(scope="module")
def report(spark):
    return awkward_report(spark)


@pytest.mark.parametrize("scripts", [True, False])
def test_the_page_is_whole_and_users_text_stays_text(opened, report, scripts):
    page = opened(report, java_script_enabled=scripts, viewport={"width": 360, "height": 700})
    assert page.inner_text("h1") == "<i>title</i>"
    assert set(NAMES) <= set(page.locator("td").all_inner_texts())
    assert (page.locator("td b, h1 i, h4 b").count(), page.locator("script").count()) == (0, 1)
    assert page.evaluate("[...document.images].map(i => i.naturalWidth > 0)") == [True] * 6
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert (page.locator("article").count(), page.locator("input").count() > 0) == (6, scripts)
    page.locator(".findings li", has_text="has a negative silhouette").first.locator("a").click()
    expect(page.locator("article:target h4")).to_contain_text("Cluster 5")
    expect(page.locator("article:target")).to_be_in_viewport()


def test_sorting_and_searching_by_keyboard(spark, opened):
    ids = [-30, 2, 10, 100, 2**62, 2**62 + 1]
    page = opened(ce.report(spark.createDataFrame([(each,) for each in ids[::-1]], ["prediction"])))
    table = page.get_by_role("group", name="The clusters")
    cells = table.locator("tbody tr:visible td:first-child")
    table.get_by_role("button", name="cluster").focus()
    for expected in (ids, ids[::-1]):
        page.keyboard.press("Enter")
        assert cells.all_inner_texts() == list(map(str, expected))
    page.get_by_label("Search The clusters").fill("10")
    assert cells.all_inner_texts() == ["10"]


def test_hovering_and_clicking_in_a_notebook_s_frame(opened, report):
    page = opened(f'<link rel="icon" href="data:,">{report._repr_html_()}')
    frame = page.frame_locator("iframe")
    cell = frame.get_by_role("group", name="Where each class went").locator("a path").first
    cell.hover()
    expect(frame.get_by_role("tooltip")).to_contain_text(
        "Class “<b>bold</b>” has 20 items in cluster “0 · class"
    )
    cell.click()
    expect(frame.locator("article:target h4")).to_contain_text("Cluster 0")
    frame.locator("article:target").get_by_role("link", name="Rows by prediction").click()
    expect(frame.get_by_role("group", name="Rows by prediction")).to_be_in_viewport()


@pytest.fixture(scope="module")
def topics(spark):
    """Eighty clusters, each with a word of its own. Two of their dots nearly touch."""
    df = spark.range(800).selectExpr(
        "id", "id % 80 AS prediction", "concat('topic', id % 80) AS text"
    )
    x, y = "id % 10 * 10 + sin(id)", "id % 80 div 10 * 10 + cos(id * 3)"
    features = (
        f"CASE id WHEN 0 THEN array(5D, 5D) WHEN 1 THEN array(5.5D, 5D) ELSE array({x}, {y}) END"
    )
    return ce.report(
        df.selectExpr("*", f"{features} AS features"), features_col="features", text_col="text"
    )


@pytest.fixture(scope="module")
def pages(spark, report, topics, tmp_path_factory):
    df = spark.range(120).selectExpr(
        "id",
        "id div 6 AS label",
        "id div 6 AS prediction",
        "id div 12 AS old",
        "id % 2 AS part",
        "array(id div 6 * 10 + sin(id)) AS features",
    )
    scores = "IF(id % 6 = 5, 0.3D + id / 1e3, 1 - 1 / pow(id + 2, 4)) AS score"
    pairs = spark.range(119).selectExpr("id AS id_l", "id + 1 AS id_r", scores)
    more = df.crossJoin(spark.range(20).toDF("copy"))
    gates = {"output": tmp_path_factory.mktemp("runs"), "dataset": "d", "gates": ["purity >= 1"]}
    with pytest.raises(ce.GatesFailed) as failure:
        ce.write_run(
            spark, ce.Evaluation(df, cluster_col="old", label_col="label"), report=True, **gates
        )
    return {
        "labels": report,
        "topics": topics,
        "comparison": ce.report(ce.compare(df, baseline_col="old", label_col="label", id_col="id")),
        "thresholds": ce.report(
            ce.threshold_curve(df, pairs=pairs, id_col="id", label_col="label")
        ),
        "sweep": ce.report(
            ce.sweep(df, cluster_cols={2: "part", 10: "old", 20: "label"}, metric="silhouette")
        ),
        "groups": ce.report(df, label_col="old", group_col="part"),
        "drift": ce.report(ce.drift(more.where("id > 60"), baseline=more, cluster_col="old")),
        "gated": failure.value.run.report,
    }


ANSWERS = {
    "labels": "match the labels .* Splits cost more than merges.* Start with the class",
    "topics": "better than chance.* the largest are .* (Try|No split or merge is advised)",
    "comparison": "“prediction”, is better than “old”.* 10 split",
    "thresholds": r"Take the threshold 0\.9.* is missed.* The choice",
    "sweep": "Recommended: k = .* the next best is .* its lead is",
    "groups": "Of 2 groups.* The lowest BCubed F1",
    "drift": "changed by more than chance.* Cluster",
    "gated": "failed its quality gates.* “purity >= 1” failed.* No earlier run.* lost precision",
}
PHONE, DESKTOP = {"width": 360, "height": 740}, {"width": 1440, "height": 800}


@pytest.mark.parametrize("kind", ANSWERS)
@pytest.mark.parametrize("viewport", [PHONE, DESKTOP], ids=["phone", "desktop"])
def test_the_first_screen_answers_without_scripts(opened, pages, kind, viewport):
    page = opened(pages[kind], viewport=viewport, java_script_enabled=False)
    assert re.search(ANSWERS[kind], " ".join(page.inner_text("header").split()))
    expect(page.locator(".answer")).to_be_in_viewport(ratio=1)
    assert 2 <= page.locator(".answer p").count() <= 3
    assert page.evaluate("document.documentElement.scrollWidth") <= viewport["width"]
    assert not re.search(r"\de[+-]\d|-0\.0+\b", page.inner_text("main"))
    # The column that decides stands beside the key.
    edges = (
        "[...document.querySelectorAll('table.data th:nth-child(2)')].map(h => "
        "h.getBoundingClientRect().left)"
    )
    assert max(page.evaluate(edges)) < viewport["width"] - 60


@pytest.mark.parametrize("kind", ANSWERS)
@pytest.mark.parametrize(
    ("scheme", "viewport"), [("light", PHONE), ("dark", DESKTOP)], ids=["light", "dark"]
)
def test_axe_finds_no_fault(opened, pages, kind, scheme, viewport):
    page = opened(pages[kind], color_scheme=scheme, viewport=viewport)
    paper = page.evaluate("getComputedStyle(document.body).backgroundColor")
    assert paper == {"light": "rgb(255, 255, 255)", "dark": "rgb(18, 18, 18)"}[scheme]
    page.evaluate(AXE.read_text())
    found = page.evaluate("axe.run({resultTypes: ['violations'], preload: false})")["violations"]
    assert [(each["id"], each["nodes"][0]["html"][:150]) for each in found] == []


@pytest.mark.parametrize("kind", ANSWERS)
def test_printing_cuts_nothing(opened, pages, kind):
    page = opened(pages[kind], color_scheme="dark", viewport={"width": 700, "height": 1000})
    page.emulate_media(media="print")
    cut = "e.scrollWidth > e.clientWidth + 1 || e.scrollHeight > e.clientHeight + 1"
    assert page.evaluate(f"[...document.querySelectorAll('.wide')].filter(e => {cut}).length") == 0
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(255, 255, 255)"
    breaks = (
        "[...document.querySelectorAll('article, tr')].map(e => getComputedStyle(e).breakInside)"
    )
    assert set(page.evaluate(breaks)) == {"avoid"}


def test_every_cluster_has_one_name_and_every_dot_leads_to_it(opened, topics):
    page = opened(topics)
    names = {f"{n} · topic{n}" for n in range(80)}
    assert {each.removeprefix("Cluster ") for each in page.locator("h4").all_inner_texts()} == names
    assert set(page.locator("td.name").all_inner_texts()) == names
    assert page.get_by_role("group", name="Rows by prediction").locator("svg > path").count() == 0
    assert sum(f">{name}<" in figure_texts(topics)[0] for name in names) >= 60
    page.get_by_label("Search The clusters").fill("7")
    listed = page.get_by_role("group", name="The clusters").locator(
        "tbody tr:visible td:first-child"
    )
    assert listed.all_inner_texts() == ["7 · topic7"]


def close_dots(page):
    """Where the first rows of the clusters 0 and 1 are on the screen."""
    figure = page.get_by_role("group", name="Rows by prediction")
    figure.scroll_into_view_if_needed()
    found = figure.locator("a path:not(.box)").evaluate_all(
        """paths => paths.map(p => {
            const {x, y} = p.getPointAtLength(0).matrixTransform(p.getScreenCTM());
            return [document.querySelector(p.parentNode.getAttribute('href')).dataset.id, x, y];
        })"""
    )
    both = itertools.product(*([each[1:] for each in found if each[0] == id_] for id_ in "01"))
    return min(both, key=lambda pair: math.dist(*pair))


def test_the_dot_under_the_pointer_answers_to_mouse_touch_and_keys(opened, topics):
    page = opened(topics, has_touch=True, viewport=DESKTOP)
    dots, tip = close_dots(page), page.get_by_role("tooltip")
    assert math.dist(*dots) < 6
    for cluster, dot in enumerate(dots):
        page.mouse.move(*dot)
        expect(tip).to_contain_text(f"prediction: {cluster} · ")
    page.touchscreen.tap(*dots[0])
    expect(tip).to_contain_text("Tap again")
    page.touchscreen.tap(*dots[0])
    expect(page.locator("article:target h4")).to_have_text("Cluster 0 · topic0")
    page.get_by_role("group", name="Rows by prediction").focus()
    page.keyboard.press("ArrowLeft")
    name = tip.inner_text().partition("\n")[0].removeprefix("prediction: ")
    page.keyboard.press("Enter")
    expect(page.locator("article:target h4")).to_have_text(f"Cluster {name}")


def test_a_threshold_can_be_copied_and_crowded_scores_are_spread(opened, pages):
    page = opened(pages["thresholds"], viewport=PHONE)
    value = page.locator(".copyable b")
    value.click()
    assert page.evaluate("String(getSelection())") == value.inner_text()
    assert value.bounding_box()["height"] < 40
    dots = page.get_by_role("group", name="Choosing a threshold").locator("path")
    places = sorted(set(dots.evaluate_all("paths => paths.map(p => p.getPointAtLength(0).x)")))
    assert len(places) > 50
    assert max(b - a for a, b in itertools.pairwise(places)) < 30
    assert "What the scores mean" in pages["sweep"]
