"""Infineon's DEMO-BGT60TR13C, through the vendor's ifxradarsdk."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from edge.boards.driver import BoardError, RefusalError, Run, polls, silence_limit_s
from edge.boards.settings import InfineonSdkSettings
from edge.errors import RadarEdgeError
from edge.radar import bgt60
from edge.recordings.board_config import read_board_config
from edge.recordings.infineon.config import InfineonConfig

_READ_MS = 1000
_REMEDIES = {
    "ErrorNoDevice": "Plug the board in, and check `serial_number` or `port`.",
    "ErrorDeviceBusy": "Close Radar Fusion GUI or another radaredge.",
    "ErrorFifoOverflow": "Its link cannot keep up: lengthen the frame period, or use fewer receivers.",
    "ErrorFrameAcquisitionFailed": "Data was lost on USB: use a direct port, or lengthen the frame period.",
}


class InfineonSdkDriver:
    def __init__(self, settings: InfineonSdkSettings) -> None:
        self.settings = settings
        self.config = read_bgt60_config(settings.config, settings.board)
        self.profile = self.config.profile()

    def probe(self) -> str:
        with self._device() as device:
            self._configure(device)
        return "the board takes the config"

    def run(self, stop: threading.Event) -> Run:
        errors = _sdk("common.exceptions")
        with self._device() as device:
            self._configure(device)
            try:
                device.start_acquisition()
                yield from self._frames(device, stop)
            finally:
                with suppress(errors.GeneralError):  # an unplugged board cannot be stopped
                    device.stop_acquisition()

    def _frames(self, device: Any, stop: threading.Event) -> Run:
        timeout = _sdk("common.exceptions").ErrorTimeout
        limit_s = silence_limit_s(self.settings.silence_s, self.profile)
        period_s, index = self.profile.frame_period_s, -1
        read_ms = min(_READ_MS + round(2000 * period_s), 2**16 - 1)
        while True:
            asked_s, skipped = time.monotonic(), 0
            for _ in polls(limit_s, stop):
                try:
                    scaled = device.get_next_frame(timeout_ms=read_ms)[0]
                    break
                except timeout:
                    # The SDK has dropped what it had read of the frame, which would shift every later one.
                    device.stop_acquisition()
                    device.start_acquisition()
                    skipped = round((time.monotonic() - asked_s) / period_s)
            else:
                raise BoardError(f"The Infineon board sent no frame for {limit_s:g} s. Check its USB cable.")
            if scaled.shape != self.profile.frame_shape:
                raise RefusalError(
                    f"The board sends frames of {scaled.shape}, but {self.settings.config} describes "
                    f"{self.profile.frame_shape}. Correct the config."
                )
            # The SDK scales codes to ±1. Recordings and models use the codes.
            index += 1 + skipped
            yield index, np.rint((scaled + 1) * (bgt60.ADC_RANGE[1] / 2)).astype(np.uint16)

    @contextmanager
    def _device(self) -> Iterator[Any]:
        device_class, errors = _sdk("fmcw").DeviceFmcw, _sdk("common.exceptions")
        try:
            uuid = None if self.settings.port else self._choose(device_class.get_list())
            with device_class(uuid=uuid, port=self.settings.port) as device:
                yield device
        except errors.GeneralError as error:
            name = type(error).__name__
            remedy = _REMEDIES.get(name, "Check the board's USB cable.")
            raise BoardError(f"The Infineon board failed with {name}. {remedy}") from error

    def _choose(self, uuids: list[str]) -> str:
        wanted = self.settings.serial_number
        own = [uuid for uuid in uuids if not wanted or _bare(uuid) == _bare(wanted)]
        if len(own) == 1:
            return own[0]
        seen = ", ".join(uuids) or "none"
        if own:
            raise BoardError(
                f"Several Infineon boards are plugged in: {seen}. Choose one with `serial_number`."
            )
        named = f" with serial number {wanted}" if wanted else ""
        raise BoardError(
            f"No Infineon board{named} is plugged in and free (found: {seen}). Check its USB cable."
        )

    def _configure(self, device: Any) -> None:
        config, types, errors = self.config, _sdk("fmcw.types"), _sdk("common.exceptions")
        chirp = types.FmcwSequenceChirp(
            start_frequency_Hz=config.start_frequency_Hz,
            end_frequency_Hz=config.end_frequency_Hz,
            sample_rate_Hz=config.sample_rate_Hz,
            num_samples=config.num_samples_per_chirp,
            rx_mask=sum(1 << number - 1 for number in config.rx_antennas),
            tx_mask=1,
            tx_power_level=config.tx_power_level,
            lp_cutoff_Hz=round(config.aaf_cutoff_Hz),
            hp_cutoff_Hz=round(config.hp_cutoff_Hz),
            if_gain_dB=round(config.if_gain_dB),
        )
        sequence = types.FmcwSimpleSequenceConfig(
            frame_repetition_time_s=config.frame_repetition_time_s,
            chirp_repetition_time_s=config.chirp_repetition_time_s,
            num_chirps=config.num_chirps_per_frame,
            tdm_mimo=False,
            chirp=chirp,
        )
        try:
            device.set_acquisition_sequence(device.create_simple_sequence(sequence))
        except (errors.ErrorNoDevice, errors.ErrorCommunicationError, errors.ErrorTimeout):
            raise
        except errors.GeneralError as error:
            raise RefusalError(
                f"The board refused {self.settings.config} with {type(error).__name__}. "
                "Correct that value; radaredge doctor shows the limits."
            ) from error


def read_bgt60_config(path: Path, board: str | None = None) -> InfineonConfig:
    config = read_board_config(path, board)
    if not isinstance(config, InfineonConfig):
        raise RadarEdgeError(f"{path} is for a TI board. Start from firmware_cfg/bgt60tr13c_room.json.")
    if config.tx_antennas != (1,) or not set(config.rx_antennas) <= {1, 2, 3}:
        raise RadarEdgeError(f"{path} names antennas that a BGT60TR13C lacks. It has TX 1, and RX 1 to 3.")
    return config.on_board("BGT60TR13C")


def _sdk(module: str) -> ModuleType:
    try:
        return import_module(f"ifxradarsdk.{module}")
    except (ImportError, OSError) as error:
        raise RadarEdgeError(
            f"This board needs Infineon's ifxradarsdk 3.5 or later, which is not on PyPI ({error}). Download "
            "the Radar Development Kit from the Infineon Developer Center, and pip install the wheel in it."
        ) from error


def _bare(uuid: str) -> str:
    return uuid.replace("-", "").lower()
