"""Build a counting model from labelled recordings, from the simulator, or from both."""

import itertools
import logging
import math
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np
import torch

from edge.counting import load_counting_model
from edge.counting.coverage import Envelope, check_countable, envelope_of, shortfalls
from edge.counting.details import RAW_RECIPE
from edge.errors import RadarEdgeError
from edge.processes import map_ahead, usable_cores
from edge.radar import ChirpProfile, PointProfile, Profile
from edge.radar.step import STEP_S
from edge.runtime import ModelCard
from trainer import distributed
from trainer.checkpoint import checkpoint_beside
from trainer.counting.data.crowds import crowds_of
from trainer.counting.data.spans import Span, hashes_of
from trainer.counting.data.split import Split, split
from trainer.counting.data.takes import Take, simulated_takes, takes_of
from trainer.counting.detector.folders import load_detector, save_detector
from trainer.counting.detector.network import Detector
from trainer.counting.detector.profiles import CHIRP_COVERAGE, POINT_COVERAGE, random_profile
from trainer.counting.detector.running import maps_at
from trainer.counting.detector.scenes import Kind, SceneSeries
from trainer.counting.detector.shipped import Effort, build_shipped
from trainer.counting.learning import tracking
from trainer.counting.learning.adapting import placed
from trainer.counting.learning.candidate import detector_to_start_from, series_for
from trainer.counting.learning.fitting import Curriculum, objective
from trainer.counting.learning.losses import Losses
from trainer.counting.learning.thresholds import with_thresholds
from trainer.counting.two_branch import fitting as raw
from trainer.counting.two_branch.network import TWO_BRANCH, TwoBranchNetwork, save_two_branch
from trainer.export import load_weights
from trainer.loop import Schedule, fit

log = logging.getLogger(__name__)

_VALIDATION_SCENE_SHARE, _MOST_VALIDATION_SCENES = 0.1, 300
_SAMPLES_A_RECORDED_STEP, _SAMPLES_A_SCENE = 10, 48
_FRESH_RATE, _FINE_RATE = 4e-3, 2e-3
_FEWEST_STEPS = 20
_SHIPPED_PROFILES = 500
_SIMULATING_SHARE = 0.4
_EPOCHS_BETWEEN_PLACINGS = 3
_MOST_SCORED_STEPS = 4096


@dataclass(frozen=True)
class TrainingData:
    """`simulated` are the profiles to simulate. The card covers those, the recordings' and `also_covers`."""

    spans: Sequence[Span] = ()
    simulated: Sequence[Profile] = ()
    scenes: int = 0
    also_covers: Sequence[Envelope] = ()

    def with_shipped(self, kinds: Sequence[Kind]) -> "TrainingData":
        """Add simulated profiles from all that the shipped model of each kind covers."""
        random, profiles = np.random.default_rng(0), list(self.simulated)
        if "chirps" in kinds:
            profiles += [random_profile(random) for _ in range(_SHIPPED_PROFILES)]
        if "points" in kinds:
            profiles.append(PointProfile(frame_period_s=0.1))
        covers = [CHIRP_COVERAGE if kind == "chirps" else POINT_COVERAGE for kind in kinds]
        return replace(self, simulated=profiles, also_covers=covers)

    @property
    def profiles(self) -> list[Profile]:
        return list(dict.fromkeys([*self.simulated, *(span.source.setup.profile for span in self.spans)]))

    @property
    def covers(self) -> list[Envelope]:
        unmet = [each for each in self.profiles if not self.also_covers or shortfalls(self.also_covers, each)]
        return [*self.also_covers, *(envelope_of([profile]) for profile in unmet)]


@dataclass(frozen=True)
class TrainingPlan:
    """`network` or `width` asks for a fresh network. Otherwise `start`, or the shipped model, is tuned."""

    start: Path | None = None
    network: str | None = None
    width: int | None = None
    losses: Losses = field(default_factory=Losses)
    augment: bool = True
    pairs: int = 4
    epochs: int = 12
    steps_per_epoch: int | None = None
    patience: int = 6
    learning_rate: float | None = None
    max_seconds: float = math.inf
    seed: int = 0

    @property
    def fresh(self) -> bool:
        return bool(self.network or self.width)

    @property
    def batch_size(self) -> int:
        return 8 * self.pairs


