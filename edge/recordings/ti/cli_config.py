"""The .cfg files that TI's firmware takes on its command port."""

import math
import re
from pathlib import Path

from edge.errors import RadarEdgeError
from edge.recordings.ti.config import (
    BPM,
    SUBFRAMES,
    Chirp,
    Command,
    Ramp,
    TiConfig,
    adc_bits,
    read_settings,
    resolve_loop,
)

# How many arguments the commands that shape the samples take. xWR14xx omits adcbufCfg's first.
_ARGUMENTS = {
    "dfeDataOutputMode": (1,),
    "channelCfg": (3,),
    "adcCfg": (2,),
    "adcbufCfg": (5, 4),
    "profileCfg": (14,),
    "chirpCfg": (8,),
    "frameCfg": (7,),
    "lvdsStreamCfg": (4,),
    "bpmCfg": (4,),
}
_SPELLINGS = {name.lower(): name for name in (*_ARGUMENTS, "sensorStart", "sensorStop", "flushCfg")}
_COMMENT = re.compile("%|#|//")
_NUMBER = re.compile(r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?", re.ASCII)
_SETTINGS = re.compile(r"(?:%|#|//)[ \t]*radaredge[ \t]*:([^%#/\r\n]*)", re.IGNORECASE)
_XWR14 = re.compile(r"platform[ \t]*:[ \t]*[xai]wr1[24]", re.IGNORECASE)


def parse_cli_config(text: str, path: Path) -> TiConfig:
    commands = _commands(text)
    if any(command.name.lower() in ("chirpcomncfg", "chirptimingcfg") for command in commands):
        raise RadarEdgeError(
            "It is for the IWRL6432 (L-SDK), whose samples radaredge cannot decode. Use an xWR6843, 1843 or "
            "1642, or decode the capture with that chip's tools and give a .npy of frames."
        )
    notes: list[str] = []
    rows: dict[str, list[list[float]]] = {}
    for command in commands:
        if command.name in _ARGUMENTS:
            rows.setdefault(command.name, []).append(_numbers(command, notes))
    latest = {name: [int(value) for value in values[-1]] for name, values in rows.items()}
    if latest.get("dfeDataOutputMode", [1]) != [1]:
        raise RadarEdgeError(f"{SUBFRAMES}: dfeDataOutputMode 1, with frameCfg.")
    if latest.get("bpmCfg", [0, 0])[1]:
        raise RadarEdgeError(BPM)
    for name in ("profileCfg", "chirpCfg", "frameCfg", "channelCfg"):
        if name not in rows:
            raise RadarEdgeError(f"It has no {name} line. Give the board's whole .cfg, saved as UTF-8 text.")

    ramps = {int(r[0]): Ramp(r[1], r[2], r[3], r[4], r[7], int(r[9]), r[10]) for r in rows["profileCfg"]}
    chirps = [Chirp(int(r[0]), int(r[1]), int(r[2]), any(r[3:7]), int(r[7])) for r in rows["chirpCfg"]]
    first, last, loops, frames = latest["frameCfg"][:4]
    ramp, tx_masks, loop_notes = resolve_loop(first, last, chirps, ramps)
    width, sample_format = latest.get("adcCfg", [2, 1])
    buffer = latest.get("adcbufCfg")
    four_lanes = len(buffer) == 4 if buffer else bool(_XWR14.search(text))
    _, header, data, software_data = latest.get("lvdsStreamCfg", [0, 0, 0, 0])
    extras = {"an LVDS header": header, "chirp parameters": data > 1, "software data": software_data}
    return TiConfig(
        path=path,
        ramp=ramp,
        rx_mask=latest["channelCfg"][0] & 0xF,
        tx_masks=tx_masks,
        loops=loops,
        frames=frames,
        frame_period_ms=rows["frameCfg"][-1][4],
        complex_samples=sample_format != 0,
        bits=adc_bits(width),
        lanes=4 if four_lanes else 2,
        interleaved=buffer[-2] == 0 if buffer else four_lanes,
        # What the swap does on four lanes is undocumented.
        q_first=buffer[-3] == 1 if buffer and not four_lanes else None,
        extras=" and ".join(name for name, enabled in extras.items() if enabled and data) or None,
        settings=read_settings(_settings(text)),
        commands=commands,
        notes=[f"{path}: {note}" for note in notes + loop_notes],
    )


def leading_number(word: str) -> float | None:
    """The number that C's atof reads from a word, as the firmware does."""
    match = _NUMBER.match(word)
    return float(match[0]) if match and math.isfinite(float(match[0])) else None


def _commands(text: str) -> list[Command]:
    """The commands that set up the first start."""
    commands: list[Command] = []
    has_frame = False
    for number, line in enumerate(text.splitlines(), 1):
        if words := _COMMENT.split(line)[0].split():
            name = _SPELLINGS.get(words[0].lower(), words[0])
            if name == "sensorStart" and has_frame:
                break
            has_frame |= name == "frameCfg"
            commands.append(Command(number, name, tuple(words[1:])))
    return commands


def _numbers(command: Command, notes: list[str]) -> list[float]:
    where, counts = f"line {command.line} ({command.name})", _ARGUMENTS[command.name]
    if len(command.arguments) not in counts:
        raise RadarEdgeError(
            f"{where} has {len(command.arguments)} values, not {counts[0]}. Correct it, with spaces between."
        )
    numbers = []
    for word in command.arguments:
        number = leading_number(word)
        if number is None or "," in word:
            raise RadarEdgeError(f"{where} has {word[:20]!r}. Write a plain number, such as 57.14.")
        if not _NUMBER.fullmatch(word):
            notes.append(f"{where} has {word[:20]!r}, which the firmware reads as {number:g}.")
        numbers.append(number)
    return numbers


def _settings(text: str) -> dict[str, str]:
    words = " ".join(_SETTINGS.findall(text)).lower().replace(",", " ").replace("=", " ").split()
    if len(words) % 2:
        raise RadarEdgeError("Its 'radaredge:' comment does not hold pairs. Write each as name=value.")
    return dict(zip(words[::2], words[1::2], strict=True))
