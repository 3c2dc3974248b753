"""Options that the SAR commands of edge and trainer share."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

_READING = "Reading scenes"

Data = Annotated[
    list[Path], typer.Argument(help="COCO files, folders of VOC or YOLO labels, or a folder of CLASS/chips.")
]
Images = Annotated[Path | None, typer.Option(help="The images' folder, if it is not beside the labels.")]
Model = Annotated[
    Path | None, typer.Option(help="A model folder or a store.", show_default="the shipped ship detector")
]
Provider = Annotated[Literal["auto", "cpu", "cuda", "tensorrt"], typer.Option(help="Where the model runs.")]
MinScore = Annotated[float, typer.Option(min=0.01, max=1, help="The lowest score that is a detection.")]


def _read_options(
    *,
    scale: Annotated[
        Literal["auto", "amplitude", "power", "db", "stretched", "inverted"],
        typer.Option(case_sensitive=False, help="What the pixel values are.", rich_help_panel=_READING),
    ] = "auto",
    band: Annotated[
        int | None, typer.Option(min=1, help="The band to read, from 1.", rich_help_panel=_READING)
    ] = None,
    nodata: Annotated[
        float | None,
        typer.Option(help="A fill value that the file does not declare.", rich_help_panel=_READING),
    ] = None,
    pixel_m: Annotated[
        float | None,
        typer.Option(
            min=0.01, max=1000, help="The pixel spacing.", show_default="the file's", rich_help_panel=_READING
        ),
    ] = None,
) -> object:
    from edge.sar import ReadOptions

    return ReadOptions(scale, band, nodata, pixel_m)


def reads_scenes(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command the options above, which reach it as one keyword argument, `read`."""
    added = inspect.signature(_read_options).parameters
    own = [one for one in inspect.signature(command).parameters.values() if one.name != "read"]

    @functools.wraps(command)
    def wrapper(**values: Any) -> None:
        read = _read_options(**{name: values.pop(name) for name in added})
        command(**values, read=read)

    wrapper.__signature__ = inspect.Signature([*own, *added.values()])  # type: ignore[attr-defined]
    wrapper.__annotations__ = {one.name: one.annotation for one in (*own, *added.values())}
    return wrapper
