"""Republishes counts, rooms, and RDIs for those who ask, by PUB."""

import time

import msgspec
import zmq

from edge.errors import RadarEdgeError
from edge.outputs.result import Result
from edge.radar import RdiFrame
from edge.rooms.state import RoomState
from edge.stream import sockets
from edge.stream.keys import KeyFolder
from edge.stream.messages import VERSION, RdiMessage, encode, topic


class Publisher:
    def __init__(self, context: zmq.Context, address: str, keys: KeyFolder | None) -> None:
        self._bind = lambda: sockets.bind(context, zmq.XPUB, address, keys, "readers")
        self._socket: zmq.Socket | None = self._bind()
        self._prefixes: tuple[bytes, ...] = ()

    def publish(self, results: list[Result]) -> None:
        if not (socket := self._with_subscribers()):
            return
        for result in results:
            sockets.send(socket, [topic("count", result.sensor), encode(result.count_message())])
            rdi_topic, arrival = topic("rdi", result.sensor), result.arrival
            if arrival and isinstance(arrival.step, RdiFrame) and rdi_topic.startswith(self._prefixes):
                # Subscribers get plain int16, however the step arrived.
                header = RdiMessage(**msgspec.structs.asdict(arrival.header))
                sockets.send(socket, [rdi_topic, encode(header), arrival.step.values.data])

    def publish_rooms(self, rooms: list[RoomState]) -> None:
        if rooms and (socket := self._with_subscribers()):
            header = {"type": "room", "version": VERSION, "utc_s": time.time()}
            for room in rooms:
                sockets.send(
                    socket, [topic("room", room.name), encode(header | msgspec.structs.asdict(room))]
                )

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
