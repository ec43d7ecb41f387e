"""Open a report in a real browser, laid out as it prints."""

import shutil

import pytest

# The printable height of US Letter, which is shorter than A4.
SHEET = 933
BROWSER = next(
    filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
)


@pytest.fixture
def opened():
    """Opens a report, and asserts that it is whole, fits the paper and asks for nothing."""
    api = pytest.importorskip("playwright.sync_api", reason="needs the `browser` extra")
    if not BROWSER:
        pytest.skip("needs Chromium or Chrome, not installed")
    with api.sync_playwright() as driver:
        # No name resolves, so not even the browser's own services leave the machine.
        arguments = ["--host-resolver-rules=MAP * ~NOTFOUND"]
        browser = driver.chromium.launch(executable_path=BROWSER, args=arguments)

        def open_report(folder):
            # The printable width of A4.
            page, events = browser.new_page(viewport={"width": 673, "height": 900}), []
            for event in ("console", "pageerror", "requestfailed"):
                page.on(event, lambda happened: events.append(happened))
            page.on("request", lambda request: events.append(request.url))
            page.emulate_media(media="print")
            page.goto(address := (folder / "report.html").as_uri())
            assert [e for e in events if not str(e).startswith("data:")] == [address]
            widths = page.evaluate("[...document.images].map(image => image.naturalWidth)")
            assert len(widths) == len(list((folder / "figures").glob("*.svg")))
            assert min(widths) > 0
            assert page.evaluate("document.documentElement.scrollWidth") <= 673
            assert page.locator("header").bounding_box()["height"] <= SHEET
            return page

        yield open_report
        browser.close()
