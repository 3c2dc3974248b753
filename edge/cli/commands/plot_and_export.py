from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import typer

from edge.cli import options
from edge.config.site_folders import means_shipped
from edge.files import refuse_inputs_as_outputs

commands = typer.Typer()


class _Opened(NamedTuple):
    """A recording, the files that were read for it, and the keyword arguments of `plot` and `export`."""

    recording: Any
    files: Iterator[Path]
    keywords: dict[str, Any]


def _open(
    *,
    path: Annotated[Path, typer.Argument(help="A recording.")],
    profile: options.Profile = None,
    board: options.Board = None,
    frame_s: options.FramePeriod = None,
    from_s: Annotated[float | None, typer.Option(help="Begin at this time of the recording.")] = None,
    to_s: Annotated[float | None, typer.Option(help="End at this time of the recording.")] = None,
    min_range_m: Annotated[float, typer.Option(min=0, help="Leave out what is nearer.")] = 0.0,
    max_range_m: options.MaxRange = None,
    no_mti: Annotated[
        bool, typer.Option("--no-mti", help="Keep echoes that do not move, such as walls.")
    ] = False,
    model: options.Model = None,
    force: options.Force = False,
) -> _Opened:
    from edge.recordings.inputs import recording_files
    from edge.recordings.notes import open_with_notes

    part = {"from_s": from_s, "to_s": to_s, "min_range_m": min_range_m, "max_range_m": max_range_m}
    return _Opened(
        open_with_notes(path, profile, board, frame_s=frame_s),
        recording_files([path], profile, board),
        {**part, "mti": not no_mti, "model": None if means_shipped(model) else model, "force": force},
    )


@commands.command(rich_help_panel="Recordings")
@options.group("opened", _open)
def plot(
    out: Annotated[Path, typer.Option(help="A .png for an overview, or an .mp4 or .gif to play.")],
    opened: _Opened,
) -> None:
    """Show what a recording holds, as a picture or a video. No model is needed."""
    from edge.replay import plots

    refuse_inputs_as_outputs([out], opened.files)
    plots.plot(opened.recording, out, **opened.keywords)
    typer.echo(out)


@commands.command(rich_help_panel="Recordings")
@options.group("opened", _open)
def export(
    out: Annotated[
        Path, typer.Option(help="A .npy for the maps, a .csv for points, or an .mcap for Foxglove.")
    ],
    opened: _Opened,
) -> None:
    """Write a recording's range-Doppler images, its points, or its points, tracks and counts."""
    from edge.replay import export as exporter

    refuse_inputs_as_outputs(exporter.output_paths(opened.recording, out), opened.files)
    typer.echo(exporter.export(opened.recording, out, **opened.keywords))
