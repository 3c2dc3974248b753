"""A scan's results as JSON, GeoJSON and a georeferenced heat map."""

from pathlib import Path

import msgspec
import numpy as np

from edge.files import atomic_file
from edge.sar.details import SarDetails
from edge.sar.georeference import Georeference, unwrapped
from edge.sar.scanning.detections import Detections

RESULT_VERSION = 1
UNDECIDED_LABEL = "undecided"


class Detection(msgspec.Struct, omit_defaults=True):
    """`label` is "undecided" when the epistemic term is too high; `best_guess` then keeps the class."""

    box: list[float]
    label: str
    score: float
    epistemic: float
    aleatoric: float
    best_guess: str | None = None
    correct: bool | None = None


class SceneResult(msgspec.Struct, kw_only=True, omit_defaults=True):
    format_version: int
    scene: str
    width: int
    height: int
    model: str
    draws: int
    scanned_share: float
    min_score: float
    undecided_above: float
    detections: list[Detection]
    missed: list[list[float]] | None = None


def describe(found: Detections, details: SarDetails, undecided_above: float) -> list[Detection]:
    detections = []
    for index in range(len(found)):
        name, undecided = details.classes[found.classes[index]], found.epistemic[index] > undecided_above
        values = [
            float(f"{column[index]:.6g}") for column in (found.scores, found.epistemic, found.aleatoric)
        ]
        box = found.boxes[index].round(2).tolist()
        label, best_guess = (UNDECIDED_LABEL, name) if undecided else (name, None)
        detections.append(Detection(box, label, values[0], values[1], values[2], best_guess))
    return detections


def write_json(path: Path, value: object) -> None:
    with atomic_file(path, public=True) as scratch:
        scratch.write_bytes(msgspec.json.format(msgspec.json.encode(value), indent=1) + b"\n")


def write_geojson(path: Path, detections: list[Detection], georeference: Georeference) -> None:
    corners = np.array([detection.box for detection in detections]).reshape(-1, 4)[
        :, [0, 1, 0, 3, 2, 3, 2, 1, 0, 1]
    ]
    rings = georeference.to_map(corners.reshape(-1, 2)).reshape(-1, 5, 2)
    features = []
    for detection, ring in zip(detections, rings, strict=True):
        ring[:, 0] = unwrapped(ring[:, 0], unwrapped(ring[:, 0], 0)[0])
        (ax, ay), (bx, by) = ring[1] - ring[0], ring[2] - ring[1]
        # GeoJSON wants outer rings anticlockwise, and a scene in radar geometry may be mirrored.
        outline = (ring if ax * by > ay * bx else ring[::-1]).round(7).tolist()
        geometry = {"type": "Polygon", "coordinates": [outline]}
        features.append({"type": "Feature", "geometry": geometry, "properties": detection})
    write_json(path, {"type": "FeatureCollection", "features": features})


def write_heat_map(path: Path, epistemic: np.ndarray, step_px: int, georeference: Georeference) -> None:
    import rasterio

    height, width = epistemic.shape
    layout = {"driver": "GTiff", "dtype": "float32", "nodata": np.nan, "compress": "deflate", "tiled": True}
    place = georeference.raster_profile(step_px)
    # Through memory, because GDAL reports a full disk only in its log.
    with rasterio.MemoryFile() as memory, atomic_file(path, public=True) as scratch:
        with memory.open(height=height, width=width, count=1, **layout, **place) as raster:
            raster.write(epistemic, 1)
            raster.set_band_description(1, "epistemic uncertainty")
        scratch.write_bytes(memory.getbuffer())
