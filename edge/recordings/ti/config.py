"""A TI radar's settings, whichever file they came from, and the profile and word layout that follow."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Literal

import msgspec

from edge.errors import RadarEdgeError
from edge.radar import ChirpProfile
from edge.recordings.ti.antennas import AWR1843AOP, BOARDS, SPACING_M, Board, VirtualArray, named_boards
from edge.recordings.ti.words import AntennaCoding, WordLayout

MAX_CHIRP_INDEX = 511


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

    `bpm_chirps` are the two of them in which a pair of transmitters fires in phase and in antiphase.
    `boards` are those that the file's header and dialect allow, and `geometry` its antGeometry0, antGeometry1
    and antPhaseRot. `undecodable` says why its stream cannot be read. `commands` is empty for mmWave Studio.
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
    bpm_chirps: tuple[int, int] | None = None
    boards: Sequence[Board] = BOARDS
    geometry: Sequence[tuple[int, int, int]] = ()
    undecodable: str | None = None
    settings: CaptureSettings
    commands: Sequence[Command] = ()
    parsing_notes: Sequence[str] = ()

    @property
    def notes(self) -> list[str]:
        notes = list(self.parsing_notes)
        if self.settings.board and not self._named_boards:
            notes.append(
                f"its board={self.settings.board} is ignored, as that is no {self.band_ghz} GHz board."
            )
        if not self._array and self.fitting_boards:
            names = ", ".join(board.name for board in self.fitting_boards)
            notes.append(
                f"it fits boards whose antennas differ ({names}), so people are counted without angles. "
                "For angles, name the board with --board, or with `board:` in site.yaml."
            )
        elif not self._array:
            notes.append("its board's antennas are not known, so people are counted without angles.")
        return [f"{self.path}: {note}" for note in notes]

    def on_board(self, name: str) -> "TiConfig":
        if not self._in_band(named_boards(name)):
            raise RadarEdgeError(f"It is for {self.band_ghz} GHz, and board {name} is not. Correct either.")
        return replace(self, settings=msgspec.structs.replace(self.settings, board=name))

    def profile(self) -> ChirpProfile:
        ramp, turns = self.ramp, self._turns()
        if ramp.rate_ksps <= 0:
            raise RadarEdgeError("The sample rate is not positive. Correct it.")
        if not self.rx_mask:
            raise RadarEdgeError("It enables no receiver. Correct its channel set-up.")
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
            antenna_positions_m=self._array.positions_m if self._array else None,
        )

    def layout(self) -> WordLayout:
        if self.undecodable:
            raise RadarEdgeError(f"{self.path} {self.undecodable}")
        lanes, order = self.settings.lanes or self.lanes, self.settings.iq_order
        interleaved = self.interleaved if lanes == self.lanes else lanes == 4
        if lanes == 4 and not interleaved:
            raise RadarEdgeError(
                f"{self.path} sends on four lanes, which radaredge decodes only with interleaved receivers. "
                "Capture again with them interleaved."
            )
        q_first = order == "q_first" if order else bool(self.q_first)
        regrouped = bool(self.settings.regrouped)
        layout = WordLayout(self.profile(), 2, interleaved, q_first, regrouped, self.bits, self.coding())
        layout = layout.on_four_lanes() if lanes == 4 else layout
        if not layout.fits_frames:
            raise RadarEdgeError(
                f"{self.path} has an odd number of samples a frame, so frames end inside a group of words. "
                "Capture again with an even number of samples."
            )
        return layout

    def coding(self) -> AntennaCoding:
        return AntennaCoding(len(self._turns()), self._array.signs if self._array else (), self.bpm_chirps)

    def coding_left(self, stored: ChirpProfile) -> AntennaCoding:
        """The signs still to undo in frames that were decoded for another board, or for none."""
        turns, signs = self._turns(), self.coding().signs
        for board in BOARDS:
            if signs and board.has_transmitters(turns):
                array = board.array(turns, self.rx_mask)
                if array.positions_m == stored.antenna_positions_m:
                    return AntennaCoding(signs=tuple(map(operator.mul, signs, array.signs)))
        return AntennaCoding(signs=() if self.profile() == stored else signs)

    def how_to_set(self, name: str, value: str) -> str:
        if self.commands:
            return f"add the line '% radaredge: {name}={value}' to {self.path}"
        return f'add "radaredge": {{"{name}": "{value}"}} at the top level of {self.path}'

    def _turns(self) -> tuple[int, ...]:
        """The transmitters in firing order. A loop may run through them several times."""
        if self.bpm_chirps:
            return self._bpm_turns(*self.bpm_chirps)
        turns = tuple(dict.fromkeys(self.tx_masks))
        if len(turns) > 1 and any(mask.bit_count() != 1 for mask in turns):
            raise RadarEdgeError(
                "Some of its chirps use several transmitters at once, or none, and it does not enable BPM. "
                "Enable one transmitter a chirp (TDM), or bpmCfg."
            )
        if turns * (len(self.tx_masks) // len(turns)) != self.tx_masks:
            raise RadarEdgeError("Its transmitters fire at uneven intervals. Let them take equal turns.")
        return turns

    def _bpm_turns(self, in_phase: int, antiphase: int) -> tuple[int, ...]:
        """Once decoded, each of the two chirps holds one transmitter of the pair."""
        masks = dict(enumerate(self.tx_masks))
        pair = masks.get(in_phase, 0)
        if pair.bit_count() == 2 and masks.get(antiphase) == pair:
            masks[in_phase], masks[antiphase] = pair & -pair, pair & pair - 1
            if len(set(masks.values())) == len(masks) and all(m.bit_count() == 1 for m in masks.values()):
                return tuple(masks.values())
        raise RadarEdgeError(
            "Its bpmCfg must name two chirps of the loop that enable the same two transmitters, and any "
            "other chirp must enable a third. Correct it, or switch BPM off."
        )

    @property
    def band_ghz(self) -> int:
        return 60 if self.ramp.start_ghz < 70 else 77

    def _in_band(self, boards: Sequence[Board]) -> list[Board]:
        return [board for board in boards if board.band_ghz == self.band_ghz]

    @property
    def _named_boards(self) -> list[Board]:
        return self._in_band(named_boards(self.settings.board)) if self.settings.board else []

    @cached_property
    def fitting_boards(self) -> list[Board]:
        turns, boards = self._turns(), self._named_boards or self._in_band(self.boards)
        boards = [board for board in boards if board.has_transmitters(turns)]
        if self._named_boards and not boards:
            raise RadarEdgeError(f"It uses a transmitter that {self.settings.board} lacks. Correct either.")
        # TX1 and then TX3 is the order made for a BOOST board's row of eight. On the AOP they are a column.
        if turns[:2] == (1, 4) and len(boards) > 1:
            return [board for board in boards if board is not AWR1843AOP]
        return boards

    @cached_property
    def _array(self) -> VirtualArray | None:
        turns, boards = self._turns(), self.fitting_boards
        antennas = len(turns) * self.rx_mask.bit_count()
        if len(self.geometry) >= antennas:  # in firing order, as the firmware reads them
            rights, ups, signs = zip(*self.geometry[:antennas], strict=True)
            return VirtualArray.on_grid(list(zip(rights, ups, strict=True)), SPACING_M[self.band_ghz], signs)
        arrays = {board.array(turns, self.rx_mask) for board in boards}
        return arrays.pop() if len(arrays) == 1 else None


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


def extras_in_stream(extras: str) -> str:
    return (
        f"adds {extras} to the stream, which radaredge cannot decode. "
        "Capture plain ADC data: lvdsStreamCfg -1 0 1 0."
    )


SUBFRAMES = "It uses subframes or continuous mode, which radaredge cannot decode. Capture plain frames"
