"""A bare TI board over USB: set up on its command port, with point clouds from its data port."""

import logging
import os
import threading
import time
from collections import Counter
from collections.abc import Generator, Iterator
from contextlib import ExitStack

import numpy as np
import serial
from serial.tools import list_ports
from serial.tools.list_ports_common import ListPortInfo

from edge.boards.driver import BoardError, Stopped, polls, silence_limit_s
from edge.boards.serial_ports import find_ports, open_port, read_available
from edge.boards.settings import TiUartSettings
from edge.boards.ti.console import BAUD, USB_IDS, check_lines, open_console
from edge.errors import RadarEdgeError
from edge.recordings.points.config import Firmware, PointConfig, read_point_config
from edge.recordings.points.packets import DAMAGE, Cloud, PacketStream
from edge.recordings.points.uart_dump import USUAL_DOPPLER_BIN_M_S
from edge.recordings.ti.cli_config import leading_number

logger = logging.getLogger(__name__)

DATA_BAUD = 921600
# A board that was found running is set up again if its frame period is off by more than this factor.
_PERIOD_TOLERANCE = 1.25
# How far the counter may run ahead of the clock, because packets wait in buffers.
_BUFFERED_S = 2.0
# USB delivers a packet in many pieces, and parsing costs about the same for one piece as for all.
_GATHER_S = 0.01

PointRun = Generator[tuple[int, Cloud], None, None]


class TiUartDriver:
    """It leaves the radar running when it ends, and attaches to it at the next start."""

    def __init__(self, settings: TiUartSettings) -> None:
        self.settings = settings
        self.config = _read_live_config(settings)
        self.profile = self.config.profile
        self.damaged_packets = Counter(dict.fromkeys(DAMAGE, 0))
        self._one_port = self.config.firmware is Firmware.IWRL6432
        self.baud = _stated_baud(self.config) or (BAUD if self._one_port else DATA_BAUD)
        self._may_attach = True
        self._silence_s = silence_limit_s(settings.silence_s, self.profile)

    def probe(self) -> str:
        devices = self._devices()
        if running := self._running_port(devices, None):
            return f"already sending points on {running}"
        with open_console(devices, self.settings.silence_s) as console:
            return f"{console.version()}; points will come on {self._data_port(devices, console.port.port)}"

    def run(self, stop: threading.Event) -> PointRun:
        devices = self._devices()
        if self._may_attach and (running := self._running_port(devices, stop)):
            logger.info("The board is already running. If its .cfg has changed, press its reset.")
            with open_port(running, self.baud) as port:
                yield from self._check_period(self._frames(port, stop))
        else:
            with ExitStack() as stack:
                port = self._start(devices, stack, stop)
                self._may_attach = True
                yield from self._frames(port, stop)

    def _devices(self) -> list[str]:
        """The board's ports, lowest first, but with a `port` that the user named before the others."""
        settings = self.settings
        devices = find_ports(settings.port, settings.serial_number, USB_IDS)
        if settings.port and not settings.data_port and not self._one_port:
            devices += _other_ports(settings.port)
        return [device for device in devices if device != settings.data_port or self._one_port]

    def _data_port(self, devices: list[str], command_port: str | None) -> str:
        if self._one_port and command_port:
            return command_port
        others = [device for device in devices if device != command_port]
        if data_port := self.settings.data_port or next(iter(others), None):
            return data_port
        raise BoardError(f"{command_port} takes commands, but its board has no second port. Set `data_port`.")

    def _running_port(self, devices: list[str], stop: threading.Event | None) -> str | None:
        """The port on which valid packets arrive, if there is one."""
        for device in [self.settings.data_port] if self.settings.data_port else reversed(devices):
            stream, valid, damaged = self._stream(), 0, 0
            with open_port(device, self.baud) as port:
                for _ in polls(0.25 + 3 * self.profile.frame_period_s, stop):
                    packets = stream.feed(read_available(port))
                    valid += len(packets.headers)
                    damaged += packets.damage["impossible_length"]
            if valid > damaged:
                return device
        return None

    def _start(self, devices: list[str], stack: ExitStack, stop: threading.Event) -> serial.Serial:
        """Send the config, and return the open data port."""
        console = stack.enter_context(open_console(devices, self.settings.silence_s, stop))
        if self._one_port:
            console.send("sensorStop 0")
            console.configure(self.config.commands, self.settings.config, frames_place=5)
            _start_iwrl6432(console.port, self.baud)
            return console.port
        console.send("sensorStop")
        console.send("flushCfg")
        console.configure(self.config.commands, self.settings.config)
        port = stack.enter_context(open_port(self._data_port(devices, console.port.port), self.baud))
        console.send("sensorStart", f"{self.settings.config}: ")
        return port

    def _frames(self, port: serial.Serial, stop: threading.Event) -> Iterator[tuple[int, Cloud]]:
        period_s, limit_s = self.profile.frame_period_s, self._silence_s
        stream, heard_s, received, index, last_counter = self._stream(), time.monotonic(), 0, -1, None
        while not stop.wait(_GATHER_S):
            data = read_available(port)
            packets, now_s = stream.feed(data), time.monotonic()
            received += len(data)
            self.damaged_packets.update(packets.damage)
            clouds = packets.clouds(self.config.has_tracker)
            for counter, cloud in zip(packets.headers["counter"].tolist(), clouds, strict=True):
                step = 1 if last_counter is None else counter - last_counter
                if not 1 <= step <= 1 + (now_s - heard_s + _BUFFERED_S) / period_s:  # restarted, or damaged
                    step = max(1, round((now_s - heard_s) / period_s))
                index, last_counter, heard_s, received = index + step, counter, now_s, 0
                yield index, cloud
            if now_s - heard_s > limit_s:
                symptom = f"sent {received:,} bytes but no valid packet" if received else "was silent"
                raise BoardError(
                    f"{port.port} {symptom} for {limit_s:g} s. Check the board's power and cable, and that "
                    f"it is flashed with {self.config.firmware}."
                )
        raise Stopped

    def _check_period(self, frames: Iterator[tuple[int, Cloud]]) -> Iterator[tuple[int, Cloud]]:
        """Another program may have started the board. Its packets show only one setting: the period."""
        indices, times_s = [], []
        for index, cloud in frames:
            yield index, cloud
            indices.append(index)
            times_s.append(time.monotonic())
            if times_s[-1] - times_s[0] > self._silence_s and len(indices) >= 4:
                break
        span = len(indices) // 4
        at_s, counted = np.array(times_s), np.array(indices)
        measured_s = np.median((at_s[span:] - at_s[:-span]) / (counted[span:] - counted[:-span]))
        if not 1 / _PERIOD_TOLERANCE < measured_s / self.profile.frame_period_s < _PERIOD_TOLERANCE:
            self._may_attach = False
            raise BoardError(
                f"The board was running another config, with frames every {measured_s * 1e3:.0f} ms. "
                f"{self.settings.config} will be sent to it."
            )
        yield from frames

    def _stream(self) -> PacketStream:
        return PacketStream(self.config.doppler_bin_m_s or USUAL_DOPPLER_BIN_M_S)


