"""The floor plan and the reports, against a real serve process."""

import csv
import re
import time
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from playwright.sync_api import expect

from edge.outputs.history import store as history
from tests.pages import MOUNT, OUTLINE, PHONE, reporting, seeing
from tests.sites import TestSite, wait_for

ZONE = ZoneInfo("Asia/Kolkata")
TODAY = datetime.now(ZONE).replace(hour=0, minute=0, second=0, microsecond=0)
TUESDAY = TODAY - timedelta(TODAY.weekday() + 13)


def write_history(folder):
    """In the office, two weeks ago on Tuesday: 3 people from 09:00 to 10:00, then nobody for an hour."""
    busy, empty = np.zeros((2, len(history.FIELDS)))
    busy[[history.KNOWN_S, history.OCCUPIED_S, history.OVER_CAPACITY_S]] = empty[history.KNOWN_S] = 3600
    busy[history.PERSON_S], busy[history.PEAK] = 3 * 3600, 3
    office, midnight_s, store = (
        history.RoomOrZone("office"),
        int(TUESDAY.timestamp()),
        history.HistoryStore(folder),
    )
    hours = {
        history.Slot(office, 3600, midnight_s + hour * 3600): use.tolist()
        for hour, use in [(9, busy), (10, empty)]
    }
    store.add(hours, {history.HeatCell(office, midnight_s, midnight_s + 86400, 4, 6): 3 * 3600.0})
    store.roll_up(time.time())


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    write_history(folder / "rooms")
    names = ["office", "mouse", "touch", "keys", "<i>a/b</i>"]
    rooms = {name: {"outline_m": OUTLINE} for name in names}
    rooms["office"] |= {"capacity": 1, "zones": {"desks": [[1, 3], [5, 3], [5, 5], [1, 5]]}}
    sensors = {name: {"room": name, "mount": MOUNT} for name in names}
    with TestSite(folder, rooms=rooms, sensors=sensors, timezone="asia/kolkata") as site:
        site.start("serve")
        site.states = dict.fromkeys(names, seeing((2, 4)))
        with reporting(site, site.states):
            yield site


def plan_of(site, room):
    return site.http.get("/api/rooms", params={"room": room}).json()["rooms"][0]["plan"]


def on_screen(page, x_m, y_m, plan="#floor"):
    """By where the outline is drawn, so that the page's own arithmetic is not trusted."""
    left, top, width, height = page.locator(f"{plan} .outline_m").evaluate("""path => {
        const {x, y, width, height} = path.getBBox(), svg = path.ownerSVGElement.getBoundingClientRect();
        return [svg.left + x, svg.top + y, width, height];
    }""")
    return left + width * x_m / 6, top + height * (1 - y_m / 5)


