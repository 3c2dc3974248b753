import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.sites import wait_for

QUIET = (
    "--disable-gpu --disable-quic --disable-background-networking --disable-component-update --disable-sync"
)


@pytest.fixture(scope="package")
def browser():
    # The shell opens a page with a fifth of the work.
    names = "chromium-headless-shell", "chromium", "chromium-browser"
    if not (chromium := next(filter(None, map(shutil.which, names)), None)):
        pytest.skip("install chromium to test the page")
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET.split())


@pytest.fixture
def visit(browser):
    """Opens a page. A script error, a breach of the content policy or a foreign request fails the test."""
    contexts, faults = [], []

    def open_page(site, place="", **options):
        contexts.append(browser.new_context(**{"viewport": {"width": 1200, "height": 800}} | options))
        page = contexts[-1].new_page()
        page.set_default_timeout(60_000)
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        page.on("request", lambda request: request.url.startswith(site.url) or faults.append(request.url))
        page.goto(f"{site.url}/#{place}")
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not faults


@pytest.fixture
def hold():
    """A slow link: keeps a page's POSTs to a path waiting until the returned function is called."""

    def start(page, path):
        waiting = []
        page.route(
            f"**/api/{path}",
            lambda route: waiting.append(route) if route.request.method == "POST" else route.fallback(),
        )

        def release():
            wait_for(lambda: page.wait_for_timeout(20) or waiting)
            waiting.pop(0).continue_()

        return release

    return start
