"""Decides which CURVE keys may connect, and whose they are."""

import zmq
from zmq.utils import z85

from edge.stream.keys import KeyFolder
from edge.stream.sockets import receive, send


class Gatekeeper:
    """A ZAP handler (ZeroMQ RFC 27). Poll `socket`, and call `answer` when it is readable."""

    def __init__(self, context: zmq.Context, keys: KeyFolder) -> None:
        self.keys = keys
        self._owners: dict[str, dict[str, str]] = {"sensors": {}, "readers": {}}
        self.refresh()
        self.socket = context.socket(zmq.REP)
        self.socket.linger = 0
        self.socket.bind("inproc://zeromq.zap.01")

    def refresh(self) -> bool:
        """Read the folder again. True if a reader's key was revoked."""
        readers = self._owners["readers"]
        self._owners = {"sensors": self.keys.owners("sensors"), "readers": self.keys.owners("readers")}
        return bool(readers.keys() - self._owners["readers"].keys())

    def answer(self) -> None:
        if (request := receive(self.socket)) is None:
            return
        version, request_id, role, _, _, _, key = (part.bytes for part in request)
        public = z85.encode(key)
        known = public.decode() in self._owners[role.decode()]
        # Not 400: after that, ZeroMQ clients never try again, though their key may be added later.
        send(self.socket, [version, request_id, b"200" if known else b"300", b"", public, b""])

    def has_key(self, sensor: str) -> bool:
        return sensor in self._owners["sensors"].values()

    def sensor_of(self, part: zmq.Frame) -> str | None:
        """Looked up for each message, so that a revoked key stops working on an open connection."""
        return self._owners["sensors"].get(str(part.get("User-Id")))
