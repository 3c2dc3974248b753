"""A simulated room through the real pipeline, with the count beside the truth."""

import socket
import tempfile
import threading
from collections.abc import Callable
from pathlib import Path

import yaml

from edge.outputs.result import Result
from edge.replay.report import describe_count
from edge.server.run import run_site

# Zero comes twice, so that a run of one minute does not end just as somebody enters.
_PEOPLE = (1, 2, 3, 2, 1, 0, 0)
_STAY_S = 10
_MAX_CHANGES = 1000


def run_demo(seconds: float, port: int, stop: threading.Event, say: Callable[[str], None]) -> None:
    """It runs until `stop` if `seconds` is 0, and leaves nothing behind."""
    next_line_s = 1.0

    def report(results: list[Result]) -> None:
        nonlocal next_line_s
        for result in results:
            assert result.arrival is not None
            time_s, count = result.arrival.step.time_s, result.count
            if time_s >= min(next_line_s, seconds or next_line_s) and not stop.is_set():
                next_line_s = time_s // 1 + 1
                truth = _PEOPLE[min(int(time_s // _STAY_S), _MAX_CHANGES - 1) % len(_PEOPLE)]
                say(f"{time_s:5.0f} s  simulated {truth}  counted {describe_count(count)}")
                if seconds and time_s >= seconds:
                    stop.set()

    people = [[index * _STAY_S, _PEOPLE[index % len(_PEOPLE)]] for index in range(_MAX_CHANGES)]
    stream, counts = _free_addresses()
    site = {
        "stream": stream,
        "counts": counts,
        "http": {"port": port},
        "sensors": {"demo": {"source": {"type": "simulator", "people": people}}},
    }
    with tempfile.TemporaryDirectory(prefix="radaredge-demo-") as folder:
        path = Path(folder) / "site.yaml"
        path.write_text(yaml.safe_dump(site), encoding="utf-8")
        run_site(path, stop, report)


def _free_addresses() -> list[str]:
    with socket.create_server(("127.0.0.1", 0)) as first, socket.create_server(("127.0.0.1", 0)) as second:
        return [f"tcp://127.0.0.1:{listener.getsockname()[1]}" for listener in (first, second)]
