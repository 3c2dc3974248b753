"""Build a counting model from labelled recordings, from the simulator, or from both."""

import hashlib
import logging
import math
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import torch

from edge.cores import usable_cores
from edge.counting.classifier.history import INPUT_SHAPE
from edge.counting.classifier.tracker import CLASSES, CountTrackerSettings
from edge.counting.coverage import check_countable, envelope_of
from edge.counting.details import RAW_RECIPE
from edge.errors import RadarEdgeError
from edge.progress import progress_bar
from edge.radar import ChirpProfile
from edge.recordings.splits import split_by_group
from trainer import distributed
from trainer.counting.augment.ghosts import ghost_batches
from trainer.counting.data.batches import Mixing, Source
from trainer.counting.data.pool import Pool
from trainer.counting.data.recorded import LabelledRecording
from trainer.counting.data.recorded_crowds import synthesised_runs
from trainer.counting.data.scene_feed import scene_feed, scene_runs
from trainer.counting.data.scenes import DeskScenes, Scenes
from trainer.counting.model.fitting import Lesson, fit_network
from trainer.counting.model.folders import Trainable, load_trainable, save_trainable
from trainer.counting.model.losses import Losses
from trainer.counting.model.networks import NETWORKS
from trainer.counting.model.tracking import fit_confidence, fit_tracker, opinions_on, settle_time_s, track
from trainer.loop import Schedule

log = logging.getLogger(__name__)

_HELD_OUT_SHARE = 0.2
_VALIDATION_SCENE_SHARE = 0.1
_MAX_VALIDATION_SCENES = 300
_SUPERPOSED_SHARE = 0.5
_DESK_SCENE_SHARE = 0.1
_SAMPLES_A_RECORDED_STEP, _SAMPLES_A_SCENE = 10, 48
_FRESH_RATE, _FINE_RATE = 8e-3, 3e-3
# Simulated rooms hold people who only breathe, whom a network can take for a curtain.
_SIMULATED_TRACKER = CountTrackerSettings(evidence_s=0.5, mean_stay_s=100, empty_discount=4)
_FEWEST_STEPS = 20


@dataclass(frozen=True)
class Material:
    """`families` are the profiles to simulate: the card covers the span of each family."""

    recordings: Sequence[LabelledRecording] = ()
    families: Sequence[Sequence[ChirpProfile]] = ()
    scenes: int = 0


@dataclass(frozen=True)
class Plan:
    """`start` is a model to fine-tune; without one, `network` and `width` describe a fresh one."""

    start: Path | None = None
    network: str = "compact"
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


