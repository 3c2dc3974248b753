import pytest
from playwright.sync_api import expect

from edge.stream.keys import KeyFolder
from tests.pages import CHROMIUM, chromium, reporting
from tests.sites import TestSite, wait_for


@pytest.fixture(scope="package")
def browser():
    if not CHROMIUM:
        pytest.skip("install chromium to test the page")
    expect.set_options(timeout=60_000)
    with chromium() as browser:
        yield browser


@pytest.fixture
def locked_site(tmp_path):
    """A site with `keys`, whose one sensor, hall, counts 4."""
    keys = KeyFolder(tmp_path / "keys")
    keys.create()
    keys.add("sensors", "hall")
    with TestSite(tmp_path, keys="keys") as site:
        site.keys = keys
        site.start("serve")
        with reporting(site, {"hall": 4}, keys.path):
            yield site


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
