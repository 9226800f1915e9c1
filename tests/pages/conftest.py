import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.provision import ensure_program

expect.set_options(timeout=30_000)
_OFFLINE = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
]


# Playwright keeps an event loop running, which other tests must not find.
@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        chromium = ensure_program("chromium", "chromium", "fonts-dejavu-core")
        yield playwright.chromium.launch(executable_path=chromium, args=_OFFLINE, timeout=300_000)


@pytest.fixture
def visit(browser):
    """Opens a file in a window 800 pixels wide. A script's error, or a request for anything else, fails."""
    problems = []
    with browser.new_context(viewport={"width": 800, "height": 700}, offline=True) as context:
        context.set_default_timeout(30_000)

        def open_page(path):
            page = context.new_page()
            page.on("pageerror", problems.append)
            page.on("console", lambda message: problems.append(message.text))
            page.on("request", lambda sent: sent.url.startswith(path.as_uri()) or problems.append(sent.url))
            page.goto(path.as_uri())
            return page

        yield open_page
    assert problems == []
