"""The DCA1000's two UDP channels: commands and samples."""

import errno
import select
import socket
import struct
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum

from edge.boards.driver import POLL_S, BoardError, polls
from edge.boards.settings import Dca1000Settings

RECEIVE_BUFFER_BYTES = 2**27
# A packet takes this long to send, besides the gap after it.
WIRE_TIME_US = 11.5
_HEAD, _TAIL = 0xA55A, 0xEEAA
_REPLY = struct.Struct("<4H")
_PACKET_BYTES = 1470
_RESEND_S = 0.25
_BATCH_PACKETS = 512
# Status bits after which the byte count no longer tells where frames begin.
_OVERFLOWS = {7: "memory", 9: "LVDS buffer"}


class Code(IntEnum):
    RESET_FPGA = 0x01
    CONFIGURE_FPGA = 0x03
    START = 0x05
    STOP = 0x06
    PING = 0x09
    STATUS = 0x0A
    CONFIGURE_PACKETS = 0x0B
    VERSION = 0x0E


class Card:
    def __init__(
        self,
        settings: Dca1000Settings,
        commands: socket.socket,
        data: socket.socket,
        stop: threading.Event | None,
    ) -> None:
        self._settings, self._commands, self._data, self._stop = settings, commands, data, stop
        self._address = str(settings.card_address)

    def version(self) -> str:
        status = self._request(Code.VERSION)
        return f"{status & 0x7F}.{status >> 7 & 0x7F}"

    def configure(self, bits: int) -> None:
        """For two lanes. Also ends a recording left running, and restarts the card's counters."""
        self._request(Code.PING)
        self._request(Code.STOP)
        self._order(Code.RESET_FPGA)
        self._order(Code.CONFIGURE_FPGA, bytes([1, 2, 1, 2, bits // 2 - 5, 30]))
        self._request(Code.PING)  # repeated until the card listens again
        gap_ticks = round(self._settings.packet_gap_us * 125)
        self._order(Code.CONFIGURE_PACKETS, struct.pack("<3H", _PACKET_BYTES, gap_ticks, 0))

    def arm(self) -> None:
        self._order(Code.START)
        for _ in polls(2 * POLL_S, self._stop):  # until the radar starts, any packet is from an earlier run
            list(self.receive())

    def disarm(self) -> None:
        self._stop = None
        self._request(Code.STOP, timeout_s=2 * _RESEND_S)

    def receive(self) -> Iterator[memoryview]:
        """The data packets that are waiting, or that come within a moment."""
        with self._faults():
            readable = select.select([self._data, self._commands], [], [], POLL_S)[0]
            if self._commands in readable and (reply := self._reply()) and reply[0] == Code.STATUS:
                for bit, store in _OVERFLOWS.items():
                    if reply[1] >> bit & 1:
                        raise BoardError(f"The DCA1000's {store} overflowed. Lower `packet_gap_us`.")
            receive = self._data.recvfrom
            try:
                for _ in range(_BATCH_PACKETS):
                    packet, (sender, _) = receive(2048)
                    if sender == self._address:
                        yield memoryview(packet)
            except BlockingIOError:
                time.sleep(0.001)  # lets packets gather: waking for each costs more than reading it

    def _order(self, code: Code, payload: bytes = b"") -> None:
        if self._request(code, payload):
            raise BoardError(
                f"The DCA1000 refused {code.name}. Set its switch SW2.5 to SW_CONFIG, and power-cycle it."
            )

    def _request(self, code: Code, payload: bytes = b"", timeout_s: float | None = None) -> int:
        message = struct.pack("<3H", _HEAD, code, len(payload)) + payload + struct.pack("<H", _TAIL)
        with self._faults():
            for _ in polls(timeout_s or self._settings.silence_s):
                self._commands.sendto(message, (self._address, self._settings.card_port))
                for _ in polls(_RESEND_S, self._stop):
                    ready = select.select([self._commands], [], [], POLL_S)[0]
                    if ready and (reply := self._reply()) and reply[0] == code:
                        return reply[1]
        raise BoardError(
            f"The DCA1000 at {self._address}:{self._settings.card_port} does not answer. Check its power and "
            f"Ethernet cable, and that the firewall lets UDP in on port {self._settings.reply_port}."
        )

    def _reply(self) -> tuple[int, int] | None:
        # The card replies from another port than it listens on, so the socket cannot be connected.
        message, (sender, _) = self._commands.recvfrom(2048)
        if sender != self._address or len(message) != _REPLY.size:
            return None
        head, code, status, tail = _REPLY.unpack(message)
        return (code, status) if (head, tail) == (_HEAD, _TAIL) else None

    @contextmanager
    def _faults(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise BoardError(
                f"The link to the DCA1000 at {self._address} failed ({error}). Check its Ethernet cable."
            ) from error


@contextmanager
def open_card(settings: Dca1000Settings, stop: threading.Event | None = None) -> Iterator[Card]:
    with (
        _listen(settings, settings.reply_port) as commands,
        _listen(settings, settings.data_port) as data,
    ):
        enlarge_receive_buffer(data)
        yield Card(settings, commands, data, stop)


def enlarge_receive_buffer(udp: socket.socket) -> int:
    """The size that the system granted. Linux caps a request silently; macOS refuses it."""
    size = RECEIVE_BUFFER_BYTES
    while size > udp.getsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF):
        try:
            udp.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, size)
            break
        except OSError:
            size //= 2
    return udp.getsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF)


def _listen(settings: Dca1000Settings, port: int) -> socket.socket:
    host = str(settings.host_address)
    udp = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    try:
        udp.bind((host, port))
    except OSError as error:
        udp.close()
        if error.errno == errno.EADDRNOTAVAIL:
            raise BoardError(
                f"This machine has no address {host}, to which the DCA1000 sends. Plug the card in and give "
                f"its interface that address: sudo ip address add {host}/24 dev INTERFACE."
            ) from error
        raise BoardError(
            f"UDP port {host}:{port} cannot be opened ({error.strerror}). "
            "Close mmWave Studio, TI's recorder or another radaredge."
        ) from error
    udp.setblocking(False)
    return udp
