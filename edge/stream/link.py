"""A sensor's end of the two-way socket."""

import logging
import time
from collections.abc import Iterator, Sequence

import zmq

from edge.stream import sockets
from edge.stream.keys import KeyFolder
from edge.stream.messages import Buffer, Message, MessageError, decode

log = logging.getLogger(__name__)

_RECONNECT_AFTER_S = 5.0


class Link:
    def __init__(
        self, context: zmq.Context, address: str, sensor: str, keys: KeyFolder | None = None
    ) -> None:
        self.address = address
        self.sensor = sensor
        self._connect = lambda: sockets.connect(context, zmq.DEALER, address, keys, "sensors", sensor)
        self._socket = self._connect()
        self._blocked_since_s: float | None = None
        self._warned = False

    def send(self, parts: Sequence[Buffer]) -> bool:
        if sockets.send(self._socket, parts):
            if self._warned:
                log.info("%s: connected to %s", self.sensor, self.address)
            self._blocked_since_s, self._warned = None, False
            return True
        now_s = time.monotonic()
        if self._blocked_since_s is None:
            self._blocked_since_s = now_s
        elif now_s - self._blocked_since_s > _RECONNECT_AFTER_S:
            if not self._warned:
                log.warning(
                    "%s: nothing answers at %s. Is serve up, and are the keys its own?",
                    self.sensor,
                    self.address,
                )
            # ZeroMQ gives up for good after some failed handshakes; a new socket does not.
            replacement = self._connect()
            self._socket.close()
            self._socket, self._blocked_since_s, self._warned = replacement, now_s, True
        return False

    def receive(self, wait_s: float = 0) -> Iterator[Message]:
        if wait_s:
            self._socket.poll(int(wait_s * 1000))
        while parts := sockets.receive(self._socket):
            try:
                yield decode([part.buffer for part in parts])[0]
            except MessageError as error:
                log.warning("%s: dropped a reply from %s: %s", self.sensor, self.address, error)

    def close(self) -> None:
        self._socket.close(linger=200)
