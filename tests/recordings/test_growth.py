"""Long input costs time in step with its length. Each case would take minutes if it did not."""

import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from edge.errors import RadarEdgeError
from edge.recordings import open_recording, read_profile
from edge.recordings.formats import find_recordings
from edge.recordings.labels import Label, read_labels
from edge.recordings.splits import split_by_group
from tests.ti_files import ROOM_CFG, room_samples, wire_bytes, write_cfg


@contextmanager
def quickly():
    began_s = time.thread_time()
    yield
    assert time.thread_time() - began_s < 5


@pytest.mark.parametrize(
    "text",
    ["sensorStart\n" * 80_000 + ROOM_CFG, ROOM_CFG.replace("adcCfg 2 1", f"adcCfg 2 {'0' * 200_000}1x")],
    ids=["lines", "digits"],
)
def test_a_long_cfg(tmp_path, text):
    (tmp_path / "a.cfg").write_text(text)
    with quickly():
        assert read_profile(tmp_path / "a.cfg").frame_shape == (8, 64, 80)


def test_a_long_cell(tmp_path):
    (tmp_path / "a.csv").write_text(f"recording,count\na,{'1' * 100_000}x\n")
    with quickly(), pytest.raises(RadarEdgeError, match="plain number"):
        read_labels(tmp_path / "a.csv")


def test_many_groups():
    recording = Path("a")
    labels = [Label(recording, number % 3, None, None, str(number)) for number in range(100_000)]
    with quickly():
        assert len(split_by_group(labels, 0.5)[1]) == 50_000


def test_many_parts_are_listed_by_their_first(tmp_path):
    for name in (
        "b_Raw_9.bin",
        "b_Raw_10.bin",
        "c_1.bin",
        "c_2.bin",
        *map("a_Raw_{}.bin".format, range(4000)),
    ):
        (tmp_path / name).touch()
    with quickly():
        found = find_recordings(tmp_path)
    assert [path.name for path in found] == ["a_Raw_0.bin", "b_Raw_9.bin", "c_1.bin", "c_2.bin"]


def test_opening_a_capture_does_not_visit_its_neighbours(tmp_path, monkeypatch):
    profile = read_profile(write_cfg(tmp_path / "a.cfg", frameCfg="0 1 2 0 50 1 0"))
    for number in range(100):
        (tmp_path / f"walk_{number}.bin").write_bytes(wire_bytes(room_samples(profile, 1), 2))
    visited, stat = set(), Path.stat
    monkeypatch.setattr(Path, "stat", lambda path, **how: visited.add(path) or stat(path, **how))
    assert len(open_recording(tmp_path / "walk_50.bin")) == 1
    assert 0 < len(visited) < 10
