"""Checks a fine-tuned model with the gate, and deploys it to a store if it passes."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec

from edge.runtime import ModelStore, read_card
from edge.runtime.card import write_card
from edge.sar.evaluate.scoring import Matches, score_detections
from edge.sar.scanning.detections import DEFAULT_MIN_SCORE
from edge.sar.scanning.detector import Detector, load_sar_model
from trainer import gate
from trainer.sar.data.atlas import Example
from trainer.sar.model.draws import graph_of
from trainer.sar.training import Trained
from trainer.sar.validation import match_examples

GATE_SHARE = 0.2
_LATENCY_ALLOWANCE = 2.0
_SCORES_NOTE = (
    "A held-out sample is a target to find or a false alarm to avoid. The base set's score is AP50."
)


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
    """Both models are scored as exported. `current` is the store's version when feedback began."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch) / "candidate"
        card = candidate.export(folder)
        detectors = [Detector.of(load_sar_model(path)) for path in (trial.serving, folder)]
        held_out, base = (
            [match_examples(one, examples) for one in detectors] for examples in (trial.held_out, trial.base)
        )
        before, after = (score_detections(matches, DEFAULT_MIN_SCORE) for matches in base)
        evidence = gate.GateScores(
            held_out=gate.Comparison.of(_units(trial.held_out, *held_out)),
            base=gate.Comparison(before.ap50 or 0.0, after.ap50 or 0.0, before.targets),
            base_lost_before=read_card(trial.serving).scores.get(gate.BASE_LOST, 0.0),
            latency_budget_s=_LATENCY_ALLOWANCE * gate.latency_s(trial.serving),
        )
        write_card(
            folder, msgspec.structs.replace(card, scores={gate.BASE_LOST: max(0.0, evidence.base_lost)})
        )
        old, new = (score_detections(matches, DEFAULT_MIN_SCORE).hits for matches in held_out)
        recall = gate.Check("Finds as many held-out targets", f"{old} → {new}", new >= old)
        decision = gate.Decision([*gate.judge(folder, graph_of(candidate.network), evidence).checks, recall])
        return gate.release(store, folder, decision, [_SCORES_NOTE, *trial.notes], replacing={None: current})


def _units(
    examples: Sequence[Example], serving: Sequence[Matches], candidate: Sequence[Matches]
) -> list[gate.Unit]:
    """One for each distinct scene, because the errors in a scene go together."""
    scenes = {example.group: pair for example, *pair in zip(examples, serving, candidate, strict=True)}
    units = []
    for pair in scenes.values():
        scores = [score_detections([matches], DEFAULT_MIN_SCORE) for matches in pair]
        alarms = max(one.false_alarms for one in scores)
        right = (one.hits + alarms - one.false_alarms for one in scores)
        units.append(gate.Unit(scores[0].targets + alarms, *right))
    return units
