"""The list of a stored version's files, in the format of `sha256sum`."""

from pathlib import Path

from edge.errors import RadarEdgeError
from edge.files import sha256_of
from edge.runtime.card import CARD_FILE, GRAPH_FILE, MODEL_FILES

CHECKSUMS_FILE = "SHA256SUMS"


def write_checksums(folder: Path) -> None:
    files = [folder / name for name in MODEL_FILES if (folder / name).exists()]
    lines = "".join(f"{sha256_of(file)}  {file.name}\n" for file in files)
    (folder / CHECKSUMS_FILE).write_text(lines, encoding="utf-8", newline="\n")


def listed_checksums(folder: Path) -> dict[str, str]:
    """The listed SHA-256 of each file, by name. Empty if the list is missing."""
    path = folder / CHECKSUMS_FILE
    lines = path.read_text(encoding="utf-8", errors="replace").splitlines() if path.is_file() else []
    return {name: digest for digest, _, name in (line.partition("  ") for line in lines)}


def verify_checksums(folder: Path) -> None:
    if fault := _first_fault(folder):
        raise RadarEdgeError(
            f"{folder} is damaged or half copied: {fault}. Finish the copy, or copy the version again."
        )


def _first_fault(folder: Path) -> str | None:
    listed = listed_checksums(folder)
    if not {CARD_FILE, GRAPH_FILE} <= listed.keys():
        return f"{CHECKSUMS_FILE} is missing or incomplete"
    present = {file.name for file in folder.iterdir() if file.is_file()}
    for name, digest in listed.items():
        if name not in present:
            return f"{name} is missing"
        if sha256_of(folder / name) != digest:
            return f"{name} differs from its checksum"
    return None
