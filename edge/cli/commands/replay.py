import math
import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from edge.cli import options
from edge.cli.stopping import discard_stdout
from edge.config.site_folders import means_shipped, site_folders
from edge.errors import RadarEdgeError

if TYPE_CHECKING:
    from edge.batch import Workers
    from edge.replay.report import FrameLine, ReplayTask

commands = typer.Typer()


@commands.command(rich_help_panel="Recordings")
def replay(
    paths: Annotated[list[Path], typer.Argument(help="Recordings, or folders of them.")],
    profile: options.Profile = None,
    board: options.Board = None,
    model: options.Model = None,
    json: Annotated[bool, typer.Option("--json", help="Write each frame as a line of JSON.")] = False,
    summary: Annotated[bool, typer.Option("--summary", help="Print only the summary.")] = False,
    csv: Annotated[Path | None, typer.Option(help="Also write the frames to this CSV file.")] = None,
    plot: Annotated[Path | None, typer.Option(help="Draw range against time, with the count.")] = None,
    realtime: Annotated[bool, typer.Option("--realtime", help="Keep to the recording's pace.")] = False,
    max_range_m: options.MaxRange = None,
    exclude_m: Annotated[
        list[str] | None, typer.Option(metavar="NEAR:FAR", help="Ignore these ranges.")
    ] = None,
    height_m: Annotated[
        float | None, typer.Option(min=0, max=100, help="The sensor's height above the floor.")
    ] = None,
    tilt_deg: Annotated[
        float | None, typer.Option(min=-90, max=90, help="How far it looks down: 90 on a ceiling.")
    ] = None,
    frame_s: options.FramePeriod = None,
    config: Annotated[
        Path | None, typer.Option("--config", "-c", help="Apply this site's settings and rooms.")
    ] = None,
    sensor: Annotated[str | None, typer.Option(help="The site's sensor that made the recording.")] = None,
    out: Annotated[
        Path | None, typer.Option(help="Write NAME.csv, or NAME.jsonl, for each recording here.")
    ] = None,
    jobs: options.Jobs = None,
    cluster: options.Cluster = None,
    force: options.Force = False,
) -> None:
    """Count the people in a recording: a line a frame, then a summary."""
    from edge.batch import Workers
    from edge.files import refuse_inputs_as_outputs
    from edge.replay.in_room import options_from_site
    from edge.replay.playback import ReplayOptions
    from edge.replay.report import ReplayTask, named_recordings

    given = {"height_m": height_m, "tilt_deg": tilt_deg}
    mount = {name: value for name, value in given.items() if value is not None}
    if any(map(math.isnan, mount.values())):
        raise RadarEdgeError("--height-m and --tilt-deg must be numbers.")
    settings = ReplayOptions(realtime, max_range_m, tuple(map(_parse_range, exclude_m or ())), mount)
    if config or sensor:
        config = config or options.DEFAULT_CONFIG
        sensor, settings = options_from_site(config, sensor, settings)
        model = site_folders(config).model_for(sensor, model)
        refuse_inputs_as_outputs([csv, plot], [config])
    model = None if means_shipped(model) else model
    tasks = [
        ReplayTask(path, name, profile, model, settings, None, csv, plot, board, frame_s, bool(config))
        for name, path in named_recordings(paths)
    ]
    if (csv or plot) and (out or len(tasks) > 1):
        raise RadarEdgeError("--csv and --plot name one recording's files. For several, use --out DIR alone.")
    if out:
        _replay_many([_into_folder(task, out, json) for task in tasks], Workers(jobs, cluster), out, force)
    elif len(paths) > 1 or cluster:
        raise RadarEdgeError("A batch needs a folder for its results. Add --out DIR.")
    elif len(tasks) == 1:
        _replay_one(tasks[0], json, summary, force)
    else:
        _replay_in_turn(tasks, json, summary)


def _into_folder(task: "ReplayTask", out: Path, json: bool) -> "ReplayTask":
    """Its paths become absolute, since a cluster's workers have their own working folders."""
    output = out.absolute() / f"{task.name}.{'jsonl' if json else 'csv'}"
    return replace(
        task,
        recording=task.recording.absolute(),
        profile=task.profile and task.profile.absolute(),
        model=task.model and task.model.absolute(),
        json_path=output if json else None,
        csv_path=None if json else output,
    )


def _replay_in_turn(tasks: list["ReplayTask"], json: bool, summary_only: bool) -> None:
    from edge.batch import BatchResults

    failures = []
    for task in tasks:
        try:
            _replay_one(task, json, summary_only, force=False)
        except RadarEdgeError as error:
            failures.append(f"{task.name}: {error}")
    BatchResults[None]([None] * len(tasks), failures).raise_failures()


def _replay_one(task: "ReplayTask", json: bool, summary_only: bool, force: bool) -> None:
    import msgspec

    from edge.counting import SHIPPED_MODEL
    from edge.files import check_outputs
    from edge.replay.report import recording_inputs, run_replay

    def show(line: "FrameLine", words: str) -> None:
        text = (
            msgspec.json.encode(line).decode()
            if json
            else f"frame {line.frame:5}  {line.time_s:8.2f} s  {words}"
        )
        try:
            print(text, flush=task.options.realtime)
        except BrokenPipeError:
            if not task.outputs:
                raise
            discard_stdout()  # `| head` must not cost the files

    if task.csv_path and task.plot_path and task.csv_path.resolve() == task.plot_path.resolve():
        raise RadarEdgeError(f"--csv and --plot both name {task.csv_path}. Give each its own file.")
    check_outputs(task.outputs, force, recording_inputs(task), [task.model or SHIPPED_MODEL])
    summary = run_replay(task, None if summary_only else show)
    sys.stdout.flush()
    typer.echo(
        msgspec.json.encode(summary) if json and summary_only else summary.describe(), err=not summary_only
    )


def _replay_many(tasks: list["ReplayTask"], workers: "Workers", out: Path, force: bool) -> None:
    from edge.batch import Job, run_batch
    from edge.counting import load_counting_model
    from edge.replay.report import ReplaySummary, recording_inputs, run_replay

    # A store is resolved now, so that a deployment cannot split a batch between two versions.
    model = load_counting_model(tasks[0].model, "cpu").folder
    tasks = [replace(task, model=task.model and model) for task in tasks]
    jobs = [Job(str(t.recording), run_replay, (t,), [model, *recording_inputs(t)], t.outputs) for t in tasks]
    outcome = run_batch(jobs, ReplaySummary, workers, out, force)
    for summary in filter(None, outcome.results):
        typer.echo(summary.describe())
    outcome.raise_failures()


def _parse_range(text: str) -> tuple[float, float]:
    try:
        near_m, far_m = map(float, text.split(":"))
    except ValueError:
        near_m = far_m = math.nan
    if not 0 <= near_m < far_m < math.inf:
        raise RadarEdgeError(f"--exclude-m {text} is not a range. Write NEAR:FAR in metres, such as 4.5:6.")
    return near_m, far_m
