"""The history database. It holds sums over time, so any stretches of it can be added up.

`recent` has a row for each place and five minutes, for a week. Hours gather there too, and move to `hours`
once they are over. A row of `hours` is a week of them in one array, so that a year is 53 rows a place.
"""

import math
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from edge.errors import RadarEdgeError

FILE_NAME = "history.sqlite"
VERSION = 1
FINE_S, HOUR_S, DAY_S = 300, 3600, 86_400
FINE_KEPT_S = 7 * DAY_S
HEAT_CELL_M = 0.5
# Time that is not `known_s` is unknown. All are sums but the last, which is a maximum.
FIELDS = ("known_s", "occupied_s", "partial_s", "over_capacity_s", "person_s", "entered", "left", "peak")
KNOWN_S, OCCUPIED_S, PARTIAL_S, OVER_CAPACITY_S, PERSON_S, ENTERED, LEFT, PEAK = range(len(FIELDS))

_BLOCK_HOURS = 168
_BLOCK_S = _BLOCK_HOURS * HOUR_S
_COLUMNS = ", ".join(f'"{field}"' for field in FIELDS)
_SCHEMA = f"""
PRAGMA journal_mode = WAL;
CREATE TABLE IF NOT EXISTS places (id INTEGER PRIMARY KEY, room TEXT, zone TEXT, UNIQUE (room, zone));
CREATE TABLE IF NOT EXISTS recent (
    length_s INTEGER, start_utc_s INTEGER, place INTEGER, {", ".join(f'"{field}" REAL' for field in FIELDS)},
    PRIMARY KEY (length_s, start_utc_s, place)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS hours (
    place INTEGER, start_utc_s INTEGER, use BLOB, PRIMARY KEY (place, start_utc_s));
CREATE TABLE IF NOT EXISTS heat (
    place INTEGER, start_utc_s INTEGER, end_utc_s INTEGER, x INTEGER, y INTEGER, person_s REAL,
    PRIMARY KEY (place, start_utc_s, x, y)) WITHOUT ROWID;
PRAGMA user_version = {VERSION};
"""
_ADD_RECENT = f"""
INSERT INTO recent VALUES (?, ?, ?{", ?" * len(FIELDS)}) ON CONFLICT DO UPDATE SET
{", ".join(f'"{field}" = "{field}" + excluded."{field}"' for field in FIELDS[:PEAK])},
peak = max(peak, excluded.peak)
"""
_ADD_HEAT = """
INSERT INTO heat VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET person_s = person_s + excluded.person_s
"""
_OF_ROOM = "place IN (SELECT id FROM places WHERE :room IS NULL OR room = :room)"

Use = Float[np.ndarray, "field slot"]


class RoomOrZone(NamedTuple):
    """An empty `zone` stands for the whole room."""

    room: str
    zone: str = ""


class Slot(NamedTuple):
    place: RoomOrZone
    length_s: int
    start_utc_s: int


class HeatCell(NamedTuple):
    """A square of floor, by its index, on one day."""

    place: RoomOrZone
    start_utc_s: int
    end_utc_s: int
    x: int
    y: int


