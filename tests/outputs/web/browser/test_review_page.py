"""The review queue, against a real serve process."""

import re
import shutil
from contextlib import closing

import pytest
from playwright.sync_api import expect

from edge.clips import LabelStore, SensorLabel
from tests.clips.streams import EPOCH, feed, open_log
from tests.sites import TestSite, wait_for


@pytest.fixture(scope="module")
def clip_files(tmp_path_factory):
    """Newest first, of the sensors "room 0" to "room 104"."""
    with closing(open_log(tmp_path_factory.mktemp("clips"))) as log:
        for number in range(105):
            feed(log, 1000 - 5 * number, 1002 - 5 * number, sensor=f"room {number}")
        return [log.folder.path(log.keep_recent(f"room {number}").result(60).id) for number in range(105)]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with TestSite(tmp_path_factory.mktemp("site")) as site:
        site.start("serve")
        yield site


@pytest.fixture
def review(site, visit, clip_files):
    """Opens the page on a log that has these clips, and no labels."""
    store = LabelStore(site.folder / "log")
    if standing := store.active():
        store.undo([label.id for label in standing])

    def open_page(clips=slice(3)):
        for path in (site.folder / "log/clips").iterdir():
            path.unlink()
        for path in clip_files[clips]:
            shutil.copy(path, site.folder / "log/clips")
        wanted = [path.stem for path in clip_files[clips]][:100]
        wait_for(lambda: [clip["id"] for clip in site.http.get("/api/clips").json()["clips"]] == wanted)
        wait_for(lambda: not site.http.get("/api/labels?limit=30").json()["total"])
        return visit(site, "page=review")

    return open_page


def labels(site):
    return {label.sensor: label.count for label in LabelStore(site.folder / "log").active()}


def button(page, name):
    return page.get_by_role("button", name=str(name), exact=True)


def label(page, room, count):
    expect(page.locator("#clip-name")).to_have_text(f"room {room}")
    button(page, count).click()
    expect(page.locator(".receipt")).to_contain_text(re.compile(rf"Labelled {count} \w+ in room {room} at"))


def test_undo_reopens_its_clip_even_on_a_slow_link_or_after_a_reload(site, review, hold):
    page = review()
    expect(page.locator("#clip-readout")).to_contain_text("counted 1 person")
    label(page, 0, 3)
    expect(page.locator("#clip-name")).to_have_text("room 1")
    expect(page.locator("#queue-title")).to_have_text("2 clips to review")
    release = hold(page, "undo")
    button(page, "Undo").click()
    button(page, 4).click()
    release()
    expect(page.locator(".receipt")).to_have_text([re.compile("Labelled 4 people in room 0")])
    assert labels(site) == {"room 0": 4}

    page.reload()
    expect(page.locator("#clip-name")).to_have_text("room 1")
    page.get_by_role("button", name="Undo 4 people in room 0").click()
    release()
    expect(page.locator("#clip-name")).to_have_text("room 0")
    for room in ("room 2", "room 0"):
        page.locator(".tile", has_text=room).click()
        expect(page.locator("#clip-name")).to_have_text(room)


def test_a_double_click_acts_once(site, review):
    page = review()
    button(page, 3).dblclick(delay=150)
    label(page, 1, 2)
    expect(page.locator("#all-labels .health")).to_have_text(["Ready for training"] * 2)
    page.get_by_role("button", name="Undo 2 people in room 1").dblclick(delay=200)
    expect(page.locator("#all-labels .health")).to_have_text(["Undone", "Ready for training"])
    assert labels(site) == {"room 0": 3}


def test_holding_enter_labels_one_clip_and_skip_none(site, review):
    page = review()
    expect(button(page, 2)).to_be_enabled()
    button(page, 2).focus()
    page.keyboard.down("Enter")
    expect(page.locator("#clip-name")).to_have_text("room 1")
    expect(button(page, 2)).to_be_enabled()
    for _ in range(5):
        page.keyboard.down("Enter")
    page.keyboard.up("Enter")
    button(page, "Skip").click()
    label(page, 2, 5)
    assert labels(site) == {"room 0": 2, "room 2": 5}


def test_a_second_press_on_a_slow_link_corrects_the_same_clip(site, review, hold):
    page = review()
    release = hold(page, "labels")
    button(page, 2).click()
    button(page, 3).click()
    release()
    release()
    expect(page.locator(".receipt")).to_have_text([re.compile("Labelled 3 people in room 0.*said 2")])
    expect(page.locator("#clip-name")).to_have_text("room 1")
    assert [each.count for each in LabelStore(site.folder / "log").active()] == [3]


def test_another_tabs_label_is_announced_and_never_silently_contradicted(site, review, visit, hold):
    first, second = review(), visit(site, "page=review")
    release = hold(second, "labels")
    button(second, 5).click()
    label(first, 0, 2)
    release()
    expect(second.locator(".receipt")).to_contain_text(
        re.compile("Could not save 5.*2 people.*already covers")
    )
    expect(second.locator("#clip-labelled")).to_contain_text("another tab, labelled this clip 2 people")
    expect(second.locator("#clip-name")).to_have_text("room 0")
    assert labels(site) == {"room 0": 2}


def test_a_new_clip_moves_nothing_until_it_is_asked_for(site, review, clip_files):
    page = review(slice(1, 3))
    names = page.locator("#clip-list .name")
    expect(names).to_have_text(["room 1", "room 2"])
    shutil.copy(clip_files[0], site.folder / "log/clips")
    expect(button(page, "Show 1 new clip")).to_be_visible()
    expect(names).to_have_text(["room 1", "room 2"])
    button(page, "Show 1 new clip").click()
    expect(names).to_have_text(["room 0", "room 1", "room 2"])


def test_every_clip_and_label_can_be_reached_with_its_status(site, review):
    page = review(slice(105))
    expect(page.locator("#clip-list .tile")).to_have_count(100)
    button(page, "Show older clips").click()
    expect(page.locator("#clip-list .tile")).to_have_count(105)
    year_ago_s = EPOCH - 365 * 86400
    spans = [SensorLabel("attic", count, year_ago_s, year_ago_s + 60) for count in range(55)]
    LabelStore(site.folder / "log").add(spans, "test")
    button(page, "Show older labels").click()
    expect(page.locator("#all-labels .health")).to_have_text([re.compile("Contradicts")] * 55)
