"""Options that several commands share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from edge.config.site_folders import DEFAULT_CONFIG


class DateOrder(StrEnum):
    dmy = "dmy"
    mdy = "mdy"


Order = Annotated[DateOrder | None, typer.Option(case_sensitive=False, help="How to read 01/02/2027.")]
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
MinRange = Annotated[float, typer.Option("--min-range-m", min=0, help="Leave out what is nearer.")]
FromTime = Annotated[float | None, typer.Option("--from-s", help="Begin at this time of the recording.")]
ToTime = Annotated[float | None, typer.Option("--to-s", help="End at this time of the recording.")]
NoMti = Annotated[bool, typer.Option("--no-mti", help="Keep echoes that do not move, such as walls.")]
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
