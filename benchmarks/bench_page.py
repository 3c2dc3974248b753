"""How soon a phone shows the counts of a large site."""

import os
import statistics
import tempfile
from pathlib import Path

from benchmarks.harness import Report, Table, Unavailable, verdict
from tests.pages import CHROMIUM, MOUNT, OUTLINE, PHONE, chromium, reporting, seeing
from tests.sites import TestSite, wait_for

SENSORS, ROOMS, VISITS = 200, 100, 5
# The round trip in milliseconds, and the rate in Mbit/s.
LINKS = {"Wi-Fi (10 ms, 50 Mbit/s)": (10, 50), "4G (60 ms, 10 Mbit/s)": (60, 10)}
# Notes when the frame is drawn that first holds the counts.
_WATCH = """
new MutationObserver((_, observer) => {
    if (!document.querySelector(".tile .count[data-state=occupied]")) return;
    observer.disconnect();
    requestAnimationFrame(() => setTimeout(() => (window.shownMs = performance.now())));
}).observe(document, {childList: true, subtree: true});
"""


def run() -> Report:
    if not CHROMIUM:
        raise Unavailable("install chromium")
    rooms = {f"room {number}": {"outline_m": OUTLINE, "capacity": 4} for number in range(ROOMS)}
    sensors = {f"sensor {n}": {"room": f"room {n % ROOMS}", "mount": MOUNT} for n in range(SENSORS)}
    with (
        tempfile.TemporaryDirectory() as folder,
        TestSite(Path(folder), rooms=rooms, sensors=sensors) as site,
    ):
        site.start("serve")
        with reporting(site, dict.fromkeys(sensors, seeing((2, 2), (4, 4)))), chromium() as browser:
            wait_for(lambda: site.metric("sensor_up") == SENSORS)
            seconds = {
                name: [
                    statistics.median(
                        _first_view_s(browser, f"{site.url}/#page={page}", *link) for _ in range(VISITS)
                    )
                    for page in ("rooms", "sensors")
                ]
                for name, link in LINKS.items()
            }
    return Report(
        "The page",
        [
            f"Chromium, with a phone's screen and no cache, opens {SENSORS} emulated sensors in {ROOMS} "
            f"rooms. Each time is the median of {VISITS}, until the counts are drawn. "
            f"The load average was {os.getloadavg()[0]:.1f}.",
            Table(
                ["Emulated link", "Rooms (s)", "Sensors (s)"],
                [(name, *(f"{each:.2f}" for each in both)) for name, both in seconds.items()],
            ),
            verdict("Under 1 s", max(map(max, seconds.values())) < 1) + ".",
        ],
    )


def _first_view_s(browser, url: str, round_trip_ms: float, mbit_s: float) -> float:
    with browser.new_context(**PHONE) as context:
        page = context.new_page()
        page.add_init_script(_WATCH)
        network, bytes_s = context.new_cdp_session(page), mbit_s * 1e6 / 8
        link = {"latency": round_trip_ms, "downloadThroughput": bytes_s, "uploadThroughput": bytes_s}
        network.send("Network.enable")
        network.send("Network.emulateNetworkConditions", {"offline": False, **link})
        page.goto(url)
        return wait_for(lambda: page.evaluate("window.shownMs")) / 1000
