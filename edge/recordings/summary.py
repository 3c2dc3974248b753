"""What `info` says of a recording or a board config."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

import msgspec
import numpy as np

from edge.errors import RadarEdgeError
from edge.files import printable
from edge.radar import Bounds, ChirpProfile, Mount, PointProfile
from edge.recordings.board_config import configs_in, is_board_config, read_board_config
from edge.recordings.formats import find_recordings, open_recording
from edge.recordings.points.config import Firmware, read_point_config
from edge.recordings.ti.config import TiConfig

COLUMNS = (
    "path",
    "frames",
    "seconds",
    "TX×RX",
    "chirps",
    "samples",
    "period ms",
    "step m",
    "range m",
    "speed m/s",
    "kind",
    "countable",
)


class Summary(msgspec.Struct, frozen=True, kw_only=True):
    """A config has no `duration_s`, and `frames` only if it sets a number. `chirps` is per transmitter.

    For points, the chirp's figures are None unless a config gives them.
    """

    path: str
    kind: Literal["chirps", "points"]
    countable: bool
    why_not: str | msgspec.UnsetType
    rx: int | None = None
    tx: int | None = None
    chirps: int | None = None
    samples: int | None = None
    frames: int | None = None
    frame_period_s: float
    range_resolution_m: float | None = None
    max_range_m: float | None = None
    max_velocity_m_s: float | None = None
    duration_s: float | None = None
    micro_window_s: float | None = None
    start_frequency_hz: float | None = None
    bandwidth_hz: float | None = None
    complex_samples: bool | None = None
    antenna_positions_m: tuple[tuple[float, float], ...] | None = None
    mount: Mount | None = None
    bounds: Bounds | None = None
    parts: int = 1
    notes: list[str] = []

    def describe(self) -> str:
        frames = f"every {self.frame_period_s * 1e3:.4g} ms"
        if self.frames is not None:
            frames = f"{self.frames}, {frames}"
        if self.duration_s is not None:
            frames += f", over {self.duration_s:.1f} s"
        if self.parts > 1:
            frames += f", in {self.parts} files"
        facts = {"kind": self.kind, "frames": frames, **self._chirp_facts()}
        if mount := self.mount:
            height = "at an unknown height" if mount.height_m is None else f"{mount.height_m:g} m high"
            facts["mount"] = f"{height}, tilted {mount.tilt_deg:g}° down"
        if box := self.bounds:
            facts["bounds"] = (
                f"x {box.x_from_m:g} to {box.x_to_m:g} m, y {box.y_from_m:g} to {box.y_to_m:g} m"
            )
        facts["countable"] = "yes" if self.countable else f"no. {self.why_not}"
        return "\n".join([self.path, *(f"  {name:14}{fact}" for name, fact in facts.items())])

    def row(self, folder: Path) -> tuple[str, ...]:
        """The cells under COLUMNS."""
        return (
            str(Path(self.path).relative_to(printable(str(folder)))),
            _cell(self.frames, "d"),
            _cell(self.duration_s, ".1f"),
            f"{self.tx}×{self.rx}" if self.tx else "-",
            _cell(self.chirps, "d"),
            _cell(self.samples, "d"),
            _cell(self.frame_period_s * 1e3, ".4g"),
            *(
                _cell(value, ".3g")
                for value in (self.range_resolution_m, self.max_range_m, self.max_velocity_m_s)
            ),
            self.kind,
            "yes" if self.countable else "no",
        )

    def _chirp_facts(self) -> dict[str, str]:
        if self.start_frequency_hz is None or self.bandwidth_hz is None:
            return {}
        low_ghz, high_ghz = self.start_frequency_hz / 1e9, (self.start_frequency_hz + self.bandwidth_hz) / 1e9
        kind = "complex" if self.complex_samples else "real"
        known = "known" if self.antenna_positions_m else "unknown"
        return {
            "antennas": f"{self.tx} TX × {self.rx} RX, positions {known}",
            "chirps": f"{self.chirps} a transmitter, each of {self.samples} {kind} samples",
            "sweep": f"{low_ghz:.4g}–{high_ghz:.4g} GHz",
            "range": f"{self.max_range_m:.3g} m, in steps of {self.range_resolution_m:.3g} m",
            "speed": f"±{self.max_velocity_m_s:.3g} m/s",
            "micro window": f"{self.micro_window_s:.3g} s",
        }


def summarise(
    path: Path,
    why_not_countable: Callable[[ChirpProfile | PointProfile], str | None],
    profile: Path | None = None,
    board: str | None = None,
    frame_s: float | None = None,
) -> Summary:
    if is_board_config(path):
        found, facts = _read_config(path, board)
    else:
        recording = open_recording(path, profile, board, frame_s=frame_s)
        found, times_s = recording.profile, recording.timeline.at(np.array([0, len(recording) - 1]))[1]
        facts = {
            "frames": len(recording),
            "duration_s": float(times_s[-1] - times_s[0]) + found.frame_period_s,
            "parts": len(recording.files),
            "notes": list(recording.notes),
        }
    why_not = why_not_countable(found)
    return Summary(
        path=printable(str(path)),
        kind="points" if isinstance(found, PointProfile) else "chirps",
        countable=why_not is None,
        why_not=why_not or msgspec.UNSET,
        **(facts | _facts_of(found)),
    )


def listed_in(path: Path) -> list[Path]:
    """A folder's recordings or, if it has none, its configs. Empty if `path` is itself one recording."""
    if not path.is_dir():
        return []
    found = find_recordings(path) or configs_in(path)
    return [] if found == [path] else found


def _read_config(path: Path, board: str | None) -> tuple[ChirpProfile | PointProfile, dict[str, Any]]:
    points = _profile_if_points_only(path)
    try:
        config = read_board_config(path, board)
    except RadarEdgeError:
        if points:
            return points, {}
        raise
    facts = _facts_of(config.profile()) | {"notes": [] if points else config.notes}
    if isinstance(config, TiConfig):
        facts |= {"frames": config.frames or None}
    return points or config.profile(), facts


def _profile_if_points_only(path: Path) -> PointProfile | None:
    """The out-of-box demo's configs are left out, because they also describe raw captures."""
    with suppress(RadarEdgeError):  # reading it as chirps reports the fault
        config = read_point_config(path)
        if config.firmware is not Firmware.OUT_OF_BOX and not config.streams_samples:
            return config.profile
    return None


def _facts_of(profile: ChirpProfile | PointProfile) -> dict[str, Any]:
    return {name: getattr(profile, name) for name in Summary.__struct_fields__ if hasattr(profile, name)}


def _cell(value: float | None, form: str) -> str:
    return "-" if value is None else format(value, form)
