"""Rooms through the real `serve` and `replay`."""

import json
import time

import msgspec
import pytest
import zmq
from typer.testing import CliRunner

from edge.cli.app import build_app
from edge.errors import RadarEdgeError
from edge.radar.mount import FieldOfView, Mount
from tests.pages import reporting, seeing
from tests.rooms.test_room import OFFICE
from tests.sites import TestSite, wait_for

NAME = "Büro 1/2"
SENSORS = {
    "south": {"room": NAME, "mount": {"x_m": 3}},
    "north": {"room": NAME, "mount": {"x_m": 3, "y_m": 5, "facing_deg": 180}},
}
# The south sensor counts by itself, knows no mount, and sees someone 1 m to the left and 4 m ahead.
REPORTS = {"south": seeing((-1, 4)) | {"view": FieldOfView(Mount(), ((0, 8),), True)}}


def test_a_room_is_served_drawn_and_recorded(tmp_path):
    with TestSite(tmp_path, sensors=SENSORS, rooms={NAME: OFFICE | {"capacity": 0}}) as site:

        def room():
            return site.http.get("/api/rooms").json()["rooms"][0]

        def occupied_s():
            answer = site.http.get("/api/report", params={"room": NAME, "start_utc_s": began_utc_s}).json()
            return answer["places"][0]["total"]["occupied_s"]

        def draw(**body):
            return site.http.put(f"/api/rooms/{NAME}", json={"revision": first["revision"], **body})

        written, began_utc_s, serve = site.path.read_text(), time.time(), site.start("serve")
        assert (room()["reason"], site.metric("room_people")) == ("never_connected", None)
        with reporting(site, REPORTS), site.context.socket(zmq.SUB) as reader:
            first = wait_for(lambda: (state := room())["count"] and state)
            assert (first["partial"], first["over_capacity"], first["people"][0]["x_m"]) == (True, True, 2)
            assert [bool(sensor["field_of_view_m"]) for sensor in first["sensors"]] == [True, True]
            wait_for(lambda: site.metric("room_people", room=NAME) == 1)
            assert site.metric("door_crossings_total", door="main", direction="entered") == 0
            reader.connect(site.settings["counts"])
            reader.subscribe("room/")
            message = wait_for(
                lambda: (m := msgspec.msgpack.decode(reader.recv_multipart()[1]))["count"] and m
            )
            assert (message["type"], message["name"], message["entered"]["main"]) == ("room", NAME, 0)

            desk = {"desk": [[1, 3], [3, 3], [3, 4.5], [1, 4.5]]}
            assert draw(zones={"bow": [[0, 0], [2, 2], [2, 0], [0, 2]]}).text.startswith(
                "zones.bow: Its sides"
            )
            assert draw(zones=desk).is_success
            assert draw(zones={}).status_code == 409
            wait_for(lambda: site.metric("zone_people", zone="desk") == 1)
            recorded_s = wait_for(occupied_s)
            serve.kill()
        serve.wait()
        site.start("serve")
        assert (room()["plan"]["zones"], site.path.read_text()) == (desk, written)
        assert occupied_s() >= recorded_s
        assert site.http.get("/api/report.csv?period=week").text.startswith("room,zone,start,mean_people")
        queries = {
            "room=attic": 404,
            "period=decade": 400,
            "date=2020-01-01&step=5min": 400,
            "date=9999-12-31": 400,
        }
        assert {query: site.http.get(f"/api/report?{query}").status_code for query in queries} == queries
        site.update(sensors={"south": {}}, rooms={})
        wait_for(lambda: site.http.get("/api/rooms").json()["rooms"] == [])


def test_replay_applies_the_sites_geometry(tmp_path):
    def replay(*words, **room):
        site = {
            "sensors": {"a": {"room": "r", "mount": {"x_m": 10}}, "b": {"room": "r"}},
            "rooms": {"r": room},
        }
        (tmp_path / "site.yaml").write_text(json.dumps(site))
        line = ["replay", str(tmp_path / "p.mcap"), "--json", "-c", str(tmp_path / "site.yaml"), *words]
        return json.loads(
            CliRunner().invoke(build_app(), line, catch_exceptions=False).stdout.splitlines()[-1]
        )

    line = ["simulate", "--points", "--out", str(tmp_path / "p.mcap"), "--seconds", "8", "--people", "1"]
    CliRunner().invoke(build_app(), line, catch_exceptions=False)
    floor, behind = [[4, -2], [16, -2], [16, 9], [4, 9]], [[4, -2], [16, -2], [16, -1], [4, -1]]
    seen = replay(
        "--sensor", "a", outline_m=floor, zones={"behind": behind}, doors={"far": [[4, -2], [5, -2]]}
    )
    x_m, y_m = seen["people"][0]["x_m"], seen["people"][0]["y_m"]
    assert (abs(x_m - 10) < 5, seen["zones"], seen["entered"]) == (True, {"behind": None}, {"far": 0})
    around = [[x_m - 1, y_m - 1], [x_m + 1, y_m - 1], [x_m + 1, y_m + 1], [x_m - 1, y_m + 1]]
    assert replay("--sensor", "a", outline_m=floor, zones={"here": around})["zones"]["here"] >= 1
    assert replay("--sensor", "a", outline_m=floor, ignore={"here": around})["count"] < seen["count"]
    with pytest.raises(RadarEdgeError, match="Pass --sensor"):
        replay(outline_m=floor)
