import shutil
import time

import pytest
from playwright.sync_api import expect, sync_playwright

from edge.outputs.periodic import every
from edge.stream.messages import VERSION, ReportMessage, encode

QUIET = (
    "--disable-gpu --disable-quic --disable-background-networking --disable-component-update --disable-sync"
)


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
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


@pytest.fixture(scope="session")
def reporting():
    """Plays sensors that count by themselves. `states` maps each name to a count or a reason."""

    def start(site, states, keys=None):
        link = site.link(next(iter(states)), keys)

        def report():
            for name, state in states.items():
                known = isinstance(state, int)
                message = ReportMessage(
                    version=VERSION,
                    sensor=name,
                    stream="test",
                    sent_utc_s=time.time(),
                    connected=True,
                    count=state if known else None,
                    confidence=0.87 if known else 0.0,
                    reason=None if known else state,
                    model="<i>local</i>",
                    provider="cpu",
                    frames_received=0,
                    frames_counted=0,
                    frames_dropped={},
                )
                deadline_s = time.monotonic() + 0.2
                while not link.send([encode(message)]) and time.monotonic() < deadline_s:
                    time.sleep(0.005)

        return every(0.4, report, "Reports")

    return start
