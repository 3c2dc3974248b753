"""A report as CSV, and as text for a terminal."""

import csv
import io
from collections.abc import Iterator

from edge.outputs.history.report import Report
from edge.recordings.tables import as_text

_COLUMNS = (
    "mean_people",
    "peak",
    "entered",
    "left",
    "occupied_s",
    "empty_s",
    "unknown_s",
    "partial_s",
    "over_capacity_s",
)
_WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")


def csv_parts(report: Report) -> Iterator[str]:
    """The header, then each place's rows: one a step. A count that is unknown is an empty cell."""
    yield ",".join(["room", "zone", "start", *_COLUMNS]) + "\r\n"
    starts = report.starts
    for place, use in report.places():
        series, text = report.series(use), io.StringIO()
        names = ([as_text(name)] * len(starts) for name in place)
        csv.writer(text).writerows(zip(*names, starts, *(series[name] for name in _COLUMNS), strict=True))
        yield text.getvalue()


def describe(report: Report) -> str:
    """Each place's totals and, for a report on one room, its mean count by weekday and hour."""
    summary = report.as_json()
    rows = [
        ["", "mean", "peak", "at", "occupied", "empty", "unknown", "partial", "over capacity", "in", "out"]
    ]
    for entry in summary["places"]:
        total, zone = entry["total"], entry["zone"]
        times = [_hours(total[name]) for name in _COLUMNS[4:]]
        row = [_cell(total["mean_people"], ".2f"), _cell(total["peak"]), _minute(total["peak_at"] or "")]
        row += (
            [*times[:3], "", "", "", ""] if zone else [*times, _cell(total["entered"]), _cell(total["left"])]
        )
        rows.append([f"  {zone}" if zone else entry["room"], *row])
    lines = [f"From {summary['start']} to {summary['end']}. Times are in h:mm:ss.", *_aligned(rows)]
    if summary["places"] and (week := summary["places"][0].get("by_weekday_and_hour")):
        days = zip(_WEEKDAYS, week["mean_people"], strict=True)
        grid = [[day, *(_cell(mean, ".1f") for mean in means)] for day, means in days]
        lines += ["", "Mean people by weekday and hour:", *_aligned([["", *map(str, range(24))], *grid], " ")]
    return "\n".join(lines)


def _aligned(rows: list[list[str]], gap: str = "  ") -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        gap.join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]).rstrip() for row in rows
    ]


def _cell(value: float | None, form: str = "") -> str:
    return "?" if value is None else format(value, form)


def _hours(seconds: int) -> str:
    return f"{seconds // 3600}:{seconds // 60 % 60:02}:{seconds % 60:02}"


def _minute(iso_time: str) -> str:
    return iso_time[:16].replace("T", " ")
