"""Chromium, for the tests of the report's pages."""

import shutil

import pytest

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]


@pytest.fixture(scope="module")
def browser():
    # The environments of the other runtimes lack it, and run this folder's other tests.
    from playwright.sync_api import sync_playwright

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
