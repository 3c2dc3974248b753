"""A browser, and sensors for it to show, for tests and benchmarks."""

import shutil
import time
from contextlib import contextmanager

from edge.outputs.periodic import every
from edge.radar.mount import FieldOfView, Mount
from edge.stream.messages import VERSION, Position, ReportMessage, encode

# The shell opens a page with a fifth of the work.
CHROMIUM = next(
    filter(None, map(shutil.which, ["chromium-headless-shell", "chromium", "chromium-browser"])), None
)
QUIET = (
    "--disable-gpu --disable-quic --disable-background-networking --disable-component-update --disable-sync"
)
PHONE = {"viewport": {"width": 360, "height": 740}, "is_mobile": True, "has_touch": True}
OUTLINE = [[0, 0], [6, 0], [6, 5], [0, 5]]
MOUNT = {"x_m": 3, "y_m": 0}


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright  # slow to load

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET.split())


def seeing(*places):
    """The fields of a report from a sensor at MOUNT."""
    people = tuple(Position(number, x, y, 3.0, 0.0) for number, (x, y) in enumerate(places))
    return {"count": len(people), "people": people, "view": FieldOfView(Mount(**MOUNT), ((0.0, 8.0),), True)}


def reporting(site, states, keys=None):
    """Plays sensors that count by themselves. Each has a count, a reason or the fields of a report."""
    link = site.link(next(iter(states)), keys)

    def report():
        for name, state in list(states.items()):
            if not isinstance(state, dict):
                state = {"count": state} if isinstance(state, int) else {"reason": state, "confidence": 0.0}
            message = ReportMessage(
                version=VERSION,
                sensor=name,
                stream="test",
                sent_utc_s=time.time(),
                connected=True,
                **{"count": None, "confidence": 0.87, "reason": None} | state,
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
