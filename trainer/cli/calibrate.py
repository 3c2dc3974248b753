"""radaredge calibrate"""

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from edge.cli import options
from edge.config.site_folders import SiteFolders, site_folders
from edge.errors import RadarEdgeError

if TYPE_CHECKING:
    from trainer.counting.data.spans import Span

commands = typer.Typer()


@commands.command(rich_help_panel="Models")
def calibrate(
    out: Annotated[Path, typer.Option(help="The model folder to write.")],
    labels: Annotated[
        Path | None,
        typer.Argument(metavar="[LABELS.csv]", help="Recordings of the empty room and of one person."),
    ] = None,
    sensor: Annotated[
        str | None, typer.Option(help="Use this sensor's labelled clips in the frame log.")
    ] = None,
    log: options.Log = None,
    config: options.OptionalConfig = None,
    model: Annotated[
        Path | None,
        typer.Option(
            help="The model or store to start from, and to beat.", show_default="the sensor's, or shipped"
        ),
    ] = None,
    profile: options.Profile = None,
    effort: Annotated[float, typer.Option(min=0.01, max=100, help="Scales the work, and the time.")] = 1.0,
    seed: Annotated[int, typer.Option(min=0, max=10**6, help="For the split, crowds and batches.")] = 0,
    jobs: options.Jobs = None,
    force: options.Force = False,
) -> None:
    """Make a model for one room from a minute of it empty and five of one person."""
    if (log or config) and not sensor:
        raise RadarEdgeError("A calibration is for one sensor. Name it with --sensor.")
    if not labels and not sensor:
        raise RadarEdgeError(
            "There is nothing to calibrate on. Give LABELS.csv, or --sensor for logged clips."
        )

    from edge.files import refuse_inputs_as_outputs
    from edge.recordings.inputs import recording_files
    from edge.recordings.labels import read_labels
    from edge.runtime.store import refuse_model_overwrite
    from trainer.counting.data.recorded import recorded_spans

    refuse_model_overwrite(out, force)
    site = site_folders(config, log) if sensor else SiteFolders()
    start = site.model_for(sensor, model)
    rows = read_labels(labels) if labels else []
    refuse_inputs_as_outputs(
        [out], [start, labels, config], recording_files({row.recording for row in rows}, profile)
    )
    spans = recorded_spans(rows, profile) + (_logged(sensor, site.need_log()) if sensor else [])

    from trainer.counting.workflows.calibrate import calibrate_room, effort_of

    decision = calibrate_room(spans, start, out, effort_of(effort, seed, jobs)).decision
    typer.echo(decision)
    if not decision.passed:
        raise RadarEdgeError(
            "Nothing was written, because the result is not clearly better. Keep the model that you have, "
            "or check the labels, record more of one person in every part of the room, and try again."
        )
    typer.echo(f"Wrote {out}.")


def _logged(sensor: str, folder: Path) -> "list[Span]":
    from edge.clips.survey import Survey
    from trainer.counting.data.logged import logged_spans

    survey = Survey(folder)
    for problem in survey.problems():
        logging.getLogger(__name__).warning("warning: %s", problem)
    if not (spans := logged_spans(survey, sensor)):
        raise RadarEdgeError(
            f"{folder} has no labelled clips of {sensor}. "
            f"Its sensors are: {', '.join(survey.clips) or 'none'}. "
            "Check the name, and label some time with `radaredge label`."
        )
    return spans
