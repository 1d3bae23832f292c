"""Records beneath rows, searching, the focus, the map's pointer, print, and a page's weight."""

import re
import zlib

import numpy as np
import pytest
from playwright.sync_api import expect

import spark_clustereval as ce
from spark_clustereval.reporting.charts.feature_charts import _name_spots
from spark_clustereval.reporting.charts.map_names import Label, write_names
from spark_clustereval.reporting.charts.style import Hotspot, new_figure
from spark_clustereval.reporting.page import CLUSTERS, ClusterCard, Section, Table
from spark_clustereval.reporting.rendering import render
from tests.system.test_browser import AXE, DESKTOP, PHONE

ROWS = "table.data > tbody > tr:not(.records):visible"
NODES = """() => {
    const walker = document.createTreeWalker(document);
    let count = 0;
    while (walker.nextNode()) count++;
    return count;
}"""
# The numbers in the page's text that stand on more than one line.
BROKEN_NUMBERS = r"""() => {
    const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
    const broken = [];
    while (walker.nextNode()) {
        const node = walker.currentNode;
        if (!node.parentElement.checkVisibility()) continue;
        for (const match of node.data.matchAll(/\d[\d,.]*\d%?/g)) {
            const range = new Range();
            range.setStart(node, match.index);
            range.setEnd(node, match.index + match[0].length);
            const tops = new Set([...range.getClientRects()].map(box => box.top));
            if (tops.size > 1) broken.push(match[0]);
        }
    }
    return broken;
}"""


@pytest.fixture(scope="module")
def listing():
    """Cluster n has the size n + 1, the class n + 2, and the records n + 3 and rec-n-org."""
    header = ["cluster", "size", "precision", "main class"]
    cells = [[str(n), str(n + 1), f"0.{n:03}", str(n + 2)] for n in range(150)]
    rows = [
        [["id", "name"], [str(n + 3), "<b>Ann</b>"], [f"rec-{n}-org", "Bo"]] for n in range(150)
    ]
    records = [[Table("Records", "", each, total=9)] for each in rows]
    table = Table(CLUSTERS, "", [header, *cells], [0], records, {120: "worst"}, total=1200)
    cards = [ClusterCard(str(n), 1, facts={"size": str(n + 1)}) for n in range(150)]
    cards[0].heading = "New topic 1"
    cards[149].has_panel = False
    columns = [f"measurement_{n}" for n in range(9)]
    wide = Table("Wide", "", [[*columns, "text"], [*["1,234,263"] * 9, "word " * 9 + "x" * 99]])
    return render(
        "Page",
        [
            Section("Later", [], tables=[table, wide], clusters=cards),
            Section("Sooner", [], stands_first=True),
        ],
        {},
    )


def listed(page):
    table = page.get_by_role("group", name=CLUSTERS)
    return table.locator(f"{ROWS} > td:first-child").all_inner_texts()


def test_records_open_without_scripts(opened, listing):
    page = opened(listing, java_script_enabled=False, viewport=PHONE)
    assert page.locator("main h2").all_inner_texts() == ["Sooner", "Later"]
    assert page.locator("h4").all_inner_texts()[:2] == ["New topic 1", "Cluster 1"]
    assert page.locator("tr.marked mark").all_inner_texts() == ["worst"]
    assert "Shows 150 of 1,200 rows." in page.inner_text("main")
    record = page.get_by_text("rec-0-org")
    expect(record).to_be_hidden()
    page.get_by_text("Records (2 of 9)").first.click()
    expect(record).to_be_in_viewport()
    assert page.locator("td b").count() == 0


