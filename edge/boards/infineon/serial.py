"""Infineon's serial streaming firmware for PSoC 6 kits, whose chirp is fixed when it is built."""

import math
import re
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, suppress

import msgspec
import numpy as np
import serial

from edge.boards.driver import BoardError, RefusalError, Run, Stopped, polls, silence_limit_s
from edge.boards.infineon.sdk import read_bgt60_config
from edge.boards.serial_ports import find_ports, open_port, read_available
from edge.boards.settings import InfineonSerialSettings
from edge.radar import bgt60

USB_IDS = ("058b",)
_HEARTBEAT_S = 1.0
_DESCRIPTION = re.compile(rb'\{\s*"[ -~\r\n\t]*\}\r\n')
_MAX_DESCRIPTION_BYTES = 16384


class _Sensor(msgspec.Struct):
    channel: int
    type: str
    datatype: str
    shape: list[int]
    rates: list[int]


class _Description(msgspec.Struct):
    sensors: list[_Sensor]


class FrameSplitter:
    """Finds frames in a stream with no counter or checksum: `B`, the channel, 12-bit codes, CRLF."""

    def __init__(self, channel: int, samples: int) -> None:
        self._marker, self._samples = b"B%d" % channel, samples
        self._size = len(self._marker) + 2 * samples + 2
        self._buffer = bytearray()
        self._skipped = 0
        self._index = -1

    def feed(self, data: bytes) -> Iterator[tuple[int, np.ndarray]]:
        """Whole frames, by an index that steps over those that lost bytes."""
        self._buffer += data
        while len(self._buffer) >= self._size:
            packet = bytes(self._buffer[: self._size])
            codes = np.frombuffer(packet, "<u2", self._samples, len(self._marker))
            # The marker is no 12-bit code, so a frame that runs into the next one fails the last test.
            if (
                packet.startswith(self._marker)
                and packet.endswith(b"\r\n")
                and codes.max() <= bgt60.ADC_RANGE[1]
            ):
                self._index += 1 + -(-self._skipped // self._size)
                self._skipped = 0
                del self._buffer[: self._size]
                yield self._index, codes
            else:
                found = self._buffer.find(self._marker, 1)
                skip = found if found > 0 else len(self._buffer) - 1
                self._skipped += skip
                del self._buffer[:skip]


class InfineonSerialDriver:
    def __init__(self, settings: InfineonSerialSettings) -> None:
        self.settings = settings
        self.config = read_bgt60_config(settings.config, settings.board)
        self.profile = self.config.profile()

    def probe(self) -> str:
        with self._open() as port:
            channel, rate = self._find_radar(port, None)
        return f"the firmware offers {rate} frames a second on channel {channel}"

    def run(self, stop: threading.Event) -> Run:
        with self._open() as port:
            channel, rate = self._find_radar(port, stop)
            port.write(b"subscribe,%d,%d\r\n" % (channel, rate))
            try:
                yield from self._frames(port, channel, stop)
            finally:
                with suppress(OSError):  # an unplugged kit cannot be stopped
                    time.sleep(0.02)  # the firmware takes two commands that arrive together for one
                    port.write(b"unsubscribe\r\n")

    def _open(self) -> AbstractContextManager[serial.Serial]:
        settings = self.settings
        devices = find_ports(settings.port, settings.serial_number, USB_IDS, settings.usb_location)
        return open_port(devices[0], settings.baud)

    def _frames(self, port: serial.Serial, channel: int, stop: threading.Event) -> Run:
        profile, limit_s = self.profile, silence_limit_s(self.settings.silence_s, self.profile)
        splitter = FrameSplitter(channel, math.prod(profile.frame_shape))
        heard_s = beat_s = time.monotonic()
        while not stop.is_set():
            for index, codes in splitter.feed(read_available(port)):
                heard_s = time.monotonic()
                yield (
                    index,
                    codes.reshape(profile.chirps, profile.samples, profile.rx).transpose(2, 0, 1).copy(),
                )
            now_s = time.monotonic()
            if now_s - heard_s > limit_s:
                raise BoardError(f"{port.name} sent no whole frame for {limit_s:g} s. Press the kit's reset.")
            if now_s - beat_s > _HEARTBEAT_S:
                port.write(b"heartbeat\r\n")
                beat_s = now_s
        raise Stopped

    def _find_radar(self, port: serial.Serial, stop: threading.Event | None) -> tuple[int, int]:
        """The radar's channel and frame rate, once they are seen to fit the config."""
        sensors = self._describe(port, stop).sensors
        radar = next((sensor for sensor in sensors if sensor.type.lower() == "radar"), None)
        if radar is None or radar.datatype not in ("s16", "u16"):
            raise RefusalError(
                f"The firmware on {port.name} streams no raw radar samples. Build it with the radar enabled."
            )
        samples, rate_hz = math.prod(self.profile.frame_shape), 1 / self.profile.frame_period_s
        rates = [rate for rate in radar.rates if math.isclose(rate, rate_hz, rel_tol=0.05)]
        if math.prod(radar.shape) != samples or not rates:
            raise RefusalError(
                f"{port.name} sends {math.prod(radar.shape)} samples a frame at {radar.rates} "
                f"frames a second, but {self.settings.config} describes {samples} at {rate_hz:.3g}. "
                "Use the config that the firmware was built with."
            )
        return radar.channel, rates[0]

    def _describe(self, port: serial.Serial, stop: threading.Event | None) -> _Description:
        """`config?` also ends a stream left running. It is repeated, as stray bytes can corrupt the first."""
        heard = b""
        for _ in polls(self.settings.silence_s):
            port.write(b"config?\r\n")
            for _ in polls(0.5, stop):
                heard = (heard + read_available(port))[-_MAX_DESCRIPTION_BYTES:]
                if match := _DESCRIPTION.search(heard):
                    with suppress(msgspec.DecodeError):  # not all of it has come yet
                        return msgspec.json.decode(match[0], type=_Description)
        symptom = "does not speak Infineon's streaming protocol" if heard else "is silent"
        raise BoardError(f"{port.name} {symptom}. Check `port` and `baud`, and flash the streaming firmware.")
