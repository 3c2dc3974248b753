"""The boards that can be emulated, by name."""

from pathlib import Path

from edge.boards.emulator import Emulator
from edge.boards.infineon.sdk_emulator import InfineonSdkEmulator
from edge.boards.infineon.serial_emulator import InfineonSerialEmulator
from edge.boards.ti.dca1000_card_emulator import Network
from edge.boards.ti.dca1000_emulator import Dca1000Emulator
from edge.boards.ti.uart_emulator import TiUartEmulator
from edge.errors import RadarEdgeError
from edge.radar import ChirpProfile, FrameSource, PointProfile
from edge.recordings import FIRMWARE_CFG, read_profile
from edge.recordings.board_config import configs_in, locate_config, read_board_config
from edge.recordings.notes import open_with_notes
from edge.recordings.points.config import WALL_CONFIG, read_point_config
from edge.recordings.ti.config import TiConfig
from edge.simulation import simulate_points, simulate_room

_TI_PLATFORMS = {"iwr6843": "xWR68xx", "awr1843": "xWR18xx", "awr1642": "xWR16xx"}
_INFINEON = {"bgt60tr13c": InfineonSdkEmulator, "bgt60tr13c-serial": InfineonSerialEmulator}


def room_config(board: str) -> Path:
    """The profile in firmware_cfg for this board."""
    path = FIRMWARE_CFG / f"{board.replace('-', '_')}_room.{'json' if board in _INFINEON else 'cfg'}"
    if not path.exists():
        raise RadarEdgeError(f"firmware_cfg has no profile for the {board}. Give its .cfg with --profile.")
    return path


def feed_for(
    board: str, recording: Path | None, config: Path | None, people: int | None, seed: int
) -> tuple[FrameSource, Path]:
    """What the emulator sends, and the config that a driver needs for it."""
    if recording is None:
        config = locate_config(config or room_config(board))
        source: FrameSource = simulate_room(read_profile(config), None, seed, people)
    else:
        source = opened = open_with_notes(recording, config)
        if isinstance(opened.profile, PointProfile):
            raise RadarEdgeError(
                f"{recording} holds points, and this board sends chirps. Emulate iwr6843-uart."
            )
        own = configs_in(opened.files[0].parent)
        config = locate_config(config or (own[0] if len(own) == 1 else room_config(board)))
        if read_profile(config).describe() != source.profile.describe():
            raise RadarEdgeError(
                f"{recording} has {source.profile.describe()}, which {config} does not describe. "
                "Give the board config that it was recorded with, as --profile."
            )
    return source, config


def point_emulator(
    recording: Path | None, config: Path | None, people: int | None, seed: int
) -> tuple[TiUartEmulator, Path]:
    """A bare TI board with the firmware that the config is for, and that config."""
    config = locate_config(config or WALL_CONFIG)
    parsed = read_point_config(config)
    if recording is None:
        return TiUartEmulator(simulate_points(parsed.profile, None, seed, people), parsed), config
    opened = open_with_notes(recording)
    if isinstance(opened.profile, ChirpProfile):
        raise RadarEdgeError(f"{recording} holds chirps, and this board sends points. Emulate another board.")
    if opened.profile.describe() != parsed.profile.describe():
        raise RadarEdgeError(
            f"{recording} has {opened.profile.describe()}, which {config} does not describe. "
            "Give a .cfg whose frameCfg has that period, as --profile."
        )
    return TiUartEmulator(opened, parsed), config


def create_emulator(
    board: str, source: FrameSource, config: Path, network: Network | None = None
) -> Emulator:
    if board in _TI_PLATFORMS:
        parsed = read_board_config(config)
        coding = parsed.coding() if isinstance(parsed, TiConfig) else None
        return Dca1000Emulator(source, _TI_PLATFORMS[board], network, coding)
    if source.profile.complex_samples:
        raise RadarEdgeError("A BGT60TR13C sends real samples, and these are complex. Emulate a TI board.")
    if network not in (None, Network()):
        raise RadarEdgeError(f"The {board} sends no packets that could be lost. Omit that option.")
    return _INFINEON[board](source)
