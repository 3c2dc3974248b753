"""Labels from a CSV file: spans from a spreadsheet, or a door counter's log."""

import logging
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

from edge.clips.labels import SensorLabel
from edge.errors import RadarEdgeError
from edge.names import name_key
from edge.recordings.tables import Row, header_of, read_table
from edge.times import TimeReader, date_order_of, zone_named

log = logging.getLogger(__name__)


def _time_names(*stems: str) -> list[str]:
    return [stem + part + zone for stem in stems for part in ("", "_time") for zone in ("", "_utc", "_local")]


def _id_names(*stems: str) -> list[str]:
    return [stem + ending for stem in stems for ending in ("", "_name", "_id")]


# These name the door counter that wrote the file, which need not be called what the sensor is.
_COUNTER_NAMES = _id_names("device", "counter", "door")
# The first spelling that a file has is the one read.
_SPELLINGS = {
    "sensor": [
        *_id_names("sensor", "radar", "room", "area", "space", "zone", "place", "location"),
        *_COUNTER_NAMES,
    ],
    "count": ["count", "people", "occupancy", "people_count", "persons", "occupants"],
    "start": [*_time_names("start", "from", "begin", "timestamp", "datetime", "date_time", "time"), "utc"],
    "end": _time_names("end", "to", "until", "stop", "finish"),
    "date": ["date", "start_date", "day"],
    "end_date": ["end_date"],
    "time_zone": ["timezone", "time_zone", "tz"],
    "in": ["in", "entries", "entered", "ins"],
    "out": ["out", "exits", "exited", "outs"],
}
_LENGTHS = ("duration", "length", "minutes", "seconds", "end", "finish", "until", "stop")
_ROWS_TO_SPOT_TOTALS = 4


@dataclass(frozen=True)
class _Sheet:
    columns: dict[str, str]
    times: TimeReader

    def time_text(self, row: Row, role: str) -> str:
        """The row's start or end as text, joined to the date from its own column if there is one."""
        date_role = "end_date" if role == "end" and "end_date" in self.columns else "date"
        date, text = (row.text(self.columns.get(each, "")) for each in (date_role, role))
        if text is None:
            raise _empty(row, self.columns[role])
        return f"{date} {text}" if date and ":" in text[:3] else text

    def utc_s(self, row: Row, role: str) -> float:
        name = "UTC" if self.columns[role].endswith("utc") else row.text(self.columns.get("time_zone", ""))
        times = replace(self.times, zone=zone_named(name)) if name else self.times
        return times.utc_s(self.time_text(row, role), row.where)

    def number(self, row: Row, role: str) -> int:
        if (value := row.whole_number(self.columns[role])) is None and role == "count":
            raise _empty(row, self.columns[role])
        return value or 0


def read_spans(
    path: Path,
    times: TimeReader,
    sensor: str | None = None,
    first_count: int | None = None,
    known_sensors: Collection[str] = (),
) -> list[SensorLabel]:
    """The file's labels. `sensor` is for a file that names none, or picks one of those that it names.

    `first_count` is how many were inside before the first row of a log of entries and exits.
    """
    header = header_of(path, [name for names in _SPELLINGS.values() for name in names])
    columns = _columns(path, header)
    others = [name for name, uses in Counter(header).items() if uses == 1 and name not in columns.values()]
    rows = read_table(path, list(columns.values()), others)
    rows = [row for row in rows if any(map(row.text, columns.values()))]
    sheet = _Sheet(columns, times)
    texts = [sheet.time_text(row, role) for row in rows for role in ("start", "end") if role in columns]
    sheet = replace(sheet, times=replace(times, date_order=times.date_order or date_order_of(texts)))
    if ("count" in columns) != (first_count is None):
        raise RadarEdgeError(
            f"{path} has its own counts. Leave --count out."
            if "count" in columns
            else f"{path} has only entries and exits. Pass --count: the people inside before its first row."
        )
    spans = []
    column = _sensor_column(path, rows, [*columns.values(), *others], sensor, known_sensors)
    by_sensor = _by_sensor(rows, column, sensor)
    if first_count is not None and len(by_sensor) > 1:
        raise RadarEdgeError(f"{path} has several sensors, and --count is for one. Pick it with --sensor.")
    for name, own_rows in by_sensor.items():
        if "end" in columns:
            spans += [
                _checked(
                    row, name, sheet.number(row, "count"), *(sheet.utc_s(row, r) for r in ("start", "end"))
                )
                for row in own_rows
            ]
        else:
            spans += _between_events(sheet, name, own_rows, first_count or 0)
    if not spans:
        raise RadarEdgeError(f"{path} gives no span of time. Add rows, or an end column.")
    return spans