def _start_iwrl6432(port: serial.Serial, baud: int) -> None:
    """Neither reply can be read: the first comes at another rate, and the second among packets."""
    if baud != port.baudrate:
        port.write(f"baudRate {baud}\n".encode())
        time.sleep(0.1)
        port.baudrate = baud
    for byte in b"sensorStart 0 0 0 0\n":  # at a high rate, it loses characters that come back to back
        port.write(bytes([byte]))
        time.sleep(0.001)


def _other_ports(port: str) -> list[str]:
    """The other ports of the USB device that `port`, which may be a link, belongs to."""
    plugged = sorted(list_ports.comports())
    own = next((found for found in plugged if found.device in (port, os.path.realpath(port))), None)
    if own is None or own.vid is None:
        return []

    def board_of(found: ListPortInfo) -> tuple[str | None, str]:
        return found.serial_number, (found.location or "").partition(":")[0]

    return [found.device for found in plugged if found is not own and board_of(found) == board_of(own)]


def _stated_baud(config: PointConfig) -> int | None:
    for command in config.commands:
        if command.name in ("configDataPort", "baudRate") and command.arguments:
            return int(leading_number(command.arguments[0]) or 0)
    return None


def _read_live_config(settings: TiUartSettings) -> PointConfig:
    config = read_point_config(settings.config)
    check_lines(config.commands, settings.config)
    for command in config.commands:
        # The xWR14xx and the IWRL6432 have no subframe argument before it.
        place = 0 if config.firmware is Firmware.IWRL6432 or len(command.arguments) == 6 else 1
        if command.name == "guiMonitor" and command.arguments[place : place + 1] == ("0",):
            raise RadarEdgeError(
                f"{settings.config} line {command.line} switches the points off. "
                f"Set value {place + 1} of guiMonitor to 1."
            )
    return config
