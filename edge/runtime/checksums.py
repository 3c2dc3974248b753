"""The list of a stored version's files, in the format of `sha256sum`."""

from pathlib import Path

from edge.errors import RadarEdgeError
from edge.files import sha256_of
from edge.runtime.card import CARD_FILE, GRAPH_FILE

CHECKSUMS_FILE = "SHA256SUMS"
_LAST_FILE = GRAPH_FILE  # listed last, so that a list cut off at a line's end is noticed too


def write_checksums(folder: Path) -> None:
    files = sorted(folder.iterdir(), key=lambda file: (file.name == _LAST_FILE, file.name))
    lines = "".join(f"{sha256_of(file)}  {file.name}\n" for file in files)
    (folder / CHECKSUMS_FILE).write_text(lines, encoding="utf-8", newline="\n")


def verify_checksums(folder: Path) -> None:
    if fault := _first_fault(folder):
        raise RadarEdgeError(
            f"{folder} is damaged or half copied: {fault}. Finish the copy, or copy the version again."
        )


def _first_fault(folder: Path) -> str | None:
    if not (folder / CHECKSUMS_FILE).is_file():
        return f"{CHECKSUMS_FILE} is missing"
    lines = (folder / CHECKSUMS_FILE).read_text(encoding="utf-8", errors="replace").splitlines()
    listed = {name: digest for digest, _, name in (line.partition("  ") for line in lines)}
    if not {CARD_FILE, _LAST_FILE} <= listed.keys():
        return f"{CHECKSUMS_FILE} is incomplete"
    present = {file.name for file in folder.iterdir() if file.is_file()}
    for name, digest in listed.items():
        if name not in present:
            return f"{name} is missing"
        if sha256_of(folder / name) != digest:
            return f"{name} differs from its checksum"
    return None
