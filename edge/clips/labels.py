"""Labels in SQLite: "this sensor had N people from A to B"."""

import math
import sqlite3
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from edge.errors import RadarEdgeError

LABELS_FILE = "labels.sqlite"
LABELS_VERSION = 1
MAX_COUNT = 1000
MAX_AHEAD_S = 3600

_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS changes (
    id INTEGER PRIMARY KEY AUTOINCREMENT, utc_s REAL NOT NULL, source TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS labels (
    id INTEGER PRIMARY KEY AUTOINCREMENT, sensor TEXT NOT NULL, count INTEGER NOT NULL,
    start_utc_s REAL NOT NULL, end_utc_s REAL NOT NULL,
    added INTEGER NOT NULL REFERENCES changes, undone INTEGER REFERENCES changes);
CREATE INDEX IF NOT EXISTS labels_by_time ON labels (sensor, end_utc_s);
CREATE TABLE IF NOT EXISTS erasures (sensor TEXT, start_utc_s REAL NOT NULL, end_utc_s REAL NOT NULL);
PRAGMA user_version = {LABELS_VERSION};
COMMIT;
"""
_INSERT = "INSERT INTO labels (sensor, count, start_utc_s, end_utc_s, added, undone) "
_SELECT = "SELECT sensor, count, start_utc_s, end_utc_s, id FROM labels WHERE undone IS NULL "
_OVERLAPS = "(:sensor IS NULL OR sensor = :sensor) AND end_utc_s > :start AND start_utc_s < :end"


@dataclass(frozen=True)
class Span:
    """The start belongs to the span and the end does not, so spans may touch."""

    sensor: str
    count: int
    start_utc_s: float
    end_utc_s: float

    def check(self) -> None:
        if not 1 <= len(self.sensor) <= 200 or not self.sensor.isprintable():
            raise RadarEdgeError("A label needs a sensor's name: 1 to 200 printable characters.")
        if not 0 <= self.count <= MAX_COUNT or self.count % 1:
            raise RadarEdgeError(f"The count {self.count} is not a whole number from 0 to {MAX_COUNT}.")
        if not 0 <= self.start_utc_s < self.end_utc_s:
            raise RadarEdgeError("A label must end after it starts, and start after 1970. Check both times.")
        if (ahead_s := self.end_utc_s - time.time()) > MAX_AHEAD_S:
            raise RadarEdgeError(
                f"A label ends {ahead_s / 3600:.1f} hours from now; the limit is {MAX_AHEAD_S / 3600:g}. "
                "Check its date and time zone."
            )


@dataclass(frozen=True)
class StoredLabel(Span):
    id: int


class LabelStore:
    """Each call is one transaction on its own connection, so threads and processes may share the file."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / LABELS_FILE

    def add(self, spans: Iterable[Span], source: str, overrule: bool = False) -> list[StoredLabel]:
        """All or nothing. A span that is already there is returned, not added twice.

        `overrule` undoes the labels from the same `source` that a span contradicts.
        """
        checked = list(spans)
        for span in checked:
            span.check()
        stored = []
        with self.transaction() as database:
            change = _new_change(database, source)
            for span in checked:
                if overrule:
                    _undo_contradicted(database, span, source, change)
                row = span.sensor, int(span.count), span.start_utc_s, span.end_utc_s
                same = "AND sensor = ? AND count = ? AND start_utc_s = ? AND end_utc_s = ?"
                found = database.execute(_SELECT + same, row).fetchone()
                insert = _INSERT + "VALUES (?, ?, ?, ?, ?, NULL)"
                number = found[-1] if found else database.execute(insert, (*row, change)).lastrowid
                stored.append(StoredLabel(*row, number or 0))
        return stored

    def active(
        self, sensor: str | None = None, start_utc_s: float = -math.inf, end_utc_s: float = math.inf
    ) -> list[StoredLabel]:
        """Labels that are not undone and overlap the period, by start."""
        period = {"sensor": sensor, "start": start_utc_s, "end": end_utc_s}
        rows = self._query(f"{_SELECT} AND {_OVERLAPS} ORDER BY start_utc_s, id", period)
        return [StoredLabel(*row) for row in rows]

    def undo(self, ids: Sequence[int] | None = None) -> list[StoredLabel]:
        """Undo these labels, or else the latest addition that still stands. All or nothing."""
        with self.transaction() as database:
            if ids is None:
                latest = "AND added = (SELECT max(added) FROM labels WHERE undone IS NULL)"
                rows = database.execute(_SELECT + latest).fetchall()
            else:
                rows = [_standing(database, number) for number in dict.fromkeys(ids)]
            if not rows:
                raise RadarEdgeError(f"{self.path} has no label to undo.")
            change = _new_change(database, "undo")
            database.executemany("UPDATE labels SET undone = ? WHERE id = ?", [(change, r[-1]) for r in rows])
        return [StoredLabel(*row) for row in rows]

    def erase(self, sensor: str | None, start_utc_s: float, end_utc_s: float) -> int:
        """Remove the period from labels for good, undone ones too, and bar its past frames from the log.

        Returns how many labels were removed or shortened.
        """
        period = {"sensor": sensor, "start": start_utc_s, "end": end_utc_s}
        barred = sensor, start_utc_s, min(end_utc_s, time.time())
        with self.transaction() as database:
            _new_change(database, "erase")
            database.execute("INSERT INTO erasures VALUES (?, ?, ?)", barred)
            touched = database.execute(f"SELECT count(*) FROM labels WHERE {_OVERLAPS}", period).fetchone()[0]
            tails = "SELECT sensor, count, :end, end_utc_s, added, undone FROM labels"
            database.execute(f"{_INSERT} {tails} WHERE {_OVERLAPS} AND end_utc_s > :end", period)
            heads = f"WHERE {_OVERLAPS} AND start_utc_s < :start"
            database.execute(f"UPDATE labels SET end_utc_s = :start {heads}", period)
            database.execute(f"DELETE FROM labels WHERE {_OVERLAPS}", period)
        return touched

    def erased(self, sensor: str, start_utc_s: float, end_utc_s: float) -> bool:
        query = "SELECT 1 FROM erasures WHERE ifnull(sensor = ?, 1) AND end_utc_s > ? AND start_utc_s <= ?"
        return bool(self._query(query, (sensor, start_utc_s, end_utc_s)))

    def covers(self, periods: Sequence[tuple[str, float, float]], grace_s: float = 0) -> list[bool]:
        """Whether each (sensor, first frame's time, last frame's time) meets a label.

        Labels undone in the last `grace_s` count too.
        """
        if not self.path.exists():
            return [False] * len(periods)
        query = (
            "SELECT 1 FROM labels WHERE sensor = ? AND end_utc_s > ? AND start_utc_s <= ? "
            "AND (undone IS NULL OR (SELECT utc_s FROM changes WHERE id = undone) > ?) LIMIT 1"
        )
        since_utc_s = time.time() - grace_s if grace_s else math.inf
        with self._connected() as database:
            database.execute("BEGIN")
            return [bool(database.execute(query, (*period, since_utc_s)).fetchone()) for period in periods]

    def revision(self) -> int:
        """Rises with every change."""
        return sum(number or 0 for (number,) in self._query("SELECT max(id) FROM changes", ()))

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """Other writers wait until the block ends; readers do not."""
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not self.path.exists():
            self.path.touch(mode=0o600)  # SQLite's journal inherits the mode
        with self._connected() as database:
            database.execute("PRAGMA secure_delete = ON")
            database.execute("BEGIN IMMEDIATE")
            yield database
            database.execute("COMMIT")

    def _query(self, query: str, parameters: tuple | dict) -> list[tuple]:
        if not self.path.exists():
            return []
        with self._connected() as database:
            return database.execute(query, parameters).fetchall()

    @contextmanager
    def _connected(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self.path, timeout=20, isolation_level=None)) as database:
                version = database.execute("PRAGMA user_version").fetchone()[0]
                if version > LABELS_VERSION:
                    raise RadarEdgeError(
                        f"{self.path} has format {version}, newer than {LABELS_VERSION}. Upgrade radaredge."
                    )
                if version == 0:
                    database.executescript(_SCHEMA)
                yield database
        except sqlite3.Error as error:
            raise RadarEdgeError(
                f"{self.path} cannot be used: {error}. Check the free space and that you are its owner; "
                "if it is a copy, copy it again."
            ) from error


