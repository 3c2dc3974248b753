"""Progress bars, on stderr and only for a terminal."""

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress


def progress_bar(enabled: bool = True) -> Progress:
    console = Console(stderr=True)
    return Progress(
        *Progress.get_default_columns(),
        MofNCompleteColumn(),
        console=console,
        transient=True,
        redirect_stdout=False,
        disable=not (enabled and console.is_terminal),
    )
