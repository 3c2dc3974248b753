import numpy as np
import pytest

from edge.radar import FrontEnd
from edge.recordings import open_recording, read_profile
from edge.recordings.labels import read_labels
from edge.simulation import simulate_room


def test_one_recording_holds_the_frames_and_its_labels_their_counts(radaredge, tmp_path):
    out = tmp_path / "room.mcap"
    radaredge("simulate", "--out", out, "--seconds", 3, "--people", "0:1, 1.5:2", "--seed", 4)
    recording = open_recording(out)
    frames = list(simulate_room(recording.profile, 3, 4, [(0, 1), (1.5, 2)]))
    assert all(np.array_equal(a.samples, b.samples) for a, b in zip(recording, frames, strict=True))
    labels = read_labels(tmp_path / "room.labels.csv")
    counts = [label.count for label in labels for _ in recording.between(label.start_s, label.end_s)]
    assert counts == [frame.count for frame in frames]
    assert "--force" in radaredge("simulate", "--out", out, fails=True).stderr


def test_a_set_takes_any_profile_and_a_fault(radaredge, tmp_path):
    config = "firmware_cfg/iwr6843_room.cfg"
    options = ["--people", 0, "--people", 1, "--scenes", 3, "--room", 2, "--fault", "saturated:0.1-0.2"]
    for force in ([], ["--force"]):
        radaredge(
            "simulate", "--out", tmp_path / "set", "--seconds", 0.25, "--profile", config, *options, *force
        )
    labels = read_labels(tmp_path / "set" / "LABELS.csv")
    assert [label.count for label in labels] == [0, 1, 0]
    assert len({label.group for label in labels}) == 3
    recording = open_recording(labels[1].recording)
    assert recording.profile == read_profile(config)
    front_end = FrontEnd(recording.profile)
    assert [front_end.process(frame).fault for frame in recording] == [None, None, *["saturated"] * 2, None]


def test_force_spares_a_folder_of_other_files(radaredge, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    assert "other than" in radaredge("simulate", "--out", tmp_path, "--force", fails=True).stderr
    assert (tmp_path / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize(
    ("options", "cause"),
    [(["--people", "two"], "TIME:COUNT"), (["--fault", "rain"], "covered"), (["--scenes", 2], "folder")],
)
def test_bad_options_write_nothing(radaredge, tmp_path, options, cause):
    assert cause in radaredge("simulate", "--out", tmp_path / "room.mcap", *options, fails=True).stderr
    assert not list(tmp_path.iterdir())
