from pathlib import Path
from typing import Annotated

import typer

from edge.cli import options

commands = typer.Typer()


@commands.command(rich_help_panel="Recordings")
def plot(
    path: Annotated[Path, typer.Argument(help="A recording.")],
    out: Annotated[Path, typer.Option("--out", help="A .png for an overview, or an .mp4 or .gif to play.")],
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
    """Show what a recording holds, as a picture or a video. No model is needed."""
    from edge.config.site_folders import means_shipped
    from edge.files import refuse_inputs_as_outputs
    from edge.recordings.inputs import recording_files
    from edge.recordings.notes import open_with_notes
    from edge.replay import plots

    refuse_inputs_as_outputs([out], recording_files([path], profile, board))
    plots.plot(
        open_with_notes(path, profile, board, frame_s=frame_s),
        out,
        from_s=from_s,
        to_s=to_s,
        min_range_m=min_range_m,
        max_range_m=max_range_m,
        mti=not no_mti,
        model=None if means_shipped(model) else model,
        force=force,
    )
    typer.echo(out)
