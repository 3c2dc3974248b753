"""From a site's labels to a gated, deployed model."""

import logging
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from edge.counting import SHIPPED_MODEL, CountingModel, load_counting_model
from edge.counting.coverage import shortfalls
from edge.counting.details import GRID_RECIPE
from edge.errors import RadarEdgeError
from edge.progress import progress_bar
from edge.radar import ChirpProfile
from trainer.counting.data.pool import Pool
from trainer.counting.data.runs import Run
from trainer.counting.data.scene_feed import scene_runs
from trainer.counting.data.scenes import Scenes, shipped_families
from trainer.counting.model.fitting import blend, weights_of
from trainer.counting.model.folders import Trainable, graph_of, load_trainable, save_trainable
from trainer.counting.model.tracking import opinions_on, track
from trainer.counting.workflows.retrain_data import (
    Cohort,
    Part,
    Site,
    audience,
    cohorts_of,
    lacking,
    split,
    well_tested,
)
from trainer.counting.workflows.retrain_report import data_notes, score_notes, training_notes
from trainer.counting.workflows.retrain_tuning import Tuning, fine_tune
from trainer.gate import (
    BASE_LOST,
    MAX_BASE_LOSS,
    Comparison,
    Evidence,
    Outcome,
    judge,
    plain_text,
    release,
)
from trainer.loop import training_device

log = logging.getLogger(__name__)

# Apart from the series that `train` uses by default.
_BASE_SERIES = 2**20
_KEPT_SHARES = (1.0, 0.75, 0.5, 0.3)


class TooFewLabels(RadarEdgeError):
    pass


@dataclass(frozen=True)
class Effort:
    """`scenes` simulated scenes are replayed, and a third as many others are the base set."""

    tuning: Tuning
    scenes: int = 600
    latency_budget_s: float = 5e-3
    processes: int | None = None


@dataclass(frozen=True)
class Result:
    """No `sensors` means the site's default."""

    outcome: Outcome
    evidence: Evidence
    sensors: Sequence[str]


def retrain(site: Site, effort: Effort) -> Iterator[Result]:
    """One candidate for each version that serves labelled sensors."""
    problems = site.survey.problems() if site.survey else []
    for problem in problems:
        log.warning("warning: %s", problem)
    ready, waiting = [], []
    for cohort in cohorts_of(site):
        model = _serving_model(cohort)
        training, held_out = split(cohort.parts, model.card.training_data_sha256)
        if need := lacking(training, held_out):
            names = ", ".join(dict.fromkeys(part.sensor or "the recordings" for part in cohort.parts))
            waiting.append(f"Retraining for {names} needs {need}.")
        else:
            ready.append((cohort, model, training, held_out))
    if not ready:
        raise TooFewLabels(
            f"{' '.join(waiting) or 'No frame is labelled.'} A group is a recording, or about a minute of a "
            "sensor's log. Label more, and see `radaredge label --list`."
        )
    for reason in waiting:
        log.warning("warning: %s", reason)
    problems += waiting
    for cohort, model, training, held_out in ready:
        try:
            result = _retrain_cohort(site, cohort, model, training, held_out, effort, problems)
        except RadarEdgeError as error:  # such as training that diverged, or an export unlike torch
            site.store.save_report(
                f"# Retraining failed, so nothing was deployed\n\n{plain_text(str(error))}\n"
            )
            raise
        yield result


def _serving_model(cohort: Cohort) -> CountingModel:
    model = load_counting_model(cohort.folder, "cpu")
    if model.card.recipe != GRID_RECIPE:
        raise RadarEdgeError(
            f"{model.card.identity} reads raw maps, which retrain does not replay. "
            "Continue it with `radaredge train --start`, or deploy a compact model."
        )
    for profile in {part.profile for part in cohort.parts}:
        model.check_covers(profile)
    return model


