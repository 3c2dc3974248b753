"""Checks a fine-tuned model with the gate, and deploys it to a store if it passes."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec

from edge.runtime import ModelStore, read_card
from edge.runtime.card import write_card
from edge.sar.evaluate.scoring import score_detections
from edge.sar.scanning.detections import DEFAULT_MIN_SCORE
from edge.sar.scanning.detector import Detector, load_sar_model
from trainer import gate
from trainer.sar.data.atlas import Example
from trainer.sar.model.draws import graph_of
from trainer.sar.training import Trained
from trainer.sar.validation import match_examples

_LATENCY_ALLOWANCE = 2.0


@dataclass(frozen=True)
class GateScenes:
    """`held_out` is the site's scenes that the candidate never saw. `base` must stay as good as it was."""

    serving: Path
    held_out: Sequence[Example]
    base: Sequence[Example]
    notes: Sequence[str]


def release_candidate(
    candidate: Trained, trial: GateScenes, store: ModelStore, current: Path | None
) -> gate.Release:
    """Both models are scored as exported, by AP50. `current` is the store's version when feedback began."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch) / "candidate"
        card = candidate.export(folder)
        detectors = [Detector.of(load_sar_model(path)) for path in (trial.serving, folder)]

        def compare(examples: Sequence[Example]) -> gate.Comparison:
            before, after = (
                score_detections(match_examples(one, examples), DEFAULT_MIN_SCORE) for one in detectors
            )
            return gate.Comparison(before.ap50 or 0.0, after.ap50 or 0.0, before.targets)

        evidence = gate.GateScores(
            held_out=compare(trial.held_out),
            base=compare(trial.base),
            base_lost_before=read_card(trial.serving).scores.get(gate.BASE_LOST, 0.0),
            latency_budget_s=_LATENCY_ALLOWANCE * gate.latency_s(trial.serving),
        )
        write_card(
            folder, msgspec.structs.replace(card, scores={gate.BASE_LOST: max(0.0, evidence.base_lost)})
        )
        decision = gate.judge(folder, graph_of(candidate.network), evidence)
        notes = ["Scores are AP50, and samples are targets.", *trial.notes]
        return gate.release(store, folder, decision, notes, replacing={None: current})