def centre(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def press(page, *names):
    for name in names:
        page.get_by_role("button", name=name, exact=True).click()


def drag(page, start_m, end_m):
    start, end = on_screen(page, *start_m), on_screen(page, *end_m)
    page.mouse.move(*start)
    page.mouse.down()
    page.mouse.move(*end, steps=2)
    page.mouse.up()


def save(page, room):
    press(page, "Save the plan")
    expect(page.locator(".receipt")).to_contain_text(f"Saved the plan of {room}")


def test_people_move_on_the_plan_and_an_outage_takes_them_off(site, visit):
    page = visit(site, "room=office", reduced_motion="reduce")
    dots = page.locator("#floor .people circle")
    expect(page.locator("#floor .names")).to_have_text("desks: 1")
    expect(page.locator("#floor .views .on")).to_have_count(1)
    wait_for(lambda: dots.count() and centre(dots) == pytest.approx(on_screen(page, 2, 4), abs=1))
    site.states["office"] = seeing((2.3, 4), (4, 2))
    expect(dots).to_have_count(2)
    expect(page.locator("#room-health")).to_have_text("Over capacity of 1")
    expect(page.locator("#floor .trails polyline").first).to_have_attribute("points", re.compile(" "))
    page.route("**/api/sensors", lambda route: route.abort())
    expect(page.locator("#room-count")).to_have_text("?")
    expect(page.locator("#floor .names")).to_have_text("desks: ?")
    expect(dots).to_have_count(0)


def test_a_zone_and_a_door_drawn_by_mouse_count_at_once_and_can_be_undone(site, visit):
    page = visit(site, "room=mouse")
    press(page, "Edit the plan", "Add a zone")
    drag(page, (1, 3), (3, 4.5))
    drag(page, (3, 3), (3.5, 2.5))
    page.get_by_label("Name of the shape").fill("<b>sofa")
    press(page, "Add a door")
    for end_m in [(0.3, 1), (-0.2, 2)]:
        page.mouse.click(*on_screen(page, *end_m))
    save(page, "mouse")
    plan = plan_of(site, "mouse")
    assert plan["zones"] == {"<b>sofa": [[1, 3], [3.5, 2.5], [3, 4.5], [1, 4.5]]}
    assert plan["doors"] == {"Door 1": [[0, 1], [0, 2]]}
    expect(page.locator("#room-zones")).to_have_text("<b>sofa1 person")
    press(page, "Undo")
    expect(page.locator("#floor .parts path")).to_have_count(0)
    assert plan_of(site, "mouse")["zones"] == {}


def test_an_ignored_area_is_drawn_by_touch(site, visit):
    page = visit(site, "room=touch", **PHONE)
    expect(page.locator("#room-count")).to_have_text("1")
    press(page, "Edit the plan", "Add an ignored area")
    page.locator("#floor").scroll_into_view_if_needed()
    corners = [[1, 3], [3, 3], [2, 5]]
    for corner in [*corners, corners[0]]:
        page.touchscreen.tap(*on_screen(page, *corner))
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["viewport"]["width"]
    save(page, "touch")
    assert plan_of(site, "touch")["ignore"] == {"Ignored area 1": corners}
    expect(page.locator("#room-count")).to_have_text("0")


def test_an_outline_is_drawn_by_keyboard(site, visit):
    page = visit(site, "room=keys")
    page.get_by_role("button", name="Edit the plan").press("Enter")
    right, up = ["Shift+ArrowRight"] * 4, ["Shift+ArrowUp"] * 3
    for key in [*["Tab"] * 3, "Enter", "Enter", *right, "Enter", *up, "Enter", "Enter", "Tab", "ArrowLeft"]:
        page.keyboard.press(key)
    save(page, "keys")
    assert plan_of(site, "keys")["outline_m"] == [[-0.1, 0], [4, 0], [4, 3]]
    page.get_by_role("link", name="Reports").click()
    expect(page.locator(".receipt")).to_have_count(0)


def test_a_refused_or_outdated_plan_keeps_the_draft_and_says_why(site, visit):
    room = "<i>a/b</i>"
    page = visit(site, f"room={room}")
    press(page, "Edit the plan", "Add a zone")
    drag(page, (6.2, 1), (6.7, 2))
    press(page, "Save the plan")
    expect(page.locator(".receipt")).to_contain_text("'Zone 1' lies outside")
    revision = site.http.get("/api/rooms", params={"room": room}).json()["rooms"][0]["revision"]
    site.http.put(f"/api/rooms/{room}", json={"revision": revision, "doors": {"d": [[0, 1], [0, 2]]}})
    press(page, "Delete", "Save the plan")
    expect(page.locator(".receipt")).to_contain_text("Somebody changed the plan")
    press(page, "Cancel")
    expect(page.locator("#floor .names")).to_have_text("d")


def test_reports_are_in_the_sites_zone_and_keep_unknown_apart_from_empty(site, visit):
    page = visit(
        site, f"page=reports&date={TUESDAY.date()}", timezone_id="America/Los_Angeles", locale="en-GB"
    )
    expect(page.locator("#report-zone")).to_contain_text("Asia/Kolkata")
    expect(page.locator("#report-table tr", has_text="mouse").locator("td")).to_have_text(
        ["mouse", *"––––", "24 h"]
    )
    page.get_by_role("link", name="office").click()
    figures = page.locator("#report-totals dd")
    expect(figures).to_have_text(["1 h (50%)", "1.5", re.compile("^3 on Tue.*09:00–10:00$"), "1 h", "22 h"])
    heat = page.locator("#heat-map .heat path")
    middle_m = np.array([4.5, 6.5]) * history.HEAT_CELL_M
    assert centre(heat) == pytest.approx(on_screen(page, *middle_m, "#heat-map"), abs=1)
    with page.expect_download() as download:
        page.get_by_role("link", name="Download CSV").click()
    rows = list(csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines()))
    assert [row["peak"] for row in rows if row["peak"]] == ["3", "0"]

    press(page, "Week")
    expect(figures.last).to_have_text(f"{7 * 24 - 2} h")
    expect(page.locator("#week-table td:not(.none)").first).to_have_attribute(
        "title", re.compile("^Tue 09:00: 3.0")
    )
    press(page, "Earlier")
    expect(figures).to_have_text([*"––––", f"{7 * 24} h"])
    press(page, "Later")
    expect(figures.first).to_have_text("1 h (50%)")
    page.get_by_label("Date").fill(str(TUESDAY.date()))
    press(page, "Month")
    expect(page.locator("#report-title")).to_have_text(f"office: {TUESDAY:%B %Y}")
    page.set_viewport_size(PHONE["viewport"])
    wait_for(lambda: page.evaluate("document.documentElement.scrollWidth") <= PHONE["viewport"]["width"])
