"""The .cfg files that TI's firmware takes on its command port."""

import math
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from edge.errors import RadarEdgeError
from edge.recordings.ti.antennas import BOARDS, Board, boards_called
from edge.recordings.ti.config import (
    SUBFRAMES,
    CaptureSettings,
    Chirp,
    Command,
    Ramp,
    TiConfig,
    adc_bits,
    extras_in_stream,
    read_settings,
    resolve_loop,
)

# How many arguments the commands that shape the samples take. xWR14xx omits adcbufCfg's first, and
# AWR294x adds the number of samples to frameCfg.
_ARGUMENTS: dict[str, tuple[int, ...]] = {
    "dfeDataOutputMode": (1,),
    "channelCfg": (3,),
    "adcCfg": (2,),
    "adcbufCfg": (5, 4),
    "profileCfg": (14,),
    "chirpCfg": (8,),
    "frameCfg": (7, 8),
    "lvdsStreamCfg": (4,),
    "bpmCfg": (4,),
}
# The IWRL6432 and IWRL1432 have commands of their own, and frameCfg means something else.
_LOW_POWER_ARGUMENTS = {"channelCfg": (3,), "chirpComnCfg": (7,), "chirpTimingCfg": (5,), "frameCfg": (6,)}
_LOW_POWER_BPM = 4
_GEOMETRY = ("antGeometry0", "antGeometry1", "antPhaseRot")
_SPELLINGS = {
    name.lower(): name
    for name in (*_ARGUMENTS, *_LOW_POWER_ARGUMENTS, *_GEOMETRY, "sensorStart", "sensorStop", "flushCfg")
}
_COMMENT = re.compile("%|#|//")
_NUMBER = re.compile(r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?", re.ASCII)
_SETTINGS = re.compile(r"(?:%|#|//)[ \t]*radaredge[ \t]*:([^%#/\r\n]*)", re.IGNORECASE)
_PLATFORM = re.compile(r"platform[ \t]*:[ \t]*(\w+)", re.IGNORECASE)


def parse_cli_config(text: str, path: Path) -> TiConfig:
    commands = read_commands(text)
    if any(command.name in ("chirpComnCfg", "chirpTimingCfg") for command in commands):
        return _parse_low_power(commands, path)
    rows, notes = _read_rows(commands, _ARGUMENTS | dict.fromkeys(_GEOMETRY, ()))
    latest = {name: [int(value) for value in values[-1]] for name, values in rows.items()}
    if latest.get("dfeDataOutputMode", [1]) != [1]:
        raise RadarEdgeError(f"{SUBFRAMES}: dfeDataOutputMode 1, with frameCfg.")
    _require(rows, ("profileCfg", "chirpCfg", "frameCfg", "channelCfg"))

    ramps = {int(r[0]): Ramp(r[1], r[2], r[3], r[4], r[7], int(r[9]), r[10]) for r in rows["profileCfg"]}
    chirps = [Chirp(int(r[0]), int(r[1]), int(r[2]), any(r[3:7]), int(r[7])) for r in rows["chirpCfg"]]
    first, last, loops, frames = latest["frameCfg"][:4]
    ramp, tx_masks, loop_notes = resolve_loop(first, last, chirps, ramps)
    width, sample_format = latest.get("adcCfg", [2, 1])
    buffer = latest.get("adcbufCfg")
    boards = _possible_boards(text, commands)
    # Early firmware for two-lane chips has the short adcbufCfg too, but does not interleave.
    interleaved = buffer[-2] == 0 if buffer else {board.family for board in boards} == {"14"}
    four_lanes = interleaved and (not buffer or len(buffer) == 4)
    _, bpm, in_phase, antiphase = latest.get("bpmCfg", [0, 0, 0, 0])
    _, header, data, software_data = latest.get("lvdsStreamCfg", [0, 0, 0, 0])
    extras = {"an LVDS header": header, "chirp parameters": data > 1, "software data": software_data}
    added = " and ".join(name for name, enabled in extras.items() if enabled and data)
    return TiConfig(
        path=path,
        ramp=ramp,
        rx_mask=latest["channelCfg"][0] & 0xF,
        tx_masks=tx_masks,
        loops=loops,
        frames=frames,
        frame_period_ms=rows["frameCfg"][-1][-3],
        complex_samples=sample_format != 0,
        bits=adc_bits(width),
        lanes=4 if four_lanes else 2,
        interleaved=interleaved,
        # What the swap does on four lanes is undocumented.
        q_first=buffer[-3] == 1 if buffer and not four_lanes else None,
        bpm_chirps=(in_phase - first, antiphase - first) if bpm else None,
        boards=boards,
        geometry=_geometry(latest),
        undecodable=extras_in_stream(added) if added else None,
        settings=read_settings(_settings(text)),
        commands=commands,
        parsing_notes=notes + loop_notes,
    )


def _parse_low_power(commands: list[Command], path: Path) -> TiConfig:
    rows, notes = _read_rows(commands, _LOW_POWER_ARGUMENTS)
    _require(rows, _LOW_POWER_ARGUMENTS)
    rx_mask, tx_mask, _ = map(int, rows["channelCfg"][-1])
    divider, _, _, samples, mimo, end_us, _ = rows["chirpComnCfg"][-1]
    idle_us, skipped_samples, _, slope_mhz_us, start_ghz = rows["chirpTimingCfg"][-1]
    burst_chirps, accumulated, burst_us, bursts, frame_period_ms, frames = rows["frameCfg"][-1]
    turns = tuple(mask for mask in (1, 2) if tx_mask & mask)
    if not turns or divider <= 0:
        raise RadarEdgeError("It enables no transmitter, or its sample rate's divider is 0. Correct it.")
    if bursts > 1 and burst_chirps > len(turns):
        raise RadarEdgeError(
            "Its bursts hold several loops each, so the loops are unevenly spaced. "
            "Use one loop a burst, or one burst a frame, in frameCfg."
        )
    chirp_us = burst_us / len(turns) if bursts > 1 else (idle_us + end_us) * max(1, accumulated)
    rate_ksps, bpm = 1e5 / divider, mimo == _LOW_POWER_BPM and len(turns) == 2
    adc_start_us = skipped_samples * divider / 100
    return TiConfig(
        path=path,
        ramp=Ramp(start_ghz, chirp_us - end_us, adc_start_us, end_us, slope_mhz_us, int(samples), rate_ksps),
        rx_mask=rx_mask & 7,
        tx_masks=(3, 3) if bpm else turns,
        loops=int(burst_chirps) * int(bursts) // len(turns),
        frames=int(frames),
        frame_period_ms=frame_period_ms,
        complex_samples=False,
        bits=12,
        lanes=2,
        interleaved=True,
        q_first=None,
        bpm_chirps=(0, 1) if bpm else None,
        boards=(),
        undecodable="is for the IWRL6432, whose raw stream radaredge cannot decode. Decode the capture with "
        "that chip's tools and give a .npy of frames, or use its points.",
        settings=CaptureSettings(),
        commands=commands,
        parsing_notes=notes,
    )


def _read_rows(
    commands: list[Command], counts: Mapping[str, tuple[int, ...]]
) -> tuple[dict[str, list[list[float]]], list[str]]:
    """The numbers on each line of the commands in `counts`, and notes on them."""
    rows: dict[str, list[list[float]]] = {}
    notes: list[str] = []
    for command in commands:
        if command.name in counts:
            rows.setdefault(command.name, []).append(_numbers(command, counts[command.name], notes))
    return rows, notes


def _require(rows: dict[str, list[list[float]]], names: Iterable[str]) -> None:
    for name in names:
        if name not in rows:
            raise RadarEdgeError(f"It has no {name} line. Give the board's whole .cfg, saved as UTF-8 text.")


def leading_number(word: str) -> float | None:
    """The number that C's atof reads from a word, as the firmware does."""
    match = _NUMBER.match(word)
    return float(match[0]) if match and math.isfinite(float(match[0])) else None


def read_commands(text: str) -> list[Command]:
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


def _possible_boards(text: str, commands: list[Command]) -> list[Board]:
    """By the Platform header that TI's visualiser writes, else by commands that only some chips take."""
    if header := _PLATFORM.search(text):
        return boards_called(header[1])
    arguments = {command.name: command.arguments for command in commands}
    if len(arguments["frameCfg"]) == 8:  # an AWR294x
        return []
    at_77_ghz = [board for board in BOARDS if board.band_ghz == 77]
    if len(buffer := arguments.get("adcbufCfg", ())) == 4:
        # Firmware from before the xWR1843. The xWR1443's interleaves its receivers, and the xWR1642's cannot.
        at_77_ghz = boards_called("1443" if leading_number(buffer[2]) == 0 else "1642")
    elif phases := arguments.get("compRangeBiasAndRxChanPhase"):  # a bias, then two values an antenna
        at_77_ghz = [board for board in at_77_ghz if len(phases) == 1 + 8 * len(board.transmitters)]
    return [board for board in BOARDS if board.band_ghz == 60] + at_77_ghz


def _geometry(latest: dict[str, list[int]]) -> list[tuple[int, int, int]]:
    if not latest.keys() & _GEOMETRY[:2]:
        return []
    rights, ups = (latest.get(name, []) for name in _GEOMETRY[:2])
    signs = latest.get("antPhaseRot", [1] * len(rights))
    if not len(rights) == len(ups) == len(signs) or not set(signs) <= {1, -1}:
        raise RadarEdgeError(
            "Its antGeometry0, antGeometry1 and antPhaseRot need a value each for every virtual antenna, "
            "and antPhaseRot's are 1 or -1. Correct them."
        )
    return list(zip(rights, ups, signs, strict=True))


def _numbers(command: Command, counts: tuple[int, ...], notes: list[str]) -> list[float]:
    where = f"line {command.line} ({command.name})"
    if counts and len(command.arguments) not in counts:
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
