"""Score models on the same labelled recordings, a job a recording. No torch."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import msgspec

from edge.batch import Job, Workers, run_batch
from edge.counting import CountingModel, load_counting_model
from edge.recordings.labels import Label
from edge.stream.packing import received_steps
from trainer.counting.data.recorded import LabelledRecording, by_recording, last_end_s, open_labelled
from trainer.counting.evaluate.scoring import GroupTally, Scores, energy_baseline, scores_of, tally_frames


class RecordingResult(msgspec.Struct):
    name: str
    sha256: list[str]
    groups: dict[str, GroupTally]


class ModelScores(msgspec.Struct):
    """`trained_on` lists the recordings that the model has seen, whose scores flatter it."""

    model: str
    trained_on: list[str]
    per_frame: Scores
    reported: Scores


class Evaluation(msgspec.Struct, kw_only=True):
    format_version: int = 1
    recordings: int
    groups: int
    models: list[ModelScores]
    energy_baseline: Scores | None


def evaluate_models(
    labels: Sequence[Label],
    paths: Sequence[Path | None],
    workers: Workers,
    profile: Path | None = None,
    journal: Path | None = None,
    board: str | None = None,
) -> Evaluation:
    """None in `paths` is the shipped model. With a `journal` folder, an interrupted run resumes."""
    models = [load_counting_model(path, "cpu") for path in paths]
    for each in {each.recording.profile for each in open_labelled(labels, profile, board)}:
        for model in models:
            model.check_covers(each)
    # A store may move on to another version meanwhile, so jobs get the version's own folder.
    versions = tuple((model.folder.resolve(), model.card.identity) for model in models)
    profile = profile and profile.resolve()
    inputs = [*(folder for folder, _ in versions), *filter(None, [profile])]
    jobs = [
        Job(str(path), score_recording, (own, versions, profile, board), [path, *inputs])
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
                model.card.identity,
                [
                    result.name
                    for result in results
                    if set(result.sha256) & set(model.card.training_data_sha256)
                ],
                scores_of((group, tally.per_frame[index]) for group, tally in tallies),
                scores_of((group, tally.reported[index]) for group, tally in tallies),
            )
            for index, model in enumerate(models)
        ],
        energy_baseline=energy_baseline(tallies),
    )


Versions = tuple[tuple[Path, str], ...]


def score_recording(
    labels: Sequence[Label], versions: Versions, profile: Path | None, board: str | None
) -> RecordingResult:
    """The recording plays from its start, as in `replay`, so the counts are those that it reports."""
    labelled = LabelledRecording.open(labels, profile, board)
    recording = labelled.recording
    frames = (
        (rdi, label.count, label.group) if (label := labelled.label_at(rdi.time_s)) else (rdi, None, "")
        for rdi in received_steps(recording.profile, recording.between(None, last_end_s(labels)))
    )
    groups = tally_frames(_loaded(versions), recording.profile, frames)
    return RecordingResult(str(labels[0].recording), labelled.sha256(), groups)


@lru_cache(maxsize=1)
def _loaded(versions: Versions) -> list[CountingModel]:
    return [load_counting_model(folder, "cpu") for folder, _ in versions]
