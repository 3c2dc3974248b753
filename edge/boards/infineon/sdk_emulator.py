"""A DEMO-BGT60TR13C behind a stand-in for the vendor's SDK.

The SDK's own USB protocol is not public in full, so this emulates its Python interface. Put `folder` on the
driver's PYTHONPATH, and `import ifxradarsdk` gives the stand-in, which reaches this board by a local socket.
"""

import json
import socket
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Num

from edge.boards.emulator import Emulator, adc_codes
from edge.boards.infineon.sdk_stand_in import pack_message
from edge.boards.settings import InfineonSdkSettings
from edge.radar import bgt60

UUID = "00323153-0000-4000-8000-000000000060"
_BAND_HZ = (58e9, 63.5e9)
_PACKAGE = """from pathlib import Path

from edge.boards.infineon.sdk_stand_in import install

install(Path(__file__).parents[1] / "board")
"""


class InfineonSdkEmulator(Emulator):
    """Set `next_error` to the name of one of the SDK's errors, and the next read raises it.

    Set `stall_s`, and the stream halts for that long in the middle of the next frame.
    """

    next_error: str | None = None
    stall_s = 0.0
    _unsent = b""

    def settings(self, config: Path) -> InfineonSdkSettings:
        return InfineonSdkSettings(config=config, serial_number=UUID)

    def _power_on(self) -> None:
        (self.folder / "ifxradarsdk").mkdir(exist_ok=True)
        (self.folder / "ifxradarsdk" / "__init__.py").write_text(_PACKAGE)
        (self.folder / "board.uuid").write_text(UUID)
        self._listener = socket.socket(socket.AF_UNIX)
        self._listener.bind(str(self.folder / "board"))
        self._listener.listen()
        self._listener.setblocking(False)
        self._host: socket.socket | None = None
        self._heard = b""

    def _power_off(self) -> None:
        (self.folder / "board.uuid").unlink()
        (self.folder / "board").unlink()
        self._listener.close()
        self._hang_up()

    def _take_commands(self) -> None:
        if self._host:
            try:
                self._host.setblocking(False)
                data = self._host.recv(4096)
            except BlockingIOError:
                pass
            except ConnectionError:
                self._hang_up()
            else:
                *lines, self._heard = (self._heard + data).split(b"\n")
                for line in lines:
                    self._send(self._obey(json.loads(line)))
                if not data:
                    self._hang_up()
        with suppress(BlockingIOError):
            self._greet(self._listener.accept()[0])

    def _greet(self, host: socket.socket) -> None:
        if self._host:
            with host, suppress(ConnectionError):
                host.sendall(pack_message("ErrorDeviceBusy"))
        else:
            self._host = host
            self._send("ok")

    def _obey(self, request: dict[str, Any]) -> str:
        self._unsent = b""
        if request["call"] == "start":
            self._start_streaming()
        elif request["call"] == "stop":
            self.streaming = False
        else:
            self.streaming, chirp = False, request["chirp"]
            if not _BAND_HZ[0] <= chirp["start_frequency_Hz"] < chirp["end_frequency_Hz"] <= _BAND_HZ[1]:
                return "ErrorRfOutOfRange"
            shape = chirp["rx_mask"].bit_count(), request["num_chirps"], chirp["num_samples"]
            if shape != self.profile.frame_shape:
                return "ErrorFrameSizeNotSupported"
        return "ok"

    def _send_frame(self, samples: Num[np.ndarray, "antenna chirp sample"]) -> None:
        if error := self.next_error:
            self.next_error, self.streaming = None, False
            self._send(error)
            return
        data = self._unsent + adc_codes(samples, *bgt60.ADC_RANGE).astype("<u2").tobytes()
        sent = len(data) // 2 if self.stall_s else len(data)
        self._send("slice", data[:sent])
        self._unsent, self._due_s, self.stall_s = data[sent:], self._due_s + self.stall_s, 0.0

    def _send(self, kind: str, payload: bytes = b"") -> None:
        if self._host:
            try:
                self._host.settimeout(2)
                self._host.sendall(pack_message(kind, payload))
            except (ConnectionError, TimeoutError):
                self._hang_up()

    def _hang_up(self) -> None:
        """A host that dies leaves the real board running too, until its next user configures it."""
        if self._host:
            self._host.close()
        self._host, self._heard = None, b""
