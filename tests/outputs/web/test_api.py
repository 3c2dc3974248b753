import asyncio
import base64
import errno
import re
import shutil
import sqlite3
import time
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import httpx
import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st
from starlette.applications import Starlette

from edge.counting import SHIPPED_MODEL
from edge.outputs.web.rate_limit import RateLimiter
from edge.outputs.web.review import ReviewApi
from edge.runtime import ModelStore, read_card
from edge.runtime.card import write_card
from tests.clips.streams import feed, open_log
from tests.pages import reporting
from tests.sites import TestSite, wait_for

WRITES = ("/api/corrections", "/api/labels", "/api/undo")
JSON = {"content-type": "application/json"}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    (folder / "store").mkdir()
    sensors = dict.fromkeys(["../hall", "empty", "blocked", "absent"])
    with TestSite(folder, sensors=sensors, model="store") as site:
        site.start("serve")
        with reporting(site, {"../hall": 3, "empty": 0, "blocked": "covered"}):
            wait_for(lambda: site.metric("sensor_up") == 3)
            yield site


def test_sensors_tell_unknown_from_empty(site):
    def read():
        fields = "count", "occupied", "confidence", "connected", "reason"
        sensors = site.http.get("/api/sensors").json()["sensors"]
        return {sensor["name"]: tuple(sensor[field] for field in fields) for sensor in sensors}

    expected = {
        "../hall": (3, True, 0.87, True, None),
        "empty": (0, False, 0.87, True, None),
        "blocked": (None, None, None, True, "covered"),
        "absent": (None, None, None, False, "never_connected"),
    }
    wait_for(lambda: read() == expected)

    def latest():
        return {
            trace["name"]: trace["counts"][-1] for trace in site.http.get("/api/history").json()["sensors"]
        }

    wait_for(lambda: latest() == {name: values[0] for name, values in expected.items()})


def test_the_manual_names_every_field(site):
    manual = (Path(__file__).parents[3] / "docs/web.md").read_text()
    answer = site.http.get("/api/sensors").json()
    fields = {*answer, *answer["sensors"][0]}
    assert fields <= set(re.findall(r"`(\w+)`", manual))


def test_a_correction_is_stored_and_undone_once(site):
    label = site.http.post("/api/corrections", json={"sensor": "../hall", "count": 4}).json()
    assert (label["sensor"], label["count"]) == ("../hall", 4)
    assert site.http.get("/api/labels").json() == {
        "total": 1,
        "labels": [label | {"status": "no logged frames"}],
    }
    assert site.http.post("/api/undo", json={"label": label["id"]}).json() == label
    assert site.http.get("/api/labels").json() == {"total": 0, "labels": []}
    assert site.http.post("/api/undo", json={"label": label["id"]}).status_code == 409


@pytest.mark.parametrize(
    ("path", "body", "status", "cause"),
    [
        ("/api/corrections", {"sensor": "empty", "count": -1}, 400, "count"),
        ("/api/corrections", {"sensor": "empty", "count": 1.5}, 400, "count"),
        ("/api/corrections", {"sensor": "empty", "count": True}, 400, "count"),
        ("/api/corrections", {"sensor": "empty", "people": 1}, 400, "people"),
        ("/api/corrections", {"sensor": "nobody", "count": 1}, 404, "no such sensor"),
        ("/api/corrections", {"sensor": "absent", "count": 1}, 409, "not sending"),
        ("/api/labels", {"clip": "../labels", "count": 1}, 409, "no such clip"),
        ("/api/undo", {"label": 2**70}, 409, "no label"),
        ("/api/undo", {}, 400, "label"),
        ("/api/history?span_s=1e9", None, 400, "300, 3600, 86400"),
        ("/api/history?sensor=nobody", None, 404, "no such sensor"),
        ("/api/labels?limit=-1", None, 400, "limit"),
        ("/api/clips?limit=1e3", None, 400, "limit"),
        ("/api/maps", None, 404, "no such sensor"),
        ("/api/clips/0123456789abcdef", None, 409, "no such clip"),
        ("/api/clips/" + "a" * 400, None, 409, "no such clip"),
        ("/static/..%2Fpage.py", None, 404, "Not Found"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_request_is_told_why(site, path, body, status, cause):
    response = site.http.request("GET" if body is None else "POST", path, json=body)
    assert (response.status_code, response.headers["content-type"][:10]) == (status, "text/plain")
    assert cause in response.text


@given(path=st.sampled_from(WRITES), body=st.binary(max_size=40) | st.just(b'{"sensor":' + b"[" * 9000))
def test_noise_is_refused(site, path, body):
    assert site.http.post(path, content=body, headers=JSON).status_code == 400


def test_versions_show_their_scores_and_what_really_counts(site, tmp_path):
    def deploy(name, accuracy):
        folder = shutil.copytree(SHIPPED_MODEL, tmp_path / name)
        write_card(
            folder, msgspec.structs.replace(read_card(folder), name=name, scores={"accuracy": accuracy})
        )
        return store.deploy(store.add(folder))

    def versions():
        return {model["version"]: model for model in site.http.get("/api/models").json()["models"]}

    store = ModelStore(site.folder / "store")
    good = deploy("good", 0.91)
    wait_for(lambda: versions().get(good, {}).get("site_default"))
    assert versions()[good]["scores"] == {"accuracy": 0.91}
    assert versions()[good]["sensors"] == ["absent"]
    assert sorted(versions()[None]["sensors"]) == ["../hall", "blocked", "empty"]
    (store.root / "versions" / good / "model.onnx").write_bytes(b"cut short")
    wait_for(lambda: versions()[good]["fault"])
    (store.root / "current.json").write_text("{")
    assert "current.json" in wait_for(lambda: site.http.get("/api/models").json()["faults"])[0]


def test_without_a_log_counts_still_show_and_labelling_says_why_not(tmp_path):
    source = {"source": {"type": "simulator", "people": 1}, "max_range_m": 6}
    with TestSite(tmp_path, log="off", sensors={"a": source}) as site:
        site.start("run")
        maps = wait_for(lambda: site.http.get("/api/maps?sensor=a").json())
        assert maps["max_range_m"] == pytest.approx(6, abs=0.2)
        assert len(base64.b64decode(maps["frames"][0])) == 2 * maps["rows"] * maps["columns"]
        assert site.http.get("/api/sensors").json()["frame_log"] is False
        assert "log is off" in site.http.get("/api/clips").text
        assert "log is off" in site.http.post("/api/undo", json={"label": 1}).text


def test_a_correction_on_a_full_disk_is_a_503_and_stores_no_label(tmp_path, monkeypatch):
    def no_space(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    def full_database(*_, **__):
        raise sqlite3.OperationalError("database or disk is full")

    with closing(open_log(tmp_path / "log")) as log:
        view = SimpleNamespace(has_sensor=lambda name: True, correct=log.correct)
        app = Starlette(routes=ReviewApi(view, RateLimiter()).routes)

        async def correct():
            async with httpx.AsyncClient(
                transport=httpx.ASGITransport(app), base_url="http://test"
            ) as client:
                return await client.post("/api/corrections", json={"sensor": "hall", "count": 2})

        assert asyncio.run(correct()).status_code == 409
        feed(log, 0, 5, epoch=time.time() - 5)
        for fault in ((Path, "write_bytes", no_space), (sqlite3, "connect", full_database)):
            with monkeypatch.context() as patch:
                patch.setattr(*fault)
                assert asyncio.run(correct()).status_code == 503
        assert not log.labels.active()
        assert asyncio.run(correct()).status_code == 200
