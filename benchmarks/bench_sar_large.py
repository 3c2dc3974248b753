"""Memory and time of `sar scan` on GeoTIFFs up to 20,000 px a side."""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import rasterio
from rasterio.windows import Window

from benchmarks.harness import Report, Table, Unavailable, verdict
from benchmarks.sar_scenes import sea_with_ships

SIDES_PX = (5_000, 10_000, 20_000)
BLOCK_PX, SHIPS_A_BLOCK = 1000, 5
MAX_BYTES, MAX_SLOWDOWN = 10**9, 1.25

# The kernel's own high-water mark. getrusage would report this process's, inherited at the fork.
_MEASURED_COMMAND = """
import atexit, pathlib
atexit.register(lambda: print(pathlib.Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]))
from edge.cli.app import main
main()
"""


def run() -> Report:
    if sys.platform != "linux":
        raise Unavailable("peak memory is read from /proc")
    rows, rates, peak_bytes = [], [], 0
    for side in SIDES_PX:
        with tempfile.TemporaryDirectory() as scratch:
            scene, out = Path(scratch) / "scene.tif", Path(scratch) / "out"
            write_scene(scene, side)
            started_s = time.perf_counter()
            command = [sys.executable, "-c", _MEASURED_COMMAND, "sar", "scan", scene, "--out", out]
            peak_bytes = 1024 * int(
                subprocess.run(command, check=True, capture_output=True).stdout.split()[-1]
            )
            seconds = time.perf_counter() - started_s
            found = len(json.loads((out / "scene.json").read_bytes())["detections"])
        rates.append(seconds / side**2 * 1e6)
        ships = SHIPS_A_BLOCK * (side // BLOCK_PX) ** 2
        rows.append(
            [
                f"{side:,}²",
                f"{seconds:.1f} s",
                f"{rates[-1]:.3f} s",
                f"{peak_bytes / 1e6:.0f} MB",
                ships,
                found,
            ]
        )
    linear = rates[-1] <= MAX_SLOWDOWN * min(rates)
    return Report(
        "SAR: large scenes",
        [
            "`radaredge sar scan` with the shipped model, on simulated 16-bit GeoTIFFs stored in strips. "
            "Time and memory include the overlay, the GeoJSON and the heat map.",
            Table(("Pixels", "Time", "A megapixel", "Peak memory", "Ships", "Detections"), rows),
            f"{verdict('Under 1 GB', peak_bytes < MAX_BYTES)}. "
            f"{verdict(f'Linear in area (at most {MAX_SLOWDOWN}× the best time a megapixel)', linear)}.",
        ],
    )


def write_scene(path: Path, side_px: int) -> None:
    block = sea_with_ships(BLOCK_PX, BLOCK_PX, SHIPS_A_BLOCK)[0].astype(np.uint16) * 7
    band = np.tile(block, side_px // BLOCK_PX)
    place = {"crs": "EPSG:32631", "transform": rasterio.Affine(10, 0, 400_000, 0, -10, 0)}  # open sea
    with rasterio.open(path, "w", "GTiff", side_px, side_px, 1, dtype="uint16", **place) as raster:
        for top in range(0, side_px, BLOCK_PX):
            raster.write(band, 1, window=Window(0, top, side_px, BLOCK_PX))
