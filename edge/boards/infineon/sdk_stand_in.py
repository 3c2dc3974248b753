"""The part of ifxradarsdk's interface that a driver needs, talking to the emulated board."""

import json
import math
import select
import socket
import struct
import sys
import time
from dataclasses import asdict, dataclass
from pathlib import Path
from types import ModuleType
from typing import Self

import numpy as np

_HEADER = struct.Struct("<32sI")
_REPLY_S = 10.0


class GeneralError(Exception):
    pass


_ERRORS = {
    name: type(name, (GeneralError,), {})
    for name in (
        "ErrorNoDevice",
        "ErrorDeviceBusy",
        "ErrorCommunicationError",
        "ErrorTimeout",
        "ErrorFifoOverflow",
        "ErrorFrameAcquisitionFailed",
        "ErrorFrameSizeNotSupported",
        "ErrorRfOutOfRange",
    )
}


@dataclass
class FmcwSequenceChirp:
    start_frequency_Hz: float
    end_frequency_Hz: float
    sample_rate_Hz: float
    num_samples: int
    rx_mask: int
    tx_mask: int
    tx_power_level: int
    lp_cutoff_Hz: int
    hp_cutoff_Hz: int
    if_gain_dB: int


@dataclass
class FmcwSimpleSequenceConfig:
    frame_repetition_time_s: float
    chirp_repetition_time_s: float
    num_chirps: int
    tdm_mimo: bool
    chirp: FmcwSequenceChirp


class DeviceFmcw:
    board: Path
    _unread = b""

    @classmethod
    def get_list(cls) -> list[str]:
        try:
            return [cls.board.with_suffix(".uuid").read_text()]
        except FileNotFoundError:
            return []

    def __init__(self, uuid: str | None = None, port: str | None = None) -> None:
        self._link = socket.socket(socket.AF_UNIX)
        self._link.settimeout(_REPLY_S)
        try:
            if uuid not in (None, *self.get_list()) or self._link.connect_ex(port or str(self.board)):
                raise _ERRORS["ErrorNoDevice"]
            self._receive("ok")
        except GeneralError:
            self._link.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._link.close()

    @staticmethod
    def create_simple_sequence(config: FmcwSimpleSequenceConfig) -> FmcwSimpleSequenceConfig:
        return config

    def set_acquisition_sequence(self, sequence: FmcwSimpleSequenceConfig) -> None:
        self._shape = sequence.chirp.rx_mask.bit_count(), sequence.num_chirps, sequence.chirp.num_samples
        self._call("configure", **asdict(sequence))

    def start_acquisition(self) -> None:
        self._call("start")

    def stop_acquisition(self) -> None:
        self._call("stop")
        self._unread = b""

    def get_next_frame(self, timeout_ms: int | None = None) -> list[np.ndarray]:
        """As in the SDK, frames are cut from a stream of slices, and a timeout loses those read so far."""
        expiry_s = time.monotonic() + ((timeout_ms or 0) % 2**16 or 10_000) / 1e3
        data, self._unread, size = self._unread, b"", 2 * math.prod(self._shape)
        while len(data) < size:
            if not select.select([self._link], [], [], max(0, expiry_s - time.monotonic()))[0]:
                raise _ERRORS["ErrorTimeout"]
            data += self._receive("slice")
        codes, self._unread = np.frombuffer(data[:size], "<u2").reshape(self._shape), data[size:]
        return [2 * codes.astype(np.float32) / 4095 - 1]

    def _call(self, call: str, **arguments: object) -> None:
        try:
            self._link.sendall(json.dumps({"call": call, **arguments}).encode() + b"\n")
        except OSError as error:
            raise _ERRORS["ErrorCommunicationError"] from error
        self._receive("ok")

    def _receive(self, wanted: str) -> bytes:
        while True:
            name, size = _HEADER.unpack(self._exactly(_HEADER.size))
            kind, payload = name.rstrip(b"\0").decode(), self._exactly(size)
            if kind in _ERRORS:
                raise _ERRORS[kind]
            if kind == wanted:
                return payload

    def _exactly(self, size: int) -> bytes:
        data = b""
        try:
            while len(data) < size:
                if not (piece := self._link.recv(size - len(data))):
                    raise ConnectionResetError
                data += piece
        except OSError as error:
            raise _ERRORS["ErrorCommunicationError"] from error
        return data


def pack_message(kind: str, payload: bytes = b"") -> bytes:
    return _HEADER.pack(kind.encode(), len(payload)) + payload


def install(board: Path) -> None:
    """Register the stand-in under the names of the SDK's modules."""
    DeviceFmcw.board = board
    contents: dict[str, dict[str, type]] = {
        "common": {},
        "common.exceptions": {"GeneralError": GeneralError, **_ERRORS},
        "fmcw": {"DeviceFmcw": DeviceFmcw},
        "fmcw.types": {cls.__name__: cls for cls in (FmcwSequenceChirp, FmcwSimpleSequenceConfig)},
    }
    for name, members in contents.items():
        module = sys.modules[f"ifxradarsdk.{name}"] = ModuleType(f"ifxradarsdk.{name}")
        vars(module).update(members)
