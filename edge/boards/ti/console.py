"""The command port of TI's mmWave demo firmware."""

import re
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import serial

from edge.boards.driver import BoardError, RefusalError, polls
from edge.boards.serial_ports import open_port, read_available
from edge.errors import RadarEdgeError
from edge.recordings.ti.config import Command

BAUD = 115200
USB_IDS = ("0451:bef3", "10c4:ea70")  # XDS110, CP2105
# Firmwares differ in the name before it.
_PROMPT = b":/>"
_MAX_REPLY_BYTES = 8192
_SETTLE_S = 0.1
_MAX_LINE_BYTES = 255
_SENT_BY_DRIVER = ("sensorStop", "flushCfg", "sensorStart", "baudRate")


class TiConsole:
    def __init__(self, port: serial.Serial, timeout_s: float, stop: threading.Event | None) -> None:
        self.port, self._timeout_s, self._stop = port, timeout_s, stop

    def wake(self) -> None:
        """Get a clean prompt. Stray bytes from power-up become a line of their own, and are refused."""
        self.port.reset_input_buffer()
        self.port.write(b"\n")
        heard = self._read_until(re.escape(_PROMPT), self._timeout_s, self._stop)
        if _PROMPT not in heard:
            symptom = "sends data but no prompt" if heard else "is silent"
            raise BoardError(
                f"{self.port.name} {symptom}. It may be the board's data port: the command port is usually "
                "the lower-numbered one. Otherwise set the board to functional mode and press its reset."
            )
        for _ in polls(_SETTLE_S, self._stop):
            read_available(self.port)

    def send(self, line: str, where: str = "") -> str:
        """Run a command and return its reply. `where` tells the user which line of theirs it is."""
        reply = self._exchange(line, max(self._timeout_s, 10.0 if line == "sensorStart" else 0), self._stop)
        said = " ".join(reply.split()) or "nothing"
        if "Exception" in reply:
            raise BoardError(
                f"The firmware crashed at '{line}' ({said}). Press the board's reset: channelCfg, adcCfg and "
                "lowPower cannot change without one."
            )
        ignored = "Ignored" in reply and not line.startswith("sensorStop")
        if ignored or "Error" in reply or "Done" not in reply:
            remedy = (
                "The .cfg lacks a command that this firmware needs, or exceeds its limits: compare it with "
                "those in firmware_cfg."
                if line == "sensorStart"
                else "Correct or remove the line, or flash the firmware that the file is for."
            )
            raise RefusalError(f"{where}The board refused '{line}': {said}. {remedy}")
        return reply

    def configure(self, commands: Sequence[Command], path: Path, frames_place: int = 3) -> None:
        """Send a config's settings. frameCfg's count of frames, at `frames_place`, becomes 0: endless."""
        for command in commands:
            if command.name == "frameCfg":
                arguments = command.arguments
                command = replace(
                    command, arguments=(*arguments[:frames_place], "0", *arguments[frames_place + 1 :])
                )
            if command.name not in _SENT_BY_DRIVER:
                self.send(command.text, f"{path} line {command.line}: ")

    def version(self) -> str:
        facts = [line.partition(":")[2].strip() for line in self.send("version").splitlines() if ":" in line]
        return ", ".join(facts[:2]) or "the firmware answers"

    def check_alive(self) -> None:
        """While the radar runs, its port stays quiet unless it is unplugged, crashes or restarts."""
        if self.port.in_waiting:
            heard = self._read_until(b"Exception[^\n]*\n|" + _PROMPT, _SETTLE_S, self._stop)
            if b"Exception" in heard or _PROMPT in heard:
                said = " ".join(heard[-200:].decode(errors="replace").split())
                raise BoardError(
                    f"The firmware crashed or restarted ({said}). Check the board's power supply."
                )

    def stop_sensor(self) -> None:
        """Not cut short by the stop request, which it serves."""
        self._exchange("sensorStop", 1.0, None)

    def _exchange(self, line: str, timeout_s: float, stop: threading.Event | None) -> str:
        sent = line.encode()
        self.port.write(sent + b"\n")  # CR would end the line a second time
        # The echo sets this reply apart from a late one to an earlier command.
        pattern = re.escape(sent) + rb"\r?\n(.*?)(?:\S*" + _PROMPT + rb"|(Exception[^\n]*)\n)"
        heard = self._read_until(pattern, timeout_s, stop)
        if not (match := re.search(pattern, heard, re.DOTALL)):
            raise BoardError(f"{self.port.name} did not answer '{line}'. Press the board's reset.")
        return (match[1] + (match[2] or b"")).decode(errors="replace")

    def _read_until(self, pattern: bytes, timeout_s: float, stop: threading.Event | None) -> bytes:
        heard = b""
        for _ in polls(timeout_s, stop):
            heard = (heard + read_available(self.port))[-_MAX_REPLY_BYTES:]
            if re.search(pattern, heard, re.DOTALL):
                break
        return heard


def check_lines(commands: Sequence[Command], path: Path) -> None:
    for command in commands:
        if len(command.text) > _MAX_LINE_BYTES or not command.text.isascii():
            raise RadarEdgeError(
                f"{path} line {command.line} is not a command: the board takes {_MAX_LINE_BYTES} ASCII "
                "characters a line. Shorten it, or begin it with % if it is a comment."
            )


@contextmanager
def open_console(
    devices: Sequence[str], timeout_s: float, stop: threading.Event | None = None
) -> Iterator[TiConsole]:
    """The first of a board's ports that gives a prompt."""
    faults = []
    for device in devices:
        awake = False
        try:
            with open_port(device, BAUD) as port:
                console = TiConsole(port, timeout_s, stop)
                console.wake()
                awake = True
                yield console
                return
        except BoardError as fault:
            if awake:
                raise
            faults.append(fault)
    raise faults[0]
