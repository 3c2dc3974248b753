"""TI's xWR6843, 1843 and 1642: set up over the command port, with samples from a DCA1000."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import replace

import numpy as np
from jaxtyping import Num
from msgspec.structs import replace as replace_struct

from edge.boards.driver import BoardError, Run, Stopped, silence_limit_s
from edge.boards.serial_ports import find_ports
from edge.boards.settings import Dca1000Settings
from edge.boards.ti.console import USB_IDS, TiConsole, check_lines, open_console
from edge.boards.ti.dca1000_card import Card, open_card
from edge.errors import RadarEdgeError
from edge.recordings.board_config import read_board_config
from edge.recordings.ti.checks import report_iq_order
from edge.recordings.ti.cli_config import leading_number
from edge.recordings.ti.config import TiConfig
from edge.recordings.ti.range_axis import RangeAxis, judge_range_axis
from edge.recordings.ti.reassembler import (
    HEADER_BYTES,
    PAYLOAD_BYTES,
    HeaderChecker,
    Packet,
    Reassembler,
    RestartDetector,
    split_packet,
)

logger = logging.getLogger(__name__)

_LOSS_REPORT_S = 30.0


class Dca1000Driver:
    def __init__(self, settings: Dca1000Settings) -> None:
        self.settings = settings
        self.config = _read_live_config(settings)
        self.layout = self.config.layout()
        self.profile = self.layout.profile
        self._unreported_notes = self.config.notes
        self._axis_is_settled = not self.profile.complex_samples

    def probe(self) -> str:
        with open_console(self._devices(), self.settings.silence_s) as console:
            return console.version()

    def run(self, stop: threading.Event) -> Run:
        for note in self._unreported_notes:
            logger.warning("note: %s", note)
        self._unreported_notes = []
        with ExitStack() as stack:
            console = stack.enter_context(open_console(self._devices(), self.settings.silence_s, stop))
            stack.callback(_attempt, console.stop_sensor)
            console.send("sensorStop")
            card = stack.enter_context(open_card(self.settings, stop))
            card.configure(self.layout.bits)
            console.send("flushCfg")
            console.configure(self.config.commands, self.config.path)
            stack.callback(_attempt, card.disarm)
            card.arm()
            console.send("sensorStart", f"{self.config.path}: ")
            for index, words in self._whole_frames(console, card, stop):
                samples = self.layout.decode(np.frombuffer(words, "<i2"))
                self._check_range_axis(samples)
                yield index, samples

    def _devices(self) -> list[str]:
        return find_ports(self.settings.port, self.settings.serial_number, USB_IDS)

    def _whole_frames(
        self, console: TiConsole, card: Card, stop: threading.Event
    ) -> Iterator[tuple[int, bytearray]]:
        limit_s = silence_limit_s(self.settings.silence_s, self.profile)
        reassembler, restarts, headers = (
            Reassembler(self.layout.frame_bytes),
            RestartDetector(),
            HeaderChecker(),
        )
        heard_s, packets, expected, lost, reported_s = time.monotonic(), 0, 0, 0, -_LOSS_REPORT_S
        while not stop.is_set():
            received = (Packet(*split_packet(data)) for data in card.receive() if len(data) > HEADER_BYTES)
            for packet in headers.check(received):
                position, payload = packet.position, packet.payload
                if restarts.restarts(position, payload):
                    if expected:
                        raise BoardError("The DCA1000 restarted its stream. Check its power supply.")
                    reassembler = Reassembler(self.layout.frame_bytes)
                packets += 1
                for index, words in reassembler.add(position, payload):
                    lost += index - expected
                    heard_s, packets, expected = time.monotonic(), 0, index + 1
                    yield index, words
            console.check_alive()
            now_s = time.monotonic()
            if now_s - heard_s > limit_s:
                raise self._no_frames(packets, limit_s)
            if lost and now_s - reported_s > _LOSS_REPORT_S:
                logger.warning("%d frames lost packets and were dropped. Run radaredge doctor.", lost)
                lost, reported_s = 0, now_s
        raise Stopped

    def _no_frames(self, packets: int, limit_s: float) -> BoardError:
        if packets * PAYLOAD_BYTES > self.layout.frame_bytes:
            return BoardError(
                f"The DCA1000's packets made no whole frame for {limit_s:g} s. Check the radar's power and "
                "the Ethernet link, raise `packet_gap_us`, and run radaredge doctor."
            )
        return BoardError(
            f"The DCA1000 answers, but sent no samples for {limit_s:g} s. Check the ribbon cable, "
            f"the radar's power, and that the firewall lets UDP in on port {self.settings.data_port}."
        )

    def _check_range_axis(self, samples: Num[np.ndarray, "antenna chirp sample"]) -> None:
        """The order cannot change while the config stays, so one clear frame settles it."""
        if not self._axis_is_settled:
            axis = judge_range_axis(samples, self.profile.max_range_m)
            for note in report_iq_order(axis, "the board", self.config):
                logger.warning(note)
            self._axis_is_settled = axis is not RangeAxis.UNCLEAR


def _read_live_config(settings: Dca1000Settings) -> TiConfig:
    config, path = read_board_config(settings.config, settings.board), settings.config
    if not isinstance(config, TiConfig) or not config.commands:
        raise RadarEdgeError(
            f"{path} is not a TI .cfg, which a live board needs. Start from one in firmware_cfg."
        )
    if (config.settings.lanes or config.lanes) == 4:
        raise RadarEdgeError(
            f"{path} is for an xWR1443, whose demo firmware cannot stream raw samples. "
            "Record with mmWave Studio, and replay the capture."
        )
    latest = {command.name: command for command in config.commands}
    # Firmware made for raw capture has setProfileCfg in place of lvdsStreamCfg.
    if stream := latest.get("lvdsStreamCfg"):
        streams, where = leading_number(stream.arguments[2]) == 1, f"{path} line {stream.line}"
    else:
        streams, where = "setProfileCfg" in latest and "ADC" in latest["setProfileCfg"].arguments, str(path)
    if not streams:
        raise RadarEdgeError(
            f"{where} leaves raw streaming off, so the DCA1000 would get nothing. "
            "Use 'lvdsStreamCfg -1 0 1 0', with the mmWave SDK's demo firmware."
        )
    check_lines(config.commands, path)
    # Regrouping is done by TI's recorder, never by the card.
    return replace(config, settings=replace_struct(config.settings, regrouped=False))


def _attempt(stop_device: Callable[[], None]) -> None:
    """A device that has gone cannot be stopped, and that must not hide why the run ended."""
    try:
        stop_device()
    except (BoardError, OSError) as error:
        logger.debug("Could not stop: %s", error)
