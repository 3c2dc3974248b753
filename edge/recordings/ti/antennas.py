"""The antenna arrays of TI's boards, and which boards a config fits."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from edge.errors import RadarEdgeError

# (right, up) as the sensor sees it, in antenna spacings. TI's antGeometry0 and antGeometry1 count this way.
Offset = tuple[int, int]
# By band in GHz: about half a wavelength.
SPACING_M = {60: 2.5e-3, 77: 1.9e-3}


@dataclass(frozen=True)
class VirtualArray:
    """TX-major, and relative to the first antenna. A sign is -1 where an antenna is fed in antiphase."""

    positions_m: tuple[tuple[float, float], ...]
    signs: tuple[int, ...]

    @classmethod
    def on_grid(cls, offsets: Sequence[Offset], spacing_m: float, signs: Sequence[int]) -> "VirtualArray":
        first_right, first_up = offsets[0]
        return cls(
            tuple(((right - first_right) * spacing_m, (up - first_up) * spacing_m) for right, up in offsets),
            tuple(sign * signs[0] for sign in signs),
        )


@dataclass(frozen=True)
class Board:
    name: str
    family: str
    transmitters: tuple[Offset, ...]
    receivers: tuple[Offset, ...] = ((0, 0), (-1, 0), (-2, 0), (-3, 0))
    receiver_signs: tuple[int, ...] = (1, 1, 1, 1)

    @property
    def band_ghz(self) -> int:
        return 60 if self.family == "68" else 77

    def has_transmitters(self, tx_masks: Sequence[int]) -> bool:
        return all(0 < mask < 2 ** len(self.transmitters) for mask in tx_masks)

    def array(self, tx_masks: Sequence[int], rx_mask: int) -> VirtualArray:
        """Each mask is one transmitter's turn."""
        transmitters = [self.transmitters[mask.bit_length() - 1] for mask in tx_masks]
        enabled = [rx for rx in range(4) if rx_mask >> rx & 1]
        offsets = [
            (right + self.receivers[rx][0], up + self.receivers[rx][1])
            for right, up in transmitters
            for rx in enabled
        ]
        signs = [self.receiver_signs[rx] for rx in enabled] * len(transmitters)
        return VirtualArray.on_grid(offsets, SPACING_M[self.band_ghz], signs)


_RAISED_MIDDLE = ((0, 0), (-2, 1), (-4, 0))
AWR1843AOP = Board("AWR1843AOP", "18", ((0, 0), (0, -1), (0, -2)), ((0, 0), (1, 0), (2, 0), (3, 0)))
BOARDS = (
    Board("IWR6843ISK", "68", _RAISED_MIDDLE),
    Board(
        "IWR6843AOP",
        "68",
        transmitters=((0, 0), (-2, -2), (0, -2)),
        receivers=((-1, -1), (-1, 0), (0, -1), (0, 0)),
        receiver_signs=(1, -1, 1, -1),
    ),
    Board(
        "IWR6843ISK-ODS",
        "68",
        transmitters=((0, 0), (-2, 0), (-2, -2)),
        receivers=((0, 0), (0, -1), (-1, -1), (-1, 0)),
        receiver_signs=(1, -1, -1, 1),
    ),
    Board("IWR1443BOOST", "14", _RAISED_MIDDLE),
    Board("IWR1642BOOST", "16", ((0, 0), (-4, 0))),
    Board("IWR1843BOOST", "18", _RAISED_MIDDLE),
    AWR1843AOP,
)
_NAME = re.compile(r"(?:[AIX]WR)?(?:(\d\d)(?:4[23]|XX))?(BOOST|ISK)?(AOP|ODS)?(?:EVM)?")
_SAME_ANTENNAS = {"12": "14", "64": "68"}


def boards_called(name: str) -> list[Board]:
    """The boards that a name such as IWR6843AOPEVM, awr1843 or xWR68xx can mean."""
    match = _NAME.fullmatch(re.sub(r"[\W_]", "", name.upper()))
    if not match or not any(match.groups()):
        return []
    family, carrier, antenna = match.groups()
    boards = [board for board in BOARDS if _SAME_ANTENNAS.get(family, family) in (None, board.family)]
    if antenna or carrier:
        return [board for board in boards if board.name.endswith(antenna or carrier)]
    # TI's tools add AOP to the name for the package with its own antennas, but have no name for the ODS.
    return [board for board in boards if board is not AWR1843AOP]


def named_boards(name: str) -> list[Board]:
    if boards := boards_called(name):
        return boards
    raise RadarEdgeError(
        f"The antennas of board {name} are not known. Name one of {', '.join(b.name for b in BOARDS)} "
        "(AWR for IWR is fine), or none to count without angles."
    )
