"""Copies a model into a store's version: a new one, or a damaged one that was made from the same model."""

import shutil
from contextlib import suppress
from pathlib import Path

from edge.errors import RadarEdgeError
from edge.files import sha256_of
from edge.runtime.card import CARD_FILE, MODEL_FILES, WEIGHTS_FILE, ModelCard, read_card
from edge.runtime.checksums import listed_checksums, verify_checksums, write_checksums
from edge.runtime.weights import check_weights


def copy_model(model: Path, version: Path) -> None:
    """Copy the files that differ. Checksums come last, so an interrupted copy is refused and can be rerun."""
    for name in MODEL_FILES:
        if _sha256(model / name) not in (None, _sha256(version / name)):
            shutil.copyfile(model / name, version / name)
    write_checksums(version)


def match_or_repair(version: Path, model: Path, card: ModelCard) -> bool:
    """Whether the version holds this model, after a repair if it needed one."""
    if not _was_made_from(version, model, card):
        return False
    stored, given = _sha256(version / WEIGHTS_FILE), _sha256(model / WEIGHTS_FILE)
    if stored:
        with suppress(RadarEdgeError):
            verify_checksums(version)
            check_weights(version, card)  # release 0.1.0 stored weights that were cut off
            return given in (stored, None)
        if not given:
            return False  # new checksums would vouch for weights that may be damaged
    copy_model(model, version)
    return True


def _was_made_from(version: Path, model: Path, card: ModelCard) -> bool:
    with suppress(RadarEdgeError):
        if read_card(version) == card:
            return True
    return listed_checksums(version).get(CARD_FILE) == sha256_of(model / CARD_FILE)


def _sha256(path: Path) -> str | None:
    return sha256_of(path) if path.is_file() else None
