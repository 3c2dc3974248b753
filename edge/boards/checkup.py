"""Checks a board, its config and its link, without starting it."""

import math
import socket
from collections.abc import Callable, Iterator

from edge.boards.infineon.serial import InfineonSerialDriver
from edge.boards.limits import Finding, bgt60_limits, serial_limits, ti_limits, within
from edge.boards.live import driver_for
from edge.boards.settings import BoardSettings, Dca1000Settings
from edge.boards.ti.dca1000 import Dca1000Driver
from edge.boards.ti.dca1000_card import RECEIVE_BUFFER_BYTES, enlarge_receive_buffer, open_card
from edge.boards.ti.uart import TiUartDriver
from edge.errors import RadarEdgeError
from edge.recordings.board_config import read_board_config
from edge.recordings.points.config import Firmware
from edge.recordings.ti.config import TiConfig

# The receive buffer must hold the stream through a stall of this long.
_STALL_S = 0.25


def attempt(name: str, check: Callable[[], str]) -> Finding:
    """`check` describes what it found, or raises with the fix."""
    try:
        return Finding(name, "ok", check())
    except RadarEdgeError as error:
        return Finding(name, "fail", str(error))


def check_board(settings: BoardSettings) -> Iterator[Finding]:
    driver = driver_for(settings)
    if isinstance(driver, TiUartDriver):
        yield from _point_findings(driver)
    elif isinstance(driver, Dca1000Driver):
        yield from (Finding("config", "warn", note) for note in driver.config.notes)
        yield from ti_limits(driver.config, driver.settings.packet_gap_us)
        yield _receive_buffer(driver)
        yield attempt("DCA1000", lambda: _ask_card(driver.settings))
    else:
        yield from bgt60_limits(driver.config)
    if isinstance(driver, InfineonSerialDriver):
        yield from serial_limits(driver.profile, driver.settings.baud)
    yield attempt("board", driver.probe)


def _point_findings(driver: TiUartDriver) -> Iterator[Finding]:
    firmware = driver.config.firmware
    yield Finding("config", "ok", f"for {firmware}, at {driver.baud} baud")
    try:
        chirps = read_board_config(driver.settings.config, driver.settings.board)
    except RadarEdgeError:  # points need no chirp that radaredge can decode
        return
    if isinstance(chirps, TiConfig):
        # TI's own People Tracking configs chirp for over half of each frame.
        findings = (
            found for found in ti_limits(chirps, 0) if found.name not in ("LVDS rate", "Ethernet rate")
        )
        yield from (found for found in findings if found.level != "warn" or firmware is Firmware.OUT_OF_BOX)


def _ask_card(settings: Dca1000Settings) -> str:
    with open_card(settings) as card:
        return f"{settings.card_address} answers {settings.host_address}, with FPGA {card.version()}"


def _receive_buffer(driver: Dca1000Driver) -> Finding:
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as udp:
        granted = enlarge_receive_buffer(udp)
    # The system's bookkeeping takes about half.
    needed = 2 * driver.layout.frame_bytes * max(2, _STALL_S / driver.profile.frame_period_s)
    fix = f"Run: sudo sysctl -w net.core.rmem_max={RECEIVE_BUFFER_BYTES}, and put that in /etc/sysctl.d."
    return within("receive buffer", granted / 2**20, (needed / 2**20, math.inf), "MiB", fix)
