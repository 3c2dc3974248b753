import csv
import json
import os
import shutil
import signal
import subprocess
import sys
import time

import msgspec
import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

from edge import RdiProcessor, open_recording
from edge.cli.app import build_app
from edge.counting import SHIPPED_MODEL, SensorMemory, count_frames, load_counting_model
from edge.radar import FrontEnd
from edge.radar.bgt60 import REFERENCE_PROFILE
from edge.recordings import write_recording
from edge.replay import report as replay_report
from edge.runtime import ModelStore
from edge.simulation import WALKING, simulate_room
from tests.sites import wait_for


def record(path, seconds=3, people=1, profile=REFERENCE_PROFILE):
    write_recording(path, simulate_room(profile, seconds, 1, people, habits=WALKING))
    return path


def as_in_a_terminal():
    os.setsid()
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # a background job inherits it as ignored


def lines_of(text):
    return [json.loads(line) for line in text.splitlines()]


@pytest.fixture(scope="module")
def walker(tmp_path_factory):
    return record(tmp_path_factory.mktemp("recordings") / "=walker.mcap")


@pytest.mark.parametrize(
    ("name", "frames"), [("busy_room", 232), ("one_walks_away", 31), ("near_still_3rx", 31)]
)
def test_real_rooms_read_occupied_after_the_first_second(radaredge, real_data, name, frames):
    lines = lines_of(radaredge("replay", real_data / "radar/infineon" / name, "--json").stdout)
    assert [line["frame"] for line in lines] == list(range(frames))
    assert {line["sensor"] for line in lines} == {name}
    assert all(line["occupied"] for line in lines if line["time_s"] >= 1)


