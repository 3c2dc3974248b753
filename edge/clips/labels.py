"""Labels in SQLite: "this sensor had N people from A to B"."""

import math
import re
import sqlite3
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from edge.clips.timeline import Period, PeriodIndex
from edge.errors import RadarEdgeError
from edge.stream.messages import NAME_PATTERN

CLIPS_FOLDER = "clips"
LABELS_FILE = "labels.sqlite"
LABELS_VERSION = 1
MAX_COUNT = 1000
MAX_AHEAD_S = 3600

_SCHEMA = f"""
CREATE TABLE IF NOT EXISTS changes (
    id INTEGER PRIMARY KEY AUTOINCREMENT, utc_s REAL NOT NULL, source TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS labels (
    id INTEGER PRIMARY KEY AUTOINCREMENT, sensor TEXT NOT NULL, count INTEGER NOT NULL,
    start_utc_s REAL NOT NULL, end_utc_s REAL NOT NULL,
    added INTEGER NOT NULL REFERENCES changes, undone INTEGER REFERENCES changes);
CREATE INDEX IF NOT EXISTS labels_by_time ON labels (sensor, end_utc_s);
CREATE TABLE IF NOT EXISTS erasures (sensor TEXT, start_utc_s REAL NOT NULL, end_utc_s REAL NOT NULL);
CREATE TABLE IF NOT EXISTS orphans (clip TEXT PRIMARY KEY);
PRAGMA user_version = {LABELS_VERSION}
"""
_INSERT = "INSERT INTO labels (sensor, count, start_utc_s, end_utc_s, added, undone) "
_COLUMNS = "SELECT sensor, count, start_utc_s, end_utc_s, id FROM labels"
_SELECT = f"{_COLUMNS} WHERE undone IS NULL "
_OVERLAPS = "(:sensor IS NULL OR sensor = :sensor) AND end_utc_s > :start AND start_utc_s < :end"


@dataclass(frozen=True)
class SensorLabel:
    """A sensor's true count over a period. It includes its start but not its end, so spans may touch."""

    sensor: str
    count: int
    start_utc_s: float
    end_utc_s: float

    def check(self) -> None:
        undecodable = re.search("[\ud800-\udfff]", self.sensor)
        if undecodable or len(self.sensor) > 200 or not re.fullmatch(NAME_PATTERN, self.sensor):
            raise RadarEdgeError("A label needs a sensor's name: 1 to 200 characters, none a control code.")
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
class StoredLabel(SensorLabel):
    id: int


