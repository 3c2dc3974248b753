from dataclasses import replace

import av
import numpy as np
import pytest
from matplotlib.figure import Figure
from PIL import Image

from edge import RadarEdgeError, open_recording, plot
from edge.counting import SHIPPED_MODEL
from edge.replay.plots.scales import PlotAxis
from edge.replay.plots.strips import Strip


def panel(figure, title):
    (axes,) = (axes for axes in figure.axes if axes.get_title("left").startswith(title))
    return axes


def brightest(figure, title):
    """The place of a picture's largest value, read off its axes."""
    (image,) = panel(figure, title).images
    values, (left, right, low, high) = image.get_array(), image.get_extent()
    row, column = (np.array(np.unravel_index(values.argmax(), values.shape)) + 0.5) / values.shape
    return left + column * (right - left), low + row * (high - low)


def health(figure):
    return [label.get_text() for label in panel(figure, "Frame health").get_yticklabels()]


def test_the_overview_shows_a_mover_at_its_range_speed_and_place(scene):
    figure = plot(scene())
    assert brightest(figure, "Range against time")[1] == pytest.approx(3, abs=0.1)
    assert brightest(figure, "Micro-Doppler")[1] == pytest.approx(1, abs=0.2)
    assert brightest(figure, "Macro map") == pytest.approx((3, 1), abs=0.2)
    assert brightest(figure, "Micro map")[0] == pytest.approx(3, abs=0.1)
    assert brightest(figure, "From above") == pytest.approx((1.5, 2.6), abs=0.2)
    assert figure._repr_png_().startswith(b"\x89PNG")


def test_the_choices_bring_out_the_wall(scene):
    figure = plot(scene(), from_s=0.5, to_s=1, min_range_m=4, max_range_m=6, mti=False)
    assert brightest(figure, "Macro map") == pytest.approx((5, 0), abs=0.1)
    axes = panel(figure, "Range against time")
    assert (*axes.get_xlim(), *axes.get_ylim()) == pytest.approx((0.5, 1, 4, 6), abs=0.1)


@pytest.mark.parametrize(("mti", "range_m"), [(True, 3), (False, 5)])
def test_a_capture_of_one_loop_is_drawn(scene, mti, range_m):
    figure = plot(scene(chirps=1, mover=50), mti=mti)
    assert brightest(figure, "Range against time")[1] == pytest.approx(range_m, abs=0.1)


def test_lost_and_faulty_frames_are_shown_and_a_gap_is_not_painted_over(scene):
    whole = scene(numbers=[0, 1, 2, 3, 24, 25, 26])

    def read(indices):
        return (whole[index].samples * (np.nan if index == 5 else 1) for index in indices)

    figure = plot(replace(whole, read_samples=read))
    assert health(figure) == ["valid: 6", "lost: 20", "not finite: 1"]
    (gap,) = panel(figure, "Range against time").collections[0].get_paths()
    assert gap.get_extents().intervalx == pytest.approx((0.4, 2.4), abs=0.01)


@pytest.mark.parametrize("value", [0, np.nan])
def test_a_single_dead_frame_still_gives_a_page(scene, value):
    dead = replace(
        scene(1), read_samples=lambda indices: np.full((len(indices), 4, 16, 64), value, np.complex64)
    )
    assert health(plot(dead)) == ["valid: 0", "not finite: 1" if value else "constant: 1"]


def test_points_are_drawn_even_where_a_range_leaves_none(walker_csv):
    figure = plot(walker_csv, to_s=1)
    assert brightest(figure, "From above") == pytest.approx((1, 2.35), abs=0.4)
    assert brightest(figure, "Speed against time")[1] == pytest.approx(0.7, abs=0.4)
    assert health(plot(walker_csv, min_range_m=20)) == ["valid: 0", "no points: 40"]


def test_a_long_recording_shares_columns_and_keeps_a_brief_echo(scene):
    strip = Strip(scene(100_000), PlotAxis("Range (m)", 0, 1, 1))
    for index, power in ((50_000, 1), (50_001, 9), (50_002, 1)):
        strip.add(index, np.array([power]))
    assert len(strip.columns) <= 1200 and np.nanmax(strip.columns) == 9


def test_a_video_keeps_the_pace_shows_tracks_and_draws_its_axes_once(walker_csv, tmp_path, monkeypatch):
    draws, draw = [], Figure.draw
    monkeypatch.setattr(Figure, "draw", lambda *arguments: draws.append(draw(*arguments)))
    plot(open_recording(walker_csv), tmp_path / "a:b.mp4", from_s=3)
    with av.open(tmp_path / "a:b.mp4") as container:
        frames = list(container.decode(video=0))
    assert [frame.time for frame in frames] == pytest.approx(np.arange(10) / 10) and len(draws) == 1
    red, green, blue = frames[0].to_ndarray(format="rgb24").T.astype(int)
    assert np.count_nonzero((green - red > 70) & (blue - red > 70) & (abs(green - blue) < 40)) > 30


def test_a_gif_needs_no_model_but_a_named_model_must_cover_the_recording(scene, tmp_path, caplog):
    plot(scene(4, chirps=1), tmp_path / "a.GIF")
    with Image.open(tmp_path / "a.GIF") as gif:
        assert (gif.n_frames, gif.info["duration"]) == (4, 100)
        assert min(gif.convert("RGB").getpixel((0, 0))) > 245
    assert "no counts or tracks" in caplog.text
    with pytest.raises(RadarEdgeError, match="chirp"):
        plot(scene(4, chirps=1), tmp_path / "b.gif", model=SHIPPED_MODEL)
    assert not (tmp_path / "b.gif").exists()


def test_outputs_are_checked_before_any_work(walker_csv, tmp_path):
    (tmp_path / "link.png").hardlink_to(walker_csv)
    (tmp_path / "old.mp4").touch()
    for name, force, cause in (
        ("link.png", True, "is an input"),
        ("old.mp4", False, "--force"),
        ("a.avi", False, r"\.mp4 or \.gif"),
    ):
        with pytest.raises(RadarEdgeError, match=cause):
            plot(walker_csv, tmp_path / name, force=force)
