"""Redraws docs/page.png from the demo: python -m benchmarks.page_picture"""

import re
import subprocess
import sys
from pathlib import Path

import httpx
from playwright.sync_api import expect

from tests.pages import chromium
from tests.sites import free_ports, wait_for

PICTURE = Path(__file__).parents[1] / "docs" / "page.png"


def main() -> None:
    (port,) = free_ports(1)
    url = f"http://127.0.0.1:{port}"
    with subprocess.Popen([sys.executable, "-m", "edge", "demo", "--seconds=0", f"--port={port}"]) as demo:
        try:
            wait_for(lambda: httpx.get(f"{url}/readyz", trust_env=False).is_success)
            with chromium() as browser:
                page = browser.new_page(viewport={"width": 1200, "height": 820})
                page.goto(f"{url}/#room=office")
                expect(page.locator("#room-doors")).to_contain_text(re.compile("[1-9] in"), timeout=120_000)
                page.wait_for_timeout(4000)  # for the newcomer's trail
                page.screenshot(path=PICTURE)
        finally:
            demo.terminate()


if __name__ == "__main__":
    main()