def test_every_output_agrees_with_counting_frame_by_frame(radaredge, walker, tmp_path):
    result = radaredge("replay", walker, "--json", "--csv", tmp_path / "a.csv", "--plot", tmp_path / "a.png")
    recording, model = open_recording(walker), load_counting_model()
    front_end, memory = FrontEnd(recording.profile), SensorMemory(recording.profile)
    expected = [count_frames(model, [(memory, front_end.process(frame))])[0].count for frame in recording]
    lines = lines_of(result.stdout)
    assert [line["count"] for line in lines] == expected
    assert {"sensor", "frame", "time_s", "count", "occupied", "confidence", "model"} <= set(lines[0])
    with (tmp_path / "a.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert [int(row["count"]) if row["count"] else None for row in rows] == expected
    assert rows[0]["sensor"] == "'=walker"
    assert Image.open(tmp_path / "a.png").width == 1200
    assert f"{len(recording)} frames" in result.stderr
    assert "--force" in radaredge("replay", walker, "--csv", tmp_path / "a.csv", fails=True).stderr


def test_real_time_keeps_the_pace_and_the_counts(radaredge, walker):
    fast = radaredge("replay", walker, "--model", "shipped").stdout
    started = time.monotonic()
    assert radaredge("replay", walker, "--realtime").stdout.split()[4::9] == fast.split()[4::9]
    assert time.monotonic() - started > 2.9


def test_bad_input_gets_one_message(radaredge, walker, tmp_path):
    wide = record(
        tmp_path / "wide.mcap", 0.2, 0, msgspec.structs.replace(REFERENCE_PROFILE, bandwidth_hz=5.5e9)
    )
    for arguments, cause in [
        ([tmp_path / "absent"], "does not exist"),
        ([wide], "does not cover"),
        ([walker, "--model", tmp_path], "model"),
        ([walker, "--exclude-m", "6:4"], "NEAR:FAR"),
        ([walker, wide], "--out"),
        ([walker, "--exclude-m", "0:100"], "to watch"),
        ([walker, "--csv", tmp_path, "--force"], "is a folder"),
        ([walker, "--csv", tmp_path / "a.png", "--plot", tmp_path / "a.png"], "both name"),
    ]:
        result = radaredge("replay", *arguments, fails=True)
        assert cause in result.stderr
        assert (result.stdout, len(result.stderr.splitlines())) == ("", 1)


def test_a_batch_equals_single_runs_lists_failures_and_resumes(radaredge, walker, tmp_path):
    second, broken, out = record(tmp_path / "two.mcap", 2, 2), tmp_path / "broken.mcap", tmp_path / "out"
    broken.touch()
    command = "replay", walker, second, broken, "--json", "--out", out, "--jobs", 2
    assert "1 of 3 inputs failed" in radaredge(*command, fails=True).stderr
    assert (out / "two.jsonl").read_text() == radaredge("replay", second, "--json").stdout
    shutil.copy(second, broken)
    assert "2 of 3 are done" in radaredge(*command).stderr
    assert sorted(path.name for path in out.iterdir()) == ["=walker.jsonl", "broken.jsonl", "two.jsonl"]


def test_a_folder_stands_for_its_recordings(radaredge, walker, tmp_path):
    for name in ("monday/a.mcap", "tuesday/a.mcap", "b.mcap"):
        (path := tmp_path / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(walker, path)
    names = ["b", "monday_a.mcap", "tuesday_a.mcap"]
    radaredge("replay", tmp_path / "in", "--out", tmp_path / "out", "--jobs", 1)
    assert sorted(path.stem for path in (tmp_path / "out").iterdir()) == names
    (tmp_path / "in/a_broken.mcap").touch()
    result = radaredge("replay", tmp_path / "in", "--json", "--summary", fails=True)
    assert [line["sensor"] for line in lines_of(result.stdout)] == names
    assert "1 of 4 inputs failed" in result.stderr


def test_a_deployment_does_not_split_a_batch(walker, tmp_path, monkeypatch):
    store = ModelStore(tmp_path / "store")
    store.deploy(store.add(SHIPPED_MODEL))
    run_replay = replay_report.run_replay

    def replay_then_roll_back(task):
        summary = run_replay(task)
        if store.current():
            store.rollback()
        return summary

    monkeypatch.setattr(replay_report, "run_replay", replay_then_roll_back)
    second, out = shutil.copy(walker, tmp_path / "two.mcap"), tmp_path / "out"
    command = "replay", walker, second, "--model", store.root, "--out", out, "--jobs", 1
    CliRunner().invoke(build_app(), list(map(str, command)), catch_exceptions=False)
    assert len(list(out.glob("*.csv"))) == 2


def test_a_closed_pipe_and_an_odd_name_do_not_cost_the_csv(walker, tmp_path):
    odd = shutil.copy(walker, tmp_path / os.fsdecode(b"caf\xe9.mcap"))
    command = [sys.executable, "-u", "-m", "edge", "replay", odd, "--json", "--csv", tmp_path / "a.csv"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        process.stdout.close()
    assert len((tmp_path / "a.csv").read_text().splitlines()) == 1 + len(open_recording(walker))


def test_ctrl_c_ends_a_batch_without_running_the_rest(walker, tmp_path):
    paths = [shutil.copy(walker, tmp_path / f"{index}.mcap") for index in range(8)]
    command = [
        sys.executable,
        "-m",
        "edge",
        "replay",
        *paths,
        "--realtime",
        "--jobs=2",
        "--out",
        tmp_path / "out",
    ]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, preexec_fn=as_in_a_terminal) as process:
        wait_for(lambda: list(tmp_path.glob("out/.partial*")))
        os.killpg(process.pid, signal.SIGINT)
        assert "Traceback" not in process.stderr.read()
    assert process.returncode
    assert len(list(tmp_path.glob("out/[0-9].csv"))) <= 2


def test_export_writes_the_processors_images_and_their_axes(radaredge, walker, tmp_path):
    radaredge("export", walker, "--out", tmp_path / "rdis.npy", "--max-range-m", 3)
    recording = open_recording(walker)
    processor = RdiProcessor(recording.profile)
    expected = np.stack([processor.process(frame) for frame in recording])[..., :20]
    np.testing.assert_allclose(np.load(tmp_path / "rdis.npy"), expected, atol=1e-5 * abs(expected).max())
    axes = json.loads((tmp_path / "rdis.json").read_text())
    assert (len(axes["time_s"]), len(axes["range_m"])) == (len(recording), 20)
    assert "--force" in radaredge("export", walker, "--out", tmp_path / "rdis.npy", fails=True).stderr
