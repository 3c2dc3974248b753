from pathlib import Path
from typing import Annotated

import typer

from edge.cli import options

commands = typer.Typer()


@commands.command(rich_help_panel="Recordings")
def export(
    path: Annotated[Path, typer.Argument(help="A recording.")],
    out: Annotated[Path, typer.Option("--out", help="The .npy file; its axes go to a .json beside it.")],
    profile: options.Profile = None,
    board: options.Board = None,
    max_range_m: options.MaxRange = None,
    force: options.Force = False,
) -> None:
    """Write a recording's range-Doppler images to a .npy file."""
    from edge.recordings.notes import open_with_notes
    from edge.recordings.rdi_export import export_rdis

    out = out if out.suffix == ".npy" or out.is_dir() else Path(f"{out}.npy")
    shape = export_rdis(open_with_notes(path, profile, board), out, max_range_m, force)
    typer.echo(f"{out}: float32 {shape} (frame, antenna, channel, doppler, range)")
