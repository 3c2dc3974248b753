"""Options that several commands share."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from edge.config.site_folders import DEFAULT_CONFIG

Order = Annotated[
    Literal["dmy", "mdy"] | None, typer.Option(case_sensitive=False, help="How to read 01/02/2027.")
]
Force = Annotated[bool, typer.Option("--force", help="Replace outputs that exist.")]
Profile = Annotated[
    Path | None,
    typer.Option("--profile", help="The board config, for a recording that does not carry its own."),
]
Board = Annotated[
    str | None, typer.Option("--board", help="The board, such as IWR6843AOP, if its config does not say.")
]
FramePeriod = Annotated[
    float | None, typer.Option("--frame-s", help="Seconds between frames, for points with no usable times.")
]
Model = Annotated[
    Path | None, typer.Option("--model", help="A model folder or store.", show_default="shipped")
]
MaxRange = Annotated[
    float | None, typer.Option("--max-range-m", min=0.1, help="Crop the maps at this range.")
]
Config = Annotated[Path, typer.Option("--config", "-c", help="The site's YAML file.")]
OptionalConfig = Annotated[
    Path | None,
    typer.Option("--config", "-c", help="The site's YAML file.", show_default=f"{DEFAULT_CONFIG}, if needed"),
]
Log = Annotated[Path | None, typer.Option("--log", help="The frame log's folder.", show_default="the site's")]
Store = Annotated[Path | None, typer.Option("--store", help="The model store.", show_default="the site's")]
Jobs = Annotated[
    int | None, typer.Option("--jobs", min=1, help="Processes for a batch.", show_default="one a core")
]
Cluster = Annotated[str | None, typer.Option("--cluster", help="Run a batch on this Dask scheduler.")]

Command = Callable[..., None]


def group(name: str, build: Callable[..., object]) -> Callable[[Command], Command]:
    """Gives a command the keyword parameters of `build`, whose result reaches it as the argument `name`."""

    def decorate(command: Command) -> Command:
        added = inspect.signature(build).parameters
        own = [one for one in inspect.signature(command).parameters.values() if one.name != name]

        @functools.wraps(command)
        def wrapper(**values: Any) -> None:
            values[name] = build(**{key: values.pop(key) for key in added})
            command(**values)

        wrapper.__signature__ = inspect.Signature([*own, *added.values()])  # type: ignore[attr-defined]
        wrapper.__annotations__ = {one.name: one.annotation for one in (*own, *added.values())}
        return wrapper

    return decorate
