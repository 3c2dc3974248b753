"""Memory and time of `sar scan` on GeoTIFFs up to the size of a Sentinel-1 product."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import rasterio
from rasterio.windows import Window

from benchmarks.harness import Report, Table, Unavailable, verdict
from benchmarks.sar_scenes import sea_with_ships

SIZES_PX = (8_000, 5_000), (25_000, 17_000)
BLOCK_PX, SHIPS_A_BLOCK = 1000, 5
MAX_SECONDS, MAX_BYTES, MAX_SLOWDOWN = 180, 10**9, 1.25

# The kernel's own high-water mark. getrusage would report this process's, inherited at the fork.
_MEASURED_COMMAND = """
import atexit, pathlib, time
atexit.register(lambda: print(time.process_time()))
atexit.register(lambda: print(pathlib.Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]))
from edge.cli.app import main
main()
"""


def run() -> Report:
    if sys.platform != "linux":
        raise Unavailable("peak memory is read from /proc")
    rows, rates = [], []
    for width, height in SIZES_PX:
        with tempfile.TemporaryDirectory() as scratch:
            scene, out = Path(scratch) / "scene.tif", Path(scratch) / "out"
            write_scene(scene, width, height)
            command = [
                sys.executable,
                "-c",
                _MEASURED_COMMAND,
                "sar",
                "scan",
                scene,
                "--out",
                out,
                "--jobs",
                "1",
            ]
            words = subprocess.run(command, check=True, capture_output=True).stdout.split()
            peak_bytes, seconds = 1024 * int(words[-2]), float(words[-1])
            found = len(json.loads((out / "scene.json").read_bytes())["detections"])
        rates.append(seconds / (width * height))
        ships = SHIPS_A_BLOCK * width * height // BLOCK_PX**2
        rows.append([f"{width:,} × {height:,}", f"{seconds:.0f}", f"{peak_bytes / 1e6:.0f}", ships, found])
    linear = rates[-1] <= MAX_SLOWDOWN * min(rates)
    return Report(
        "SAR: large scenes",
        [
            "`sar scan --jobs 1` on simulated 16-bit GeoTIFFs, with 20 draws and every output.",
            Table(("Pixels", "CPU seconds", "Peak MB", "Ships", "Detections"), rows),
            f"{verdict('3 minutes, even on one core', seconds <= MAX_SECONDS)}. "
            f"{verdict('Under 1 GB', peak_bytes < MAX_BYTES)}. {verdict('Linear in area', linear)}.",
        ],
    )


def write_scene(path: Path, width: int, height: int) -> None:
    block = sea_with_ships(BLOCK_PX, BLOCK_PX, SHIPS_A_BLOCK)[0].astype(np.uint16) * 7
    band = np.tile(block, width // BLOCK_PX)
    place = {"crs": "EPSG:32631", "transform": rasterio.Affine(10, 0, 400_000, 0, -10, 0)}  # open sea
    with rasterio.open(path, "w", "GTiff", width, height, 1, dtype="uint16", **place) as raster:
        for top in range(0, height, BLOCK_PX):
            raster.write(band, 1, window=Window(0, top, width, BLOCK_PX))
