"""Sockets with bounded queues, dead-peer detection and, when there are keys, CURVE."""

import socket as stdlib_socket
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import urlsplit

import zmq

from edge.errors import RadarEdgeError
from edge.network import is_loopback
from edge.stream.keys import KeyFolder, Role
from edge.stream.messages import MAX_PAYLOAD_BYTES, Buffer

# Plain integers: combining pyzmq's enums costs more than sending a message.
_NO_WAIT, _MORE = int(zmq.DONTWAIT), int(zmq.DONTWAIT | zmq.SNDMORE)
_QUEUE_MESSAGES = 64
_WILDCARDS = {"*": "127.0.0.1", "0.0.0.0": "127.0.0.1", "[::]": "[::1]"}


def is_local(address: str) -> bool:
    parts = urlsplit(address)
    return parts.scheme != "tcp" or is_loopback(parts.hostname or "")


def bind(
    context: zmq.Context, kind: int, address: str, keys: KeyFolder | None = None, role: Role = "sensors"
) -> zmq.Socket:
    """A listening socket. With keys, only those of `role` may connect, as a `Gatekeeper` decides."""
    if keys is None and not is_local(address):
        raise RadarEdgeError(
            f"{address} is open to the network, which needs keys. Run `radaredge keys` and set `keys`, "
            "or use 127.0.0.1."
        )
    secret = keys.server_secret() if keys else None
    socket = _new_socket(context, kind, address)
    if secret:
        socket.curve_secretkey, socket.curve_server, socket.zap_domain = secret, True, role.encode()
    if kind == zmq.XPUB:
        socket.sndhwm = 4 * _QUEUE_MESSAGES  # it carries every sensor
    try:
        _refuse_taken_ipc_path(address)
        socket.bind(address.replace("//localhost:", "//127.0.0.1:"))
    except zmq.ZMQError as error:
        socket.close()
        raise RadarEdgeError(
            f"Cannot listen on {address}: {zmq.strerror(error.errno or 0)}. "
            "Stop what is using it, or choose another address."
        ) from error
    return socket


def connect(
    context: zmq.Context, kind: int, address: str, keys: KeyFolder | None, role: Role, name: str
) -> zmq.Socket:
    if keys is None and not is_local(address):
        raise RadarEdgeError(f"{address} is across the network, which needs keys. Set `keys`.")
    curve = (keys.server_public(), keys.client_secret(role, name)) if keys else None
    host, _, port = address.removeprefix("tcp://").rpartition(":")
    target = f"tcp://{_WILDCARDS[host]}:{port}" if host in _WILDCARDS else address
    socket = _new_socket(context, kind, target)
    if curve:
        socket.curve_serverkey, socket.curve_secretkey = curve
        socket.curve_publickey = zmq.curve_public(curve[1])
    # Nothing queues while the peer is away: it would be stale on arrival.
    socket.immediate = kind == zmq.DEALER
    try:
        socket.connect(target)
    except zmq.ZMQError as error:
        socket.close()
        raise RadarEdgeError(f"Cannot connect to {address}: {error}. Check the address.") from error
    return socket


def send(socket: zmq.Socket, parts: Sequence[Buffer]) -> bool:
    """False if the peer is away or its queue is full."""
    try:
        for part in parts[:-1]:
            socket.send(part, _MORE)
        socket.send(parts[-1], _NO_WAIT)
    except zmq.Again:
        return False
    return True


def receive(socket: zmq.Socket) -> list[zmq.Frame] | None:
    """The next waiting message's parts, not copied."""
    try:
        parts = [socket.recv(_NO_WAIT, copy=False)]
    except zmq.Again:
        return None
    while parts[-1].more:
        parts.append(socket.recv(_NO_WAIT, copy=False))
    return parts


def _new_socket(context: zmq.Context, kind: int, address: str) -> zmq.Socket:
    socket = context.socket(kind)
    socket.linger = 0
    socket.ipv6 = "[" in address
    socket.maxmsgsize = MAX_PAYLOAD_BYTES + 1024  # CURVE's envelope counts too
    socket.sndhwm = socket.rcvhwm = _QUEUE_MESSAGES
    socket.reconnect_ivl_max = 1000
    socket.tcp_keepalive, socket.tcp_keepalive_idle, socket.tcp_keepalive_intvl = 1, 10, 2
    socket.tcp_maxrt = 10_000
    return socket


def _refuse_taken_ipc_path(address: str) -> None:
    """ZeroMQ would silently delete whatever is there, be it a running server's socket or a user's file."""
    path = Path(address.removeprefix("ipc://"))
    if not address.startswith("ipc://") or not path.exists():
        return
    with stdlib_socket.socket(stdlib_socket.AF_UNIX) as probe:
        if not path.is_socket() or probe.connect_ex(str(path)) == 0:
            raise zmq.ZMQError(zmq.EADDRINUSE)
