"""The report in Chromium, with and without scripts."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

import spark_clustereval as ce
from tests.support.reports import NAMES, awkward_report

pytestmark = pytest.mark.smoke
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]


@pytest.fixture(scope="module")
def report(spark):
    return awkward_report(spark)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)


@pytest.fixture
def opened(browser, tmp_path):
    """Opens a page, and afterwards demands that it made no request and logged nothing."""
    path, requests, messages = tmp_path / "report.html", [], []

    def open_page(text, **options):
        path.write_text(text)
        page = browser.new_page(**options)
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: messages.append(message.text))
        page.on("pageerror", messages.append)
        page.goto(path.as_uri())
        return page

    yield open_page
    assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]
    assert not messages


@pytest.mark.parametrize("scripts", [True, False])
def test_the_page_is_whole_and_users_text_stays_text(opened, report, scripts):
    page = opened(report, java_script_enabled=scripts, viewport={"width": 360, "height": 700})
    assert page.inner_text("h1") == "<i>title</i>"
    assert set(NAMES) <= set(page.locator("td").all_inner_texts())
    assert (page.locator("td b, h1 i, h4 b").count(), page.locator("script").count()) == (0, 1)
    assert page.evaluate("[...document.images].map(i => i.naturalWidth > 0)") == [True] * 6
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert (page.locator("article").count(), page.locator("input").count() > 0) == (6, scripts)
    page.locator("li", has_text="negative silhouette").first.locator("a").click()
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
    assert cells.all_inner_texts() == ["100", "10"]


def test_hovering_and_clicking_in_a_notebook_s_frame(opened, report):
    page = opened(f'<link rel="icon" href="data:,">{report._repr_html_()}')
    frame = page.frame_locator("iframe")
    cell = frame.get_by_role("group", name="Where each class went").locator("a path").first
    cell.hover()
    expect(frame.get_by_role("tooltip")).to_contain_text(
        "Class “<b>bold</b>” has 20 items in cluster “0”"
    )
    cell.click()
    expect(frame.locator("article:target h4")).to_contain_text("Cluster 0")
    dots = frame.get_by_role("group", name="Rows by prediction")
    dots.scroll_into_view_if_needed()
    box = dots.locator("a path").last.bounding_box()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    expect(frame.get_by_role("tooltip")).to_contain_text("prediction: 5\nid: ")
