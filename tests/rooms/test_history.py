"""Recording, reporting and erasing the rooms' history."""

import csv
import json
import sqlite3
import time
from contextlib import closing
from datetime import date, datetime
from zoneinfo import ZoneInfo

import pytest
from typer.testing import CliRunner

from edge.cli.app import build_app
from edge.counting import Person
from edge.errors import RadarEdgeError
from edge.outputs.history.calendar import hour_start_utc_s, period_utc_s
from edge.outputs.history.recorder import Recorder
from edge.outputs.history.report import Report
from edge.outputs.history.store import HistoryStore
from edge.replay.demo_history import write_past
from edge.rooms.settings import RoomSettings
from edge.rooms.state import RoomState, ZoneState

BERLIN = ZoneInfo("Europe/Berlin")
SITE = """
timezone: europe/berlin
log: off
sensors: {north: {room: office}}
rooms:
  office: {outline_m: [[0, 0], [6, 0], [6, 5]]}
  =unused: {outline_m: [[0, 0], [6, 0], [6, 5]]}
"""


def at(text, zone=BERLIN):
    return datetime.fromisoformat(text).replace(tzinfo=zone).timestamp()


def office(count, entered=0, name="office"):
    state = RoomState(
        name=name,
        count=count,
        over_capacity=(count or 0) > 2,
        people=(Person(1, 1.2, 2.7, 3, 0),) * (count or 0),
        zones={"desks": ZoneState(count and 1)},
        entered={"main": entered},
    )
    return state.unknown("stale") if count is None else state


def record(store, stays, zone=BERLIN):
    """`stays` are (start, seconds, state)."""
    recorder = Recorder(store, zone)
    for start_utc_s, seconds, state in stays:
        for second in range(1, seconds, 2):
            recorder.sample([state], start_utc_s + second, 2)
    recorder.flush()


def report(store, period, day, zone=BERLIN, step=None):
    return Report(
        store, {}, zone, period_utc_s(period, date.fromisoformat(day), zone), step, "office"
    ).as_json()


@pytest.fixture
def store(tmp_path):
    store = HistoryStore(tmp_path / "rooms")
    stays = [("09:00", 600, office(0)), ("09:10", 600, office(None)), ("10:50", 1200, office(3, entered=3))]
    record(store, [(at(f"2025-03-04 {start}"), *rest) for start, *rest in stays])
    record(store, [(at("2025-03-05 09:00"), 60, office(1, name=name)) for name in ("office", "hall")])
    return store


@pytest.fixture
def command(tmp_path, store):
    (tmp_path / "site.yaml").write_text(SITE)

    def run(*words):
        line = [*map(str, words), "-c", str(tmp_path / "site.yaml")]
        return CliRunner().invoke(build_app(), line, catch_exceptions=False).stdout

    return run


@pytest.mark.parametrize("rolled_up_at", ["2025-03-04 09:30", "2025-03-04 11:05", "2025-04-01 00:00"])
def test_unknown_time_is_kept_apart_from_empty_time(store, rolled_up_at):
    store.roll_up(at(rolled_up_at))
    day = report(store, "day", "2025-03-04")
    room, desks = day["places"]
    assert room["total"] == {
        "mean_people": 2,
        "peak": 3,
        "peak_at": "2025-03-04T10:00:00+01:00",
        "entered": 3,
        "left": 0,
        "occupied_s": 1200,
        "empty_s": 600,
        "unknown_s": 86_400 - 1800,
        "partial_s": 0,
        "over_capacity_s": 1200,
    }
    assert room["series"]["mean_people"][8:13] == [None, 0, 3, 3, None]
    assert room["by_weekday_and_hour"]["occupied_share"][1][8:11] == [None, 0, 1]
    assert (desks["zone"], desks["total"]["peak"], day["heat"]["cells"]) == ("desks", 1, [(1, 2.5, 3600)])
    assert report(store, "month", "2025-03-20")["places"][0]["series"]["occupied_s"][2:6] == [0, 1200, 60, 0]


def test_an_hour_that_the_clock_comes_back_to_adds_up(store):
    store.roll_up(time.time())
    record(store, [(at("2025-03-04 10:00"), 100, office(1))])
    for _ in range(2):
        series = report(store, "day", "2025-03-04")["places"][0]["series"]
        assert (series["occupied_s"][10], series["peak"][10]) == (700, 3)
        store.roll_up(time.time())


@pytest.mark.parametrize(
    ("name", "day", "hours"),
    [
        ("Europe/Berlin", "2025-03-30", 23),
        ("Europe/Berlin", "2025-10-26", 25),
        ("Asia/Kolkata", "2025-10-26", 24),
    ],
)
def test_days_are_the_sites_own(tmp_path, name, day, hours):
    store, zone = HistoryStore(tmp_path), ZoneInfo(name)
    midnight_utc_s = at(f"{day} 00:00", zone)
    stays = [(midnight_utc_s + 3600 * hour + 60, 10, office(1)) for hour in range(-1, 27)]
    record(store, stays, zone)
    store.roll_up(time.time())
    whole = report(store, "day", day, zone)
    total = whole["places"][0]["total"]
    assert (len(set(whole["starts"])), total["occupied_s"], total["unknown_s"]) == (
        hours,
        10 * hours,
        3590 * hours,
    )
    assert report(store, "week", day, zone, "day")["places"][0]["series"]["occupied_s"][-2:] == [
        10,
        10 * hours,
    ]


