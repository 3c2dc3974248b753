"""A simulated building through the real pipeline, with one room's count beside the truth."""

import json
import socket
import tempfile
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from edge.capture.sources import simulated_source
from edge.config.site import SimulatorSource, load_site, rooms_folder_of
from edge.outputs.history.store import HistoryStore
from edge.outputs.result import Result
from edge.replay import demo_history
from edge.replay.report import describe_count
from edge.replay.simulated_rooms import mount_of, room_of
from edge.server.run import run_site
from edge.times import zone_named

# Zero comes twice, so that a run of one minute does not end just as somebody enters.
_PEOPLE = (1, 2, 3, 2, 1, 0, 0)
_STAY_S = 10
_MAX_CHANGES = 1000
_PRINTED_SENSOR = "demo"


def run_demo(seconds: float, port: int, stop: threading.Event, say: Callable[[str], None]) -> None:
    """Run the demo for `seconds`, or until `stop` if that is 0. It leaves no file behind."""
    next_line_s = 1.0

    def report(results: list[Result]) -> None:
        nonlocal next_line_s
        for result in (each for each in results if each.sensor == _PRINTED_SENSOR):
            assert result.arrival is not None
            time_s, count = result.arrival.step.time_s, result.count
            if time_s >= min(next_line_s, seconds or next_line_s) and not stop.is_set():
                next_line_s = time_s // 1 + 1
                truth = _PEOPLE[min(int(time_s // _STAY_S), _MAX_CHANGES - 1) % len(_PEOPLE)]
                say(f"{time_s:5.0f} s  simulated {truth}  counted {describe_count(count)}")
                if seconds and time_s >= seconds:
                    stop.set()

    stream, counts = _free_addresses()
    site = {
        "stream": stream,
        "counts": counts,
        "http": {"port": port},
        "model": "models",
        **_building(),
    }
    with tempfile.TemporaryDirectory(prefix="radaredge-demo-") as folder:
        path = Path(folder) / "site.yaml"
        path.write_text(json.dumps(site), encoding="utf-8")
        (Path(folder) / "models").mkdir()
        settings = load_site(path)
        history = HistoryStore(rooms_folder_of(settings, path))
        demo_history.write_past(history, settings.rooms, zone_named(settings.timezone), time.time())
        say(f"The page shows three simulated rooms, with {demo_history.DAYS} days of made-up history.")
        if seconds:
            say(f"This ends after {seconds:g} s. To take your time, run `radaredge demo --seconds 0`.")
        say("The meeting room:")
        run_site(path, stop, report)


def _building() -> dict[str, Any]:
    """One sensor gives chirps and two give points. Each room is described as the simulator builds it."""

    def schedule(counts: tuple[int, ...], stay_s: float) -> list[tuple[float, int]]:
        return [(index * stay_s, counts[index % len(counts)]) for index in range(_MAX_CHANGES)]

    meeting = {"seed": 6, "people": schedule(_PEOPLE, _STAY_S)}
    office = {"seed": 5, "points": True, "people": schedule((2, 3, 4, 3), 25)}
    lobby = {"seed": 2, "points": True, "people": schedule((0, 1, 2, 1), 12)}
    sensors, rooms = {}, {}
    for sensor, room, source, zones, capacity in [
        (_PRINTED_SENSOR, "meeting room", meeting, ("table", "screen"), 2),
        ("office wall", "office", office, ("window desks", "inner desks"), 6),
        ("lobby wall", "lobby", lobby, ("reception", "seats"), 10),
    ]:
        source = {"type": "simulator", **source}
        site = simulated_source(SimulatorSource.model_validate(source)).site
        sensors[sensor] = {"source": source, "room": room, "mount": mount_of(site)}
        rooms[room] = room_of(site, zones) | {"capacity": capacity}
    rooms["office"]["ignore"] = {"printer": [(0, 0), (1.2, 0), (1.2, 0.8), (0, 0.8)]}
    return {"sensors": sensors, "rooms": rooms}


def _free_addresses() -> list[str]:
    with socket.create_server(("127.0.0.1", 0)) as first, socket.create_server(("127.0.0.1", 0)) as second:
        return [f"tcp://127.0.0.1:{listener.getsockname()[1]}" for listener in (first, second)]
