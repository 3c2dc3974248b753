"""A DCA1000 on loopback, with the real card's quirks."""

import random
import socket
import struct
import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass

from edge.boards.ti.dca1000_card import WIRE_TIME_US, Code
from edge.recordings.ti.reassembler import PAYLOAD_BYTES

LOOPBACK = "127.0.0.1"
_FPGA_VERSION = 0x0402
_RECORDING_FINISHED = 0x0100
_DEAF_AFTER_CONFIGURE_S = 0.05
_TAIL_DELAY_S = 2.0
_STALE_PACKETS = 20
_BURST_PACKETS = 64


@dataclass(frozen=True)
class Network:
    """The share of data packets that suffer each fault."""

    loss: float = 0.0
    duplicates: float = 0.0
    reordering: float = 0.0
    flipped_header_bits: float = 0.0
    seed: int = 0


class CardEmulator:
    """Where the real card's behaviour is not known, it takes the harder case.

    Only a reset restarts its counters, and each start first flushes packets of the run before.
    """

    def __init__(self, network: Network) -> None:
        self.network = network
        self.recording = False
        self.codes_received: set[int] = set()
        self.port, self.reply_port, self.data_port = _free_ports(3)
        self._random = random.Random(network.seed)
        self._recent: deque[bytes] = deque(maxlen=_STALE_PACKETS)
        self._deaf_until_s = self._fed_s = 0.0
        self._gap_us = 25.0

    def power_on(self) -> None:
        # It replies from another port than it listens on.
        self._listener, self._sender = _bound(self.port), _bound(0)
        self._listener.setblocking(False)
        self._recent.clear()
        self.reset()

    def power_off(self) -> None:
        self._listener.close()
        self._sender.close()
        self.recording = False

    def reset(self) -> None:
        self.recording = False
        self._two_lanes = False
        self.restart_counters()

    def restart_counters(self) -> None:
        self._sequence = self._position = 0
        self._tail = b""
        self._overtaken: list[bytes] = []

    def take_commands(self) -> None:
        if self._tail and time.monotonic() - self._fed_s > _TAIL_DELAY_S:
            self._send_data(self._tail)
            self._tail = b""
            self.report(_RECORDING_FINISHED)
        with suppress(BlockingIOError):
            request = self._listener.recv(2048)
            if len(request) < 8 or time.monotonic() < self._deaf_until_s:
                return
            head, code, length = struct.unpack_from("<3H", request)
            if head == 0xA55A and len(request) == length + 8 and request.endswith(b"\xaa\xee"):
                self.codes_received.add(code)
                self._reply(code, self._obey(code, request[6:-2]))

    def report(self, status_bits: int) -> None:
        self._reply(Code.STATUS, status_bits)

    def feed(self, data: bytes) -> None:
        """Bytes from the radar. Those that do not fill a packet wait for the next frame."""
        if not (self.recording and self._two_lanes):
            return
        data, began_s = self._tail + data, time.monotonic()
        packets = len(data) // PAYLOAD_BYTES
        for count in range(packets):
            if count % _BURST_PACKETS == 0:
                time.sleep(max(0, began_s + count * (self._gap_us + WIRE_TIME_US) / 1e6 - time.monotonic()))
            self._send_data(data[count * PAYLOAD_BYTES : (count + 1) * PAYLOAD_BYTES])
        self._tail, self._fed_s = data[packets * PAYLOAD_BYTES :], time.monotonic()

    def _obey(self, code: int, payload: bytes) -> int:
        match code, len(payload):
            case Code.RESET_FPGA, 0:
                self.reset()
            case Code.CONFIGURE_FPGA, 6:
                self._two_lanes = payload[:5] == bytes([1, 2, 1, 2, 3])
                self._deaf_until_s = time.monotonic() + _DEAF_AFTER_CONFIGURE_S
            case Code.CONFIGURE_PACKETS, 6:
                self._gap_us = struct.unpack("<3H", payload)[1] / 125
            case Code.START, 0:
                self.recording = True
                for packet in self._recent:
                    self._sender.sendto(packet, (LOOPBACK, self.data_port))
            case Code.STOP, 0:
                self.recording, self._tail = False, b""
            case Code.VERSION, 0:
                return _FPGA_VERSION
            case _ if code != Code.PING:
                return 1
        return 0

    def _reply(self, code: int, status: int) -> None:
        self._sender.sendto(struct.pack("<4H", 0xA55A, code, status, 0xEEAA), (LOOPBACK, self.reply_port))

    def _send_data(self, payload: bytes) -> None:
        self._sequence = (self._sequence + 1) % 2**32
        network, draw = self.network, self._random.random
        header = self._position << 32 | self._sequence
        if network.flipped_header_bits and draw() < network.flipped_header_bits:
            header ^= 1 << self._random.randrange(80)
        packet = header.to_bytes(10, "little") + payload
        self._position += len(payload)
        self._recent.append(packet)
        if draw() < network.loss:
            return
        if draw() < network.reordering:
            self._overtaken.append(packet)
            return
        for sent in [packet] * (1 + (draw() < network.duplicates)) + self._overtaken:
            self._sender.sendto(sent, (LOOPBACK, self.data_port))
        self._overtaken.clear()


def _bound(port: int) -> socket.socket:
    udp = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    udp.bind((LOOPBACK, port))
    return udp


def _free_ports(count: int) -> list[int]:
    sockets = [_bound(0) for _ in range(count)]
    ports = [udp.getsockname()[1] for udp in sockets]
    for udp in sockets:
        udp.close()
    return ports
