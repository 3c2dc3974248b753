"""Finds and reads board configs: Infineon's JSON, TI's .cfg and mmWave Studio's JSON."""

import json
import re
from os import PathLike
from pathlib import Path

from edge.errors import RadarEdgeError
from edge.radar import ChirpProfile
from edge.recordings.infineon.config import InfineonConfig, parse_infineon_config
from edge.recordings.listing import names_in, once_a_folder
from edge.recordings.ti.cli_config import parse_cli_config
from edge.recordings.ti.config import TiConfig
from edge.recordings.ti.studio_config import parse_studio_config

BoardConfig = InfineonConfig | TiConfig
MAX_CONFIG_BYTES = 1_000_000
_SUFFIXES = (".cfg", ".json")
_CONFIG_MARK = re.compile(rb'"(device_config|mmWaveDevices|num_repetitions)"|ar1\.[A-Z]')

# Inside the package in a wheel, beside it in a checkout.
_PACKAGE = Path(__file__).parents[1]
FIRMWARE_CFG = (_PACKAGE if (_PACKAGE / "firmware_cfg").is_dir() else _PACKAGE.parent) / "firmware_cfg"


def read_profile(path: str | PathLike[str], board: str | None = None) -> ChirpProfile:
    """The chirp profile of any board config. `board`, such as IWR6843AOP, gives the antenna positions."""
    return read_board_config(path, board).profile()


def profile_of(config: BoardConfig | ChirpProfile) -> ChirpProfile:
    return config if isinstance(config, ChirpProfile) else config.profile()


def read_board_config(path: str | PathLike[str], board: str | None = None) -> BoardConfig:
    path = locate_config(Path(path))
    if not path.is_file():
        raise RadarEdgeError(
            f"{path} {'is not a file' if path.exists() else 'does not exist'}. Check the path."
        )
    try:
        config = _parse(path)
        if board:
            config = config.on_board(board)
        config.profile()
    except RadarEdgeError as error:
        raise RadarEdgeError(f"{path}: {error}") from error
    return config


def locate_config(path: Path) -> Path:
    """`firmware_cfg/NAME` means the installed profile of that name wherever there is no such file."""
    if path == Path("firmware_cfg") and not path.exists():
        return FIRMWARE_CFG
    shipped = FIRMWARE_CFG / path.name
    return shipped if path.parent.name == "firmware_cfg" and not path.exists() and shipped.is_file() else path


def is_board_config(path: Path) -> bool:
    """Whether the file is meant as one, valid or not."""
    if not path.is_file() or path.name.startswith(".") or path.stat().st_size > MAX_CONFIG_BYTES:
        return False
    suffix = path.suffix.lower()
    return suffix == ".cfg" or (suffix in (".json", ".lua") and bool(_CONFIG_MARK.search(path.read_bytes())))


@once_a_folder
def configs_in(folder: Path) -> list[Path]:
    names = [name for name in names_in(folder) if name.lower().endswith(_SUFFIXES)]
    return sorted(filter(is_board_config, map(folder.joinpath, names)))


def config_beside(path: Path) -> Path:
    found = configs_in(path.parent)
    if len(found) == 1:
        return found[0]
    beside = (
        f"several lie beside it ({', '.join(file.name for file in found[:10])})"
        if found
        else "none lies beside it"
    )
    raise RadarEdgeError(
        f"{path} does not say how it was captured. It needs a board config, and {beside}. "
        "Name the .cfg or JSON with --profile."
    )


def _parse(path: Path) -> BoardConfig:
    if path.stat().st_size > MAX_CONFIG_BYTES:
        raise RadarEdgeError(f"It is over {MAX_CONFIG_BYTES:,} bytes. Give a board's .cfg or JSON.")
    content = path.read_bytes()
    if not content.strip():
        raise RadarEdgeError("It is empty. Copy it again.")
    text = content.decode("utf-8-sig", errors="replace")
    if path.suffix.lower() == ".lua" or "ar1.ProfileConfig" in text:
        raise RadarEdgeError(
            "It is a Lua script for mmWave Studio, whose settings are known only once it has run. Run it, "
            "save the set-up with Studio's Export button, and give the *.mmwave.json."
        )
    if path.suffix.lower() != ".json" and not text.lstrip().startswith("{"):
        return parse_cli_config(text, path)
    try:
        document = json.loads(content)
        json.dumps(document, ensure_ascii=False).encode()  # the parser lets half a surrogate pair through
    except (ValueError, RecursionError) as error:
        raise RadarEdgeError(f"It is not valid JSON ({error}). Restore it from the recorder.") from error
    match document:
        case {"device_config": _} | {"sequence": _}:
            return parse_infineon_config(document)
        case {"mmWaveDevices": _}:
            return parse_studio_config(document, path)
        case {"mmWaveDeviceConfig": _}:
            raise RadarEdgeError("It is mmWave Studio's set-up file. Give the *.mmwave.json saved with it.")
    raise RadarEdgeError(
        "It is JSON, but neither Infineon's (with device_config or sequence) nor mmWave Studio's (with "
        "mmWaveDevices). Give one of those, or a .cfg with one command a line."
    )
