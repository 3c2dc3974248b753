"""Simulated rooms as recordings, with their true counts as labels."""

import math
from collections.abc import Iterable, Sequence
from pathlib import Path

from edge.errors import RadarEdgeError
from edge.files import atomic_folder, refuse_overwrite
from edge.progress import progress_bar
from edge.recordings import RecordingWriter
from edge.recordings.labels import Label, write_labels
from edge.simulation.chirps.room import SimulatedFrame, SimulatedRoom
from edge.simulation.points.room import SimulatedPointFrame, SimulatedPoints

Room = SimulatedRoom | SimulatedPoints
LABELS_FILE = "LABELS.csv"


def save_scene(room: Room, path: Path, force: bool = False) -> Path:
    """Write NAME.mcap, and beside it NAME.labels.csv, whose path is returned."""
    labels_path = path.with_suffix(".labels.csv")
    refuse_overwrite(labels_path, force)
    write_labels(labels_path, _record(room, path, force), public=True)
    return labels_path


def save_set(rooms: Sequence[Room], folder: Path, force: bool = False) -> Path:
    """Write a recording a room, each a group of its own, and LABELS.csv, whose path is returned."""
    # Replacing a folder deletes all that it holds, so even --force spares one that is not an earlier set.
    if folder.is_file() or any(
        not (entry.name == LABELS_FILE or entry.match("scene*.mcap")) for entry in folder.glob("*")
    ):
        raise RadarEdgeError(f"{folder} holds something other than simulated scenes. Name a new folder.")
    refuse_overwrite(folder, force)
    with atomic_folder(folder.resolve()) as scratch:
        labels = [_record(room, scratch / f"scene{index:04d}.mcap") for index, room in enumerate(rooms)]
        write_labels(scratch / LABELS_FILE, (label for some in labels for label in some), public=True)
    return folder / LABELS_FILE


def _record(room: Room, path: Path, force: bool = False) -> list[Label]:
    period_s = room.profile.frame_period_s
    changes: list[tuple[float, int]] = []
    with RecordingWriter(path, room.profile, force=force, public=True) as writer, progress_bar() as bar:
        frames: Iterable[SimulatedFrame | SimulatedPointFrame] = room
        for frame in bar.track(
            frames, room.seconds and math.ceil(room.seconds / period_s), description=path.name
        ):
            writer.write(frame)
            if not changes or changes[-1][1] != frame.count:
                # Halfway between two frames, so that no rounding can move a frame to the other side.
                changes.append((max(0.0, round(frame.time_s - period_s / 2, 6)), frame.count))
    ends_s = [*(time_s for time_s, _ in changes[1:]), None]
    return [
        Label(path, count, start_s, end_s, path.stem)
        for (start_s, count), end_s in zip(changes, ends_s, strict=True)
    ]
