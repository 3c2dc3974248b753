"""From a split to a judged candidate: what `calibrate` and `retrain` share."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import msgspec
import numpy as np

from edge.counting import SHIPPED_MODEL, CountingModel, load_counting_model
from edge.counting.coverage import Envelope, envelope_of, shortfalls
from edge.errors import RadarEdgeError
from edge.radar import ChirpProfile, Profile
from edge.runtime.card import write_card
from trainer.counting.data.spans import hashes_of
from trainer.counting.data.split import Split
from trainer.counting.data.takes import simulated_takes, takes_of
from trainer.counting.detector.folders import graph_of, load_detector, save_detector
from trainer.counting.detector.profiles import random_profile
from trainer.counting.detector.scenes import SceneSeries
from trainer.counting.learning import tracking
from trainer.counting.learning.adapting import AdaptingData, Trial, Tuning, adapt, crowds_among
from trainer.counting.learning.testing import recorded_units, take_units, tested_sensors
from trainer.gate import BASE_LOST, Comparison, Decision, GateScores, judge, markdown_table, plain_text
from trainer.loop import training_device

log = logging.getLogger(__name__)

# Apart from the series that `train` uses.
_BASE_SERIES = 2**20
_OTHER_PROFILES = 24
# A network that has never met such a profile has more to learn, and nothing to forget.
_UNCOVERED_RATE_FACTOR = 4


@dataclass(frozen=True)
class CandidateSettings:
    """Of the simulated `scenes`, half are replayed, a sixth validate, and a third are the gate's base set."""

    tuning: Tuning = field(default_factory=Tuning)
    scenes: int = 480
    latency_budget_s: float = 5e-3
    processes: int | None = None


@dataclass(frozen=True)
class Judged:
    """`notes` are the report's paragraphs below the gate's table."""

    decision: Decision
    evidence: GateScores
    notes: Sequence[str]


def detector_to_start_from(path: Path | None, profile: Profile) -> CountingModel:
    """This model if it is a detector for such a sensor, and otherwise the shipped one."""
    model = load_counting_model(path, "cpu").for_profile(profile)
    shipped = load_counting_model(SHIPPED_MODEL, "cpu").for_profile(profile)
    if model.card.recipe == shipped.card.recipe:
        return model
    log.info(
        "%s is no detector for this sensor, so training starts from the shipped one", model.card.identity
    )
    return shipped


def series_for(profiles: Sequence[Profile], seed: int) -> SceneSeries:
    chirps = [each for each in profiles if isinstance(each, ChirpProfile)]
    return SceneSeries("chirps" if chirps else "points", seed, profiles=chirps)


