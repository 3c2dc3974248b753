"""What a TI .cfg says about the points that the firmware sends. It need not describe raw samples."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

import msgspec

from edge.errors import RadarEdgeError
from edge.radar import SPEED_OF_LIGHT_M_S, PointProfile
from edge.recordings.board_config import FIRMWARE_CFG, MAX_CONFIG_BYTES, locate_config
from edge.recordings.ti.cli_config import leading_number, read_commands
from edge.recordings.ti.config import Command

WALL_CONFIG = FIRMWARE_CFG / "iwr6843_wall.cfg"


class Firmware(StrEnum):
    OUT_OF_BOX = "the out-of-box demo"
    PEOPLE_TRACKING = "People Tracking"
    IWRL6432 = "the IWRL6432's demo"


@dataclass(frozen=True)
class PointConfig:
    """`doppler_bin_m_s` is for SDK 1 and 2, which send speeds in bins."""

    commands: Sequence[Command]
    profile: PointProfile
    firmware: Firmware
    has_tracker: bool
    streams_samples: bool  # to a DCA1000
    doppler_bin_m_s: float | None


def read_point_config(path: Path) -> PointConfig:
    path = locate_config(path)
    if not path.is_file():
        raise RadarEdgeError(f"{path} is not a file. Check the path, and give the board's .cfg.")
    if path.stat().st_size > MAX_CONFIG_BYTES:
        raise RadarEdgeError(f"{path} is over {MAX_CONFIG_BYTES:,} bytes. Give the board's .cfg.")
    return parse_point_config(path.read_text(encoding="utf-8-sig", errors="replace"), path)


def parse_point_config(text: str, path: Path) -> PointConfig:
    commands = read_commands(text)
    latest = {command.name.lower(): command for command in commands}
    if "framecfg" not in latest:
        raise RadarEdgeError(
            f"{path} has no frameCfg line. Give the board's whole .cfg, saved as UTF-8 text."
        )
    if "chirpcomncfg" in latest:
        firmware = Firmware.IWRL6432
    elif "guimonitor" not in latest and latest.keys() & {"trackingcfg", "dynamicracfarcfg"}:
        firmware = Firmware.PEOPLE_TRACKING
    else:
        firmware = Firmware.OUT_OF_BOX
    try:
        profile = msgspec.convert(_profile_fields(latest), PointProfile)
        doppler_bin_m_s = _doppler_bin_m_s(latest) if "profilecfg" in latest else None
    except (msgspec.ValidationError, RadarEdgeError) as error:
        raise RadarEdgeError(f"{path}: {error}. Correct it.") from error
    streams_samples = any(
        name in latest and latest[name].arguments[place : place + 1] != ("0",)
        for name, place in (("lvdsstreamcfg", 2), ("adclogging", 0))
    )
    return PointConfig(commands, profile, firmware, "trackingcfg" in latest, streams_samples, doppler_bin_m_s)


def _profile_fields(latest: dict[str, Command]) -> dict[str, object]:
    frame = _numbers(latest["framecfg"], 6, 7, 8)
    # The AWR2944 has one more value before the period.
    fields: dict[str, object] = {"frame_period_s": frame[5 if len(frame) == 8 else 4] / 1e3}
    if command := latest.get("sensorposition"):
        # The IWRL6432 puts x and y first.
        position = _numbers(command, 3, 5)
        names = ("x_m", "y_m", "height_m", "facing_deg", "tilt_deg")[-len(position) :]
        fields["mount"] = dict(zip(names, position, strict=True))
    if command := latest.get("boundarybox"):
        box = _numbers(command, 4, 6)
        x_m, y_m = sorted(box[:2]), sorted(box[2:4])
        fields["bounds"] = dict(zip(("x_from_m", "x_to_m", "y_from_m", "y_to_m"), x_m + y_m, strict=True))
    return fields


def _doppler_bin_m_s(latest: dict[str, Command]) -> float | None:
    _, start_ghz, idle_us, _, ramp_us = _numbers(latest["profilecfg"], 14)[:5]
    first, last, loops = _numbers(latest["framecfg"], 6, 7, 8)[:3]
    bins = 2 ** (int(min(loops, 2**16)) - 1).bit_length()
    cycles = start_ghz * 1e9 * (idle_us + ramp_us) * 1e-6 * (last - first + 1) * bins
    return SPEED_OF_LIGHT_M_S / (2 * cycles) if cycles > 0 else None


def _numbers(command: Command, *counts: int) -> list[float]:
    numbers = [number for word in command.arguments if (number := leading_number(word)) is not None]
    if len(numbers) != len(command.arguments) or len(numbers) not in counts or "," in command.text:
        raise RadarEdgeError(
            f"line {command.line} ({command.name}) needs {' or '.join(map(str, counts))} plain numbers, "
            "with spaces between"
        )
    return numbers
