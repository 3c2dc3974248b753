"""A year of history for 100 rooms: its size, and how long reports take."""

import sqlite3
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from zoneinfo import ZoneInfo

import msgspec
import numpy as np

from benchmarks.harness import Report, Table, verdict
from edge.outputs.history import report
from edge.outputs.history.store import DAY_S, FIELDS, FINE_KEPT_S, FINE_S, HOUR_S, HistoryStore
from edge.outputs.history.tables import csv_parts

ROOMS, ZONES, CELLS_A_DAY, DAYS = 100, 3, 60, 365
_WEEK_S = 7 * DAY_S
_NUMBERS = "WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 2400)"


def run() -> Report:
    with tempfile.TemporaryDirectory() as folder:
        store, now_utc_s = HistoryStore(Path(folder)), int(time.time() // HOUR_S * HOUR_S)
        _fill(store, now_utc_s)
        size_mb = store.path.stat().st_size / 1e6
        rows = []
        for rooms, room in (("One", "room 50"), ("All", None)):
            for period, days in (("day", 1), ("month", 31), ("year", DAYS)):
                span = now_utc_s - days * DAY_S, now_utc_s
                rows.append((rooms, period, *_timed(store, span, room)))
    slowest_s = max(seconds for row in rows for seconds in row[3:])
    return Report(
        "Room history",
        [
            f"The history holds {DAYS} days of random figures for {ROOMS} rooms of {ZONES} zones. Times are "
            "CPU seconds with the file cached, without start-up.",
            Table(
                ["Rooms", "Period", "Step", "JSON (s)", "CSV (s)"],
                [(*row[:3], *(f"{seconds:.2f}" for seconds in row[3:])) for row in rows],
            ),
            f"The file has {size_mb:.0f} MB. {verdict('Under 1 GB', size_mb < 1000)}. "
            f"{verdict('Each of these reports in under 1 s', slowest_s < 1)}.",
        ],
    )


def _timed(store: HistoryStore, span: tuple[int, int], room: str | None) -> tuple[str, float, float]:
    def made() -> report.Report:
        return report.Report(store, {}, ZoneInfo("Europe/Berlin"), span, room=room)

    def seconds(work: Callable[[], object]) -> float:
        started_s = time.process_time()
        work()
        return time.process_time() - started_s

    json_s = seconds(lambda: msgspec.json.encode(made().as_json()))
    return made().step, json_s, seconds(lambda: "".join(csv_parts(made())))


def _fill(store: HistoryStore, now_utc_s: int) -> None:
    """Straight into the tables, since recording a year takes hours."""
    rng = np.random.default_rng(0)
    zones = ["", *(f"zone {zone}" for zone in range(ZONES))]
    places = [(f"room {room}", zone) for room in range(ROOMS) for zone in zones]
    weeks = range((now_utc_s - DAYS * DAY_S) // _WEEK_S * _WEEK_S, now_utc_s, _WEEK_S)
    most = np.array([HOUR_S, HOUR_S, 60, 600, 4 * HOUR_S, 20, 20, 8], np.float32)[:, None]

    def block() -> bytes:
        use = rng.random((len(FIELDS), _WEEK_S // HOUR_S), np.float32) * most
        use[0] = HOUR_S
        return use.tobytes()

    store.create()
    with closing(sqlite3.connect(store.path)) as database, database:
        database.executemany("INSERT INTO places (room, zone) VALUES (?, ?)", places)
        blocks = ((place + 1, week, block()) for week in weeks for place in range(len(places)))
        database.executemany("INSERT INTO hours VALUES (?, ?, ?)", blocks)
        database.execute(
            f"{_NUMBERS} INSERT INTO recent SELECT {FINE_S}, ? + i * {FINE_S}, id, 299.9, "
            "abs(random() % 299) + 0.5, 0, 0, abs(random() % 900) + 0.5, 1, 1, 3 "
            "FROM n CROSS JOIN places WHERE i < ?",
            (now_utc_s - FINE_KEPT_S, FINE_KEPT_S // FINE_S),
        )
        database.execute(
            f"{_NUMBERS}, day AS MATERIALIZED (SELECT ? + i * {DAY_S} AS start FROM n WHERE i < {DAYS}), "
            f"cell AS MATERIALIZED (SELECT i FROM n WHERE i < {CELLS_A_DAY}) "
            f"INSERT INTO heat SELECT id, start, start + {DAY_S}, i / 10, i % 10, abs(random() % 900) + 0.5 "
            "FROM places CROSS JOIN day CROSS JOIN cell WHERE zone = ''",
            (now_utc_s - DAYS * DAY_S,),
        )