class LabelStore:
    """A log's label database. Each call has its own connection, so threads and processes may share it."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / LABELS_FILE

    def add(self, spans: Iterable[SensorLabel], source: str, overrule: bool = False) -> list[StoredLabel]:
        """Store all of the spans or none. One that is already there is returned, not added twice.

        `overrule` undoes the labels from the same `source` that a span contradicts.
        """
        checked = list(spans)
        for span in checked:
            span.check()
        rows = [(span.sensor, int(span.count), span.start_utc_s, span.end_utc_s) for span in checked]
        with self.transaction() as database:
            change = _new_change(database, source)
            for span in checked if overrule else ():
                _undo_contradicted(database, span, source, change)
            numbers = {row[:-1]: row[-1] for row in _overlapping(database, checked, "undone IS NULL")}
            for row in rows:
                if row not in numbers:
                    insert = _INSERT + "VALUES (?, ?, ?, ?, ?, NULL)"
                    numbers[row] = database.execute(insert, (*row, change)).lastrowid
        return [StoredLabel(*row, numbers[row]) for row in rows]

    def active(
        self, sensor: str | None = None, start_utc_s: float = -math.inf, end_utc_s: float = math.inf
    ) -> list[StoredLabel]:
        """Labels that are not undone and overlap the period, by start."""
        period = {"sensor": sensor, "start": start_utc_s, "end": end_utc_s}
        rows = self._query(f"{_SELECT} AND {_OVERLAPS} ORDER BY start_utc_s, id", period)
        return [StoredLabel(*row) for row in rows]

    def undo(self, ids: Sequence[int] | None = None) -> list[StoredLabel]:
        """Undo these labels, or else the latest addition that is not undone. All or nothing."""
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
        """Cut the period out of all labels, undone ones too, and keep its frames from being logged later.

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

    def erasures(self, sensor: str) -> list[tuple[float, float]]:
        """The start and end of every period that was erased for this sensor."""
        return self._query(
            "SELECT start_utc_s, end_utc_s FROM erasures WHERE ifnull(sensor = ?, 1)", (sensor,)
        )

    def erased(self, sensor: str, start_utc_s: float, end_utc_s: float) -> bool:
        query = "SELECT 1 FROM erasures WHERE ifnull(sensor = ?, 1) AND end_utc_s > ? AND start_utc_s <= ?"
        return bool(self._query(query, (sensor, start_utc_s, end_utc_s)))

    def covers(self, clips: Sequence[Period], grace_s: float = 0) -> list[bool]:
        """Whether each clip meets a label. Labels undone in the last `grace_s` count too."""
        if not self.path.exists():
            return [False] * len(clips)
        standing = "(undone IS NULL OR (SELECT utc_s FROM changes WHERE id = undone) > ?)"
        with self._connected() as database:
            rows = _overlapping(database, clips, standing, time.time() - grace_s if grace_s else math.inf)
        labels = PeriodIndex(StoredLabel(*row) for row in rows)
        return [bool(labels.meeting(clip.sensor, clip.start_utc_s, clip.end_utc_s)) for clip in clips]

    def orphans(self) -> set[str]:
        """The ids of clips that were there before this database was, so that their labels may be lost."""
        if not self._query("SELECT 1 FROM sqlite_master WHERE name = 'orphans'", ()):
            return set()  # made by release 0.1.0
        return {clip for (clip,) in self._query("SELECT clip FROM orphans", ())}

    def check_whole(self) -> None:
        """Raise if the file is damaged, since SQLite can read a damaged page as one without rows."""
        with self._connected() as database:
            (page_bytes,) = database.execute("PRAGMA page_size").fetchone()
            (verdict,) = database.execute("PRAGMA integrity_check(1)").fetchone()
            if verdict != "ok" or self.path.stat().st_size % page_bytes:
                raise sqlite3.DatabaseError("it is damaged or cut off")

    def revision(self) -> int:
        """A number that rises with every change to the labels."""
        return sum(number or 0 for (number,) in self._query("SELECT max(id) FROM changes", ()))

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """A write transaction. Other writers wait until the block ends; readers do not."""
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
        if not self.path.exists():
            self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self.path.touch(mode=0o600)  # SQLite's journal inherits the mode
        try:
            with closing(sqlite3.connect(self.path, timeout=20, isolation_level=None)) as database:
                version = database.execute("PRAGMA user_version").fetchone()[0]
                if version > LABELS_VERSION:
                    raise RadarEdgeError(
                        f"{self.path} has format {version}, newer than {LABELS_VERSION}. Upgrade radaredge."
                    )
                if version == 0:
                    self._create(database)
                yield database
        except sqlite3.Error as error:
            raise RadarEdgeError(
                f"{self.path} cannot be used: {error}. Check the free space and that you are its owner; "
                "if it is a copy, copy it again."
            ) from error

    def _create(self, database: sqlite3.Connection) -> None:
        """A log gets its database before its first clip, so clips that are there now have lost theirs."""
        database.execute("BEGIN IMMEDIATE")
        if not database.execute("PRAGMA user_version").fetchone()[0]:  # or another writer came first
            for statement in _SCHEMA.split(";"):
                database.execute(statement)
            orphans = [(path.stem,) for path in (self.path.parent / CLIPS_FOLDER).glob("[!.]*.clip")]
            database.executemany("INSERT OR IGNORE INTO orphans VALUES (?)", orphans)
        database.execute("COMMIT")


def _overlapping(
    database: sqlite3.Connection, periods: Iterable[Period], condition: str, *parameters: float
) -> list[tuple]:
    """The labels between each sensor's first period and its last, in one pass for each sensor."""
    times_utc_s: dict[str, list[float]] = defaultdict(list)
    for period in periods:
        times_utc_s[period.sensor] += period.start_utc_s, period.end_utc_s
    query = f"{_COLUMNS} WHERE sensor = ? AND end_utc_s >= ? AND start_utc_s <= ? AND {condition}"
    return [
        row
        for sensor, times in times_utc_s.items()
        for row in database.execute(query, (sensor, min(times), max(times), *parameters))
    ]


def _new_change(database: sqlite3.Connection, source: str) -> int | None:
    return database.execute("INSERT INTO changes VALUES (NULL, ?, ?)", (time.time(), source)).lastrowid


def _undo_contradicted(
    database: sqlite3.Connection, span: SensorLabel, source: str, change: int | None
) -> None:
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