def test_recent_days_have_five_minute_steps_and_the_future_is_not_unknown(tmp_path):
    store, start_utc_s = HistoryStore(tmp_path), time.time() // 300 * 300 - 600
    record(store, [(start_utc_s, 100, office(2))])
    result = Report(store, {}, BERLIN, (start_utc_s, start_utc_s + 1800), room="office").as_json()
    series = result["places"][0]["series"]
    assert (result["step"], series["peak"][:2]) == ("5min", [2, None])
    assert (series["unknown_s"][:2], series["unknown_s"][-1]) == ([200, 300], 0)


def test_time_in_which_the_machine_stood_still_is_unknown(store):
    recorder = Recorder(store, BERLIN)
    recorder.sample([office(1)], at("2025-03-04 15:00"), 600)
    recorder.flush()
    assert report(store, "day", "2025-03-04")["places"][0]["series"]["unknown_s"][15] == 3600


def test_what_cannot_be_written_is_written_later(tmp_path):
    (blocker := tmp_path / "rooms").touch()
    recorder = Recorder(store := HistoryStore(blocker), BERLIN)
    recorder.sample([office(1)], at("2025-03-04 15:00"), 2)
    with pytest.raises(OSError):
        recorder.flush()
    assert recorder.failing
    blocker.unlink()
    recorder.flush()
    assert report(store, "day", "2025-03-04")["places"][0]["total"]["occupied_s"] == 2


def test_old_history_expires(store):
    store.roll_up(time.time())
    store.expire(10, at("2025-03-15 00:00"))
    week = report(store, "week", "2025-03-04")
    assert (week["places"][0]["total"]["occupied_s"], week["heat"]["cells"]) == (60, [(1, 2.5, 60)])


def test_the_database_is_private_and_versioned(store):
    assert [path.stat().st_mode & 0o77 for path in (store.path, store.path.parent)] == [0, 0]
    with closing(sqlite3.connect(store.path)) as database:
        database.execute("PRAGMA user_version = 2")
    with pytest.raises(RadarEdgeError, match="newer release"):
        store.create()


def test_the_report_command(command, tmp_path):
    table, day = tmp_path / "use.csv", ("--from", "4 March 2025", "--to", "2025-03-04")
    text = command("report", *day, "--csv", table)
    expected = "office 2.00 3 2025-03-04 10:00 0:20:00 0:10:00 23:30:00 0:00:00 0:20:00 3 0"
    assert expected.split() in [line.split() for line in text.splitlines()]
    rows = {(row["room"], row["zone"], row["start"][11:16]): row for row in csv.DictReader(table.open())}
    assert len(rows) == 3 * 24
    assert [rows["office", "", hour]["peak"] for hour in ("08:00", "09:00", "10:00")] == ["", "0", "3"]
    assert rows["'=unused", "", "09:00"]["unknown_s"] == "3600"
    assert "Tue" in command("report", *day, "--room", "Office")
    for words, message in [(("--csv", table), "--force"), (("--room", "attic"), "no room named")]:
        with pytest.raises(RadarEdgeError, match=message):
            command("report", *day, *words)


@pytest.mark.parametrize("rolled_up", [False, True])
def test_erase_covers_the_history(command, store, rolled_up):
    def occupied_s():
        places = json.loads(command("report", "--from", "2025-03-01", "--to", "2025-03-31", "--json"))[
            "places"
        ]
        return {
            each["room"]: each["total"]["occupied_s"]
            for each in places
            if each["total"]["peak"] and not each["zone"]
        }

    store.roll_up(time.time() if rolled_up else 0)
    period = "--from", "2025-03-04 11:05", "--to", "2025-03-04 11:06"
    with pytest.raises(RadarEdgeError, match="--force"):
        command("erase", *period)
    assert occupied_s() == {"hall": 60, "office": 1260}
    command("erase", *period, "--force")
    assert occupied_s() == {"hall": 60, "office": 660}
    assert store.heat("office", 0, time.time()) == [(1, 2.5, 60)]
    command("erase", "--sensor", "North", "--force")
    assert occupied_s() == {"hall": 60}
    command("erase", "--room", "hall", "--force")
    assert occupied_s() == {}


def test_the_demos_past_adds_up_alike_in_fine_and_hourly_steps(tmp_path):
    store, zone, now_utc_s = HistoryStore(tmp_path), ZoneInfo("Asia/Kolkata"), time.time()
    outline = [[0, 0], [6, 0], [6, 5]]
    rooms = {"office": RoomSettings(outline_m=outline, capacity=2, zones={"a": outline, "b": outline})}
    write_past(store, rooms, zone, now_utc_s)
    end_utc_s = hour_start_utc_s(now_utc_s, zone)
    fine, hourly = (
        Report(store, rooms, zone, (end_utc_s - 6 * 86400, end_utc_s), step).as_json()["places"]
        for step in ("5min", "hour")
    )
    for one, other in zip(fine, hourly, strict=True):
        assert one["total"] | {"peak_at": None} == pytest.approx(other["total"] | {"peak_at": None})
    room, *zones = (place["total"] for place in hourly)
    assert (room["unknown_s"], room["peak"], room["over_capacity_s"] > 0) == (0, 3, True)
    assert room["mean_people"] == pytest.approx(sum(each["mean_people"] for each in zones), abs=0.02)