def test_records_stay_with_their_row_and_an_id_finds_only_those_that_have_it(opened, listing):
    page = opened(listing)
    button = page.get_by_role("group", name=CLUSTERS).locator("button", has_text="cluster")
    button.dblclick()
    assert listed(page)[28:31] == ["121", "120worst", "119"]
    assert "rec-149-org" in page.locator("tr.records").first.text_content()
    search = page.get_by_label(f"Search {CLUSTERS}")
    status = page.get_by_role("status").first
    expect(status).to_contain_text("only the 150 rows here, of 1,200, and only the 300 records")
    search.fill("17")
    assert listed(page) == ["17", "15", "14"]
    search.fill("REC-1-org")
    assert listed(page) == ["1"]
    expect(page.locator(".found")).to_have_text("rec-1-org")
    expect(page.locator(".found")).to_be_visible()
    page.evaluate(AXE.read_text())
    assert page.evaluate("axe.run('.search, .tall', {preload: false})")["violations"] == []
    for absent in ("rec-1", "0.017", "017", "(["):
        search.fill(absent)
        expect(status).to_contain_text(re.compile("Nothing found.* 150 rows here, of 1,200"))
    search.fill("")
    assert (len(listed(page)), page.locator("main details[open]").count()) == (150, 0)
    page.get_by_label("Search the cluster cards").fill("17")
    assert page.locator("article:visible h4").all_inner_texts() == ["Cluster 17"]


def test_the_focus_returns_and_is_not_beneath_the_header(opened, listing):
    page = opened(listing)
    link = page.locator("td.name a").nth(70)
    back = page.locator("article:target .back a")
    for go_back in (page.go_back, back.click):
        link.press("Enter")
        expect(page.locator("article:target")).to_be_focused()
        go_back()
        expect(link).to_be_focused()
    on_top = """() => {
        const box = document.activeElement.getBoundingClientRect();
        return document.activeElement.contains(document.elementFromPoint(box.x + 3, box.y + 3));
    }"""
    for _ in range(30):
        page.keyboard.press("Shift+Tab")
        assert page.evaluate(on_top)


def streams_of(pdf):
    """Return the compressed streams of a PDF, among which are the drawings of its pages."""
    found = re.findall(rb"FlateDecode[^>]*>>\s*stream\n(.*?)endstream", pdf, re.DOTALL)
    return [zlib.decompressobj().decompress(each) for each in found]


def test_print_breaks_no_number_repeats_headers_and_says_what_it_leaves_out(opened, listing):
    page = opened(listing, viewport={"width": 700, "height": 1000})
    # These colours show which pages of the PDF have text of the header, and of the rows.
    page.add_style_tag(content="#s1-0 ~ .tall th { color: #f00 } .tall .name a { color: #0f0 }")
    page.add_style_tag(content="#s1-0 ~ .tall .rows th { color: #000 }")
    drawings = streams_of(page.pdf())
    with_header = [b"1 0 0 rg" in each for each in drawings if b"0 1 0 rg" in each]
    assert len(with_header) > 1
    assert all(with_header)
    page.emulate_media(media="print")
    assert page.evaluate(BROKEN_NUMBERS) == []
    assert page.evaluate("document.documentElement.scrollWidth") <= 700
    assert listed(page) == [*map(str, range(100)), "120worst"]
    assert page.locator(".rows:visible").count() == 5
    assert page.locator("article:visible").count() == 40
    text = page.inner_text("main")
    for said in ("first 100 of these 150 rows", "only the first 5 rows", "40 of these 149 cards"):
        assert said in text
    page.emulate_media(media="screen")
    for box in page.get_by_role("searchbox").all():
        box.fill("140")
    page.emulate_media(media="print")
    assert listed(page) == ["137", "138", "140"]
    assert page.locator(".printed:visible").all_inner_texts() == [
        "Filtered by the search “140”, to 3 of 150 rows.",
        "Filtered by the search “140”, to 1 of 149 cards.",
    ]


