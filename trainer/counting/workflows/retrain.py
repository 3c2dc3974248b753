"""From a site's labels to a gated, deployed model."""

import logging
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from edge.counting import CountingModel, load_counting_model
from edge.errors import RadarEdgeError
from trainer.counting.data.spans import newest
from trainer.counting.data.split import Split, split
from trainer.counting.learning.candidate import CandidateSettings, build_candidate
from trainer.counting.learning.testing import lacking, tested_sensors
from trainer.counting.workflows.retrain_site import Cohort, LabelledSite, audience, cohorts_of
from trainer.gate import GateScores, Release, plain_text, release

log = logging.getLogger(__name__)

_MOST_S = 1200.0


class TooFewLabels(RadarEdgeError):
    pass


@dataclass(frozen=True)
class Retraining:
    """No `sensors` means the site's default."""

    outcome: Release
    evidence: GateScores
    sensors: Sequence[str]


def retrain(site: LabelledSite, effort: CandidateSettings) -> Iterator[Retraining]:
    """Train and judge a candidate for each version that serves labelled sensors."""
    ready, waiting = [], []
    for cohort in cohorts_of(site):
        in_use = _model_in_use(site, cohort)
        parts = split(newest(cohort.spans, _MOST_S), effort.tuning.seed, in_use.card.training_data_sha256)
        if need := lacking(parts):
            names = ", ".join(dict.fromkeys(span.source.sensor or "the recordings" for span in cohort.spans))
            waiting.append(f"Retraining for {names} needs {need}.")
        else:
            ready.append((cohort, in_use, parts))
    problems = (site.survey.problems() if site.survey else []) + (waiting if ready else [])
    for problem in problems:
        log.warning("warning: %s", problem)
    if not ready:
        raise TooFewLabels(f"{' '.join(waiting) or 'No frame is labelled.'} See `radaredge label --list`.")
    for cohort, in_use, parts in ready:
        try:
            result = _retrain_cohort(site, cohort, in_use, parts, effort, problems)
        except RadarEdgeError as error:  # such as training that diverged, or an export unlike torch
            site.store.save_report(
                f"# Retraining failed, so nothing was deployed\n\n{plain_text(str(error))}\n"
            )
            raise
        yield result


def _model_in_use(site: LabelledSite, cohort: Cohort) -> CountingModel:
    """As serve picks it: the latest version that covers the sensors, and at last the shipped model."""
    profiles = list(dict.fromkeys(span.source.setup.profile for span in cohort.spans))
    earlier = site.store.fallbacks(cohort.spans[0].source.sensor) if cohort.serving else ()
    refusals = []
    for folder in dict.fromkeys([cohort.serving, *earlier, None]):
        model = load_counting_model(folder, "cpu").for_profile(profiles[0])
        try:
            for profile in profiles:
                model.check_covers(profile)
            return model
        except RadarEdgeError as refusal:
            refusals.append(refusal)
    raise refusals[0]


def _retrain_cohort(
    site: LabelledSite,
    cohort: Cohort,
    in_use: CountingModel,
    parts: Split,
    effort: CandidateSettings,
    problems: Sequence[str],
) -> Retraining:
    sensors = audience(site, cohort, [sensor for sensor in tested_sensors(parts.test) if sensor])
    targets: Sequence[str | None] = sensors or (None,)
    left_out = ["## Left out", "\n".join(f"- {plain_text(each)}" for each in problems)] if problems else []
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch) / "candidate"
        judged = build_candidate(parts, in_use, effort, folder)
        notes, replacing = [*judged.notes, *left_out], dict.fromkeys(targets, cohort.serving)
        outcome = release(site.store, folder, judged.decision, notes, sensors, replacing)
    return Retraining(outcome, judged.evidence, sensors)
