from pathlib import Path
from typing import Annotated

import typer

commands = typer.Typer()

Names = list[str] | None


@commands.command(rich_help_panel="Service")
def keys(
    folder: Annotated[Path, typer.Argument(help="The site's key folder.")],
    sensor: Annotated[Names, typer.Option(help="Add a key that may publish under this name.")] = None,
    reader: Annotated[Names, typer.Option(help="Add a key that may subscribe to counts.")] = None,
    revoke: Annotated[Names, typer.Option(help="Delete this sensor's or reader's key.")] = None,
) -> None:
    """Make the server's CURVE key and HTTP tokens, and add or revoke clients. Existing keys are kept."""
    from edge.stream.keys import KeyFolder

    site = KeyFolder(folder)
    for name in revoke or ():
        site.revoke(name)
        typer.echo(f"Revoked {name}")
    made = site.create()
    made += [path for name in sensor or () for path in site.add("sensors", name)]
    made += [path for name in reader or () for path in site.add("readers", name)]
    for path in made:
        typer.echo(f"Made {path}")
    if not made and not revoke:
        typer.echo(f"{folder} already has these keys.")
