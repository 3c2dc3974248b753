"""Tells systemd that a loop is alive."""

import logging
import os
import socket
import time

log = logging.getLogger(__name__)


class Watchdog:
    """Does nothing unless systemd asked for it."""

    def __init__(self) -> None:
        # Popped, so that child processes do not answer for us.
        address = os.environ.pop("NOTIFY_SOCKET", "")
        self._address = "\0" + address[1:] if address.startswith("@") else address
        self._next_s = 0.0

    def beat(self) -> None:
        if not self._address or time.monotonic() < self._next_s:
            return
        self._next_s = time.monotonic() + 1
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as notifier:
            try:
                notifier.sendto(b"READY=1\nWATCHDOG=1", socket.MSG_DONTWAIT, self._address)
            except OSError as error:
                log.warning("Cannot reach systemd's watchdog: %s", error)