def train_model(material: Material, plan: Plan, folder: Path, processes: int | None = None) -> Trainable:
    """Write the model to `folder`. A run that is cut short resumes when it is asked for again."""
    device = distributed.training_device()
    model = _starting_model(material, plan)
    network = model.network.to(device)
    hashes = [digest for each in material.recordings for digest in each.sha256()]
    model.training_data_sha256 += hashes
    recorded, validation = _recorded_pools(material.recordings, network.recipe, plan.seed, device)
    sources = _recorded_sources(material.recordings, recorded, validation, plan)
    schedule = Schedule(
        plan.epochs,
        plan.steps_per_epoch or _steps_per_epoch(len(recorded.labelled), material, plan),
        (_FINE_RATE if plan.start else _FRESH_RATE) if plan.learning_rate is None else plan.learning_rate,
        weight_decay=0.1,
        patience=plan.patience,
        max_seconds=plan.max_seconds,
        seed=plan.seed,
        orthogonal=True,
    )
    checkpoint = _checkpoint_path(folder, hashes, material, plan)
    with ExitStack() as stack:
        prepare = None
        if material.families:
            processes = processes or max(1, usable_cores() // distributed.local_processes())
            profiles = [profile for family in material.families for profile in family]
            scenes = Scenes(profiles, plan.seed, recipe=network.recipe)
            if not validation:
                held_out = min(math.ceil(material.scenes * _VALIDATION_SCENE_SHARE), _MAX_VALIDATION_SCENES)
                validation.add(scene_runs(replace(scenes, held_out=True), range(held_out), processes))
            workers = distributed.world_size()
            own = range(distributed.rank(), max(material.scenes, workers), workers)
            simulated = Pool(device=device)
            sources.append(Mixing(plan.pairs, plan.augment, _SUPERPOSED_SHARE, plan.pairs // 3).of(simulated))
            if plan.augment and network.recipe != RAW_RECIPE:
                some = own[: math.ceil(len(own) * _DESK_SCENE_SHARE)]
                desks = Pool(scene_runs(DeskScenes(profiles, plan.seed), some, processes), device)
                sources.append(partial(ghost_batches, desks, simulated, 4 * plan.pairs))
            prepare = stack.enter_context(scene_feed(simulated, scenes, own, processes, schedule))
        fit_network(network, Lesson(sources, validation, plan.losses, prepare), schedule, checkpoint)
    if distributed.rank() == 0:
        _fit_reporting(model, validation, None if material.families else recorded)
        save_trainable(model, folder, folder.resolve().name, _description(material, plan))
        checkpoint.unlink(missing_ok=True)
    return model


def _starting_model(material: Material, plan: Plan) -> Trainable:
    families = [
        *material.families,
        *([profile] for profile in dict.fromkeys(each.recording.profile for each in material.recordings)),
    ]
    profiles = [profile for family in families for profile in family]
    for profile in profiles:
        check_countable(profile)
    torch.manual_seed(plan.seed)
    model = load_trainable(plan.start) if plan.start else None
    kind = type(model.network) if model else NETWORKS[plan.network]
    shapes = {INPUT_SHAPE}
    if kind.recipe == RAW_RECIPE:
        shapes = {(4 * profile.antennas, profile.chirps, profile.range_bins) for profile in profiles}
    model = model or Trainable(kind(min(shapes), plan.width))
    if len(shapes | {model.network.input_shape}) > 1:
        raise RadarEdgeError(
            f"The {kind.kind} network reads maps of one size, and these profiles give others. "
            "Keep to one profile, or use the compact network."
        )
    model.covers = [envelope_of(family) for family in families]
    return model


def _recorded_pools(
    recordings: Sequence[LabelledRecording], recipe: str, seed: int, device: torch.device
) -> tuple[Pool, Pool]:
    training, validation = Pool(device=device), Pool(device=device)
    if not recordings:
        return training, validation
    try:
        _, held_out = split_by_group(
            [label for each in recordings for label in each.labels], _HELD_OUT_SHARE, seed
        )
    except RadarEdgeError as reason:
        held_out = []
        log.warning("Training without validation recordings. %s", reason)
    groups = {label.group for label in held_out}
    with progress_bar() as bar:
        for each in bar.track(recordings, description="Reading"):
            for run in each.runs(recipe):
                (validation if run.group in groups else training).add([run])
    if not training:
        raise RadarEdgeError(
            "No labelled frame can be counted: all have faults. Check them with `radaredge replay`."
        )
    return training, validation


def _recorded_sources(
    recordings: Sequence[LabelledRecording], recorded: Pool, validation: Pool, plan: Plan
) -> list[Source]:
    crowds = Pool(device=recorded.device)
    if plan.augment and recorded.holds_snapshots:
        crowds.add(synthesised_runs(recordings, {group for group, _ in validation.spans}, plan.seed))
    # For one sensor in one room, the strength of the echoes is evidence.
    return [Mixing(plan.pairs, plan.augment, vary_gain=False).of(pool) for pool in (recorded, crowds) if pool]


def _steps_per_epoch(recorded_steps: int, material: Material, plan: Plan) -> int:
    scenes = material.scenes * bool(material.families)
    samples = _SAMPLES_A_RECORDED_STEP * recorded_steps + _SAMPLES_A_SCENE * scenes
    batch = 2 * CLASSES * plan.pairs * distributed.world_size()
    return max(samples // (plan.epochs * batch), _FEWEST_STEPS)


def _fit_reporting(model: Trainable, validation: Pool, only_data: Pool | None) -> None:
    """Zero waits for breath to show, unless recordings are all the data and show that it need not."""
    opinions = opinions_on(model.network, validation) if validation else []
    if only_data:
        settle_s = settle_time_s([*opinions, *opinions_on(model.network, only_data)])
        model.tracker = CountTrackerSettings(settle_s=settle_s)
    else:
        model.tracker = _SIMULATED_TRACKER
    if opinions:
        model.tracker = (fit_tracker if only_data else fit_confidence)(opinions, model.tracker)
        model.scores = {"validation_accuracy": round(track(opinions, model.tracker).accuracy, 4)}


def _checkpoint_path(folder: Path, hashes: Sequence[str], material: Material, plan: Plan) -> Path:
    """Named after what is being trained, so that another run never resumes it."""
    labels = [each.labels for each in material.recordings]
    digest = hashlib.sha256(repr((hashes, labels, material.families, material.scenes, plan)).encode())
    return folder.resolve().with_name(f"{folder.resolve().name}.{digest.hexdigest()[:8]}.checkpoint")


def _description(material: Material, plan: Plan) -> str:
    parts = [f"{len(material.recordings)} recordings"] * bool(material.recordings)
    parts += [f"{'up to ' * math.isfinite(plan.max_seconds)}{material.scenes} simulated scenes"] * bool(
        material.families
    )
    return f"{'Fine-tuned' if plan.start else 'Trained'} on {' and '.join(parts)}."
