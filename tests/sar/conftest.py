import logging

import pytest
from typer.testing import CliRunner

from benchmarks.sar_scenes import sea_with_ships
from edge.cli.app import build_app
from edge.sar import Detector, load_sar_model


@pytest.fixture(scope="session")
def shipped():
    return Detector.of(load_sar_model(provider="cpu"))


@pytest.fixture(scope="session")
def sea():
    """8-bit pixels, and three ships' boxes."""
    return sea_with_ships(200, 296, 3)


@pytest.fixture(scope="session")
def sar():
    """Runs `radaredge sar` in this process, which spares each test the imports. Faults are raised."""

    def run(*arguments):
        result = CliRunner().invoke(build_app(), ["sar", *map(str, arguments)], catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.stdout

    return run


@pytest.fixture(scope="session")
def write_tiff():
    import rasterio

    def write(path, values, units=None, gain=None, **profile):
        logging.getLogger("rasterio").setLevel(logging.ERROR)
        bands = values.reshape(-1, *values.shape[-2:])
        if "gcps" not in profile:
            utm = {"crs": "EPSG:32631", "transform": rasterio.Affine(10, 0, 500_000, 0, -10, 0)}
            profile = utm | profile
        count, height, width = bands.shape
        with rasterio.open(path, "w", "GTiff", width, height, count, dtype=bands.dtype, **profile) as raster:
            raster.write(bands)
            raster.units, raster.scales = [units or ""] * count, [gain or 1] * count
        return path

    return write
