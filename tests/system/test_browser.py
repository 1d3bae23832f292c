import shutil

from playwright.sync_api import sync_playwright

from tests.support.reports import NAMES, awkward_report

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]


def test_the_report_loads_offline_and_labels_stay_text(spark, tmp_path):
    path = tmp_path / "report.html"
    path.write_text(awkward_report(spark))
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        page, requests, messages = browser.new_page(), [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: messages.append(message.text))
        page.goto(path.as_uri())
        assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]
        assert not messages
        assert page.inner_text("h1") == "<i>title</i>"
        assert set(NAMES) <= set(page.locator("td").all_inner_texts())
        assert page.locator("script, td b, h1 i").count() == 0
        assert page.evaluate("[...document.images].map(i => i.naturalWidth > 0)") == [True] * 6