def contradictions(labels: Iterable[StoredLabel]) -> list[tuple[StoredLabel, StoredLabel]]:
    """Pairs that give one sensor two counts at one time. Every contradicted label is in at least one."""
    pairs = []
    still_open: dict[str, list[StoredLabel]] = defaultdict(list)
    for label in sorted(labels, key=lambda label: label.start_utc_s):
        others = [other for other in still_open[label.sensor] if other.end_utc_s > label.start_utc_s]
        pairs += [(other, label) for other in others if other.count != label.count]
        still_open[label.sensor] = [*others, label]
    return pairs


def _new_change(database: sqlite3.Connection, source: str) -> int | None:
    return database.execute("INSERT INTO changes VALUES (NULL, ?, ?)", (time.time(), source)).lastrowid


def _undo_contradicted(database: sqlite3.Connection, span: Span, source: str, change: int | None) -> None:
    period = {"sensor": span.sensor, "start": span.start_utc_s, "end": span.end_utc_s}
    database.execute(
        f"UPDATE labels SET undone = :change WHERE undone IS NULL AND {_OVERLAPS} AND count != :count "
        "AND (SELECT source FROM changes WHERE id = added) = :source",
        {**period, "change": change, "count": span.count, "source": source},
    )


def _standing(database: sqlite3.Connection, number: int) -> tuple:
    if not 0 < number < 2**63 or not (row := database.execute(_SELECT + "AND id = ?", (number,)).fetchone()):
        raise RadarEdgeError(f"There is no label {number}, or it is undone. See `radaredge label --list`.")
    return row
