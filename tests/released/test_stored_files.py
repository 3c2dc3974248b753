"""Files that 0.1.0 wrote open whole, and serve."""

import csv
import hashlib
import json
from pathlib import Path

import numpy as np
import pytest

import edge
from tests.released.running import wait_for

GRID, RAW = "0001-babe65fa", "0002-f4362672"
CLIPS = ["775d0c982103301b", "91a5ebceb6912594"]
SITES = sorted((Path(__file__).parent / "files" / "sites").glob("*.yaml"))


def json_lines(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def listed_labels(radaredge, log):
    return list(csv.DictReader(radaredge("label", "--list", "--log", log).stdout.splitlines()))


def test_the_recording_keeps_every_sample_and_time(files):
    recording = edge.open_recording(files / "room.mcap")
    samples = np.stack([frame.samples for frame in recording])
    assert samples.shape == (66, 1, 32, 64)
    assert hashlib.sha256(samples.astype("<i4").tobytes()).hexdigest()[:16] == "cdd33a0b3ac5bf38"
    numbers = np.array([frame.number for frame in recording])
    assert sorted(set(range(70)) - set(numbers)) == [6, 27, 28, 63]
    assert recording.timestamps_s == pytest.approx(numbers / 10)
    assert not recording.notes


def test_info_keeps_its_fields(radaredge, files):
    (info,) = json_lines(radaredge("info", files / "room.mcap", "--json"))
    exact = {"rx": 1, "tx": 1, "chirps": 32, "samples": 64, "frames": 66, "parts": 1}
    assert exact.items() <= info.items()
    near = {
        "frame_period_s": 0.1,
        "duration_s": 7.0,
        "micro_window_s": 3.2,
        "range_resolution_m": 0.15,
        "max_range_m": 4.8,
        "max_velocity_m_s": 3.07,
        "start_frequency_hz": 60.5e9,
        "bandwidth_hz": 1e9,
    }
    # Loose, because the sampled part of Infineon's ramp is a few percent less than the config's sweep.
    assert {name: info[name] for name in near} == pytest.approx(near, rel=0.15)
    assert {"path", "complex_samples", "antenna_positions_m", "notes"} <= info.keys()


def test_the_shipped_model_finds_the_recorded_room_occupied(radaredge, files):
    lines = json_lines(radaredge("replay", files / "room.mcap", "--json"))
    assert [line["frame"] for line in lines] == [f.number for f in edge.open_recording(files / "room.mcap")]
    assert {"sensor", "time_s", "count", "occupied", "confidence", "model", "reason"} <= lines[0].keys()
    assert lines[-1]["occupied"] and lines[-1]["count"] >= 1


@pytest.mark.parametrize(
    ("version", "model", "count", "confidence"),
    [(GRID, "grid-babe65fa", 1, 0.282), (RAW, "raw-f4362672", 0, 0.803)],
)
def test_a_stored_model_answers_as_it_did(radaredge, files, version, model, count, confidence):
    folder = files / "models" / "versions" / version
    last = json_lines(radaredge("replay", files / "room.mcap", "--json", "--model", folder))[-1]
    assert (last["model"], last["count"]) == (model, count)
    assert last["confidence"] == pytest.approx(confidence, abs=0.1)


def test_its_shipped_model_counts_a_crowd_as_it_did(radaredge, files):
    lines = json_lines(radaredge("replay", files / "crowd.mcap", "--json", "--model", files / "shipped"))
    assert [line["count"] for line in lines] == [4] * 60


def test_the_recordings_labels_evaluate_a_stored_model(radaredge, files):
    result = radaredge("evaluate", files / "room.labels.csv", "--model", files / "models", "--json")
    assert json.loads(result.stdout)["models"][0]["reported"]["accuracy"] > 0.7


def test_the_store_lists_and_rolls_back(radaredge, files):
    def serving():
        versions = json_lines(radaredge("models", "list", "--json", "--store", files / "models"))
        return [(v["version"], v["site_default"], v["sensors"], v["fault"]) for v in versions]

    assert serving() == [(GRID, True, [], None), (RAW, False, ["hall"], None)]
    radaredge("models", "rollback", "--sensor", "hall", "--store", files / "models")
    assert serving() == [(GRID, True, [], None), (RAW, False, [], None)]


def test_the_log_lists_its_labels_with_their_frames(radaredge, files):
    rows = listed_labels(radaredge, files / "log")
    assert [(r["label"], r["sensor"], r["start"], r["end"], r["count"], r["status"]) for r in rows] == [
        ("3", "hall", "2026-11-25T14:05:00Z", "2026-11-25T14:20:00Z", "3", "no logged frames"),
        ("2", "hall", "2027-01-04T10:17:00Z", "2027-01-04T10:17:10Z", "1", "usable"),
        ("1", "hall", "2027-01-04T10:17:04Z", "2027-01-04T10:17:08Z", "1", "usable"),
    ]
    assert [float(row["logged_s"]) for row in rows] == pytest.approx([0, 8, 4], abs=1)


@pytest.mark.parametrize("clip", CLIPS)
def test_a_clips_frames_and_a_models_weights_load_for_explaining(radaredge, files, clip):
    picture, model = files / "why.png", files / "models" / "versions" / GRID
    radaredge("explain", clip, "--log", files / "log", "--model", model, "--samples", 2, "--out", picture)
    assert picture.read_bytes().startswith(b"\x89PNG")


def test_a_site_serves_on_its_old_store_log_and_recording(radaredge, files, serve):
    labels = listed_labels(radaredge, files / "log")
    source = {"source": {"type": "recording", "path": "room.mcap", "loop": True}}
    service = serve("run", model="models", sensors={"hall": source, "lobby": source})

    def counting():
        return {name: s["model"] for name, s in service.sensors().items() if s["count"] is not None}

    wait_for(lambda: counting() == {"hall": "raw-f4362672", "lobby": "grid-babe65fa"})
    assert 'radaredge_sensor_up{sensor="lobby"} 1' in service.http.get("/metrics").text
    service.stop()
    assert listed_labels(radaredge, files / "log") == labels


def test_a_sar_result_is_kept_and_a_new_one_has_its_fields(radaredge, files):
    old_text = (files / "results" / "harbour.json").read_text()
    radaredge("sar", "scan", files / "harbour.tif", "--out", files / "results", fails=True)
    assert (files / "results" / "harbour.json").read_text() == old_text

    radaredge("sar", "scan", files / "harbour.tif", "--out", files / "again")
    old, new = json.loads(old_text), json.loads((files / "again" / "harbour.json").read_text())
    assert old.keys() <= new.keys()
    assert all(new[name] == old[name] for name in ("format_version", "scene", "width", "height"))
    assert old["detections"][0].keys() <= new["detections"][0].keys()
    old_map, new_map = (json.loads((files / f / "harbour.geojson").read_text()) for f in ("results", "again"))
    assert old_map["features"][0]["properties"].keys() <= new_map["features"][0]["properties"].keys()
    assert (files / "again" / "harbour.png").exists() and (files / "again" / "harbour.epistemic.tif").exists()


@pytest.mark.parametrize("site", SITES, ids=lambda site: site.stem)
def test_a_documented_site_file_loads(radaredge, files, site):
    """Through a command that reads the whole file, but opens no board, port or host that it names."""
    (files / "site.yaml").write_text(site.read_text())
    assert GRID in radaredge("models", "list", "-c", files / "site.yaml", "--store", files / "models").stdout


def test_that_command_would_refuse_a_bad_site_file(radaredge, files):
    (files / "site.yaml").write_text("sensors: {lobby: {source: {type: simulator, sed: 1}}}")
    result = radaredge("models", "list", "-c", files / "site.yaml", "--store", files / "models", fails=True)
    assert "sed" in result.stderr
