"""Republishes counts, and RDIs for those who ask, by PUB."""

import time

import zmq

from edge.errors import RadarEdgeError
from edge.server.engine import Counted
from edge.server.sensor import Sensor
from edge.stream import sockets
from edge.stream.keys import KeyFolder
from edge.stream.messages import VERSION, CountMessage, encode, topic


class Publisher:
    def __init__(self, context: zmq.Context, address: str, keys: KeyFolder | None) -> None:
        self._bind = lambda: sockets.bind(context, zmq.XPUB, address, keys, "readers")
        self._socket: zmq.Socket | None = self._bind()
        self._prefixes: tuple[bytes, ...] = ()

    def publish(self, results: list[Counted]) -> None:
        if not (socket := self._with_subscribers()):
            return
        for counted in results:
            sockets.send(socket, [topic("count", counted.sensor.name), counted.encoded])
            if (rdi_topic := topic("rdi", counted.sensor.name)).startswith(self._prefixes):
                header, rdi, _ = counted.arrival
                sockets.send(socket, [rdi_topic, encode(header), rdi.values.data])

    def publish_status(self, sensor: Sensor) -> None:
        """For a count that no frame of ours carries: a silent sensor's, or one that counts by itself."""
        if not (socket := self._with_subscribers()):
            return
        status = sensor.status()
        message = CountMessage(
            version=VERSION,
            sensor=sensor.name,
            stream=sensor.stream or "",
            sequence=0,
            frame=0,
            time_s=0.0,
            utc_s=time.time(),
            count=status.count,
            occupied=status.occupied,
            confidence=status.confidence,
            reason=status.reason,
            model=status.model,
        )
        sockets.send(socket, [topic("count", sensor.name), encode(message)])

    def disconnect_all(self) -> None:
        """The only way to shut out a revoked reader. The others reconnect by themselves."""
        if self._socket:
            self._socket.close()
        self._socket, self._prefixes = None, ()

    def _with_subscribers(self) -> zmq.Socket | None:
        if self._socket is None:
            try:
                self._socket = self._bind()
            except RadarEdgeError:
                return None  # ZeroMQ frees the port in the background; the next call tries again
        while parts := sockets.receive(self._socket):
            subscribing, prefix = parts[0].bytes[:1] == b"\1", parts[0].bytes[1:]
            self._prefixes = (*set(self._prefixes) - {prefix}, *([prefix] if subscribing else []))
        return self._socket if self._prefixes else None
