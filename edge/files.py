"""Writes that survive a kill or a full disk, never replace an input, and keep occupancy private."""

import hashlib
import os
import shutil
import uuid
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path

from edge.errors import RadarEdgeError

_PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".svg", ".pdf")
_SCRATCH_PREFIX = ".partial-"


def refuse_overwrite(path: Path, force: bool) -> None:
    target = _resolved(path)
    occupied = any(target.iterdir()) if target.is_dir() else target.exists()
    if occupied and not force:
        raise RadarEdgeError(f"{path} already exists. Choose another name, or pass --force to replace it.")


def refuse_inputs_as_outputs(outputs: Iterable[Path | None], *inputs: Iterable[Path | None]) -> None:
    """Raise if writing would replace a file that the command reads, by any path. --force does not allow it.

    A folder stands for every file in it. `inputs` are only gone through if an output exists.
    """
    if not (replaced := dict(_files_by_identity(outputs))):
        return
    for identity, path in _files_by_identity(chain(*inputs)):
        if output := replaced.get(identity):
            alias = "" if output == path else f" ({path})"
            raise RadarEdgeError(
                f"{output} is an input{alias}, and is never replaced. Choose another output."
            )


def check_outputs(outputs: Sequence[Path | None], force: bool, *inputs: Iterable[Path | None]) -> None:
    """Raise if an output is one of the inputs, or exists and `force` is off."""
    refuse_inputs_as_outputs(outputs, *inputs)
    for output in filter(None, outputs):
        refuse_overwrite(output, force)


def check_picture_name(path: Path) -> None:
    if path.suffix.lower() not in _PICTURE_SUFFIXES:
        raise RadarEdgeError(f"{path} names no picture format. End it in {', '.join(_PICTURE_SUFFIXES)}.")


@contextmanager
def atomic_file(path: Path, public: bool = False) -> Iterator[Path]:
    """Yield a scratch path, with the same suffix, that becomes `path` only if the block succeeds.

    Only its owner can read the file, since most show where and when people were, unless it is `public`.
    """
    if path.is_dir():
        raise RadarEdgeError(f"{path} is a folder. Give the name of a file.")
    scratch = _scratch_beside(path)
    try:
        if not public:
            scratch.touch(mode=0o600)
        yield scratch
        _flush(scratch)
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_file(path: Path, content: bytes, public: bool = False) -> None:
    with atomic_file(path, public) as scratch:
        scratch.write_bytes(content)


@contextmanager
def atomic_folder(path: Path) -> Iterator[Path]:
    """Yield a scratch folder that replaces `path`, whole, only if the block succeeds."""
    path = path.resolve()
    if Path.cwd().is_relative_to(path):
        raise RadarEdgeError(
            f"{path} holds the working folder, so it is not replaced. Name a folder inside it."
        )
    scratch = _scratch_beside(path)
    scratch.mkdir()
    try:
        yield scratch
        for file in filter(Path.is_file, scratch.rglob("*")):
            _flush(file)
        previous = path.rename(_scratch_beside(path)) if path.exists() else None
        scratch.rename(path)
        if previous:
            shutil.rmtree(previous)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def private_opener(path: str, flags: int) -> int:
    """For `open(..., opener=)`: a new file is readable by its owner only."""
    return os.open(path, flags, 0o600)


def scratch_in(folder: Path) -> Iterator[Path]:
    """The folder's unfinished files: being written now, or left by a writer that was killed."""
    return folder.glob(f"{_SCRATCH_PREFIX}*-*")


def discard_scratch(paths: Collection[Path]) -> None:
    """Remove what writers of these files left beside them when they were killed."""
    for folder in {path.parent for path in paths}:
        for scratch in scratch_in(folder):
            if folder / scratch.name.split("-", 2)[2] in paths:
                scratch.unlink(missing_ok=True)


def printable(name: str) -> str:
    """A file's name as text that JSON and UTF-8 can hold, whatever bytes it has."""
    return os.fsencode(name).decode(errors="replace")


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _resolved(path: Path) -> Path:
    """The real path, even through a missing folder as in new/../old, since a writer would make it."""
    return Path(os.path.realpath(path))


def _files_by_identity(paths: Iterable[Path | None]) -> Iterator[tuple[tuple[int, int], Path]]:
    """Each existing file's device and inode, which all of its names share, and its path as given."""
    waiting, seen = [(path, _resolved(path)) for path in dict.fromkeys(paths) if path], set()
    while waiting:
        shown, path = waiting.pop()
        with suppress(OSError):  # it is missing or out of reach, so it can be neither read nor replaced
            status = path.stat()
            if (identity := (status.st_dev, status.st_ino)) in seen:
                continue
            seen.add(identity)
            if path.is_dir():
                waiting += [(shown / entry.name, entry) for entry in path.iterdir()]
            else:
                yield identity, shown


def _scratch_beside(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.with_name(f"{_SCRATCH_PREFIX}{uuid.uuid4().hex[:8]}-{path.name}")


def _flush(path: Path) -> None:
    with path.open("rb+") as file:
        os.fsync(file.fileno())
