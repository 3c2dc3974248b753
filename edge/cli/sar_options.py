"""Options that the SAR commands of edge and trainer share."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from edge.cli import options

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


reads_scenes = options.group("read", _read_options)
