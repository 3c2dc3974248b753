"""A model for one room, from its empty room and one person."""

import logging
import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import msgspec
import torch

from edge.counting import MAX_COUNT, SHIPPED_MODEL
from edge.counting.classifier.history import INPUT_SHAPE
from edge.counting.coverage import envelope_of, shortfalls
from edge.counting.details import GRID_RECIPE
from edge.errors import RadarEdgeError
from edge.progress import progress_bar
from trainer.counting.augment.superposition import Crowds
from trainer.counting.data.batches import Mixing
from trainer.counting.data.pool import Pool
from trainer.counting.data.scene_feed import scene_runs
from trainer.counting.data.scenes import Scenes
from trainer.counting.model.fitting import Lesson, blend, fit_network, weights_of
from trainer.counting.model.folders import Trainable, load_trainable, save_trainable
from trainer.counting.model.networks import CompactNetwork
from trainer.counting.model.tracking import fit_confidence, opinions_on, settle_time_s
from trainer.counting.workflows.calibrate_report import MAX_RECORDED_LOSS, Calibration, HeldOut
from trainer.counting.workflows.calibrate_takes import Session
from trainer.loop import Schedule, training_device

log = logging.getLogger(__name__)

# The work for each second of one person, up to a limit: more passes over few frames only learn them by heart.
_CROWD_STEPS, _SCENES, _BATCHES = 120, 1.5, 5
_WORK_S = (100.0, 300.0)
_EPOCHS = 5
# Once the model is scored, it also learns from the held-out takes: each way of moving that it sees counts.
_FINAL_SHARE = 0.5
_FRESH_RATE, _FINE_RATE = 8e-3, 2e-3
# Sums are not quite crowds, and weights that stop short of the tuned ones keep what was known of real ones.
_KEPT_SHARE = 0.7
_BUDGET_S = 520.0
_START_UPS = 20
_HELD_OUT_CROWD_STEPS = 6_000


@dataclass(frozen=True)
class Effort:
    """`share` scales all the work. On a slow machine, training is cut short to keep to the time."""

    share: float = 1.0
    seed: int = 0
    processes: int | None = None


def calibrate_room(session: Session, current: Sequence[Path], folder: Path, effort: Effort) -> Calibration:
    """Fine-tune the first of the `current` models that covers the profile, or else train a fresh one.

    `folder` is written only if the result beats all of those that do, on held-out takes.
    """
    started_s, budget_s = time.monotonic(), _BUDGET_S * max(1.0, effort.share)
    rivals = _rivals(session, current)
    training, held_out, cut = session.split(effort.seed)
    model = _starting_model(session, next(iter(rivals), None), effort.seed)
    work = effort.share * min(max(training.seconds(1), _WORK_S[0]), _WORK_S[1])
    scenes, indices = Scenes([session.profile], effort.seed), range(math.ceil(work * _SCENES))
    simulated = Pool(scene_runs(scenes, indices, effort.processes), training_device())
    rate, kept_share = (_FINE_RATE, _KEPT_SHARE) if rivals else (_FRESH_RATE, 1.0)
    start = weights_of(model.network)
    _fit(model, training, simulated, _Stage(work, rate, effort.seed, started_s + 0.6 * budget_s))
    tuned = weights_of(model.network)
    blend(model.network, start, tuned, kept_share)

    log.info("Scoring on held-out takes")
    steps = math.ceil(effort.share * _HELD_OUT_CROWD_STEPS)
    test = HeldOut(
        Pool(held_out.runs()), Pool(Crowds(held_out).runs(range(2, MAX_COUNT + 1), steps, effort.seed))
    )
    opinions = test.opinions(model.network)
    # Rooms mostly hold few people. Fitted to crowds alone, the confidence would be far too low there.
    repeats = math.ceil(2 * len(test.synthesised) / len(test.recorded))
    model.tracker = fit_confidence([*opinions.recorded] * repeats + [*opinions.synthesised], model.tracker)
    result = Calibration(
        test.score(opinions, model.tracker),
        {_name(path): test.score(test.opinions(each.network), each.tracker) for path, each in rivals.items()},
        cut,
        [
            _name(path)
            for path, each in rivals.items()
            if set(session.sha256) & set(each.training_data_sha256)
        ],
    )
    if result.refusals():
        return result

    log.info("Finishing on all takes")
    model.network.load_state_dict(tuned)
    _fit(
        model,
        session,
        simulated,
        _Stage(work * _FINAL_SHARE, rate / 2, effort.seed + 1, started_s + budget_s),
    )
    blend(model.network, start, weights_of(model.network), kept_share)
    model.scores = result.candidate.summary()
    finished = test.score(test.opinions(model.network), model.tracker).summary()
    if finished["held_out_recorded"] < model.scores["held_out_recorded"] - MAX_RECORDED_LOSS:
        log.info("That made it worse, so the tested weights are kept")
        blend(model.network, start, tuned, kept_share)
    if not rivals and sum(take.rdis[0].micro_frames == 1 for take in session.of_count(1)) >= _START_UPS:
        # Zero is withheld at start-up, for the longest wait unless many start-ups show that less will do.
        settle_s = settle_time_s([*opinions.recorded, *opinions_on(model.network, Pool(training.runs()))])
        model.tracker = msgspec.structs.replace(model.tracker, settle_s=settle_s)
    description = (
        f"{'Fine-tuned' if rivals else 'Trained'} for one room on {session.seconds(0):.0f} s of it empty and "
        f"{session.seconds(1):.0f} s of one person, with synthesised crowds and simulated scenes."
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
    if start:
        model = load_trainable(start)
    else:
        network = CompactNetwork(INPUT_SHAPE).to(training_device())
        network.ignore_past()
        model = Trainable(network)
    model.covers = [envelope_of([session.profile])]
    model.training_data_sha256 += session.sha256
    return model


class _Stage(NamedTuple):
    work: float
    learning_rate: float
    seed: int
    deadline_s: float


def _fit(model: Trainable, session: Session, simulated: Pool, stage: _Stage) -> None:
    device, steps = training_device(), math.ceil(stage.work * _CROWD_STEPS)
    with progress_bar() as bar:
        task = bar.add_task("Synthesising crowds", total=steps)
        runs = Crowds(session).runs(range(MAX_COUNT + 1), steps, stage.seed)
        crowds = Pool(device=device)
        for run in runs:
            crowds.add([run])
            bar.advance(task, len(run))
    # The room's own data is not augmented: here the strength and range of an echo are evidence.
    sources = [
        Mixing(pairs=2, augment=False).of(crowds),
        Mixing(pairs=1, augment=False).of(Pool(session.runs(), device)),
        Mixing(pairs=1, superposed_share=0.3).of(simulated),
    ]
    schedule = Schedule(
        _EPOCHS,
        math.ceil(stage.work * _BATCHES / _EPOCHS),
        stage.learning_rate,
        weight_decay=0.05,
        max_seconds=max(stage.deadline_s - time.monotonic(), _BUDGET_S / 5),
        seed=stage.seed,
        orthogonal=True,
    )
    fit_network(model.network.to(device), Lesson(sources), schedule)
