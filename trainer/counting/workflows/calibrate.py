"""A model for one room, from its empty room and one person."""

import logging
import math
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from edge.counting import CountingModel, load_counting_model
from edge.errors import RadarEdgeError
from edge.files import atomic_folder
from edge.radar import Profile
from edge.runtime.store import is_model
from trainer.counting.data.spans import Span, newest, seconds_by_count
from trainer.counting.data.split import split
from trainer.counting.learning.adapting import Tuning
from trainer.counting.learning.candidate import CandidateSettings, Judged, build_candidate
from trainer.counting.learning.testing import lacking, recorded_units
from trainer.gate import Check, Comparison, Decision, report_text

log = logging.getLogger(__name__)

_NEEDED_S = {0: 15.0, 1: 40.0}
_MOST_S = 600.0
_ADVICE = "Record about a minute of the empty room and five of one person."


def effort_of(share: float = 1.0, seed: int = 0, processes: int | None = None) -> CandidateSettings:
    """`share` scales the batches and the simulated scenes."""
    usual = CandidateSettings(Tuning(seed=seed, learns_room=True), processes=processes)
    tuning = replace(usual.tuning, steps=math.ceil(usual.tuning.steps * share))
    return replace(usual, tuning=tuning, scenes=max(6, math.ceil(usual.scenes * share)))


def calibrate_room(spans: Sequence[Span], current: Path, folder: Path, effort: CandidateSettings) -> Judged:
    """`folder` is written only if the result beats `current`, and is no worse than what it replaces."""
    profiles = list(dict.fromkeys(span.source.setup.profile for span in spans))
    if len(profiles) > 1:
        raise RadarEdgeError(
            f"A calibration is for one sensor, and this data has {len(profiles)} profiles: "
            f"{'; '.join(profile.describe() for profile in profiles)}. Calibrate each one by itself."
        )
    for count, needed_s in _NEEDED_S.items():
        if (seconds := seconds_by_count(spans)[count]) < needed_s - 0.5:
            raise RadarEdgeError(
                f"There are {seconds:.0f} s with count {count}, and calibration needs {needed_s:.0f} s. "
                f"{_ADVICE}"
            )
    in_use = _if_covering(current, profiles[0])
    replaced = _if_covering(folder, profiles[0]) if is_model(folder) else None
    seen = in_use.card.training_data_sha256 if in_use else ()
    parts = split(newest(spans, _MOST_S), effort.tuning.seed, seen)
    if need := lacking(parts):
        raise RadarEdgeError(f"A fair test needs {need}. {_ADVICE}")
    with tempfile.TemporaryDirectory() as scratch:
        candidate = Path(scratch) / "candidate"
        judged = build_candidate(parts, in_use, effort, candidate)
        if replaced:
            units = recorded_units(parts.test, replaced, load_counting_model(candidate, "cpu"))
            found = Comparison.of([unit for own in units.values() for unit in own])
            check = Check("No worse than the model that it replaces", str(found), found.gain >= 0)
            judged = replace(judged, decision=Decision([*judged.decision.checks, check]))
        if judged.decision.passed:
            report = report_text(candidate, judged.decision, judged.notes, ["this room"])
            with atomic_folder(folder) as written:
                shutil.copytree(candidate, written, dirs_exist_ok=True)
                (written / "report.md").write_text(report, encoding="utf-8")
    return judged


def _if_covering(path: Path, profile: Profile) -> CountingModel | None:
    model = load_counting_model(path, "cpu").for_profile(profile)
    try:
        model.check_covers(profile)
    except RadarEdgeError:
        log.info("%s does not cover this profile", model.card.identity)
        return None
    return model
