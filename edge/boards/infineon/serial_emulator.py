"""Infineon's serial streaming firmware on a pseudo-terminal."""

import json
import math
import time
from pathlib import Path

import numpy as np
from jaxtyping import Num

from edge.boards.emulator import Emulator, Terminal, adc_codes
from edge.boards.settings import InfineonSerialSettings
from edge.errors import RadarEdgeError
from edge.radar import FrameSource, bgt60

_CHANNEL = 4
_COMMAND_BYTES = 32
_POWER_UP_JUNK = b"\x00\xff"


class InfineonSerialEmulator(Emulator):
    """As in the firmware, a command counts only when CRLF ends what has arrived."""

    heartbeat_timeout_s = 5.0

    def __init__(self, source: FrameSource) -> None:
        if (samples := math.prod(source.profile.frame_shape)) > bgt60.FIFO_SAMPLES:
            raise RadarEdgeError(
                f"The firmware reads frames of up to {bgt60.FIFO_SAMPLES:,} samples from the chip's "
                f"FIFO, and these have {samples:,}. Use firmware_cfg/bgt60tr13c_serial_room.json."
            )
        super().__init__(source)

    def settings(self, config: Path) -> InfineonSerialSettings:
        return InfineonSerialSettings(config=config, port=str(self.folder / "port"))

    def _power_on(self) -> None:
        self._terminal = Terminal(self.folder / "port")
        self._typed, self._heard_s = _POWER_UP_JUNK, 0.0

    def _power_off(self) -> None:
        self._terminal.close()

    def _take_commands(self) -> None:
        if data := self._terminal.read(_COMMAND_BYTES - len(self._typed)):
            self._typed, self._heard_s = self._typed + data, time.monotonic()
        if self._typed.endswith(b"\r\n"):
            self._terminal.write(self._obey(self._typed[:-2].decode("latin-1")).encode())
            self._typed = b""
        elif len(self._typed) == _COMMAND_BYTES:
            self._terminal.write(b"ERROR:Too long command\r\n")
            self._typed = b""
        if time.monotonic() - self._heard_s > self.heartbeat_timeout_s:
            self.streaming = False

    def _obey(self, command: str) -> str:
        rate = round(1 / self.profile.frame_period_s)
        if command == f"subscribe,{_CHANNEL},{rate}":
            self._start_streaming()
            return ""
        if command in ("unsubscribe", f"unsubscribe,{_CHANNEL}"):
            self.streaming = False
            return "OK\r\n"
        if command == "config?":
            self.streaming = False
            samples = math.prod(self.profile.frame_shape)
            sensors = [
                {"channel": 1, "type": "microphone", "datatype": "s16", "shape": [1024, 1], "rates": [16000]},
                {
                    "channel": _CHANNEL,
                    "type": "RADAR",
                    "datatype": "s16",
                    "shape": [1, samples],
                    "rates": [rate],
                },
            ]
            description = {"protocol_version": 1, "heartbeat_timeout": 5, "sensors": sensors}
            return (json.dumps(description, indent=4) + "\n").replace("\n", "\r\n")
        return "" if command in ("", "heartbeat") else "ERROR:Unrecognized command\r\n"

    def _send_frame(self, samples: Num[np.ndarray, "antenna chirp sample"]) -> None:
        codes = adc_codes(samples, *bgt60.ADC_RANGE).transpose(1, 2, 0).astype("<i2")
        self._terminal.write(b"B%d%b\r\n" % (_CHANNEL, codes.tobytes()))
