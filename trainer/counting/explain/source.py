"""The frame that `explain` is pointed at, with its history and its label."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from edge.clips import Clip, read_clip
from edge.clips.clip import LoggedFrame
from edge.clips.folder import is_log
from edge.clips.survey import Survey
from edge.config.site_folders import SiteFolders
from edge.errors import RadarEdgeError
from edge.radar import Step
from edge.recordings.notes import open_with_notes
from edge.recordings.recording import AnyRecording
from edge.stream.packing import received_steps
from trainer.counting.data.spans import Setup


@dataclass(frozen=True)
class Moment:
    """`steps` takes a step's length. They begin with the history, and end with the frame to explain.

    `logged` is a clip's own record of that frame, with the count that serve gave it.
    """

    title: str
    setup: Setup
    steps: Callable[[float], Iterable[Step]]
    sensor: str | None = None
    label: int | None = None
    logged: LoggedFrame | None = None


def find_moment(source: str, at_s: float | None, log: Path | None, profile: Path | None) -> Moment:
    path = Path(source)
    if re.fullmatch("[0-9a-f]{16}", source) and not path.exists():
        survey = Survey(SiteFolders(log).need_log())
        return _in_clip(survey.folder.read(source), at_s, survey)
    if path.suffix == ".clip":
        log = log or path.absolute().parent.parent
        return _in_clip(read_clip(path), at_s, Survey(log) if is_log(log) else None)
    return _in_recording(open_with_notes(path, profile), at_s)


def _in_recording(recording: AnyRecording, at_s: float | None) -> Moment:
    times_s = recording.timestamps_s
    at_s = _within(at_s, float(times_s[0]), float(times_s[-1]), recording.path)
    # From the start, as in `replay`: the tracker's count depends on all that came before.
    steps = partial(received_steps, recording.profile, recording.between(None, at_s + 1e-6))
    return Moment(f"{recording.path.name} at {at_s:.2f} s", Setup(recording.profile), steps)


def _in_clip(clip: Clip, at_s: float | None, survey: Survey | None) -> Moment:
    """`at_s` counts from the end of the clip's history. By default, the last labelled frame."""
    info = clip.info
    labels = {
        frame.utc_s: survey.count_at(info.sensor, frame.utc_s) if survey and not info.skewed else None
        for frame in clip.frames
        if frame.utc_s >= info.start_utc_s
    }
    if at_s is None and (labelled := [utc_s for utc_s, count in labels.items() if count is not None]):
        at_s = labelled[-1] - info.start_utc_s
    at_s = _within(at_s, 0, info.end_utc_s - info.start_utc_s, f"Clip {info.id}")
    frames = [frame for frame in clip.frames if frame.utc_s <= info.start_utc_s + at_s + 1e-3]
    title, label = f"{info.sensor}, clip {info.id} at {at_s:.2f} s", labels.get(frames[-1].utc_s)
    return Moment(
        title, Setup.of_clip(info), lambda _: map(clip.step, frames), info.sensor, label, frames[-1]
    )


def _within(at_s: float | None, first_s: float, last_s: float, name: object) -> float:
    if at_s is not None and not first_s - 1e-6 <= at_s <= last_s + 5e-3:
        raise RadarEdgeError(f"{name} runs from {first_s:.2f} to {last_s:.2f} s. Give --at-s in that range.")
    return last_s if at_s is None else at_s
