"""The Python that 0.1.0's user docs show still runs."""

import os
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import edge
from edge.recordings import read_profile, write_recording
from edge.simulation import simulate_room
from edge.stream import Subscriber

SNIPPETS = Path(__file__).parent / "snippets"
LAST_LINES = {
    "counting-1": "count=",
    "feedback-1": "errors",
    "models-1": "0002-f4362672",
    "recordings-1": "(1, 32, 64)",
    "sar-1": "]",
    "signal-processing-1": "(1, 4, 32, 32)",
    "signal-processing-2": "6.9",
    "simulator-1": "19 2 [",
}


@pytest.mark.parametrize("name", LAST_LINES)
def test_a_snippet_runs(files, monkeypatch, capsys, name):
    monkeypatch.chdir(files)
    runpy.run_path(str(SNIPPETS / f"{name}.txt"))
    assert LAST_LINES[name] in capsys.readouterr().out.splitlines()[-1]


def test_the_subscriber_snippet_prints_a_silent_sensor_as_unknown(serve):
    service = serve(sensors={"hall": None})
    code = (SNIPPETS / "protocol-1.txt").read_text().replace("tcp://127.0.0.1:5556", service.counts)
    with subprocess.Popen([sys.executable, "-u", "-c", code], stdout=subprocess.PIPE, text=True) as reader:
        first_line = reader.stdout.readline()
        reader.terminate()
    assert first_line == "hall None\n"


def test_a_subscriber_with_keys_reads_counts(radaredge, files, serve):
    radaredge("keys", files / "keys", "--sensor", "hall", "--reader", "display")
    service = serve(keys="keys", sensors={"hall": None})
    with Subscriber(
        service.counts, keys=os.fspath(files / "keys"), reader="display"
    ).follow_counts() as counts:
        assert counts.receive(timeout_s=30).sensor == "hall"


def test_the_names_in_the_docs_prose(files):
    recording = edge.open_recording(files / "room.mcap", profile=None)
    profile, frame = recording.profile, recording[0]
    assert isinstance(profile, edge.ChirpProfile) and isinstance(frame, edge.Frame)
    assert frame.utc_s is None or frame.utc_s > 0
    assert len(profile.velocity_axis_m_s) == len(profile.micro_velocity_axis_m_s) == 32
    assert profile.range_axis_m[1] == pytest.approx(profile.range_resolution_m)
    assert profile.max_velocity_m_s > 0
    macro = edge.RdiProcessor(profile, max_range_m=2).macro(frame)
    assert np.iscomplexobj(macro) and macro.shape[-1] < 32
    with pytest.raises(edge.RadarEdgeError):
        edge.open_recording(files / "missing.mcap")

    write_recording(files / "copy.mcap", recording)
    assert np.array_equal(edge.open_recording(files / "copy.mcap")[-1].samples, recording[-1].samples)
    room = simulate_room(read_profile(files / "small.json"), seconds=1, seed=0, people=1)
    assert callable(room.rdi_frames)


@pytest.mark.parametrize("name", ["awr1843_room.cfg", "bgt60tr13c_room.json", "iwr6843_room.cfg"])
def test_the_shipped_model_covers_the_released_board_configs(files, name):
    from edge.counting import load_counting_model

    profile = read_profile(files / "firmware_cfg" / name)
    load_counting_model().check_covers(profile)
    assert (profile.chirps, profile.frame_period_s) == (64, pytest.approx(0.05))
