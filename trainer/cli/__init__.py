"""The trainer's commands. Each module has a Typer named `commands`, and imports torch only when one runs."""
