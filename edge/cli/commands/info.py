from pathlib import Path
from typing import Annotated

import typer

from edge.cli import options
from edge.errors import RadarEdgeError

commands = typer.Typer()


@commands.command(rich_help_panel="Recordings")
def info(
    path: Annotated[Path, typer.Argument(help="A recording, a board config, or a folder of them.")],
    profile: options.Profile = None,
    board: options.Board = None,
    frame_s: options.FramePeriod = None,
    json: Annotated[bool, typer.Option("--json", help="Write a line of JSON for each.")] = False,
) -> None:
    """Describe a recording or a board config. A folder gives a table."""
    import msgspec

    from edge.counting.coverage import why_not_countable
    from edge.recordings.board_config import locate_config
    from edge.recordings.listing import folders_unchanged
    from edge.recordings.summary import COLUMNS, listed_in, summarise

    path = locate_config(path)
    summaries, failures = [], []
    with folders_unchanged():
        listed = listed_in(path)
        for item in listed or [path]:
            try:
                summaries.append(summarise(item, why_not_countable, profile, board, frame_s))
            except (RadarEdgeError, OSError) as error:
                if not listed:
                    raise
                failures.append(str(error))
    if json or not listed:
        for summary in summaries:
            typer.echo(msgspec.json.encode(summary) if json else summary.describe())
    elif summaries:
        rows = [COLUMNS, *(summary.row(path) for summary in summaries)]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        for name, *figures in rows:
            typer.echo("  ".join([name.ljust(widths[0]), *map(str.rjust, figures, widths[1:])]))
    for note in dict.fromkeys(note for summary in summaries for note in summary.notes):
        typer.echo(f"note: {note}", err=True)
    if failures:
        raise RadarEdgeError("\n  ".join([f"{len(failures)} of {len(listed)} could not be read:", *failures]))
