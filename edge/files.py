"""Writes that survive a kill or a full disk, and never clobber by accident."""

import hashlib
import os
import shutil
import uuid
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from edge.errors import RadarEdgeError

_PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".svg", ".pdf")
_SCRATCH_PREFIX = ".partial-"


def refuse_overwrite(path: Path, force: bool) -> None:
    occupied = any(path.iterdir()) if path.is_dir() else path.exists()
    if occupied and not force:
        raise RadarEdgeError(f"{path} already exists. Choose another name, or pass --force to replace it.")


def check_picture_name(path: Path) -> None:
    if path.suffix.lower() not in _PICTURE_SUFFIXES:
        raise RadarEdgeError(f"{path} names no picture format. End it in {', '.join(_PICTURE_SUFFIXES)}.")


@contextmanager
def atomic_file(path: Path, private: bool = False) -> Iterator[Path]:
    """Yield a scratch path, with the same suffix, that becomes `path` only if the block succeeds.

    Only its owner can read a `private` file. That is for anything that shows where and when people were.
    """
    if path.is_dir():
        raise RadarEdgeError(f"{path} is a folder. Give the name of a file.")
    scratch = _scratch_beside(path)
    try:
        if private:
            scratch.touch(mode=0o600)
        yield scratch
        _flush(scratch)
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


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
    """What is being written there, or was left by a writer that was killed."""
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


def _scratch_beside(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.with_name(f"{_SCRATCH_PREFIX}{uuid.uuid4().hex[:8]}-{path.name}")


def _flush(path: Path) -> None:
    with path.open("rb+") as file:
        os.fsync(file.fileno())
