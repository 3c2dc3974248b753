import time

import pytest

from edge.outputs.periodic import every
from edge.stream.messages import VERSION, ReportMessage, encode


@pytest.fixture(scope="session")
def reporting():
    """Plays sensors that count by themselves. Each has a count, a reason or the fields of a report."""

    def start(site, states, keys=None):
        link = site.link(next(iter(states)), keys)

        def report():
            for name, state in list(states.items()):
                if not isinstance(state, dict):
                    state = (
                        {"count": state} if isinstance(state, int) else {"reason": state, "confidence": 0.0}
                    )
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

    return start
