"""What `replay` writes: a line a frame, a CSV, a plot and a summary."""

import csv
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from edge.counting import Count, Person, load_counting_model
from edge.files import atomic_file, printable
from edge.recordings.formats import find_recordings
from edge.recordings.inputs import recording_files
from edge.recordings.notes import open_with_notes
from edge.recordings.tables import as_text
from edge.replay.in_room import replay_in_room
from edge.replay.playback import ReplayOptions
from edge.rooms.state import RoomState


class FrameLine(msgspec.Struct):
    sensor: str
    frame: int
    time_s: float
    count: int | None
    occupied: bool | None
    confidence: float
    model: str
    reason: str | None
    at_least: bool
    people: tuple[Person, ...] | None
    # Only with a site's file.
    zones: dict[str, int | None] | msgspec.UnsetType = msgspec.UNSET
    entered: dict[str, int] | msgspec.UnsetType = msgspec.UNSET
    left: dict[str, int] | msgspec.UnsetType = msgspec.UNSET

    def add_room(self, room: RoomState) -> None:
        self.zones = {name: zone.count for name, zone in room.zones.items()}
        self.entered, self.left = room.entered, room.left

    def cells(self) -> dict[str, object]:
        """The line as CSV columns, which leave out the list of `people`."""
        cells = msgspec.structs.asdict(self)
        del cells["people"]
        for key in ("zones", "entered", "left"):
            cells |= {f"{key}.{name}": value for name, value in (cells.pop(key) or {}).items()}
        return cells


@dataclass(frozen=True)
class ReplayTask:
    recording: Path
    name: str
    profile: Path | None
    model: Path | None
    options: ReplayOptions
    json_path: Path | None = None
    csv_path: Path | None = None
    plot_path: Path | None = None
    board: str | None = None
    frame_s: float | None = None
    from_site: bool = False

    @property
    def outputs(self) -> list[Path]:
        return [path for path in (self.json_path, self.csv_path, self.plot_path) if path]


@dataclass
class ReplaySummary:
    sensor: str
    model: str
    seconds: float = 0.0
    frames_by_count: dict[int, int] = field(default_factory=dict)
    unknown_frames: dict[str, int] = field(default_factory=dict)
    at_least: int | None = None  # the count that stood for "this many or more", if one did

    def describe(self) -> str:
        frames = sum(self.frames_by_count.values()) + sum(self.unknown_frames.values())
        occupied = sum(total for count, total in self.frames_by_count.items() if count)
        shares = {
            **{
                f"{n}{'+' if n == self.at_least else ''}": total
                for n, total in sorted(self.frames_by_count.items())
            },
            **{f"unknown ({reason})": total for reason, total in self.unknown_frames.items()},
        }
        return (
            f"{self.sensor}: {frames} frames, {self.seconds:.1f} s, occupied in {occupied / frames:.0%}, "
            f"by {self.model}\n  counts: "
            + ", ".join(f"{name} in {n / frames:.0%}" for name, n in shares.items())
        )


def sensor_name(recording: Path) -> str:
    """The name that a user knows a recording by, whichever of its files or folders was given."""
    path = recording.resolve()
    path = path.parent if path.name == "radar.npy" else path
    if path.name.startswith("RadarIfx"):
        number = path.name.rpartition("_")[2]
        return path.parent.name + ("" if number == "00" else f"_{number}")
    return path.name if path.is_dir() else path.stem


def named_recordings(paths: Iterable[Path]) -> Iterator[tuple[str, Path]]:
    """A folder of recordings stands for all of them. Those that share a name get their folders' before it."""
    for path in paths:
        found = find_recordings(path) if path.is_dir() else []
        if len(found) < 2:
            yield sensor_name(path), found[0] if found else path
            continue
        names = [sensor_name(each) for each in found]
        uses = Counter(names)
        for name, each in zip(names, found, strict=True):
            yield name if uses[name] == 1 else "_".join(each.relative_to(path).parts), each


def recording_inputs(task: ReplayTask) -> Iterator[Path]:
    """The files whose change means that the task must run again."""
    return recording_files([task.recording], task.profile, task.board)


def describe_count(count: Count) -> str:
    if count.count is None:
        return f"unknown ({count.reason})"
    people = f"{count.count}{'+' if count.at_least else ''} {'person' if count.count == 1 else 'people'}"
    return f"{people:9}  {'occupied' if count.occupied else 'empty':8}  confidence {count.confidence:.2f}"


def describe_room(room: RoomState) -> str:
    zones = (f"  {name} {'?' if zone.count is None else zone.count}" for name, zone in room.zones.items())
    doors = (f"  {door} {entered} in, {room.left[door]} out" for door, entered in room.entered.items())
    return "".join([*zones, *doors])


def run_replay(task: ReplayTask, on_line: Callable[[FrameLine, str], object] | None = None) -> ReplaySummary:
    """`on_line` gets each frame's line, and its count in words."""
    recording = open_with_notes(task.recording, task.profile, task.board, frame_s=task.frame_s)
    model = load_counting_model(task.model, "cpu")
    summary = ReplaySummary(printable(task.name), model.for_profile(recording.profile).card.identity)
    plot = None
    if task.plot_path:
        from edge.replay.plots.counts import CountPlot

        plot = CountPlot(recording, task.options.max_range_m, task.plot_path)
    counts: Counter[int] = Counter()
    reasons: Counter[str] = Counter()
    with ExitStack() as stack:
        json_file = rows = None
        if task.json_path:
            json_file = stack.enter_context(stack.enter_context(atomic_file(task.json_path)).open("wb"))
        if task.csv_path:
            scratch = stack.enter_context(atomic_file(task.csv_path))
            rows = csv.writer(stack.enter_context(scratch.open("w", encoding="utf-8", newline="")))
        for index, (result, room) in enumerate(replay_in_room(recording, model, task.options)):
            assert result.arrival is not None
            step, count = result.arrival.step, result.count
            said = count.count, (room or count).occupied, count.confidence, result.model, count.reason
            line = FrameLine(
                summary.sensor, step.number, round(step.time_s, 6), *said, count.at_least, count.people
            )
            if task.from_site:
                line.add_room(room or RoomState(name=""))
            if count.count is None:
                reasons[count.reason or "other"] += 1
            else:
                counts[count.count] += 1
                summary.at_least = count.count if count.at_least else summary.at_least
            summary.seconds = step.time_s + recording.profile.frame_period_s
            if on_line:
                on_line(line, describe_count(count) + (describe_room(room) if room else ""))
            if json_file:
                json_file.write(msgspec.json.encode(line) + b"\n")
            if rows:
                cells = line.cells()
                if not index:
                    rows.writerow(cells)
                rows.writerow(as_text(cell) if isinstance(cell, str) else cell for cell in cells.values())
            if plot:
                plot.add(index, step, count)
    if plot:
        plot.save(summary.sensor)
    summary.frames_by_count, summary.unknown_frames = dict(counts), dict(reasons)
    return summary