def build_candidate(
    split: Split, in_use: CountingModel | None, effort: CandidateSettings, folder: Path
) -> Judged:
    """Write the candidate to `folder`. `in_use` is None if no model covers the profile."""
    tuning = effort.tuning
    profiles = list(dict.fromkeys(span.source.setup.profile for span in split.training))
    origin = detector_to_start_from(in_use.folder if in_use else None, profiles[0])
    start = load_detector(origin.folder)
    start.network.to(training_device())
    uncovered = [each for each in profiles if shortfalls(start.covers, each)]
    if uncovered:
        tuning = replace(
            tuning, learning_rate=tuning.learning_rate * _UNCOVERED_RATE_FACTOR, new_profile=True
        )
    covers = [envelope_of([each]) for each in profiles] if tuning.learns_room or uncovered else start.covers
    series = series_for(_base_profiles(profiles, covers), _BASE_SERIES + tuning.seed)
    scenes = simulated_takes(series, range(effort.scenes // (2 if uncovered else 1)), effort.processes)
    replayed, base_test, base_validation = scenes[::3] + scenes[2::6], scenes[1::3], scenes[5::6]
    if uncovered:  # there is nothing to lose, and much to learn that a few recordings do not show
        replayed, base_test, base_validation = scenes, [], []
    material = AdaptingData(takes_of(split.training), takes_of(split.validation), replayed, base_validation)
    best, trials = adapt(start, material, tuning)

    model = replace(best.model, covers=covers)
    runs = tracking.corrected(tracking.detected(model.network, material.validation), model.room)
    # A site's few validation minutes would make the confidence far too sure of crowds.
    model.tracker = tracking.with_confidence(
        [*runs, *tracking.detected(model.network, base_validation)], model.tracker
    )
    if uncovered:
        runs = [*runs, *tracking.corrected(tracking.detected(model.network, material.training), model.room)]
        model.tracker = tracking.with_shortest_wait(runs, model.tracker)
    model.training_data_sha256 = start.training_data_sha256 + hashes_of(split.learnt_from)
    log.info("Exporting and testing the candidate")
    name = "calibrated" if tuning.learns_room else "retrained"
    card = save_detector(model, folder, name, f"{origin.card.identity}, {name} on a site's labels.")

    sensors = tested_sensors(split.test)
    test = [span for span in split.test if span.source.sensor in sensors]
    if not (by_sensor := recorded_units(test, in_use, load_counting_model(folder, "cpu"))):
        raise RadarEdgeError("The test spans have no frame that can be read. Label longer spans.")
    units = [unit for own in by_sensor.values() for unit in own]
    parts = {sensor or "the recordings": Comparison.of(own) for sensor, own in by_sensor.items()}
    if tuning.learns_room and in_use and in_use.locates:
        crowds = crowds_among(start, takes_of(test), np.random.default_rng(tuning.seed))
        units += take_units(crowds, start, model)
    roomless = (replace(each, room=None) for each in (start, model))
    evidence = GateScores(
        held_out=Comparison.of(units),
        base=Comparison.of(take_units(base_test, *roomless)) if base_test else None,
        sensors=parts,
        base_lost_before=origin.card.scores.get(BASE_LOST, 0.0),
        latency_budget_s=effort.latency_budget_s,
    )
    scores = {"held_out_accuracy": evidence.held_out.candidate, BASE_LOST: max(0.0, evidence.base_lost)}
    write_card(folder, msgspec.structs.replace(card, scores=scores))
    notes = list(_notes(split, in_use, best, trials, tuning))
    return Judged(judge(folder, graph_of(model), evidence), evidence, notes)


def _base_profiles(own: Sequence[Profile], covers: Sequence[Envelope]) -> list[Profile]:
    """Half the site's own, and half others that the model covers."""
    random = np.random.default_rng(0)
    drawn = [random_profile(random) for _ in range(_OTHER_PROFILES * isinstance(own[0], ChirpProfile))]
    others = [each for each in drawn if not shortfalls(covers, each)]
    return [*list(own) * max(1, len(others) // len(own)), *others]


def _notes(
    split: Split, in_use: CountingModel | None, best: Trial, trials: Sequence[Trial], tuning: Tuning
) -> Iterator[str]:
    rival = (
        plain_text(in_use.card.identity) if in_use else "none, so always giving the commonest count stood in"
    )
    yield (
        "A score is the share of reported counts that are exact; unknown is wrong. A sample is one step. "
        f"The base set is simulated. The model in use was {rival}."
    )
    if tuning.learns_room:
        yield "Against a detector, the first row includes crowds that are sums of the held-out person."
    yield "## Chosen on validation"
    rows = [(each.name, f"{each.accuracy:.1%}", "chosen" if each is best else "") for each in trials]
    yield markdown_table(("Candidate", "Exact", ""), rows)
    yield f"{tuning.steps} batches a round, seed {tuning.seed}."
    yield "## Tested on"
    if split.cut_by_time:
        yield (
            "There were too few groups to hold out whole ones, so the end of a group was tested, with the "
            "same people in the same seats as in training. New scenes will score lower."
        )
    yield "\n".join(f"- {plain_text(group)}" for group in dict.fromkeys(span.group for span in split.test))
