"""Reads what serve publishes."""

from pathlib import Path
from typing import Self

import zmq

from edge.radar import RdiFrame
from edge.stream import sockets
from edge.stream.keys import KeyFolder
from edge.stream.messages import CountMessage, RdiMessage, decode, topic


class Subscriber:
    """Receives what serve publishes from now on. `reader` names its key in the folder `keys`."""

    def __init__(self, address: str, keys: Path | str | None = None, reader: str = "") -> None:
        folder = KeyFolder(Path(keys)) if keys else None
        self._socket = sockets.connect(zmq.Context.instance(), zmq.SUB, address, folder, "readers", reader)

    def follow_counts(self, sensor: str | None = None) -> Self:
        self._socket.subscribe(topic("count", sensor))
        return self

    def follow_rdis(self, sensor: str | None = None) -> Self:
        self._socket.subscribe(topic("rdi", sensor))
        return self

    def receive(self, timeout_s: float) -> CountMessage | tuple[RdiMessage, RdiFrame] | None:
        if not self._socket.poll(int(timeout_s * 1000)):
            return None
        message, payload = decode(self._socket.recv_multipart()[1:])
        if isinstance(message, RdiMessage):
            return message, message.unpack(payload)
        return message if isinstance(message, CountMessage) else None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._socket.close()
