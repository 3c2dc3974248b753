"""`rooms` in site.yaml, and the drawings that are laid over it."""

from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from edge.config.drawings import Drawings, plan_of, revision_of
from edge.config.site import load_site, rooms_folder_of
from edge.errors import RadarEdgeError
from edge.rooms.room import Room
from edge.rooms.settings import RoomPlan, RoomSettings

OUTLINE = "outline_m: [[0, 0], [6, 0], [6, 5], [0, 5]]"
WRITTEN = RoomSettings(outline_m=[[0, 0], [6, 0], [6, 5], [0, 5]], capacity=4)
DESK = [[1, 1], [2, 1], [2, 2]]


def changed(room, **changes):
    return RoomPlan(**plan_of(room) | changes)


@pytest.mark.parametrize(
    ("room", "message"),
    [
        ("capacity: 3", "lacks outline_m"),
        ("outline_m: [[0, 0], [6, 5]]", "line 2: rooms.office.outline_m: It has 2 corners"),
        ("outline_m: [[0, 0], [6, 0], [0, 5], [6, 5]]", "sides cross"),
        ("outline_m: [[0, 0], [1, 1], [2, 2]]", "encloses no floor"),
        ("outline_m: [[0, 0], [600, 0], [600, 500]]", "Write metres"),
        ("outline_m: [[0, 0], [6,5, 0], [6, 5]]", "decimal point"),
        ("outline_m: [[0, 0], [nan, 0], [6, 5]]", "finite"),
        (f"{OUTLINE}, zones: {{far: [[7, 7], [8, 7], [8, 8]]}}", "'far' lies outside"),
        (f"{OUTLINE}, zones: {{desk: {DESK}, Desk: {DESK}}}", "look alike"),
        (f"{OUTLINE}, ignore: {{all: [[-1, -1], [20, -1], [-1, 20]]}}", "cover the whole room"),
        (f"{OUTLINE}, doors: {{main: [[2, 2], [2, 3]]}}", "'main' is 2 m off"),
        (f"{OUTLINE}, doors: {{main: [[0, 2], [6, 2]]}}", "'main' is 2 m off"),
        (f"{OUTLINE}, doors: {{main: [[0, 2], [0, 2]]}}", "two ends"),
        (f"{OUTLINE}, zone: {{}}", "Did you mean zones"),
        (f"{OUTLINE}}}\nsensors: {{a: {{room: Ofice}}", "'Ofice', which is not under `rooms`"),
        (f"{OUTLINE}}}\nsensors: {{a: {{room: office, mount: {{x_m: 300}}}}", "294 m outside"),
    ],
)
def test_bad_geometry_is_named(tmp_path, room, message):
    (tmp_path / "site.yaml").write_text(f"rooms:\n  office: {{{room}}}\n")
    with pytest.raises(RadarEdgeError, match=message):
        load_site(tmp_path / "site.yaml")


points = st.lists(st.tuples(*[st.integers(-4, 12).map(lambda half: half / 2)] * 2), max_size=5)
parts = st.dictionaries(st.sampled_from("ab"), points, max_size=1)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(points, parts, parts)
def test_any_shapes_give_a_room_or_a_refusal(outline_m, zones, ignore):
    with suppress(ValidationError):
        assert Room("a", RoomSettings(outline_m=outline_m, zones=zones, ignore=ignore)).state.count is None


def test_a_sensor_finds_its_room_in_any_letter_case(tmp_path):
    (tmp_path / "site.yaml").write_text(f"sensors: {{a: {{room: OFFICE}}}}\nrooms: {{Office: {{{OUTLINE}}}}}")
    assert load_site(tmp_path / "site.yaml").sensors["a"].room == "Office"


def test_the_rooms_folder_lies_beside_the_log(tmp_path):
    for text, expected in [("log: off", "rooms"), ("log: {folder: var/log}", "var/rooms")]:
        (path := tmp_path / "site.yaml").write_text(text)
        assert rooms_folder_of(load_site(path), path) == tmp_path / expected


def test_a_drawing_survives_a_restart_and_a_second_editor_is_refused(tmp_path):
    drawings, opened, plan = Drawings(tmp_path), revision_of(WRITTEN), changed(WRITTEN, zones={"desk": DESK})
    for _ in range(2):
        drawings.save("office", WRITTEN, plan, opened)
    with pytest.raises(RadarEdgeError, match="Somebody changed"):
        drawings.save("office", WRITTEN, changed(WRITTEN, zones={"sofa": DESK}), opened)
    room = Drawings(tmp_path).over({"office": WRITTEN})["office"]
    assert (list(room.zones), room.capacity, drawings.path.stat().st_mode & 0o77) == (["desk"], 4, 0)


def test_a_later_edit_of_the_sites_file_wins_key_by_key(tmp_path):
    drawings = Drawings(tmp_path)
    drawings.save(
        "a", WRITTEN, changed(WRITTEN, zones={"desk": DESK}, ignore={"fan": DESK}), revision_of(WRITTEN)
    )
    room = drawings.over({"a": RoomSettings(**WRITTEN.model_dump() | {"zones": {"typed": DESK}})})["a"]
    assert (list(room.zones), list(room.ignore)) == (["typed"], ["fan"])
    elsewhere = RoomSettings(outline_m=[[10, 10], [12, 10], [12, 12]])
    assert drawings.over({"a": elsewhere}) == {"a": elsewhere}


@pytest.mark.parametrize(("text", "message"), [("{", "is damaged"), ('{"version": 2}', "newer release")])
def test_drawings_that_cannot_be_read_are_refused(tmp_path, text, message):
    (tmp_path / "drawings.json").write_text(text)
    with pytest.raises(RadarEdgeError, match=message):
        Drawings(tmp_path)
