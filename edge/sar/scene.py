"""A scene as linear amplitude, whatever file it came from."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from jaxtyping import Float32

from edge.sar.georeference import Georeference
from edge.sar.model_input import Amplitude

Scale = Literal["auto", "amplitude", "power", "db", "stretched", "inverted"]
# "assumed": unsigned integers, which are mostly amplitude. "rising": the user says that targets are bright.
ScaleSource = Literal["stated", "assumed", "rising", "unknown"]

BLOCK_PX = 16
_SAMPLED_BLOCKS = 48, 64
# Far below any radar's noise floor, so it can only be a fill value.
_BLANK_BELOW_DB = -90.0


@dataclass(frozen=True)
class ReadOptions:
    """`band` counts from 1. `nodata` is a fill value that the file does not declare.

    `pixel_m` replaces the file's pixel spacing. `as_stored` reads the numbers and infers nothing from them.
    """

    scale: Scale = "auto"
    band: int | None = None
    nodata: float | None = None
    pixel_m: float | None = None
    as_stored: bool = False


@dataclass(frozen=True)
class Scene:
    """`read` takes rows and columns inside the scene. NaN and nodata come back as zero, which means blank.

    Unless `scale_source` is "stated", the values may be any rising function of amplitude.
    `pixel_m` is the spacing on the ground along x and y.
    """

    name: str
    height: int
    width: int
    read: Callable[[slice, slice], Amplitude]
    georeference: Georeference | None = None
    pixel_m: tuple[float, float] | None = None
    scale_source: ScaleSource = "stated"

    @staticmethod
    def of(
        amplitude: Amplitude, name: str = "The scene", georeference: Georeference | None = None
    ) -> "Scene":
        height, width = amplitude.shape
        return Scene(name, height, width, lambda rows, columns: amplitude[rows, columns], georeference)

    def whole(self) -> Amplitude:
        return self.read(slice(0, self.height), slice(0, self.width))

    def read_padded(self, top: int, left: int, height: int, width: int) -> Amplitude:
        """A block that overlaps the scene, blank beyond its edges."""
        rows = slice(max(top, 0), min(top + height, self.height))
        columns = slice(max(left, 0), min(left + width, self.width))
        padding = [
            (rows.start - top, top + height - rows.stop),
            (columns.start - left, left + width - columns.stop),
        ]
        return np.pad(self.read(rows, columns), padding)

    def sample_blocks(self) -> Float32[np.ndarray, "block row column"]:
        """Squares spread evenly over the scene. They cover all of a small one."""
        side = min(BLOCK_PX, self.height, self.width)
        tops, lefts = (
            np.linspace(0, length - side, min(length // side, most)).astype(int)
            for length, most in zip((self.height, self.width), _SAMPLED_BLOCKS, strict=True)
        )
        bands = (self.read(slice(top, top + side), slice(0, self.width)) for top in tops.tolist())
        return np.concatenate([band[:, lefts[:, None] + np.arange(side)].swapaxes(0, 1) for band in bands])


def to_amplitude(values: np.ndarray, scale: Scale) -> Amplitude:
    with np.errstate(all="ignore"):
        values = np.asarray(np.abs(values) if np.iscomplexobj(values) else values, np.float32)
        if scale == "db":
            # Exactly 0 dB is a border's fill, and would be the scene's brightest value.
            is_data = (values > _BLANK_BELOW_DB) & (values != 0)
            values = np.where(is_data, np.exp(values * np.float32(np.log(10) / 20)), 0)
        elif scale == "power":
            values = np.sqrt(values)
        # The limit keeps sums finite, and drops the largest float, which some tools fill with.
        return np.where((values > 0) & (values < 1e30), values, np.float32(0))
