"""Score models on the same labelled recordings, a job a recording. No torch."""

import itertools
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import msgspec
import numpy as np

from edge.batch import Job, Workers, run_batch
from edge.counting import MAX_COUNT, Count, CountingModel, load_counting_model
from edge.counting.tracking.detections import detect
from edge.errors import RadarEdgeError
from edge.radar import PointProfile, RdiFrame
from edge.recordings.labels import Label
from trainer.counting.data.playback import Playback, count_given
from trainer.counting.data.recorded import LabelledRecording, by_recording, open_labelled
from trainer.counting.evaluate.baselines import energy_db, point_counts
from trainer.counting.evaluate.positions import (
    LabelledPositions,
    PositionMatches,
    PositionScores,
    position_scores,
)
from trainer.counting.evaluate.scoring import GroupTally, Scores, Tally, energy_baseline, scores_of


class RecordingResult(msgspec.Struct):
    name: str
    sha256: list[str]
    groups: dict[str, GroupTally]


class ModelScores(msgspec.Struct):
    """`trained_on` lists the recordings that the model has seen, whose scores are too good."""

    model: str
    trained_on: list[str]
    per_frame: Scores
    reported: Scores
    positions: PositionScores | None


class Evaluation(msgspec.Struct, kw_only=True):
    format_version: int = 1
    recordings: int
    groups: int
    models: list[ModelScores]
    energy_baseline: Scores | None
    other_baselines: dict[str, Scores]


def evaluate_models(
    labels: Sequence[Label],
    paths: Sequence[Path | None],
    workers: Workers,
    profile: Path | None = None,
    journal: Path | None = None,
    board: str | None = None,
) -> Evaluation:
    """Score each model; None is the shipped one. With a `journal` folder, an interrupted run resumes."""
    models = [load_counting_model(path, "cpu") for path in paths]
    if len({model.step_s for model in models}) > 1:
        raise RadarEdgeError("These models read steps of different lengths. Evaluate each by itself.")
    profiles = list(dict.fromkeys(each.recording.profile for each in open_labelled(labels, profile, board)))
    for each, model in itertools.product(profiles, models):
        model.check_covers(each)
    names = [
        list(dict.fromkeys(model.for_profile(each).card.identity for each in profiles)) for model in models
    ]
    # A store may move on to another version meanwhile, so jobs get the version's own folder.
    versions = tuple((model.folder.resolve(), model.card.identity) for model in models)
    profile = profile and profile.resolve()
    inputs = [*(folder for folder, _ in versions), *filter(None, [profile])]
    jobs = [
        Job(str(path), score_recording, (own, versions, profile, board), [path, *inputs, *_positions(own)])
        for path, own in by_recording(labels).items()
    ]
    outcome = run_batch(jobs, RecordingResult, workers, journal)
    outcome.raise_failures()
    results = [result for result in outcome.results if result]
    tallies = [pair for result in results for pair in result.groups.items()]
    return Evaluation(
        recordings=len(results),
        groups=len({group for group, _ in tallies}),
        models=[
            ModelScores(
                " and ".join(names[index]),
                [
                    result.name
                    for result in results
                    if set(result.sha256) & set(model.card.training_data_sha256)
                ],
                scores_of((group, tally.per_frame[index]) for group, tally in tallies),
                scores_of((group, tally.reported[index]) for group, tally in tallies),
                position_scores([tally.matches[index] for _, tally in tallies]),
            )
            for index, model in enumerate(models)
        ],
        energy_baseline=energy_baseline(tallies),
        other_baselines={
            name: scores_of((group, tally.others[name]) for group, tally in tallies if name in tally.others)
            for name in sorted({name for _, tally in tallies for name in tally.others})
        },
    )


Versions = tuple[tuple[Path, str], ...]


def score_recording(
    labels: Sequence[Label], versions: Versions, profile: Path | None, board: str | None
) -> RecordingResult:
    """The recording plays from its start, as in `replay`, so the counts are those that it reports."""
    labelled = LabelledRecording.open(labels, profile, board)
    playbacks = [Playback(model, labelled.setup) for model in _loaded(versions)]
    tallies: dict[str, GroupTally] = defaultdict(
        lambda: GroupTally(
            [Tally() for _ in playbacks],
            [Tally() for _ in playbacks],
            matches=[PositionMatches() for _ in playbacks],
        )
    )
    positions = {path: LabelledPositions(path) for path in _positions(labels)}
    end_s = max(span.end_s for span in labelled.spans)
    for time_s, step in labelled.steps(0, end_s, playbacks[0].model.step_s):
        counts = [playback.count(step) for playback in playbacks]
        if not (label := labelled.label_at(time_s)):
            continue
        tally, truth = tallies[label.group], label.count
        places_m = positions[label.positions].at(time_s) if label.positions else None
        if isinstance(step, RdiFrame):
            tally.energy.setdefault(energy_db(step), [0] * (MAX_COUNT + 1))[min(truth, MAX_COUNT)] += 1
        for index, (count, playback) in enumerate(zip(counts, playbacks, strict=True)):
            for own, said in (
                (tally.reported, count),
                (tally.per_frame, count if step.fault else _alone(playback)),
            ):
                own[index].add(truth, count_given(said, truth), said.confidence)
            if places_m is not None and playback.model.locates:
                tally.matches[index].add(places_m, count.people or ())
    if isinstance(labelled.recording.profile, PointProfile):
        for frame in labelled.recording.between(None, end_s):
            if label := labelled.label_at(frame.time_s):
                for name, number in point_counts(frame).items():
                    tallies[label.group].others.setdefault(name, Tally()).add(label.count, number, 1.0)
    return RecordingResult(str(labels[0].recording), labelled.sha256(), dict(tallies))


def _positions(labels: Sequence[Label]) -> list[Path]:
    return sorted({label.positions for label in labels if label.positions})


def _alone(playback: Playback) -> Count:
    """The network's latest prediction, without the tracker."""
    if playback.model.locates:
        scores = np.array([each.score for each in detect(playback.output)])
        return Count(int((scores > 0.5).sum()), float(np.maximum(scores, 1 - scores).prod()))
    odds = np.exp(playback.output - playback.output.max())
    return Count(count := int(odds.argmax()), float(1 / odds.sum()), at_least=count == MAX_COUNT)


@lru_cache(maxsize=1)
def _loaded(versions: Versions) -> list[CountingModel]:
    return [load_counting_model(folder, "cpu") for folder, _ in versions]
