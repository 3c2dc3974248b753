"""A model for one room, from its empty room and one person."""

import logging
import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec
import torch

from edge.counting import MAX_COUNT, SHIPPED_MODEL
from edge.counting.coverage import envelope_of, shortfalls
from edge.counting.history import INPUT_SHAPE
from edge.counting.model import GRID_RECIPE
from edge.errors import RadarEdgeError
from edge.progress import progress_bar
from trainer.counting.batches import Mixing
from trainer.counting.calibrate_report import Calibration, HeldOut
from trainer.counting.calibrate_takes import Session
from trainer.counting.fitting import Lesson, fit_network
from trainer.counting.folders import Trainable, load_trainable, save_trainable
from trainer.counting.networks import CompactNetwork
from trainer.counting.pool import Pool
from trainer.counting.scenes import Scenes, simulate_scenes
from trainer.counting.superposition import Crowds
from trainer.counting.tracking import fit_confidence, opinions_on, settle_time_s
from trainer.loop import Schedule, training_device

log = logging.getLogger(__name__)

# The work at full effort.
_CROWD_STEPS = 50_000
_HELD_OUT_CROWD_STEPS = 6_000
_SCENES = 200
_EPOCHS, _BATCHES_PER_EPOCH = 10, 300
_BUDGET_S, _SCORING_S = 570.0, 60.0


@dataclass(frozen=True)
class Effort:
    """`share` scales all the work. On a slow machine, training is cut short to keep to the time."""

    share: float = 1.0
    seed: int = 0
    processes: int | None = None

    @property
    def max_seconds(self) -> float:
        return _BUDGET_S * max(1.0, self.share)

    def of(self, full: int) -> int:
        return math.ceil(full * self.share)


def calibrate_room(session: Session, current: Sequence[Path], folder: Path, effort: Effort) -> Calibration:
    """Fine-tune the first of the `current` models that covers the profile, or else train a fresh one.

    `folder` is written only if the result beats all of those that do, on held-out takes.
    """
    deadline_s = time.monotonic() + effort.max_seconds - _SCORING_S
    rivals = _rivals(session, current)
    training, held_out, cut = session.split(effort.seed)
    model = _starting_model(session, next(iter(rivals), None), effort.seed)
    _fit(model, training, effort, deadline_s, fresh=not rivals)

    log.info("Scoring on held-out takes")
    crowds = Crowds(held_out).runs(range(2, MAX_COUNT + 1), effort.of(_HELD_OUT_CROWD_STEPS), effort.seed)
    test = HeldOut(Pool(held_out.runs()), Pool(crowds))
    opinions = test.opinions(model.network)
    if not rivals:
        # Zero is withheld at start-up for as long as this network, on this profile, needs to notice someone.
        seen = [*opinions.recorded, *opinions_on(model.network, Pool(training.runs()))]
        model.tracker = msgspec.structs.replace(model.tracker, settle_s=settle_time_s(seen))
    model.tracker = fit_confidence([*opinions.recorded, *opinions.synthesised], model.tracker)
    result = Calibration(
        test.score(opinions, model.tracker),
        {
            _name(path): test.score(test.opinions(rival.network), rival.tracker)
            for path, rival in rivals.items()
        },
        cut,
        [
            _name(path)
            for path, rival in rivals.items()
            if set(session.sha256) & set(rival.training_data_sha256)
        ],
    )
    if not result.refusals():
        model.scores = result.candidate.summary()
        origin = "Fine-tuned" if rivals else "Trained"
        description = (
            f"{origin} for one room on {training.seconds(0):.0f} s of it empty and "
            f"{training.seconds(1):.0f} s of one person, with synthesised crowds and simulated scenes."
        )
        save_trainable(model, folder, folder.resolve().name, description)
    return result


def _name(model: Path) -> str:
    return "the shipped model" if model == SHIPPED_MODEL else str(model)


def _rivals(session: Session, paths: Sequence[Path]) -> dict[Path, Trainable]:
    rivals = {}
    for path in dict.fromkeys(paths):
        model = load_trainable(path)
        if misses := shortfalls(model.covers, session.profile):
            log.info("This profile is not covered by %s: %s.", _name(path), "; ".join(misses))
        elif model.network.recipe != GRID_RECIPE:
            raise RadarEdgeError(
                f"{path} holds a {model.network.kind} network, and calibration needs a compact one. "
                "Name another model, and another --out."
            )
        else:
            rivals[path] = model
    return rivals


def _starting_model(session: Session, start: Path | None, seed: int) -> Trainable:
    log.info("Starting from %s", _name(start) if start else "a fresh network")
    torch.manual_seed(seed)
    model = load_trainable(start) if start else Trainable(CompactNetwork(INPUT_SHAPE))
    model.covers = [envelope_of([session.profile])]
    model.training_data_sha256 += session.sha256
    return model


def _fit(model: Trainable, training: Session, effort: Effort, deadline_s: float, fresh: bool) -> None:
    device = training_device()
    crowds, simulated = Pool(device=device), Pool(device=device)
    crowd_steps, scenes = effort.of(_CROWD_STEPS), effort.of(_SCENES)
    with progress_bar() as bar:
        stream = simulate_scenes(Scenes([training.profile], effort.seed), range(scenes), effort.processes)
        simulated.add(run for runs in bar.track(stream, scenes, description="Simulating") for run in runs)
        task = bar.add_task("Synthesising crowds", total=crowd_steps)
        for run in Crowds(training).runs(range(MAX_COUNT + 1), crowd_steps, effort.seed):
            crowds.add([run])
            bar.advance(task, len(run))
    # The room's own data is not augmented: here the strength and range of an echo are evidence.
    sources = [
        (crowds, Mixing(pairs=2, augment=False)),
        (Pool(training.runs(), device), Mixing(pairs=1, augment=False)),
        (simulated, Mixing(pairs=1, superposed_share=0.3)),
    ]
    schedule = Schedule(
        _EPOCHS,
        effort.of(_BATCHES_PER_EPOCH),
        learning_rate=3e-3 if fresh else 1e-3,
        weight_decay=0.05,
        max_seconds=max(deadline_s - time.monotonic(), effort.max_seconds / 4),
        seed=effort.seed,
    )
    fit_network(model.network.to(device), Lesson(sources), schedule)
