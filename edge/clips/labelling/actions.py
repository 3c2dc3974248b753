"""Adds, undoes, lists and erases a log's labels, and describes the result to the user."""

import csv
import io
import time
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from edge.clips.folder import ClipFolder
from edge.clips.labels import SensorLabel, StoredLabel
from edge.clips.look_back import LOOK_BACK_S
from edge.clips.survey import Survey, describe
from edge.errors import RadarEdgeError
from edge.names import name_key
from edge.recordings.tables import as_text
from edge.times import format_utc

_MAX_LISTED = 10
_SERVE_REACTS_S = 2.0


def known_sensors(folder: Path, listed: Iterable[str]) -> set[str]:
    """The sensors that the site file lists, or that have clips in the log."""
    return {*listed, *(info.sensor for info in ClipFolder(folder).clips())}


def add(folder: Path, spans: Sequence[SensorLabel], source: str, known: set[str]) -> tuple[str, list[str]]:
    """Store the spans, with sensors' names spelt as in `known`. Returns a summary and the problems."""
    survey = Survey(folder)
    spelling = _spellings({span.sensor for span in spans}, known)
    added = survey.folder.labels.add([replace(span, sensor=spelling[span.sensor]) for span in spans], source)
    labels, old = list(dict.fromkeys(added)), {label.id for label in survey.labels}
    survey = _survey_after_serve_reacts(folder, labels)
    lines = [f"{describe(label)}: {_outcome(survey, label)}" for label in labels[:_MAX_LISTED]]
    repeated = sum(label.id in old for label in labels)
    if len(labels) > 1 or repeated:
        logged_s = sum(map(survey.logged_s, labels))
        lines.append(f"{len(labels) - repeated:,} new, {repeated:,} already there; {logged_s:,.0f} s logged.")
    unknown_sensors = [
        f"There is no sensor named {name!r} so far, only {', '.join(sorted(known))}."
        for name in sorted(set(spelling.values()) - known)[:_MAX_LISTED]
        if known
    ]
    return "\n".join(lines), unknown_sensors + survey.problems(labels)


def undo(folder: Path, words: Sequence[str]) -> str:
    latest = [word.lower() for word in words] == ["last"]
    if not latest and not all(word.isdecimal() and len(word) < 20 for word in words):
        raise RadarEdgeError("--undo takes a label's number from `radaredge label --list`, or `last`.")
    labels = Survey(folder).folder.labels.undo(None if latest else [int(word) for word in words])
    return f"Undone: {describe(labels[0]) if len(labels) == 1 else f'{len(labels):,} labels'}"


def listing(folder: Path, sensor: str | None) -> str:
    survey, text = Survey(folder), io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["label", "sensor", "start", "end", "count", "logged_s", "status"])
    for label in survey.labels:
        if sensor is None or name_key(sensor) == name_key(label.sensor):
            period = format_utc(label.start_utc_s), format_utc(label.end_utc_s)
            found = round(survey.logged_s(label)), survey.status(label)
            writer.writerow([label.id, as_text(label.sensor), *period, label.count, *found])
    return text.getvalue()


def erase(folder: Path, sensor: str | None, start_utc_s: float, end_utc_s: float, force: bool) -> str:
    survey = Survey(folder)
    known = {*survey.clips, *(label.sensor for label in survey.labels)}
    sensor = _spellings([sensor], known)[sensor] if sensor else None
    log: ClipFolder = survey.folder
    if force:
        clips, labels = log.erase(sensor, start_utc_s, end_utc_s)
        unknown = f" The log held no sensor named {sensor!r}." if sensor and sensor not in known else ""
        if unreadable := [str(file.path) for file in log.files() if not file.info]:
            raise RadarEdgeError(
                f"Erased {clips:,} clips, but these are damaged or from a newer release, and may hold frames "
                f"of that sensor or period: {', '.join(unreadable)}. Delete them by hand."
            )
        return f"Erased {clips:,} clips, and the period from {labels:,} labels.{unknown}"
    period = sensor, start_utc_s, end_utc_s
    raise RadarEdgeError(
        f"This would erase {len(log.within(*period)):,} clips, and the period from "
        f"{len(log.labels.active(*period)):,} labels, for good. Pass --force to go ahead."
    )


def _spellings(names: Iterable[str], known: Collection[str]) -> dict[str, str]:
    """For each name, the one known name that looks like it, or else the name itself."""
    uses = Counter(map(name_key, known))
    by_key = {name_key(name): name for name in known if uses[name_key(name)] == 1}
    return {name: by_key.get(name_key(name), name) for name in names}


def _survey_after_serve_reacts(folder: Path, labels: Sequence[StoredLabel]) -> Survey:
    """A running `serve` saves the frames of a recent label that it still holds. Give it a moment."""
    recent = [label for label in labels if -LOOK_BACK_S < label.end_utc_s - time.time() <= 0]
    deadline_s = time.monotonic() + _SERVE_REACTS_S
    while not all(map((survey := Survey(folder)).logged_s, recent)) and time.monotonic() < deadline_s:
        time.sleep(0.25)
    return survey


def _outcome(survey: Survey, label: StoredLabel) -> str:
    status = survey.status(label)
    if label.end_utc_s > time.time() and status in ("usable", "not over yet"):
        return "keep serve running until it ends, to log its frames"
    return f"{survey.logged_s(label):,.0f} s logged" if status == "usable" else status
