"""A TI radar's settings, whichever file they came from, and the profile and word layout that follow."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import msgspec

from edge.errors import RadarEdgeError
from edge.radar import ChirpProfile
from edge.recordings.ti.words import WordLayout

MAX_CHIRP_INDEX = 511

# The receivers' spacing, and each transmitter's (horizontal, vertical) place in that unit.
_RAISED_MIDDLE = ((0, 0), (2, 1), (4, 0))
_BOARDS: dict[str, tuple[float, tuple[tuple[int, int], ...]]] = {
    "IWR6843ISK": (2.5e-3, _RAISED_MIDDLE),
    **{f"{family}WR{chip}BOOST": (1.9e-3, _RAISED_MIDDLE) for family in "AI" for chip in (1443, 1843)},
    **{f"{family}WR1642BOOST": (1.9e-3, ((0, 0), (4, 0))) for family in "AI"},
}


class CaptureSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """What TI's files leave out. Users state it in the config, so that every command sees it."""

    board: str | None = None
    iq_order: Literal["i_first", "q_first"] | None = None
    lanes: Literal[2, 4] | None = None
    regrouped: bool | None = None
    strict_loop: bool = True


@dataclass(frozen=True)
class Ramp:
    start_ghz: float
    idle_us: float
    adc_start_us: float
    end_us: float
    slope_mhz_us: float
    samples: int
    rate_ksps: float


@dataclass(frozen=True)
class Chirp:
    first: int
    last: int
    ramp_id: int
    varied: bool
    tx_mask: int


@dataclass(frozen=True)
class Command:
    """A line of a .cfg, without its comment."""

    line: int
    name: str
    arguments: tuple[str, ...]

    @property
    def text(self) -> str:
        return " ".join((self.name, *self.arguments))


