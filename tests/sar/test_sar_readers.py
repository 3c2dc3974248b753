import contextlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from edge.errors import RadarEdgeError
from edge.sar import ReadOptions, Scene, open_scene


def read(path, **options):
    with open_scene(path, ReadOptions(**options)) as scene:
        return scene.whole()


def phoenix(amplitude, native_header=0):
    height, width = amplitude.shape
    header = (
        f"\n[PhoenixHeaderVer01.04]\nPhoenixHeaderLength= 00200\nnative_header_length= {native_header}\n"
        f"NumberOfColumns= {width}\nNumberOfRows= {height}\n[EndofPhoenixHeader]\n"
    )
    number = ">u2" if native_header else ">f4"
    return (
        header.encode().ljust(200 + native_header)
        + np.stack([amplitude, 0 * amplitude]).astype(number).tobytes()
    )


@pytest.fixture(scope="module")
def spellings(sea, write_tiff, tmp_path_factory):
    """One scene, with a blank corner, stored in every way: each file with the options that it needs."""
    folder = tmp_path_factory.mktemp("spellings")
    pixels = sea[0].copy()
    pixels[:9, :40] = 0
    blank, amplitude = pixels == 0, pixels.astype(np.float32) / 300
    db = 20 * np.log10(np.where(blank, np.nan, amplitude))
    packed_db = np.nan_to_num(db * 500, nan=-32768).round().astype(np.int16)
    phase = np.exp(1j * np.random.default_rng(0).uniform(0, 7, pixels.shape)).astype(np.complex64)
    Image.fromarray(pixels).convert("RGB").save(folder / "rgb.png")
    Image.fromarray(pixels).convert("P").save(folder / "palette.png")
    Image.fromarray(np.dstack([sea[0], np.uint8(255) * ~blank])).save(folder / "alpha.png")
    Image.fromarray(pixels.astype(np.uint16) * 200).save(folder / "deep.png")
    (folder / "chip.015").write_bytes(phoenix(amplitude))
    (folder / "clutter.016").write_bytes(phoenix(pixels, native_header=512))
    files = {path.name: (path, {}) for path in folder.iterdir()}
    for name, values, profile, options in [
        ("8-bit", pixels, {}, {}),
        ("16-bit", pixels.astype(np.uint16) * 37, {"tiled": True, "compress": "deflate"}, {}),
        ("16-bit nodata", np.where(blank, 65535, pixels.astype(np.uint16)), {"nodata": 65535}, {}),
        ("rgb", np.stack([pixels] * 3), {"photometric": "RGB"}, {}),
        ("db nan", db, {}, {}),
        ("db nodata", np.nan_to_num(db, nan=-60), {"nodata": -60}, {}),
        ("db undeclared fill", np.nan_to_num(db, nan=-9999), {}, {}),
        ("db zero fill", np.nan_to_num(db), {}, {}),
        ("db positive", db + 60, {}, {"scale": "db"}),
        ("db named", db + 60, {"units": "dB"}, {}),
        ("db scaled", packed_db, {"gain": 0.002, "nodata": -32768}, {}),
        ("amplitude", amplitude, {}, {"scale": "amplitude"}),
        ("power", amplitude**2, {}, {"scale": "power"}),
        ("power named", amplitude**2, {"units": "intensity"}, {}),
        ("inverted", 255 - pixels, {"photometric": "MINISWHITE"}, {}),
        ("complex", amplitude * phase, {}, {}),
        ("two bands", np.stack([pixels[::-1], pixels]), {}, {"band": 2}),
    ]:  # fmt: skip
        files[name] = write_tiff(folder / f"{name}.tif", values, **profile), options
    return pixels.astype(np.float32), files


def test_every_spelling_gives_the_same_detections(spellings, shipped):
    pixels, files = spellings
    expected = shipped.scan(Scene.of(pixels)).detections
    assert len(expected) == 3
    for name, (path, options) in files.items():
        with open_scene(path, ReadOptions(**options)) as scene:
            found = shipped.scan(scene).detections
        np.testing.assert_allclose(
            np.sort(found.boxes, 0), np.sort(expected.boxes, 0), atol=0.05, err_msg=name
        )
        np.testing.assert_allclose(found.scores, expected.scores, atol=1e-3, err_msg=name)


def test_an_ambiguous_file_names_the_setting(spellings):
    with pytest.raises(RadarEdgeError, match="--band"):
        read(spellings[1]["two bands"][0])


