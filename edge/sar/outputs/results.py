"""A scan's results as JSON, CSV, GeoJSON and a georeferenced heat map."""

from pathlib import Path

import msgspec
import numpy as np
import shapely

from edge.files import atomic_file, write_file
from edge.recordings.tables import write_table
from edge.sar.boxes import centres
from edge.sar.details import SarDetails
from edge.sar.georeference import Georeference, unwrapped
from edge.sar.outputs.hulls import measure_hulls
from edge.sar.scanning.detector import Scan
from edge.sar.scene import Scene

RESULT_VERSION = 1
UNDECIDED_LABEL = "undecided"


class ReportedTarget(msgspec.Struct, omit_defaults=True):
    """`label` is "undecided" when the detection is not firm; `best_guess` then keeps the class."""

    box: list[float]
    label: str
    score: float
    epistemic: float
    aleatoric: float
    best_guess: str | None = None
    correct: bool | None = None
    novelty: float | None = None
    longitude: float | None = None
    latitude: float | None = None
    length_m: float | None = None
    width_m: float | None = None
    heading_deg: float | None = None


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
    unfamiliar: bool
    pixel_m: list[float] | None
    detections: list[ReportedTarget]
    missed: list[list[float]] | None = None


def describe(scan: Scan, scene: Scene, details: SarDetails, undecided: np.ndarray) -> list[ReportedTarget]:
    found, detections = scan.detections, []
    for index in range(len(found)):
        name = details.classes[found.classes[index]]
        score, epistemic, aleatoric, novelty = (
            float(f"{column[index]:.6g}")
            for column in (found.scores, found.epistemic, found.aleatoric, scan.novelty)
        )
        label, best_guess = (UNDECIDED_LABEL, name) if undecided[index] else (name, None)
        detections.append(
            ReportedTarget(
                found.boxes[index].round(2).tolist(), label, score, epistemic, aleatoric, best_guess
            )
        )
        detections[-1].novelty = None if np.isnan(novelty) else novelty
    if scene.georeference:
        places = scene.georeference.to_map(centres(found.boxes))
        places[:, 0] = unwrapped(places[:, 0], 0)
        for detection, place in zip(detections, places.round(7).tolist(), strict=True):
            detection.longitude, detection.latitude = place
    # A window classifier's box is its window, and says nothing of the target's size.
    if details.regresses_boxes and (hulls := measure_hulls(scan, scene)) is not None:
        for detection, hull in zip(detections, hulls.round(1).tolist(), strict=True):
            detection.length_m, detection.width_m, detection.heading_deg = hull
    return detections


def write_csv(path: Path, detections: list[ReportedTarget]) -> None:
    fields = ReportedTarget.__struct_fields__[1:]
    rows = (
        [number, *found.box, *(getattr(found, name) for name in fields)]
        for number, found in enumerate(detections, 1)
    )
    write_table(path, ["number", "x0", "y0", "x1", "y1", *fields], rows, public=True)


def write_json(path: Path, value: object) -> None:
    write_file(path, msgspec.json.format(msgspec.json.encode(value), indent=1) + b"\n", public=True)


def write_geojson(path: Path, detections: list[ReportedTarget], georeference: Georeference) -> None:
    corners = np.array([detection.box for detection in detections]).reshape(-1, 4)[
        :, [0, 1, 0, 3, 2, 3, 2, 1, 0, 1]
    ]
    rings = georeference.to_map(corners.reshape(-1, 2)).reshape(-1, 5, 2)
    features = []
    for detection, ring in zip(detections, rings, strict=True):
        features.append({"type": "Feature", "geometry": _footprint(ring), "properties": detection})
    write_json(path, {"type": "FeatureCollection", "features": features})


def _footprint(ring: np.ndarray) -> dict[str, object]:
    """As GeoJSON wants it: anticlockwise, and cut in two where it crosses the 180th meridian."""
    ring[:, 0] = unwrapped(ring[:, 0], unwrapped(ring[:, 0], 0)[0])
    turns = [shapely.Polygon(ring + np.array([shift, 0])) for shift in (0, -360, 360)]
    parts = [part for part in shapely.clip_by_rect(turns, -180, -90, 180, 90) if not part.is_empty]
    outlines = [
        [np.round(shapely.geometry.polygon.orient(part).exterior.coords, 7).tolist()] for part in parts
    ]
    if len(outlines) == 1:
        return {"type": "Polygon", "coordinates": outlines[0]}
    return {"type": "MultiPolygon", "coordinates": outlines}


def write_heat_map(
    path: Path, epistemic: np.ndarray, cell_px: np.ndarray, georeference: Georeference
) -> None:
    import rasterio

    height, width = epistemic.shape
    layout = {"driver": "GTiff", "dtype": "float32", "nodata": np.nan, "compress": "deflate", "tiled": True}
    place = georeference.raster_profile(cell_px)
    # Through memory, because GDAL reports a full disk only in its log.
    with rasterio.MemoryFile() as memory, atomic_file(path, public=True) as scratch:
        with memory.open(height=height, width=width, count=1, **layout, **place) as raster:
            raster.write(epistemic, 1)
            raster.set_band_description(1, "epistemic uncertainty")
        scratch.write_bytes(memory.getbuffer())
