import os
import shutil

import pytest

FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    if chromium is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium is not on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=FLAGS)
        yield browser
        browser.close()


@pytest.fixture
def opened(browser, tmp_path):
    """Write a result's report and open it, checking what every page must do. Returns the browser's page."""
    page, path = browser.new_page(viewport={"width": 375, "height": 700}), tmp_path / "report.html"
    page.set_default_timeout(600_000)
    trouble = []
    page.on("console", lambda message: trouble.append(message.text))
    page.on("pageerror", trouble.append)
    page.on("request", lambda request: request.url == path.as_uri() or trouble.append(request.url))

    def open_report(result):
        result.report(path)
        page.goto(path.as_uri())
        assert trouble == []
        assert page.locator("script, img").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), "wider than a phone"
        for svg in page.locator("svg").all():
            assert svg.bounding_box()["height"] > 40
            assert svg.locator("path").count() > 1
        assert path.stat().st_size < 300_000
        return page

    yield open_report
    page.close()
