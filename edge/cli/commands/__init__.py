"""Each module here has a Typer named `commands`, and imports what is slow inside its functions."""
