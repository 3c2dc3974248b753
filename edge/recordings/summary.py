"""What `info` says of a recording or a board config."""

from pathlib import Path

import msgspec

from edge.files import printable
from edge.radar import ChirpProfile
from edge.recordings.board_config import configs_in, is_board_config, read_board_config
from edge.recordings.formats import find_recordings, open_recording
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
)


class Summary(msgspec.Struct, frozen=True, kw_only=True):
    """A config has no `duration_s`, and `frames` only if it sets a number. `chirps` is per transmitter."""

    path: str
    rx: int
    tx: int
    chirps: int
    samples: int
    frames: int | None
    frame_period_s: float
    range_resolution_m: float
    max_range_m: float
    max_velocity_m_s: float
    duration_s: float | None
    micro_window_s: float
    start_frequency_hz: float
    bandwidth_hz: float
    complex_samples: bool
    antenna_positions_m: tuple[tuple[float, float], ...] | None
    parts: int
    notes: list[str]

    def describe(self) -> str:
        low_ghz, high_ghz = self.start_frequency_hz / 1e9, (self.start_frequency_hz + self.bandwidth_hz) / 1e9
        kind = "complex" if self.complex_samples else "real"
        known = "known" if self.antenna_positions_m else "unknown"
        frames = f"every {self.frame_period_s * 1e3:.4g} ms"
        if self.frames is not None:
            frames = f"{self.frames}, {frames}"
        if self.duration_s is not None:
            frames += f", over {self.duration_s:.1f} s" + (
                f", in {self.parts} files" if self.parts > 1 else ""
            )
        facts = {
            "frames": frames,
            "antennas": f"{self.tx} TX × {self.rx} RX, positions {known}",
            "chirps": f"{self.chirps} a transmitter, each of {self.samples} {kind} samples",
            "sweep": f"{low_ghz:.4g}–{high_ghz:.4g} GHz",
            "range": f"{self.max_range_m:.3g} m, in steps of {self.range_resolution_m:.3g} m",
            "speed": f"±{self.max_velocity_m_s:.3g} m/s",
            "micro window": f"{self.micro_window_s:.3g} s",
        }
        return "\n".join([self.path, *(f"  {name:14}{fact}" for name, fact in facts.items())])

    def row(self, folder: Path) -> tuple[str, ...]:
        """The cells under COLUMNS."""
        return (
            str(Path(self.path).relative_to(printable(str(folder)))),
            "-" if self.frames is None else str(self.frames),
            "-" if self.duration_s is None else f"{self.duration_s:.1f}",
            f"{self.tx}×{self.rx}",
            str(self.chirps),
            str(self.samples),
            f"{self.frame_period_s * 1e3:.4g}",
            *(f"{value:.3g}" for value in (self.range_resolution_m, self.max_range_m, self.max_velocity_m_s)),
        )


def summarise(path: Path, profile: Path | None = None, board: str | None = None) -> Summary:
    if is_board_config(path):
        config = read_board_config(path, board)
        frames, notes = (config.frames, config.notes) if isinstance(config, TiConfig) else (0, ())
        return _summary(path, config.profile(), frames or None, None, 1, list(notes))
    recording = open_recording(path, profile, board)
    times_s = recording.timestamps_s
    duration_s = float(times_s[-1] - times_s[0]) + recording.profile.frame_period_s
    return _summary(
        path, recording.profile, len(recording), duration_s, len(recording.files), list(recording.notes)
    )


def listed_in(path: Path) -> list[Path]:
    """A folder's recordings or, if it has none, its configs. Empty if `path` is itself one recording."""
    if not path.is_dir():
        return []
    found = find_recordings(path) or configs_in(path)
    return [] if found == [path] else found


def _summary(
    path: Path,
    profile: ChirpProfile,
    frames: int | None,
    duration_s: float | None,
    parts: int,
    notes: list[str],
) -> Summary:
    facts = {name: getattr(profile, name) for name in Summary.__struct_fields__ if hasattr(profile, name)}
    return Summary(
        path=printable(str(path)), frames=frames, duration_s=duration_s, parts=parts, notes=notes, **facts
    )
