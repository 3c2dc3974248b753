"""Adapts a detector to a site. Every choice is made on validation data; the test is never seen here."""

import copy
import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from operator import attrgetter

import msgspec
import numpy as np

from edge.counting.tracking.learned_room import LearnedRoom
from trainer.counting.data.crowds import crowds_of
from trainer.counting.data.takes import Take
from trainer.counting.detector.folders import TrainableDetector
from trainer.counting.detector.network import Detector
from trainer.counting.learning.fitting import Curriculum, objective
from trainer.counting.learning.losses import Losses
from trainer.counting.learning.room import learn_room
from trainer.counting.learning.thresholds import with_thresholds
from trainer.counting.learning.tracking import Detected, accuracy, corrected, detected, with_places
from trainer.counting.learning.weighting import miscounted, weighted
from trainer.gate import MAX_BASE_LOSS
from trainer.loop import Schedule, fit

log = logging.getLogger(__name__)

MOST_IN_CROWD = 4
_KEPT_SHARES = (1.0, 0.6, 0.3)
_accuracy = attrgetter("accuracy")


@dataclass(frozen=True)
class Tuning:
    """`steps` are each round's. The first round tries each of `weightings`, and the best one goes on."""

    weightings: Sequence[str] = ("equal",)
    losses: Losses = field(default_factory=Losses)
    rounds: int = 3
    steps: int = 120
    learning_rate: float = 5e-4
    seed: int = 0
    learns_room: bool = False
    # The network has never met such a profile, so simulated scenes teach their true maps and not its own.
    new_profile: bool = False


@dataclass(frozen=True)
class AdaptingData:
    """`replayed` and `base` are simulated scenes, to train on and to validate on."""

    training: Sequence[Take]
    validation: Sequence[Take]
    replayed: Sequence[Take] = ()
    base: Sequence[Take] = ()


@dataclass(frozen=True)
class Trial:
    """A candidate, and the share of its counts that is exact on the site's validation takes."""

    name: str
    model: TrainableDetector
    accuracy: float


def adapt(start: TrainableDetector, material: AdaptingData, tuning: Tuning) -> tuple[Trial, list[Trial]]:
    """The best candidate, and all that were tried. Of equals, the one that changes least wins."""
    random = np.random.default_rng(tuning.seed)
    if tuning.learns_room:  # the labels show no crowd, so ghosts must not be cured by counting too few
        crowds = crowds_among(start, material.validation, random)
        material = replace(material, validation=[*material.validation, *crowds])
    base = detected(start.network, material.base)
    trials = list(_with_rooms("The network unchanged", start, material, base, tuning))
    rounds = list(_rounds(start, max(trials, key=_accuracy).model, material, tuning, random))
    tuned = max(rounds, key=_accuracy)
    trials += rounds
    eligible = trials[: -len(rounds)]
    base_before = accuracy(base, start.tracker)
    for share in _KEPT_SHARES:
        model = replace(tuned.model, network=_blended(start.network, tuned.model.network, share))
        base = detected(model.network, material.base)
        if base_before - accuracy(base, model.tracker) <= MAX_BASE_LOSS:
            break
    finished = list(_with_rooms(f"{tuned.name}, {share:.0%} of the change", model, material, base, tuning))
    return max(eligible + finished, key=_accuracy), trials + finished


def crowds_among(model: TrainableDetector, takes: Sequence[Take], random: np.random.Generator) -> list[Take]:
    return crowds_of(placed(model, detected(model.network, takes)), MOST_IN_CROWD, random)


def placed(model: TrainableDetector, runs: Sequence[Detected]) -> list[Take]:
    return [with_places(run, model.tracker) for run in corrected(runs, model.room)]


def _rounds(
    start: TrainableDetector,
    model: TrainableDetector,
    material: AdaptingData,
    tuning: Tuning,
    random: np.random.Generator,
) -> Iterator[Trial]:
    """Each round places the people anew, at first with `model`, and weights the steps that are miscounted."""
    weightings = tuning.weightings
    # A room that was learnt from the old network's mistakes would correct them twice.
    start = replace(start, room=None) if tuning.learns_room else start
    teacher = None if tuning.new_profile else start.network
    replay = Curriculum(simulated=material.replayed, teacher=teacher, losses=tuning.losses)
    for number in range(1, tuning.rounds + 1):
        runs, seed = detected(model.network, material.training), int(random.integers(2**31))
        errors, takes = miscounted(runs), placed(model, runs)
        curriculum = replace(replay, recorded=takes, crowds=crowds_of(takes, MOST_IN_CROWD, random))
        log.info("Round %d: %d steps are miscounted", number, len(errors))
        trials = {}
        for method in weightings:
            network = copy.deepcopy(model.network)
            schedule = Schedule(
                1,
                tuning.steps,
                tuning.learning_rate,
                weight_decay=0,
                seed=seed,
                orthogonal=tuning.new_profile,
            )
            fit(network, objective(network, weighted(curriculum, network, errors, method, seed)), schedule)
            runs = detected(network, material.validation)
            trials[method] = _trial(
                f"Round {number}, {method} weights", replace(start, network=network), runs
            )
        yield from trials.values()
        best = max(trials, key=lambda method: trials[method].accuracy)
        model, weightings = trials[best].model, [best]


def _with_rooms(
    name: str, model: TrainableDetector, material: AdaptingData, base: Sequence[Detected], tuning: Tuning
) -> Iterator[Trial]:
    """The network with each room that can be learnt, and the best of those with thresholds of its own."""
    runs, training = detected(model.network, material.validation), detected(model.network, material.training)
    rooms: dict[str, LearnedRoom | None] = {"": model.room}
    if tuning.learns_room:
        room = learn_room(training, model.tracker)
        rooms = {
            "": None,
            ", with the room's clutter, ghosts and doors": msgspec.structs.replace(room, walls_m={}),
            ", with those and its walls": room,
        }
        training += detected(
            model.network,
            crowds_of(placed(model, training), MOST_IN_CROWD, np.random.default_rng(tuning.seed)),
        )
    trials = [_trial(name + suffix, replace(model, room=room), runs) for suffix, room in rooms.items()]
    yield from trials
    best = max(trials, key=_accuracy)
    tracker = with_thresholds(corrected(training, best.model.room), model.tracker, base)
    if tracker != model.tracker:
        yield _trial(f"{best.name}, and fitted thresholds", replace(best.model, tracker=tracker), runs)


def _trial(name: str, model: TrainableDetector, runs: Sequence[Detected]) -> Trial:
    trial = Trial(name, model, accuracy(corrected(runs, model.room), model.tracker))
    log.info("%s: %.1f%% on validation", name, 100 * trial.accuracy)
    return trial


def _blended(start: Detector, tuned: Detector, share: float) -> Detector:
    """With weights `share` of the way from `start` to `tuned`."""
    network, before = copy.deepcopy(tuned), start.state_dict()
    network.load_state_dict({name: before[name].lerp(new, share) for name, new in tuned.state_dict().items()})
    return network
