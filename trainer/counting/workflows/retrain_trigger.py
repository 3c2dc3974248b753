"""Whether anything was labelled since the last retraining, without loading torch."""

import hashlib
from pathlib import Path

from edge.files import atomic_file
from trainer.counting.workflows.retrain_data import Site

_FILE = "last-retrain.sha256"


def fingerprint(site: Site) -> str:
    """Changes with the labels that could be trained on, and with the frames that they cover."""
    facts: list[object] = [sorted(site.only)]
    for recording in site.recordings:
        facts += [
            recording.sha256(),
            [(each.count, each.start_s, each.end_s, each.group) for each in recording.labels],
        ]
    if survey := site.survey:
        sensors = sorted(site.only or site.sensors)
        facts += [
            label for label in survey.labels if label.sensor in sensors and survey.status(label) == "usable"
        ]
        facts += [info.id for sensor in sensors for info in survey.trainable(sensor)]
    return hashlib.sha256(repr(facts).encode()).hexdigest()


def was_tried(store: Path, digest: str) -> bool:
    return (store / _FILE).is_file() and (store / _FILE).read_bytes().strip() == digest.encode()


def note_tried(store: Path, digest: str) -> None:
    with atomic_file(store / _FILE, public=True) as scratch:
        scratch.write_text(f"{digest}\n", encoding="ascii")