@pytest.fixture(scope="module")
def crowded_map():
    """Dots of 60 clusters lie a few pixels apart. The name of a further one covers some."""
    figure = new_figure("Rows by cluster", "")
    axes = figure.add_subplot(xlim=(0, 1), ylim=(0, 1))
    places = np.random.default_rng(0).uniform([0.4, 0.4], [0.5, 0.6], (600, 2))
    figure.hotspots = [
        Hotspot(axes, [place], f"cluster: {n % 60}", str(n % 60)) for n, place in enumerate(places)
    ]
    boxes = write_names(axes, [Label("sixty", np.array([0.45, 0.58]), "60")], 7)
    figure.name_spots = _name_spots(axes, boxes, "cluster", None)
    cards = [ClusterCard(str(n), 1) for n in range(61)]
    return render("Page", [Section("Map", [], figures=[figure], clusters=cards)], {})


def centre_of_name(page):
    box = page.locator("path.box").bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


@pytest.mark.parametrize("scale", [1.25, 2])
def test_a_click_opens_what_the_tooltip_named(opened, crowded_map, scale):
    page = opened(crowded_map, viewport=DESKTOP, device_scale_factor=scale)
    x, y = centre_of_name(page)
    named = []
    # A scaled display has pointer places between the page's pixels.
    steps = np.random.default_rng(1).integers([-25, 25], [25, 60], (12, 2)) + 1 / scale
    for right, down in [(0, 0), *steps.tolist()]:
        page.evaluate("scrollTo(0, 0)")
        page.mouse.move(x + right, y + down)
        named.append(page.inner_text(".tip").removeprefix("cluster: "))
        page.mouse.down()
        page.mouse.up()
        assert page.get_attribute("article:target", "data-id") == named[-1]
    assert named[0] == "60"
    assert len(set(named)) > 8


def test_a_second_tap_a_little_off_opens_the_card(opened, crowded_map):
    page = opened(crowded_map, viewport=DESKTOP, has_touch=True)
    x, y = centre_of_name(page)
    page.touchscreen.tap(x, y + 40)
    named = page.inner_text(".tip").split()[1]
    page.touchscreen.tap(x + 4, y + 44)
    expect(page.locator("article:target h4")).to_have_text(f"Cluster {named}")
    page.go_back()
    expect(page.get_by_role("group", name="Rows by cluster")).to_be_focused()


@pytest.mark.slow
def test_a_page_on_five_thousand_records_is_light(spark, opened):
    """Of 2,000 people, every seventh is merged with the one before, and as many lose a record."""
    df = spark.range(5000).selectExpr("id", "id * 2 div 5 AS person")
    df = df.selectExpr(
        "concat('rec-', person, '-', id) AS record",
        "person",
        """CASE WHEN person % 7 = 1 THEN person - 1
        WHEN person % 7 = 3 AND id % 5 IN (0, 3) AND person < 1990 THEN person + 5000
        ELSE person END AS prediction""",
        *(f"concat('{name}', person % 97) AS {name}" for name in ("given", "surname", "street")),
    )
    shown = ["given", "surname", "street"]
    text = ce.report(df, label_col="person", id_col="record", show_cols=shown)
    clusters = df.toPandas().groupby("prediction").person.agg(frozenset)
    pieces = clusters.explode().value_counts()
    faulty = {str(id_) for id_, own in clusters.items() if len(own) > 1 or pieces[min(own)] > 1}
    page = opened(text)
    assert page.title() == page.inner_text("h1") == "Clusters “prediction” against “person”"
    assert set(re.findall('<article [^>]*data-id="(.*?)"', text)) == faulty
    assert len(re.findall(r' id="s1-c\d+"', text)) == len(clusters) > 1990
    assert page.evaluate(NODES) < 50_000
    assert not re.search(r"\b1 items", text)
    pages = len(re.findall(rb"/Type /Page\b", page.pdf()))
    assert 5 < pages < 30
    page.get_by_label("Search the cluster cards").fill("rec-1984-4960")
    assert page.locator("article:visible").evaluate_all("a => a.map(e => e.dataset.id)") == ["6984"]
