from pathlib import Path
from typing import Annotated

import typer

from edge.cli import options

commands = typer.Typer()


@commands.command(rich_help_panel="Recordings")
def export(
    path: Annotated[Path, typer.Argument(help="A recording.")],
    out: Annotated[
        Path, typer.Option("--out", help="A .npy for the maps, a .csv for points, or an .mcap for Foxglove.")
    ],
    profile: options.Profile = None,
    board: options.Board = None,
    frame_s: options.FramePeriod = None,
    from_s: options.FromTime = None,
    to_s: options.ToTime = None,
    min_range_m: options.MinRange = 0.0,
    max_range_m: options.MaxRange = None,
    no_mti: options.NoMti = False,
    model: options.Model = None,
    force: options.Force = False,
) -> None:
    """Write a recording's range-Doppler images, its points, or its points, tracks and counts."""
    from edge.config.site_folders import means_shipped
    from edge.files import refuse_inputs_as_outputs
    from edge.recordings.inputs import recording_files
    from edge.recordings.notes import open_with_notes
    from edge.replay import export as exporter

    recording = open_with_notes(path, profile, board, frame_s=frame_s)
    refuse_inputs_as_outputs(exporter.output_paths(recording, out), recording_files([path], profile, board))
    summary = exporter.export(
        recording,
        out,
        from_s=from_s,
        to_s=to_s,
        min_range_m=min_range_m,
        max_range_m=max_range_m,
        mti=not no_mti,
        model=None if means_shipped(model) else model,
        force=force,
    )
    typer.echo(summary)