def train_model(
    material: TrainingData, plan: TrainingPlan, folder: Path, processes: int | None = None
) -> ModelCard | None:
    """Write the model to `folder`, in the first process. A run that is cut short resumes when asked again."""
    for profile in material.profiles:
        check_countable(profile)
    if len(set(map(type, material.profiles))) > 1:
        raise RadarEdgeError("A model counts from chirps or from point clouds. Train one for each kind.")
    parts = split(material.spans, plan.seed, tested=False)
    if material.spans and not parts.validation:
        log.warning("Training without validation recordings, since there are too few to spare any.")
    processes = processes or max(1, usable_cores() // distributed.local_processes())
    run = _Run(material, plan, parts, folder, processes)
    torch.manual_seed(plan.seed)
    is_raw = plan.start and load_counting_model(plan.start, "cpu").card.recipe == RAW_RECIPE
    card = _train_two_branch(run) if is_raw or plan.network == TWO_BRANCH else _train_detector(run)
    if card:
        run.checkpoint.unlink(missing_ok=True)
    return card


def rebuild_shipped(
    kind: Kind,
    folder: Path,
    scenes: int | None,
    epochs: int | None,
    plan: TrainingPlan,
    processes: int | None,
) -> ModelCard | None:
    if distributed.world_size() > 1:
        raise RadarEdgeError("The shipped model is built in one process. Run this without torchrun.")
    effort = Effort(scenes or Effort.scenes, epochs or Effort.epochs, plan.max_seconds, plan.seed)
    work = checkpoint_beside(folder, (kind, effort))
    card = build_shipped(kind, folder, replace(effort, processes=processes), work)
    shutil.rmtree(work)
    return card


@dataclass(frozen=True)
class _Run:
    material: TrainingData
    plan: TrainingPlan
    parts: Split
    folder: Path
    processes: int

    @property
    def series(self) -> SceneSeries:
        return series_for(self.material.simulated, self.plan.seed)

    @property
    def own_scenes(self) -> range:
        """This process's share."""
        workers = distributed.world_size()
        return range(
            distributed.rank(), max(self.material.scenes, workers) * bool(self.material.simulated), workers
        )

    @property
    def validation_scenes(self) -> range:
        """Numbered after those that train. Validation recordings take their place."""
        first = max(self.material.scenes, distributed.world_size())
        wanted = min(math.ceil(first * _VALIDATION_SCENE_SHARE), _MOST_VALIDATION_SCENES)
        return range(first, first + wanted * (bool(self.material.simulated) and not self.parts.validation))

    @property
    def schedule(self) -> Schedule:
        plan, simulates = self.plan, bool(self.material.simulated)
        samples = _SAMPLES_A_RECORDED_STEP * sum(span.seconds for span in self.parts.training) / STEP_S
        samples += _SAMPLES_A_SCENE * self.material.scenes * simulates
        steps = max(_FEWEST_STEPS, int(samples / (plan.epochs * plan.batch_size * distributed.world_size())))
        usual_rate = _FRESH_RATE if plan.fresh else _FINE_RATE
        return Schedule(
            plan.epochs,
            plan.steps_per_epoch or steps,
            usual_rate if plan.learning_rate is None else plan.learning_rate,
            weight_decay=0.02,
            patience=plan.patience,
            max_seconds=plan.max_seconds * (1 - _SIMULATING_SHARE * simulates),
            seed=plan.seed,
            orthogonal=True,
        )

    @property
    def checkpoint(self) -> Path:
        labels = [
            (span.sha256(), span.start_s, span.end_s, span.count, span.group) for span in self.material.spans
        ]
        return checkpoint_beside(self.folder, (labels, replace(self.material, spans=()), self.plan))

    @property
    def description(self) -> str:
        sources = [f"{len({span.source for span in self.material.spans})} recordings"] * bool(
            self.material.spans
        )
        sources += ["simulated scenes"] * bool(self.material.simulated)
        return f"{'Trained' if self.plan.fresh else 'Fine-tuned'} on {' and '.join(sources)}."


def _train_detector(run: _Run) -> ModelCard | None:
    material, plan = run.material, run.plan
    model = load_detector(detector_to_start_from(plan.start, material.profiles[0]).folder)
    earlier = model.network.to(distributed.training_device())
    if plan.fresh:
        model.network = Detector(model.recipe.input_shape[0], plan.width or model.network.width)
    network = model.network.to(distributed.training_device())
    model.covers, model.room = material.covers, None
    model.training_data_sha256 += hashes_of(material.spans)
    training, validation = takes_of(run.parts.training), takes_of(run.parts.validation)
    validation += simulated_takes(run.series, run.validation_scenes, run.processes)
    simulated = simulated_takes(
        run.series, run.own_scenes, run.processes, plan.max_seconds * _SIMULATING_SHARE
    )
    curriculum = Curriculum(
        simulated=simulated, losses=plan.losses, batch_size=plan.batch_size, augment=plan.augment
    )
    most = max((span.count for span in material.spans), default=0)

    def place_people(epochs_done: int) -> None:
        if training and (epochs_done % _EPOCHS_BETWEEN_PLACINGS == 0 or not curriculum.recorded):
            # From counts alone a fresh network would not learn where people are, so the shipped one says.
            finder = earlier if plan.fresh else network
            curriculum.recorded = placed(model, tracking.detected(finder, training))
            random = np.random.default_rng([plan.seed, epochs_done])
            curriculum.crowds = crowds_of(curriculum.recorded, most * plan.augment, random)

    score = partial(_closeness, network, validation) if validation else None
    fit(
        network,
        replace(objective(network, curriculum), score=score, prepare=place_people),
        run.schedule,
        run.checkpoint,
    )
    if distributed.rank():
        return None
    runs = tracking.detected(network, validation)
    if not material.simulated:  # simulated rooms have people who only breathe, and that takes time to show
        every = runs + tracking.detected(network, training)
        model.tracker = tracking.with_shortest_wait(every, with_thresholds(every, model.tracker))
    if runs:
        model.tracker = tracking.with_confidence(runs, model.tracker)
        model.scores = {"validation_accuracy": round(tracking.accuracy(runs, model.tracker), 4)}
    return save_detector(model, run.folder, run.folder.resolve().name, run.description)


def _closeness(network: Detector, takes: Sequence[Take]) -> float:
    """Minus the mean distance of the map's sum from the count, which is smoother than accuracy."""
    stride = -(-sum(len(take.labelled) for take in takes) // _MOST_SCORED_STEPS)
    errors = []
    for take in takes:
        steps = take.labelled[::stride]
        errors += list(maps_at(network, take, steps).sum((1, 2)) - [take.counts[step] for step in steps])
    return -float(np.abs(errors).mean())


def _train_two_branch(run: _Run) -> ModelCard | None:
    plan, profiles = run.plan, run.material.profiles
    shapes = {
        (4 * each.antennas, each.chirps, each.range_bins)
        for each in profiles
        if isinstance(each, ChirpProfile)
    }
    start = load_counting_model(plan.start, "cpu") if plan.start else None
    if not shapes or len(shapes | ({start.input_shape} if start else set())) > 1:
        raise RadarEdgeError(
            "The two-branch network reads range-Doppler maps of one size, and this data gives others. "
            "Keep to one profile of chirps, or use the compact network."
        )
    network = TwoBranchNetwork(shape := shapes.pop(), start.details.width if start else plan.width)
    if start:
        load_weights(network, start.folder)
    network.to(distributed.training_device())

    def examples(spans: Sequence[Span], scenes: range) -> raw.RawExamples:
        simulated = map_ahead(partial(raw.simulated_examples, run.series), scenes, run.processes, ahead=16)
        every = itertools.chain(raw.recorded_examples(spans), itertools.chain.from_iterable(simulated))
        return raw.RawExamples.of(every, shape)

    training = examples(run.parts.training, run.own_scenes)
    validation = examples(run.parts.validation, run.validation_scenes)
    goal = raw.objective(network, training, validation, plan.losses, plan.pairs, plan.augment)
    fit(network, goal, run.schedule, run.checkpoint)
    if distributed.rank():
        return None
    hashes = sorted({*hashes_of(run.material.spans), *(start.card.training_data_sha256 if start else ())})
    scores = {"validation_accuracy": round(goal.score(), 4)} if goal.score else {}
    facts = {"description": run.description, "training_data_sha256": hashes, "scores": scores}
    return save_two_branch(network, run.material.covers, run.folder, **facts)
