import time
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge.clips import SensorLabel
from edge.clips.labelling.table import read_spans
from edge.errors import RadarEdgeError
from edge.times import TimeReader, zone_named

BERLIN = TimeReader(zone_named("europe/berlin"))
NOON = datetime(2024, 1, 25, 12, tzinfo=UTC).timestamp()  # 13:00 in Berlin
TWO_SPANS = [SensorLabel("hall", 2, NOON, NOON + 600), SensorLabel("hall", 0, NOON + 600, NOON + 1500)]


@pytest.mark.parametrize(
    "text",
    [
        *["2024-01-25 13:00", "2024-01-25T13:00:00.000", "2024/01/25 13:00", "20240125T130000"],
        *["2024-01-25T12:00Z", "2024-01-25 12:00 utc", "2024-01-25 07:00-05:00", "2024-01-25 14:00 GMT+2"],
        *["25/01/2024 13:00", "1/25/24 1:00 PM", "25.01.2024, 13:00", "25-01-2024 13:00", "25.1.24 13:00"],
        *["25 Jan 2024 13:00", "Thursday, January 25, 2024 1:00:00 pm", "25-Jan-24 13:00"],
        *["1706184000", "1706184000000", "45316.5416667", "45316,5416667", "45316 13:00"],
    ],
)
def test_spellings_of_one_moment(text):
    assert BERLIN.utc_s(text, "here") == NOON


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("01/02/2024 13:00", "ambiguous.*--date-order"),
        ("2024-10-27 02:30", r"ambiguous.*\+0200 or \+0100"),
        ("2024-03-31 02:30", "does not exist"),
        ("2024-01-25 13:00 CST", "ambiguous.*CST"),
        ("2024-01-25", "no time of day"),
        ("13:00", "lacks the year"),
        ("2024-13-01 13:00", "not a date"),
        ("soon", "not a date"),
    ],
)
def test_doubtful_times_are_refused_by_name(text, cause):
    with pytest.raises(RadarEdgeError, match=f"line 3: '{text}'.*{cause}"):
        BERLIN.utc_s(text, "line 3")


def test_times_at_the_keyboard():
    for text, offset_s in [("now", 0), ("-10m", -600), ("2 h ago", -7200), ("+30s", 30)]:
        before = time.time()
        assert before <= BERLIN.typed(text, "--from") - offset_s <= time.time()
    assert BERLIN.typed("09:30 UTC", "--from") % 86400 == 9.5 * 3600
    for unclear in ("5m", "+5m ago"):
        with pytest.raises(RadarEdgeError, match=r"Write -5m or \+5m"):
            BERLIN.typed(unclear, "--to")


@given(st.text("0123456789/.-:+ TZAPMjan", max_size=30) | st.text(max_size=20))
def test_any_text_gives_a_time_or_a_message(text):
    with suppress(RadarEdgeError):
        assert isinstance(BERLIN.typed(text, "here"), float)


def read(tmp_path, text, *arguments):
    (tmp_path / "labels.csv").write_text(
        text.replace("|", "\n").replace("DAY", "2024-01-25"), encoding="utf-8"
    )
    return read_spans(tmp_path / "labels.csv", BERLIN, *arguments)


@pytest.mark.parametrize(
    ("text", "arguments"),
    [
        ("sensor,start,end,count|hall,DAY 13:00,DAY 13:10,2|Hall,DAY 13:10,DAY 13:25,0", ()),
        (
            "\ufeffHead count||Room;Date;From;To;People|hall;25.01.2024;13:00;13:10;2||"
            "hall;25.01.2024;13:10;13:25;0",
            (),
        ),
        ("Start (UTC),End (UTC),Count|DAY 12:00,DAY 12:10,2|DAY 12:10,DAY 12:25,0", ("hall",)),
        ("Device,Timestamp,Occupancy|d7,DAY 13:25,1|d7,DAY 13:10,0|d7,DAY 13:10,1|d7,DAY 13:00,2", ("hall",)),
        ("time,tz,count|DAY 12:00,UTC,2|DAY 21:10,Asia/Tokyo,0|DAY 13:25,,0", ("hall",)),
        ("Date,Time,In,Out|DAY,1:00 PM,1,|DAY,1:10 PM,0,2|DAY,1:25 PM,1,0", ("hall", 1)),
        ("Area,time,count|lab,DAY 13:05,7|hall,DAY 13:00,2|hall,DAY 13:10,0|hall,DAY 13:25,0", ("hall",)),
        (
            "Zone,Door,time,count|a,lab,DAY 13:05,7|a,hall,DAY 13:00,2|a,hall,DAY 13:10,0|,hall,DAY 13:25,0",
            ("hall",),
        ),
        ("Raum,time,count,notes|Hall,DAY 13:00,2|hall,DAY 13:10,0,lunch|,DAY 13:25,0|,,,checked", ("hall",)),
        ("room,time,count|hall,DAY 13:00,2|,DAY 13:10,0|,DAY 13:25,0", ("hall",)),
        ("room,time,count|lab,DAY 13:05,7|hall,DAY 13:00,2|hall,DAY 13:10,0|hall,DAY 13:25,0", ("hall",)),
    ],
)
def test_layouts_give_the_same_spans(tmp_path, text, arguments):
    assert read(tmp_path, text, *arguments) == TWO_SPANS


