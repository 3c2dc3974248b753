"""A TI radar on two pseudo-terminals, wired to a DCA1000 on loopback."""

import struct
from ipaddress import IPv4Address
from pathlib import Path

import numpy as np
from jaxtyping import Complex, Num

from edge.boards.emulator import Emulator, Terminal, adc_codes
from edge.boards.settings import Dca1000Settings
from edge.boards.ti.dca1000_card_emulator import LOOPBACK, CardEmulator, Network
from edge.boards.ti.firmware_emulator import POWER_UP_JUNK, PROMPT, DemoFirmware, RawStream
from edge.errors import RadarEdgeError
from edge.radar import FrameSource
from edge.recordings.ti.words import AntennaCoding

_POINTS_PACKET = bytes([2, 1, 4, 3, 6, 5, 8, 7]) + struct.pack("<8I", 0x03050004, 64, 0xA6843, 0, 0, 0, 0, 0)


class Dca1000Emulator(Emulator):
    def __init__(
        self,
        source: FrameSource,
        platform: str = "xWR68xx",
        network: Network | None = None,
        coding: AntennaCoding | None = None,
    ) -> None:
        if not source.profile.complex_samples:
            raise RadarEdgeError(
                "TI's demo firmware sends complex samples, and these are real. Use a TI capture."
            )
        super().__init__(source)
        self.card = CardEmulator(network or Network())
        self._platform, self._coding = platform, coding or AntennaCoding()

    @property
    def command_port(self) -> Path:
        return self.folder / "command"

    @property
    def data_port(self) -> Path:
        return self.folder / "data"

    def settings(self, config: Path) -> Dca1000Settings:
        return Dca1000Settings(
            config=config,
            port=str(self.command_port),
            card_address=IPv4Address(LOOPBACK),
            host_address=IPv4Address(LOOPBACK),
            card_port=self.card.port,
            reply_port=self.card.reply_port,
            data_port=self.card.data_port,
        )

    def reset_radar(self) -> None:
        """As its reset button does. The ports and the card stay up."""
        self._firmware = DemoFirmware(self._platform, self._start)
        # The junk waits in the firmware's line buffer, where it spoils the first command.
        self._commands.write(PROMPT.encode() + self._firmware.receive(POWER_UP_JUNK))

    def _power_on(self) -> None:
        self._commands, self._points = Terminal(self.command_port), Terminal(self.data_port)
        self.reset_radar()
        self.card.power_on()

    def _power_off(self) -> None:
        self._commands.close()
        self._points.close()
        self.card.power_off()

    def _take_commands(self) -> None:
        self._points.read()
        self.card.take_commands()
        reply = self._firmware.receive(self._commands.read())
        self.streaming &= self._firmware.running
        self._commands.write(reply)

    def _start(self, stream: RawStream) -> str | None:
        profile = self.profile
        if stream.shape != (shape := (profile.chirps * profile.tx, profile.rx, profile.samples)):
            return f"the emulator's frames have {shape} chirps, receivers and samples"
        self._stream, self._first_frame = stream, self.frames_sent
        self._start_streaming()
        return None

    def _send_frame(self, samples: Num[np.ndarray, "antenna chirp sample"]) -> None:
        self._points.write(_POINTS_PACKET.ljust(64, b"\x0f"), patience_s=0)
        if self._stream.enabled:
            channels = self._coding.encode(samples)
            self.card.feed(
                lvds_bytes(channels, self.profile.tx, self._stream.q_first, self._stream.interleaved)
            )
        if self.frames_sent + 1 - self._first_frame == self._stream.frames:
            self.streaming = False


def lvds_bytes(
    samples: Complex[np.ndarray, "antenna chirp sample"], tx: int, q_first: bool, interleaved: bool = False
) -> bytes:
    """A frame as it leaves on two lanes: chirps in firing order, and samples in pairs."""
    by_loop = samples.reshape(tx, -1, *samples.shape[1:]).transpose(2, 0, 1, 3)
    in_order = (by_loop.swapaxes(2, 3) if interleaved else by_loop).ravel()
    first, second = (in_order.imag, in_order.real) if q_first else (in_order.real, in_order.imag)
    words = np.empty((len(in_order) // 2, 4), "<i2")
    for column, values in enumerate((first[0::2], first[1::2], second[0::2], second[1::2])):
        words[:, column] = adc_codes(values, -32768, 32767)
    return words.tobytes()