class HistoryStore:
    """Each call has its own connection and transaction, so threads and processes may share it."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / FILE_NAME

    def create(self) -> None:
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.path.touch(mode=0o600)  # SQLite gives its journal the same mode
        with self._transaction():
            pass

    def add(self, use: Mapping[Slot, Iterable[float]], heat: Mapping[HeatCell, float]) -> None:
        self.create()
        with self._transaction("IMMEDIATE") as database:
            places = {slot.place for slot in use} | {cell.place for cell in heat}
            database.executemany("INSERT OR IGNORE INTO places (room, zone) VALUES (?, ?)", places)
            ids = _place_ids(database, None)
            rows = [(*when, ids[place], *values) for (place, *when), values in use.items()]
            database.executemany(_ADD_RECENT, rows)
            cells = [(ids[place], *cell, person_s) for (place, *cell), person_s in heat.items()]
            database.executemany(_ADD_HEAT, cells)

    def roll_up(self, now_utc_s: float) -> None:
        """Move the hours that are over to `hours`, and drop old five-minute rows."""
        before = "FROM recent WHERE length_s = ? AND start_utc_s <= ?"
        with self._transaction("IMMEDIATE") as database:
            over = HOUR_S, now_utc_s - HOUR_S
            blocks: dict[tuple[int, int], Use] = {}
            rows = database.execute(f"SELECT place, start_utc_s, {_COLUMNS} {before}", over).fetchall()
            for place, start_utc_s, *values in rows:
                hour = start_utc_s // HOUR_S % _BLOCK_HOURS
                if (key := (place, start_utc_s - hour * HOUR_S)) not in blocks:
                    stored = "SELECT use FROM hours WHERE place = ? AND start_utc_s = ?"
                    row = database.execute(stored, key).fetchone()
                    blocks[key] = _block(row[0]).copy() if row else np.zeros((len(FIELDS), _BLOCK_HOURS))
                _merge(blocks[key][:, hour], np.array(values))
            _write_blocks(database, blocks)
            database.executemany(f"DELETE {before}", [over, (FINE_S, now_utc_s - FINE_KEPT_S - DAY_S)])

    def use(
        self, room: str | None, start_utc_s: int, length_s: int, slots: int
    ) -> Iterator[tuple[RoomOrZone, Use]]:
        """Each stored place's use in `slots` slots of `length_s`, which is `FINE_S` or `HOUR_S`."""
        if not self.path.exists():
            return
        end_utc_s = start_utc_s + slots * length_s
        period = {"room": room, "length": length_s, "start": start_utc_s, "end": end_utc_s}
        with self._transaction() as database:
            rows = database.execute(
                f"SELECT place, (start_utc_s - :start) / :length, {_COLUMNS} FROM recent WHERE length_s = "
                f":length AND start_utc_s >= :start AND start_utc_s < :end AND +{_OF_ROOM}",
                period,
            ).fetchall()
            recent = np.array(rows, float).reshape(-1, 2 + len(FIELDS))
            for place, number in _place_ids(database, room).items():
                use = np.zeros((len(FIELDS), slots), np.float32)
                own = recent[recent[:, 0] == number]
                use[:, own[:, 1].astype(int)] = own[:, 2:].T
                if length_s == HOUR_S:
                    for block_utc_s, block in _blocks(database, number, start_utc_s, end_utc_s):
                        first = (block_utc_s - start_utc_s) // HOUR_S
                        part = block[:, max(0, -first) : slots - first]
                        _merge(use[:, max(0, first) :][:, : part.shape[1]], part)
                yield place, use

    def heat(self, room: str, start_utc_s: float, end_utc_s: float) -> list[tuple[float, float, float]]:
        """Each visited cell's lowest x and y in metres, and person-seconds, on the days of the period."""
        if not self.path.exists():
            return []
        with self._transaction() as database:
            return database.execute(
                f"SELECT x * :cell, y * :cell, round(sum(person_s), 1) FROM heat WHERE {_OF_ROOM} "
                "AND end_utc_s > :start AND start_utc_s < :end GROUP BY x, y",
                {"room": room, "cell": HEAT_CELL_M, "start": start_utc_s, "end": end_utc_s},
            ).fetchall()

    def rooms(self) -> set[str]:
        if not self.path.exists():
            return set()
        with self._transaction() as database:
            return {place.room for place in _place_ids(database, None)}

    def erase(self, room: str | None, start_utc_s: float, end_utc_s: float) -> None:
        """Every hour, and every day of the heat map, that the period touches becomes unknown."""
        if not self.path.exists():
            return
        period = {"room": room, "start": start_utc_s, "end": end_utc_s}
        with self._transaction("IMMEDIATE") as database:
            touched = f"{_OF_ROOM} AND start_utc_s < :end"
            lengths = f"length_s IN ({FINE_S}, {HOUR_S}) AND start_utc_s + length_s > :start"
            database.execute(f"DELETE FROM recent WHERE {lengths} AND {touched}", period)
            database.execute(f"DELETE FROM heat WHERE end_utc_s > :start AND {touched}", period)
            for number in _place_ids(database, room).values():
                blocks = {}
                for block_utc_s, block in _blocks(database, number, start_utc_s, end_utc_s):
                    hours_utc_s = block_utc_s + HOUR_S * np.arange(_BLOCK_HOURS)
                    kept = (hours_utc_s + HOUR_S <= start_utc_s) | (hours_utc_s >= end_utc_s)
                    if block[:, ~kept].any():
                        blocks[number, block_utc_s] = block * kept
                _write_blocks(database, blocks)

    def expire(self, keep_days: float, now_utc_s: float) -> None:
        self.erase(None, -math.inf, now_utc_s - keep_days * DAY_S)

    @contextmanager
    def _transaction(self, lock: str = "DEFERRED") -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self.path, timeout=30, isolation_level=None)) as database:
                version = database.execute("PRAGMA user_version").fetchone()[0]
                if version > VERSION:
                    raise RadarEdgeError(f"{self.path} is from a newer release. Upgrade radaredge.")
                if not version:
                    database.executescript(_SCHEMA)
                database.execute("PRAGMA secure_delete = ON")
                database.execute(f"BEGIN {lock}")
                yield database
                database.execute("COMMIT")
        except sqlite3.Error as error:
            raise RadarEdgeError(
                f"Cannot use {self.path}: {error}. Check its permissions and the free space; "
                "if it is damaged, restore it or move it away."
            ) from error


def _place_ids(database: sqlite3.Connection, room: str | None) -> dict[RoomOrZone, int]:
    rows = database.execute("SELECT * FROM places WHERE room = coalesce(?, room) ORDER BY room, zone", [room])
    return {RoomOrZone(*names): number for number, *names in rows}


def _blocks(
    database: sqlite3.Connection, place: int, start_utc_s: float, end_utc_s: float
) -> list[tuple[int, Use]]:
    rows = database.execute(
        "SELECT start_utc_s, use FROM hours WHERE place = ? AND start_utc_s > ? AND start_utc_s < ?",
        (place, start_utc_s - _BLOCK_S, end_utc_s),
    )
    return [(block_utc_s, _block(raw)) for block_utc_s, raw in rows]


def _block(raw: bytes) -> Use:
    return np.frombuffer(raw, "<f4").reshape(len(FIELDS), _BLOCK_HOURS)


def _write_blocks(database: sqlite3.Connection, blocks: Mapping[tuple[int, int], Use]) -> None:
    database.executemany("DELETE FROM hours WHERE place = ? AND start_utc_s = ?", blocks)
    rows = [(*key, block.astype("<f4").tobytes()) for key, block in blocks.items() if block.any()]
    database.executemany("INSERT INTO hours VALUES (?, ?, ?)", rows)


def _merge(total: np.ndarray, more: np.ndarray) -> None:
    """In place. The first axis is the field."""
    total[:PEAK] += more[:PEAK]
    total[PEAK:] = np.maximum(total[PEAK:], more[PEAK:])
