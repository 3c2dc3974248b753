"""A scene as linear amplitude, whatever file it came from."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from edge.sar.georeference import Georeference
from edge.sar.model_input import Amplitude

Scale = Literal["auto", "amplitude", "power", "db"]

# Far below any radar's noise floor, so it can only be a fill value.
_BLANK_BELOW_DB = -90.0


@dataclass(frozen=True)
class ReadOptions:
    """`band` counts from 1. `nodata` is a fill value that the file does not declare."""

    scale: Scale = "auto"
    band: int | None = None
    nodata: float | None = None
    apply_palette: bool = True


@dataclass(frozen=True)
class Scene:
    """`read` takes rows and columns inside the scene. NaN and nodata come back as zero, which means blank."""

    name: str
    height: int
    width: int
    read: Callable[[slice, slice], Amplitude]
    georeference: Georeference | None = None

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
