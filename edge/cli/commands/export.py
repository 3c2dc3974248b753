from pathlib import Path
from typing import Annotated

import typer

from edge.cli import options

commands = typer.Typer()


@commands.command(rich_help_panel="Recordings")
def export(
    path: Annotated[Path, typer.Argument(help="A recording.")],
    out: Annotated[
        Path, typer.Option("--out", help="A .npy file, whose axes go beside it; for points, a .csv.")
    ],
    profile: options.Profile = None,
    board: options.Board = None,
    frame_s: options.FramePeriod = None,
    max_range_m: options.MaxRange = None,
    force: options.Force = False,
) -> None:
    """Write a recording's range-Doppler images to a .npy file, or its points to a CSV."""
    from edge.files import refuse_inputs_as_outputs
    from edge.radar import PointProfile
    from edge.recordings.export import export_points, export_rdis, output_path
    from edge.recordings.inputs import recording_files
    from edge.recordings.notes import open_with_notes

    recording = open_with_notes(path, profile, board, frame_s=frame_s)
    if isinstance(recording.profile, PointProfile):
        out = output_path(out, ".csv")
        refuse_inputs_as_outputs([out], recording_files([path], profile, board))
        points = export_points(recording, out, max_range_m, force)
        typer.echo(f"{out}: {points} points in {len(recording)} frames")
    else:
        out = output_path(out, ".npy")
        refuse_inputs_as_outputs([out, out.with_suffix(".json")], recording_files([path], profile, board))
        shape = export_rdis(recording, out, max_range_m, force)
        typer.echo(f"{out}: float32 {shape} (frame, antenna, channel, doppler, range)")
