"""No command replaces one of its inputs, and what shows real people is written owner-only."""

import os
import shutil
import stat
import threading

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

from edge.cli.app import build_app
from edge.cli.commands import boards
from edge.counting import SHIPPED_MODEL
from edge.errors import RadarEdgeError
from edge.files import refuse_inputs_as_outputs, refuse_overwrite, sha256_of
from edge.radar.bgt60 import REFERENCE_PROFILE
from edge.recordings import FIRMWARE_CFG, write_recording
from edge.sar import SHIPPED_MODEL as SHIPPED_SAR_MODEL
from edge.simulation import simulate_room

pytestmark = pytest.mark.skipif(os.name == "nt", reason="POSIX links and modes")


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    frames = list(room := simulate_room(REFERENCE_PROFILE, 0.5, 0, 1))
    write_recording(folder / "h.mcap", room, part_bytes=200_000)
    (sensor := folder / "ifx" / "RadarIfxAvian_00").mkdir(parents=True)
    for samples, config in (
        (sensor / "radar.npy", sensor / "config.json"),
        (folder / "a.npy", folder / "c.json"),
    ):
        np.save(samples, np.stack([frame.samples for frame in frames]).astype(np.uint16))
        shutil.copy(FIRMWARE_CFG / "bgt60tr13c_room.json", config)
    (sensor / "radar_timestamp.csv").write_text("".join(f"{frame.time_s}\n" for frame in frames))
    (folder / "points.csv").write_text(
        "frame,time_s,x,y,z,doppler,intensity\n0,0,0,1,0,0,1\n1,0.1,0,1,0,0,1\n"
    )
    (folder / "LABELS.csv").write_text("recording,count\nh.mcap,1\n")
    (folder / "site.yaml").write_text(
        "sensors: {a: {source: {type: recording, path: h.mcap, realtime: false}}}"
    )
    shutil.copytree(SHIPPED_MODEL, folder / "model")
    shutil.copytree(SHIPPED_SAR_MODEL, folder / "sar")
    Image.fromarray(np.full((64, 64), 9, np.uint8)).save(folder / "sea.png")
    box = "<bndbox><xmin>5</xmin><ymin>5</ymin><xmax>20</xmax><ymax>20</ymax></bndbox>"
    voc = f"<annotation><filename>sea.png</filename><object><name>ship</name>{box}</object></annotation>"
    (folder / "sea.xml").write_text(voc)
    return folder


@pytest.fixture
def run(inputs, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(inputs, tmp_path / "work"))
    monkeypatch.setattr(boards, "stop_on_signals", threading.Event)  # the handlers would outlast the test
    return lambda line: CliRunner().invoke(build_app(), line.split(), catch_exceptions=False)


def snapshot(folder):
    return {path: sha256_of(path) for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "spelling", ["in/a", "./in/../in/a", "new/../in/a", "soft", "hard", "alias/a", "in", "alias"]
)
@pytest.mark.parametrize("given", ["in/a", "in", "soft", "hard", "links"])
def test_every_spelling_of_an_input_is_refused(tmp_path, spelling, given):
    (tmp_path / "in").mkdir(), (tmp_path / "links").mkdir()
    (tmp_path / "in/a").write_text("a"), (tmp_path / "other").write_text("a")
    for link, target in ("soft", "in/a"), ("links/a", "in/a"), ("links/loop", "links"), ("alias", "in"):
        (tmp_path / link).symlink_to(tmp_path / target)
    (tmp_path / "hard").hardlink_to(tmp_path / "in/a")
    with pytest.raises(RadarEdgeError, match="is an input"):
        refuse_inputs_as_outputs([tmp_path / spelling], [None, tmp_path / given])
    with pytest.raises(RadarEdgeError, match="already exists"):
        refuse_overwrite(tmp_path / spelling, force=False)
    refuse_inputs_as_outputs([tmp_path / "other", tmp_path / "in/new", None], [tmp_path / given])


@pytest.mark.parametrize(
    ("line", "linked"),
    [
        ("replay h.mcap --csv h.mcap", None),
        ("replay h.mcap --csv h.part0001.mcap", None),
        ("replay h.part0001.mcap --csv h.mcap", None),
        ("replay h.mcap --model model --csv model/card.json", None),
        ("replay a.npy --csv c.json", None),
        ("replay ifx/RadarIfxAvian_00/radar.npy --csv ifx/RadarIfxAvian_00/radar_timestamp.csv", None),
        ("replay h.mcap --plot p.png", ("p.png", "h.mcap")),
        ("replay h.mcap --out .", ("h.csv", "h.part0001.mcap")),
        ("export a.npy --out a.npy", None),
        ("export a.npy --out c.npy", None),
        ("export h.mcap --profile c.json --out c.npy", None),
        ("export ifx --out ifx/RadarIfxAvian_00/radar.npy", None),
        ("export points.csv --out points.csv", None),
        ("export h.part0001.mcap --out h.mcap", None),
        ("plot h.mcap --profile c.json --out p.png", ("p.png", "c.json")),
        ("record --out h.mcap", None),
        ("record --out h.part0001.mcap", None),
        ("record --out r.mcap", ("r.part0001.mcap", "site.yaml")),
        ("emulate bgt60tr13c --recording h.mcap --site h.mcap", None),
        ("emulate bgt60tr13c --profile c.json --site c.json", None),
        ("simulate --profile c.json --out s.mcap", ("s.labels.csv", "c.json")),
        ("evaluate LABELS.csv --plot p.png", ("p.png", "LABELS.csv")),
        ("evaluate LABELS.csv --plot p.png", ("p.png", "h.part0001.mcap")),
        ("explain h.mcap --out p.png", ("p.png", "h.mcap")),
        ("train LABELS.csv --start model --out model", None),
        ("calibrate LABELS.csv --model model --out model", None),
        ("sar scan sea.png --out .", None),
        ("sar scan sea.png --out out --metrics m.prom", ("m.prom", "sea.png")),
        ("sar train sea.xml --out sar", ("sar/sea.png", "sea.png")),
        ("sar feedback sea.xml --model sar --out sar", None),
    ],
)
def test_no_command_replaces_an_input(run, tmp_path, line, linked):
    if linked:
        os.link(linked[1], linked[0])
    before = snapshot(tmp_path)
    with pytest.raises(RadarEdgeError, match="is an input"):
        run(f"{line} --force")
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize(
    ("line", "mode"),
    [
        ("record --out r.mcap", 0o600),
        ("replay h.mcap --csv r.csv --plot r.png", 0o600),
        ("replay h.mcap --out results --json", 0o600),
        ("export a.npy --out r.npy", 0o600),
        ("plot a.npy --out r.mp4 --to-s 0.2 --no-mti", 0o600),
        ("simulate --out s.mcap --seconds 0.3", 0o644),
    ],
)
def test_outputs_of_real_people_are_owner_only_and_can_be_made_again(run, tmp_path, line, mode):
    before, umask = snapshot(tmp_path), os.umask(0o022)
    try:
        assert run(line).exit_code == run(f"{line} --force").exit_code == 0
    finally:
        os.umask(umask)
    assert {stat.S_IMODE(path.stat().st_mode) for path in snapshot(tmp_path).keys() - before} == {mode}
