"""The command line of TI's mmWave SDK 3.5 demo: its replies, argument counts and state rules."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass

from edge.boards.ti import demo_rules
from edge.recordings.ti.cli_config import leading_number

PROMPT = "mmwDemo:/>"
POWER_UP_JUNK = b"\x00\xff\xf8\x1b"

_RF_ARGUMENTS = {
    "dfeDataOutputMode": 1,
    "channelCfg": 3,
    "adcCfg": 2,
    "lowPower": 2,
    "profileCfg": 14,
    "chirpCfg": 8,
    "frameCfg": 7,
}
_OTHER_ARGUMENTS = {
    "bpmCfg": 4,
    "calibData": 3,
    "CQRxSatMonitor": 5,
    "CQSigImgMonitor": 3,
    "configDataPort": 2,
}
_IGNORED_WHILE_RUNNING = ("adcbufCfg", "lvdsStreamCfg", "analogMonitor", *_OTHER_ARGUMENTS)
_FROZEN_BY_FIRST_START = ("channelCfg", "adcCfg", "lowPower")
_MAX_LINE_BYTES = 255
_DONE, _FAILED = ["Done"], ["Error -1"]


@dataclass(frozen=True)
class RawStream:
    """What the radar was told to put on its LVDS lanes. `shape` is (chirps, receivers, samples)."""

    enabled: bool
    shape: tuple[int, int, int]
    q_first: bool
    interleaved: bool
    frames: int


class DemoFirmware:
    """`start` gets the stream that the settings ask for, and may return a reason to refuse it."""

    def __init__(self, platform: str, start: Callable[[RawStream], str | None]) -> None:
        self.running = False
        self._platform, self._family, self._start = platform, platform[3:5], start
        self._arguments = _RF_ARGUMENTS | demo_rules.PROCESSING_COMMANDS | _OTHER_ARGUMENTS
        if platform == "xWR18xx":
            del self._arguments["bpmCfg"]
        if platform == "xWR16xx":
            self._arguments["compRangeBiasAndRxChanPhase"] = 17
        self._values: dict[str, list[float]] = {}
        self._sent_since_stop: set[str] = set()
        self._frozen: list[list[float]] | None = None
        self._crashed = False
        self._typed = b""

    def receive(self, data: bytes) -> bytes:
        """The echo and the replies."""
        output = b""
        for piece in re.split(rb"([\r\n])", data):
            if self._crashed:
                break
            if piece not in (b"\r", b"\n"):
                self._typed, output = (self._typed + piece)[:_MAX_LINE_BYTES], output + piece
                continue
            line, self._typed = self._typed.decode("latin-1"), b""
            reply = "".join(f"{text}\n\r" for text in self._run(line))
            output += f"\n{reply}{'' if self._crashed else PROMPT}".encode("latin-1")
        return output

    def _run(self, line: str) -> list[str]:
        if line.startswith("%"):
            return ["Skipped"]
        match [word for word in line.split(" ") if word]:
            case []:
                return []
            case ["version"]:
                return [
                    f"Platform                : {self._platform}",
                    "mmWave SDK Version      : 03.05.00.04",
                    *_DONE,
                ]
            case ["queryDemoStatus"]:
                return [f"Sensor State: {2 if self.running else 3}", "Data port baud rate: 921600", *_DONE]
            case ["flushCfg"]:
                self._values = {name: v for name, v in self._values.items() if name not in _RF_ARGUMENTS}
                return _DONE
            case ["sensorStop"]:
                return self._sensor_stop()
            case ["sensorStart", *words]:
                return self._sensor_start(words)
            case [name, *words] if name in self._arguments:
                return self._configure(name, [leading_number(word) or 0 for word in words])
            case words:
                return [f"'{words[0]}' is not recognized as a CLI command"]

    def _configure(self, name: str, values: list[float]) -> list[str]:
        if self.running and name in _IGNORED_WHILE_RUNNING:
            return ["Ignored: This command is not allowed after sensor has started", *_DONE]
        if len(values) != self._arguments[name]:
            return ["Error: Invalid usage of the CLI command", *_FAILED]
        if name in ("profileCfg", "chirpCfg", "frameCfg") and "dfeDataOutputMode" not in self._values:
            return ["Error: Configuration is valid only if the DFE Output Mode is Chirp", *_FAILED]
        self._values[name] = values
        self._sent_since_stop.add(demo_rules.setting_name(name, values))
        return _DONE

    def _sensor_stop(self) -> list[str]:
        if not self.running:
            return ["Ignored: Sensor is already stopped", *_DONE]
        self.running = False
        self._sent_since_stop.clear()
        return _DONE

    def _sensor_start(self, words: list[str]) -> list[str]:
        if self.running:
            return ["Ignored: Sensor is already started", *_DONE]
        needed = {*_RF_ARGUMENTS, *demo_rules.mandatory_settings(self._family)}
        if words and (words != ["0"] or self._frozen is None or self._sent_since_stop):
            return ["Error: Reconfig is not supported, only argument of 0 is allowed", *_FAILED]
        if not set(_RF_ARGUMENTS) <= set(self._values) or not (words or needed <= self._sent_since_stop):
            return ["Error: Full configuration must be provided before sensor can be started", *_FAILED]
        frozen = [self._values[name] for name in _FROZEN_BY_FIRST_START]
        if self._frozen not in (None, frozen):
            self._crashed = True
            return ["Exception: ./mss/mmw_cli.c, line 273."]
        if refusal := self._broken_limit() or self._start(self._raw_stream()):
            return [f"Error: {refusal}", *_FAILED]
        first, self._frozen, self.running = self._frozen is None, frozen, True
        return ["Debug: Init Calibration Status = 0x1ffe"] * first + _DONE

    def _broken_limit(self) -> str | None:
        _, start_ghz, idle_us, adc_start_us, end_us, _, _, slope, _, samples, rate_ksps = self._values[
            "profileCfg"
        ][:11]
        low_ghz, high_ghz = demo_rules.band_ghz(60 if self._family == "68" else max(76, start_ghz))
        if start_ghz < low_ghz or start_ghz + slope * end_us / 1e3 > high_ghz + 1e-3:
            return "the ramp leaves the chip's band"
        if rate_ksps <= 0 or adc_start_us + samples / rate_ksps * 1e3 > end_us:
            return "sampling outlasts the ramp"
        if self._raw_stream().shape[0] * (idle_us + end_us) / 1e3 > self._values["frameCfg"][4]:
            return "the chirps outlast the frame"
        chirps, receivers, _ = self._raw_stream().shape
        loops = max(1, int(self._values["frameCfg"][2]))
        used_kib = demo_rules.l3_use_kib(int(samples), loops, chirps // loops * receivers)
        if used_kib > demo_rules.L3_KIB[self._family]:
            return "the radar cube does not fit in L3 memory"
        if self._values["adcCfg"] not in ([2, 1], [2, 2]):
            return "the demo takes 16-bit complex samples only"
        return None

    def _raw_stream(self) -> RawStream:
        first, last, loops, frames = map(int, self._values["frameCfg"][:4])
        receivers = int(self._values["channelCfg"][0]).bit_count()
        return RawStream(
            enabled=self._values["lvdsStreamCfg"][2] != 0,
            shape=(loops * (last - first + 1), receivers, math.trunc(self._values["profileCfg"][9])),
            q_first=self._values["adcbufCfg"][2] == 1,
            interleaved=self._values["adcbufCfg"][3] == 0,
            frames=frames,
        )