def _retrain_cohort(
    site: Site,
    cohort: Cohort,
    model: CountingModel,
    training: Sequence[Part],
    held_out: Sequence[Part],
    effort: Effort,
    problems: Sequence[str],
) -> Result:
    serving, candidate = load_trainable(cohort.folder), load_trainable(cohort.folder)
    for each in (serving, candidate):
        each.network.to(training_device())
    tests = {
        sensor: pool
        for sensor in well_tested(held_out)
        if len(pool := Pool(_runs([part for part in held_out if part.sensor == sensor]), training_device()))
    }
    if not tests:
        raise TooFewLabels("The held-out groups have no frame that can be counted. Label longer spans.")
    sensors = audience(site, cohort, [sensor for sensor in tests if sensor])
    if cohort.serving is None and site.store.current() is None:
        site.store.deploy(site.store.add(SHIPPED_MODEL), replacing={None: None})
    current = site.store.current() if cohort.serving is None else cohort.serving

    scenes = Scenes(base_profiles(model, [part.profile for part in cohort.parts]), _BASE_SERIES)
    replayed = scene_runs(scenes, range(effort.scenes), effort.processes)
    rounds = []
    for finished in fine_tune(candidate.network, replayed, _runs(training), effort.tuning):
        log.info(
            "Round %d: %d of %d frames were wrong", finished.number, len(finished.weights), finished.examined
        )
        rounds.append(finished)

    base = Pool(
        scene_runs(replace(scenes, held_out=True), range(-(-effort.scenes // 3)), effort.processes),
        training_device(),
    )
    lost_before = model.card.scores.get(BASE_LOST, 0.0)
    kept_share, on_base = _back_off(serving, candidate, base, MAX_BASE_LOSS - lost_before)
    by_sensor = {sensor: _compare(serving, candidate, pool) for sensor, pool in tests.items()}
    evidence = Evidence(
        held_out=_pooled(list(by_sensor.values())),
        base=on_base,
        sensors={
            sensor or "the recordings": each for sensor, each in by_sensor.items() if sensor or len(tests) > 1
        },
        base_lost_before=lost_before,
        latency_budget_s=effort.latency_budget_s,
    )
    candidate.training_data_sha256 += [digest for part in training for digest in part.sha256]
    candidate.scores = {
        "held_out_accuracy": evidence.held_out.candidate,
        "base_accuracy": evidence.base.candidate,
        BASE_LOST: max(0.0, evidence.base_lost),
    }
    notes = [
        *score_notes(model.card.identity, kept_share),
        *training_notes(training, effort.scenes, effort.tuning, rounds),
        *data_notes(training, held_out, problems),
    ]
    log.info("Exporting and checking the candidate")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch) / "candidate"
        save_trainable(
            candidate, folder, "retrained", f"{model.card.identity}, retrained on a site's labels."
        )
        decision = judge(folder, graph_of(candidate.network), evidence)
        targets: Sequence[str | None] = sensors or (None,)
        replacing = dict.fromkeys(targets, current)
        return Result(release(site.store, folder, decision, notes, sensors, replacing), evidence, sensors)


def base_profiles(model: CountingModel, site_profiles: Sequence[ChirpProfile]) -> list[ChirpProfile]:
    """Half the site's own profiles, and half the shipped ones that the model covers."""
    own = list(dict.fromkeys(site_profiles))
    others = [
        each for family in shipped_families() for each in family if not shortfalls(model.details.covers, each)
    ]
    return own * max(1, len(others) // len(own)) + others


def _runs(parts: Sequence[Part]) -> Iterator[Run]:
    log.info("Reading %d labelled groups", len({part.group for part in parts}))
    with progress_bar() as bar:
        for part in bar.track(parts, description="Reading labelled frames"):
            yield from part.runs()


def _back_off(
    serving: Trainable, candidate: Trainable, base: Pool, allowed_loss: float
) -> tuple[float, Comparison]:
    """Move the candidate's weights back towards the serving ones, until the base set loses little enough."""
    before = _accuracy(serving, base)
    start, tuned = weights_of(serving.network), weights_of(candidate.network)
    for share in _KEPT_SHARES:
        blend(candidate.network, start, tuned, share)
        comparison = Comparison(before, _accuracy(candidate, base), len(base.labelled))
        if comparison.gain >= -allowed_loss:
            break
    return share, comparison


def _accuracy(model: Trainable, pool: Pool) -> float:
    return track(opinions_on(model.network, pool), model.tracker).accuracy


def _compare(serving: Trainable, candidate: Trainable, pool: Pool) -> Comparison:
    return Comparison(_accuracy(serving, pool), _accuracy(candidate, pool), len(pool.labelled))


def _pooled(comparisons: Sequence[Comparison]) -> Comparison:
    samples = sum(each.samples for each in comparisons)
    serving = sum(each.serving * each.samples for each in comparisons) / samples
    return Comparison(serving, sum(each.candidate * each.samples for each in comparisons) / samples, samples)