def test_a_band_that_is_not_there_is_named(spellings):
    with pytest.raises(RadarEdgeError, match="no band 3"):
        read(spellings[1]["two bands"][0], band=3)


@pytest.mark.parametrize("name", ["rgb.png", "chip.015", "16-bit", "8-bit"])
def test_a_file_cut_short_is_called_damaged(spellings, tmp_path, name):
    data = spellings[1][name][0].read_bytes()
    (tmp_path / "cut").write_bytes(data[: len(data) // 3])
    with pytest.raises(RadarEdgeError, match="damaged"):
        read(tmp_path / "cut")


@given(
    st.sampled_from(["deep.png", "chip.015", "16-bit"]),
    st.integers(0, 190),
    st.binary(min_size=1, max_size=4),
)
def test_a_damaged_header_reads_or_is_refused(spellings, tmp_path, name, place, junk):
    data = bytearray(spellings[1][name][0].read_bytes())
    data[place : place + len(junk)] = junk
    (tmp_path / "damaged").write_bytes(data)
    with contextlib.suppress(RadarEdgeError), open_scene(tmp_path / "damaged") as scene:
        assert np.isfinite(scene.read_padded(0, 0, 64, 64)).all()


def test_real_files(real_data):
    folder = real_data / "sar" / "formats"
    # The scene's median is -10.97 dB.
    assert np.median(read(folder / "sentinel1_db.tif")) == pytest.approx(10 ** (-10.975 / 20), rel=1e-3)
    # The JPEG of the same chip saturates, so they agree only roughly.
    with Image.open(real_data / "sar/mstar/train/T72/HB03787.015.jpeg") as picture:
        assert np.corrcoef(read(folder / "T72_HB03787.015").ravel(), np.ravel(picture))[0, 1] > 0.85


def test_sicd_has_gdals_pixels_and_lies_where_its_processor_says(real_data):
    import rasterio

    path = real_data / "sar/formats/sicd_50x50.nitf"
    with rasterio.open(path) as raster, open_scene(path) as scene:
        np.testing.assert_allclose(
            scene.read(slice(3, 40), slice(7, 50)), np.hypot(*raster.read())[3:40, 7:], 1e-5
        )
        # The file is a chip from row and column 1. Its ValidData places the full image's first pixel, and
        # agrees with the projection, while its own corners are 25 to 40 m off.
        place = scene.georeference.to_map(np.array([[-0.5, -0.5]]))
        np.testing.assert_allclose(place, [[-73.5903708, 45.2921069]], rtol=0, atol=1e-5)


def test_a_hot_pixel_does_not_blind_the_scene(sea, shipped):
    amplitude = sea[0].astype(np.float32)
    amplitude[0, 0] = 1e12
    assert len(shipped.scan(Scene.of(amplitude)).detections) >= 3


def test_coordinates_that_do_not_fit_the_projection_are_refused(sea, write_tiff, tmp_path):
    with pytest.raises(RadarEdgeError, match="do not fit its projection"):
        read(write_tiff(tmp_path / "scene.tif", sea[0], crs="EPSG:4326"))


def test_a_16_bit_colour_png_is_refused(sea, tmp_path):
    import rasterio

    with rasterio.open(tmp_path / "a.png", "w", "PNG", 296, 200, 3, dtype="uint16") as raster:
        raster.write(np.stack([sea[0].astype(np.uint16)] * 3))
    with pytest.raises(RadarEdgeError, match="16-bit channels"):
        read(tmp_path / "a.png")


@pytest.mark.parametrize(
    ("places", "placed"), [([(3, 45)] * 4, False), ([(3, 45), (4, 45), (3, 44), (3, 44)], True)]
)
def test_control_points_that_share_a_place_can_still_place_a_mask_or_are_ignored(
    sea, write_tiff, tmp_path, places, placed
):
    from rasterio.control import GroundControlPoint

    pixels = [(0, 0), (0, 99), (99, 0), (99, 1)]
    points = [GroundControlPoint(*pixel, *place) for pixel, place in zip(pixels, places, strict=True)]
    with open_scene(write_tiff(tmp_path / "a.tif", sea[0], gcps=points, crs="EPSG:4326")) as scene:
        assert (scene.georeference is not None) == placed
        if placed:
            np.testing.assert_allclose(
                scene.georeference.to_pixels(np.array([[4, 45.0]])), [[99, 0]], atol=1e-6
            )