def _columns(path: Path, header: Sequence[str]) -> dict[str, str]:
    found = {
        role: present[0]
        for role, names in _SPELLINGS.items()
        if (present := [n for n in names if n in header])
    }
    if "start" not in found and "date" in found:
        found["start"] = found.pop("date")
    if "start" not in found or not (
        "count" in found or ({"in", "out"} <= found.keys() and "end" not in found)
    ):
        raise RadarEdgeError(
            f"{path} lacks a column of times or of counts. Its header should be sensor,start,end,count, "
            "or for a door counter time,count or time,in,out."
        )
    # Without its end, a span would silently last until the next row.
    unread = [name for name in header if name not in found.values()]
    if offsets := [name for name in unread if "offset" in name]:
        raise RadarEdgeError(f"{path} has a column {offsets[0]}. Write each offset after its time instead.")
    if "end" in found and found["start"].endswith("utc") != found["end"].endswith("utc"):
        raise RadarEdgeError(
            f"{path}: only one of {found['start']} and {found['end']} says UTC. Name both alike."
        )
    if "end" not in found and (
        found["start"].startswith(("start", "from", "begin"))
        or any(name.startswith(_LENGTHS) for name in unread)
    ):
        raise RadarEdgeError(
            f"{path} has no column named end. Add one, or name the column {found['start']} time "
            "if each count lasts until the next row."
        )
    return {role: name for role, name in found.items() if role not in ("in", "out") or "count" not in found}


def _sensor_column(
    path: Path, rows: Sequence[Row], header: Sequence[str], given: str | None, known: Collection[str]
) -> str | None:
    """The column that says which sensor a row is for, by its heading and by the names in it."""
    own = {name_key(given)} if given else set()
    sensors = own | set(map(name_key, known))
    understood = {name for role, names in _SPELLINGS.items() if role != "sensor" for name in names}
    names_in = {
        column: set(map(name_key, {text for row in rows if (text := row.text(column))}))
        for column in header
        if column not in understood
    }
    headed = [column for column in _SPELLINGS["sensor"] if names_in.get(column)]
    if column := next((column for column in headed if names_in[column] & sensors), None):
        return None if names_in[column] == own else column  # every row is for `given`, even if blank
    for column, names in names_in.items():
        if names & sensors and names != own:
            raise RadarEdgeError(
                f"{path}: the column {column!r} holds the sensor's name {min(names & sensors)!r}. "
                "Head it `sensor` if it says which sensor each row is for, or else delete it."
            )
    if headed and not (given and headed[0] in _COUNTER_NAMES and len(names_in[headed[0]]) == 1):
        return headed[0]
    if given and names_in:
        log.info("Every row is taken for %s. These columns are not read: %s.", given, ", ".join(names_in))
    return None


def _by_sensor(rows: Sequence[Row], column: str | None, given: str | None) -> dict[str, list[Row]]:
    groups: dict[str, list[Row]] = defaultdict(list)
    spellings: dict[str, str] = {}
    for row in rows:
        if (name := row.text(column) if column else given) is None:
            remedy = f"Fill in its {column}" if column else "Add a sensor column, or pass --sensor"
            raise RadarEdgeError(f"{row.where} names no sensor. {remedy}.")
        groups[spellings.setdefault(name_key(name), " ".join(name.split()))].append(row)
    if given is None or not groups:
        return groups
    if name_key(given) not in spellings:
        raise RadarEdgeError(
            f"{rows[0].where} has the {column} {next(iter(groups))!r}, and no row has {given!r}. Check "
            f"--sensor, or delete the {column} column if every row is for {given}."
        )
    return {given: groups[spellings[name_key(given)]]}


def _between_events(sheet: _Sheet, sensor: str, rows: Sequence[Row], count: int) -> list[SensorLabel]:
    """Spans from a door counter's rows: each row's count holds until the next row."""
    events = [(sheet.utc_s(row, "start"), row) for row in rows]
    if events[0][0] > events[-1][0]:
        events.reverse()  # so that rows of one second stay in order
    events.sort(key=lambda event: event[0])
    if "count" not in sheet.columns:
        _refuse_totals(sheet, events)
    spans: list[SensorLabel] = []
    for (start_utc_s, row), (end_utc_s, _) in pairwise(events):
        if "count" in sheet.columns:
            count = sheet.number(row, "count")
        else:
            count += sheet.number(row, "in") - sheet.number(row, "out")
        if end_utc_s > start_utc_s:
            spans.append(_checked(row, sensor, count, start_utc_s, end_utc_s))
    log.info("%s is the last row for %s, so it only ends the span before it.", events[-1][1].where, sensor)
    return spans


def _refuse_totals(sheet: _Sheet, events: Sequence[tuple[float, Row]]) -> None:
    """Counts made from running or periodic totals would be wrong between the rows."""
    if len(events) < _ROWS_TO_SPOT_TOTALS:
        return
    gaps_s = Counter(round(later - earlier) for (earlier, _), (later, _) in pairwise(events))
    [(usual_s, times)] = gaps_s.most_common(1)
    sides = [[sheet.number(row, side) for _, row in events] for side in ("in", "out")]
    running = all(side == sorted(side) for side in sides) and any(len(set(side)) > 2 for side in sides)
    if running or (usual_s >= 60 and times >= max(_ROWS_TO_SPOT_TOTALS - 1, gaps_s.total() / 2)):
        kind = "running totals" if running else "totals by interval"
        raise RadarEdgeError(
            f"{events[0][1].where}: in and out look like {kind}, not single passages. "
            "Export each passage, or add a count column with the people inside."
        )


def _checked(row: Row, sensor: str, count: int, start_utc_s: float, end_utc_s: float) -> SensorLabel:
    span = SensorLabel(sensor, count, start_utc_s, end_utc_s)
    try:
        span.check()
    except RadarEdgeError as error:
        raise RadarEdgeError(f"{row.where}: {error}") from None
    return span


def _empty(row: Row, column: str) -> RadarEdgeError:
    return RadarEdgeError(f"{row.where} has no {column}. Fill it in, or delete the row.")
