"""Finds a board's serial ports, and opens them with faults that name their fix."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager

import serial
from serial.tools import list_ports
from serial.tools.list_ports_common import ListPortInfo

from edge.boards.driver import POLL_S, BoardError

_IN_USE = "is in use. Close the other program, such as a terminal, a visualiser or another radaredge."
_OPEN_FAULTS = {
    errno.ENOENT: "does not exist. Plug the board in, or correct `port`.",
    errno.EACCES: "may not be opened by this user. Add the user to the dialout group, and log in again.",
    errno.EBUSY: _IN_USE,
    errno.EAGAIN: _IN_USE,
}
# pyserial lets termios.error through when a device vanishes.
if os.name == "posix":
    import termios

    _LINK_FAULTS: tuple[type[Exception], ...] = (OSError, termios.error)
else:
    _LINK_FAULTS = (OSError,)
_OPENING_FAULTS: tuple[type[Exception], ...] = (*_LINK_FAULTS, ValueError)


def find_ports(
    port: str | None, serial_number: str | None, usb_ids: tuple[str, ...], usb_location: str | None = None
) -> list[str]:
    """The ports of one board, lowest first. `usb_ids` are vendor:product, or the vendor alone."""
    if port:
        return [port]
    plugged = sorted(found for found in list_ports.comports() if found.vid is not None)
    if serial_number:
        own = [found for found in plugged if (found.serial_number or "").lower() == serial_number.lower()]
    else:
        own = [found for found in plugged if f"{found.vid:04x}:{found.pid:04x}".startswith(usb_ids)]
    own = [found for found in own if usb_location in (None, _socket(found))]
    if len({(found.serial_number, _socket(found)) for found in own}) == 1:
        return [found.device for found in own]
    described = (f"{p.device} (serial number {p.serial_number}, USB location {_socket(p)})" for p in plugged)
    seen = ", ".join(described) or "none"
    if len({found.serial_number for found in own}) > 1:
        raise BoardError(f"Several boards are plugged in: {seen}. Choose one with `serial_number`.")
    if own:
        raise BoardError(
            f"Several boards share a serial number: {seen}. "
            "Choose one with `port`, or a kit with `usb_location`."
        )
    wanted = f"with serial number {serial_number}" if serial_number else "of this type"
    wanted += f" at USB location {usb_location}" if usb_location else ""
    raise BoardError(
        f"No board {wanted} is plugged in (USB serial ports: {seen}). "
        "Check its cable and power, or set `port` or `serial_number`."
    )


def _socket(port: ListPortInfo) -> str:
    """Where the board is plugged in, such as 1-1.2. The rest of the location numbers its ports."""
    return (port.location or "unknown").partition(":")[0]


@contextmanager
def open_port(device: str, baud: int) -> Iterator[serial.Serial]:
    try:
        port = serial.Serial(device, baud, timeout=POLL_S, write_timeout=0.5, exclusive=True)
    except _OPENING_FAULTS as error:
        fault = _OPEN_FAULTS.get(getattr(error, "errno", 0), f"cannot be opened ({error}). Check `port`.")
        raise BoardError(f"{device} {fault}") from error
    with port:
        try:
            yield port
        except _LINK_FAULTS as error:
            raise BoardError(f"{device} was lost ({error}). Check the board's cable and power.") from error


def read_available(port: serial.Serial) -> bytes:
    """What has arrived, after a short wait if nothing has."""
    return port.read(max(1, port.in_waiting))