def test_sensors_that_look_alike_are_one(tmp_path):
    text = "room,time,count|caf\xe9\xa01,DAY 13:00,2|cafe\u0301 1,DAY 13:10,0|Caf\xe9 1,DAY 13:25,0"
    assert read(tmp_path, text) == [replace(span, sensor="caf\xe9 1") for span in TWO_SPANS]


def test_one_date_settles_the_order_of_the_others(tmp_path):
    (span,) = read(tmp_path, "start,end,count|01/02/2024 13:00,01/25/2024 13:00,1", "hall")
    assert span.start_utc_s == NOON - 23 * 86400


@pytest.mark.parametrize(
    ("text", "arguments", "cause"),
    [
        ("start,end,count|DAY 13:00,DAY 13:10,2", (), "line 2 names no sensor"),
        ("start,end,count|DAY 13:10,DAY 13:00,2", ("hall",), "line 2: A label must end after"),
        ("start,end,count|DAY 13:00,DAY 13:10,", ("hall",), "line 2 has no count"),
        ("start,bis,count|DAY 13:00,DAY 13:10,2|DAY 14:00,DAY 14:10,1", ("hall",), "no column named end"),
        ("time,duration (min),count|DAY 13:00,5,2|DAY 18:00,5,1", ("hall",), "no column named end"),
        ("start (UTC),end,count|DAY 13:00,DAY 13:10,2", ("hall",), "only one of"),
        ("time,utc offset,count|DAY 13:00,+5,2|DAY 18:00,+5,1", ("hall",), "utc_offset"),
        ("room,time,in,out|a,DAY 13:00,1,0|b,DAY 13:10,1,0", (None, 0), "several sensors"),
        ("Area,start,end,count|lab,DAY 13:00,DAY 13:10,2", ("hall",), "area 'lab', and no row has 'hall'"),
        (
            "sensor,start,end,count|lab,DAY 13:00,DAY 13:10,2",
            ("hall",),
            "sensor 'lab', and no row has 'hall'",
        ),
        ("device,start,end,count|Lab,DAY 13:00,DAY 13:10,2", ("hall", None, ["lab"]), "no row has 'hall'"),
        ("Raum,start,end,count|lab,DAY 13:00,DAY 13:10,2", ("hall", None, ["lab"]), "'raum' holds.*'lab'"),
        ("Raum,time,count|hall,DAY 13:00,2|cellar,DAY 13:10,2", ("hall",), "'raum' holds"),
        (
            "room,time,count|hall,DAY 13:00,2|lab,DAY 13:10,2|,DAY 13:20,2",
            ("hall",),
            "line 4 names no sensor",
        ),
        ("recording,count|a,1", (), "lacks a column of times"),
        ("time,in,out|DAY 13:00,0,1|DAY 13:10,1,0", ("hall",), "Pass --count"),
        ("time,in,out|DAY 13:00,0,1|DAY 13:10,1,0", ("hall", 0), "line 2: The count -1"),
        (
            "time,in,out|DAY 13:00,2,0|DAY 13:15,0,1|DAY 13:30,1,0|DAY 13:45,0,2|DAY 20:00,1,0",
            ("hall", 0),
            "by interval",
        ),
        (
            "time,in,out|DAY 13:00,1,0|DAY 13:02,2,0|DAY 13:30,3,0|DAY 13:45,3,1",
            ("hall", 0),
            "running totals",
        ),
    ],
)
def test_doubtful_tables_are_refused_by_cause(tmp_path, text, arguments, cause):
    with pytest.raises(RadarEdgeError, match=cause):
        read(tmp_path, text, *arguments)