@dataclass(frozen=True, kw_only=True)
class TiConfig:
    """`tx_masks` are one loop's chirps. `q_first` is None where the file does not say.

    `extras` names what the stream carries besides samples. `commands` is empty for mmWave Studio's JSON.
    """

    path: Path
    ramp: Ramp
    rx_mask: int
    tx_masks: tuple[int, ...]
    loops: int
    frames: int
    frame_period_ms: float
    complex_samples: bool
    bits: int
    lanes: int
    interleaved: bool
    q_first: bool | None
    extras: str | None
    settings: CaptureSettings
    commands: Sequence[Command] = ()
    notes: Sequence[str] = ()

    def profile(self) -> ChirpProfile:
        ramp, turns = self.ramp, self._turns()
        if ramp.rate_ksps <= 0:
            raise RadarEdgeError("The sample rate is not positive. Correct it.")
        return ChirpProfile(
            start_frequency_hz=ramp.start_ghz * 1e9 + ramp.slope_mhz_us * ramp.adc_start_us * 1e6,
            bandwidth_hz=ramp.slope_mhz_us * ramp.samples / ramp.rate_ksps * 1e9,
            sample_rate_hz=ramp.rate_ksps * 1e3,
            samples=ramp.samples,
            chirps=self.loops * len(self.tx_masks) // len(turns),
            rx=self.rx_mask.bit_count(),
            tx=len(turns),
            chirp_period_s=len(turns) * (ramp.idle_us + ramp.end_us) / 1e6,
            frame_period_s=self.frame_period_ms / 1e3,
            complex_samples=self.complex_samples,
            adc_range=(-(2 ** (self.bits - 1)), 2 ** (self.bits - 1) - 1),
            antenna_positions_m=self._antenna_positions_m(turns),
        )

    def layout(self) -> WordLayout:
        if self.extras:
            raise RadarEdgeError(
                f"{self.path} adds {self.extras} to the stream, which radaredge cannot decode. "
                "Capture plain ADC data: lvdsStreamCfg -1 0 1 0."
            )
        lanes, order = self.settings.lanes or self.lanes, self.settings.iq_order
        interleaved = self.interleaved if lanes == self.lanes else lanes == 4
        profile = self.profile()
        if lanes == 4 and not (interleaved and profile.rx == 4):
            raise RadarEdgeError(
                f"{self.path} sends on four lanes, which radaredge decodes only with four interleaved "
                "receivers. Capture again with all four, interleaved."
            )
        if profile.complex_samples and profile.antennas * profile.chirps * profile.samples % 2:
            raise RadarEdgeError(
                f"{self.path} has an odd number of samples a frame, so frames end inside a pair of words. "
                "Capture again with an even number of samples."
            )
        q_first = order == "q_first" if order else bool(self.q_first)
        return WordLayout(profile, lanes, interleaved, q_first, bool(self.settings.regrouped), self.bits)

    def how_to_set(self, name: str, value: str) -> str:
        if self.commands:
            return f"add the line '% radaredge: {name}={value}' to {self.path}"
        return f'add "radaredge": {{"{name}": "{value}"}} at the top level of {self.path}'

    def _turns(self) -> tuple[int, ...]:
        """The transmitters in firing order. A loop may run through them several times."""
        turns = tuple(dict.fromkeys(self.tx_masks))
        if len(turns) > 1 and any(mask.bit_count() != 1 for mask in turns):
            raise RadarEdgeError(
                "Its chirps mix several transmitters at once (BPM), which radaredge cannot decode. "
                "Enable one transmitter a chirp (TDM)."
            )
        if turns * (len(self.tx_masks) // len(turns)) != self.tx_masks:
            raise RadarEdgeError("Its transmitters fire at uneven intervals. Let them take equal turns.")
        return turns

    def _antenna_positions_m(self, turns: tuple[int, ...]) -> tuple[tuple[float, float], ...] | None:
        if self.settings.board is None:
            return None
        if self.settings.board.upper() not in _BOARDS:
            raise RadarEdgeError(
                f"The antennas of board {self.settings.board} are not known. "
                f"Remove the setting, or use one of {', '.join(_BOARDS)}."
            )
        spacing_m, transmitters = _BOARDS[self.settings.board.upper()]
        if not all(0 < mask < 2 ** len(transmitters) for mask in turns):
            raise RadarEdgeError(f"It uses a transmitter that {self.settings.board} lacks. Correct either.")
        return tuple(
            ((across + rx) * spacing_m, up * spacing_m)
            for across, up in (transmitters[mask.bit_length() - 1] for mask in turns)
            for rx in range(4)
            if self.rx_mask >> rx & 1
        )


def resolve_loop(
    first: int, last: int, chirps: Sequence[Chirp], ramps: dict[int, Ramp]
) -> tuple[Ramp, tuple[int, ...], list[str]]:
    """The ramp and transmitter masks of the loop from chirp `first` to `last`, and notes on it."""
    if not 0 <= first <= last <= MAX_CHIRP_INDEX:
        raise RadarEdgeError(f"Its frame runs from chirp {first} to {last}. Use 0 to {MAX_CHIRP_INDEX}.")
    indices = range(first, last + 1)
    defined = {
        i: chirp for chirp in chirps for i in range(max(chirp.first, first), min(chirp.last, last) + 1)
    }
    missing = [index for index in indices if index not in defined]
    if missing and (not defined or missing[0] < max(defined)):
        raise RadarEdgeError(f"Its frame uses chirp {missing[0]}, which it does not define. Define it.")
    loop = [defined[index] for index in sorted(defined)]
    if len({chirp.ramp_id for chirp in loop}) > 1 or any(chirp.varied for chirp in loop):
        raise RadarEdgeError(
            "Its chirps differ in frequency or timing, which radaredge cannot decode. "
            "Use one profile for all chirps, with no variations."
        )
    if loop[0].ramp_id not in ramps:
        raise RadarEdgeError(
            f"Its chirps use profile {loop[0].ramp_id}, which it does not define. Define it."
        )
    notes = []
    if missing:
        notes.append(
            f"the frame runs to chirp {last}, but chirp {missing[0]} is undefined. "
            f"A loop is read as the {len(loop)} chirps {first} to {max(defined)}."
        )
    return ramps[loop[0].ramp_id], tuple(chirp.tx_mask for chirp in loop), notes


def read_settings(values: object) -> CaptureSettings:
    try:
        return msgspec.convert(values, CaptureSettings, strict=False)
    except msgspec.ValidationError as error:
        raise RadarEdgeError(
            f"Its radaredge settings are wrong: {error}. "
            "They are board, iq_order (i_first or q_first), lanes (2 or 4), "
            "and regrouped and strict_loop (true or false)."
        ) from error


def adc_bits(code: int) -> int:
    if code not in (0, 1, 2):
        raise RadarEdgeError(f"Its ADC width is {code}. Use 0, 1 or 2, for 12, 14 or 16 bits.")
    return 12 + 2 * code


SUBFRAMES = "It uses subframes or continuous mode, which radaredge cannot decode. Capture plain frames"
BPM = (
    "It uses BPM (binary phase modulation), which radaredge cannot decode. Use one transmitter a chirp (TDM)."
)
