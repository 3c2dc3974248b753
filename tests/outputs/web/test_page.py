"""The page in a real browser, against real serve and capture processes."""

import re
import signal
import time
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from edge.clips import FrameLog, FrameLogSettings, LabelStore
from edge.counting import Count
from edge.outputs.periodic import every
from edge.radar.bgt60 import REFERENCE_PROFILE
from edge.stream.keys import KeyFolder
from edge.stream.messages import VERSION, MapsMessage, encode
from tests.sites import TestSite, simulated, wait_for, walker_rdis

HOSTILE = [
    '<img src=x onerror="document.title=1">',
    "</a><script>document.title=1</script>",
    "__proto__",
    "../a b&page=models#?%2F+",
    "\u202eقاعة 会议室",
    "W" * 64,
]
PHONE = {"viewport": {"width": 360, "height": 640}, "is_mobile": True, "has_touch": True}
NUMBER = re.compile(r"^\d+$")
BRIGHTEST = """canvas => {
    const {data} = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    const sums = Array.from({length: data.length / 4}, (_, i) => data[4 * i] + data[4 * i + 1]);
    const at = sums.indexOf(Math.max(...sums));
    const box = canvas.getBoundingClientRect();
    return sums[at] && [
        box.left + (at % canvas.width + 0.5) / canvas.width * box.width,
        box.top + (Math.floor(at / canvas.width) + 0.5) / canvas.height * box.height,
    ];
}"""


@pytest.fixture(scope="module")
def building(tmp_path_factory, reporting):
    """70 sensors: 63 rooms of 2 people, a covered one, and the hostile names with 5 each."""
    states = (
        {f"room {number}": 2 for number in range(1, 64)} | {"cellar": "covered"} | dict.fromkeys(HOSTILE, 5)
    )
    with TestSite(tmp_path_factory.mktemp("building")) as site:
        site.start("serve")
        with reporting(site, states):
            wait_for(lambda: site.metric("sensor_up") == len(states))
            yield site


def labels(site):
    return [(label.sensor, label.count) for label in LabelStore(site.folder / "log").active()]


def expect_no_count(page, health):
    expect(page.locator("#sensor-health")).to_have_text(health)
    assert page.locator("#sensor-count, .tile .count, #total-people").all_inner_texts() == ["–", "?", "?"]
    assert not any(canvas.evaluate(BRIGHTEST) for canvas in page.locator("#live-maps canvas").all())


def test_killed_processes_read_as_unknown_and_the_page_recovers_unaided(tmp_path, visit):
    with TestSite(tmp_path, sensors={"hall": simulated(2)}) as site:
        serve = site.start("serve")
        page = visit(site)
        count, outage = page.locator("#sensor-count"), page.locator("#outage")
        expect_no_count(page, "Never connected")

        capture = site.start("capture")
        expect(count).to_have_text(NUMBER)
        wait_for(lambda: all(map.evaluate(BRIGHTEST) for map in page.locator("#live-maps canvas").all()))
        capture.kill()
        expect_no_count(page, "Silent")
        expect(page.get_by_role("button", name="2", exact=True)).to_be_disabled()
        expect(outage).to_be_hidden()
        wait_for(lambda: site.http.get("/api/history").json()["sensors"][0]["counts"][-2:] == [None, None])

        site.start("capture")
        expect(count).to_have_text(NUMBER)
        expect(page.locator("#history .line")).to_have_attribute("d", re.compile("M.*M"))  # a broken line

        serve.kill()
        expect(outage).to_contain_text("cannot be reached")
        expect_no_count(page, "Unknown")
        site.start("serve")
        expect(count).to_have_text(NUMBER)
        expect(outage).to_be_hidden()
        wait_for(lambda: page.locator("#live-maps canvas").first.evaluate(BRIGHTEST))


def test_a_frozen_serve_or_a_hidden_tab_leaves_no_count_up(tmp_path, visit, reporting):
    with TestSite(tmp_path) as site:
        serve = site.start("serve")
        page = visit(site)
        page.clock.install()
        page.reload()
        expect(page.locator("#no-sensors")).to_contain_text("No sensor has connected")
        with reporting(site, {"hall": 4}):
            expect(page.locator("#sensor-count")).to_have_text("4")
            serve.send_signal(signal.SIGSTOP)
            try:
                # On the page's own clock, so a busy machine cannot fail it.
                page.clock.run_for(3000)
                assert page.locator("#sensor-count").inner_text() == "?"
            finally:
                serve.send_signal(signal.SIGCONT)
            expect(page.locator("#sensor-count")).to_have_text("4")
            page.evaluate("""() => {
                Object.defineProperty(document, "hidden", {value: true});
                document.dispatchEvent(new Event("visibilitychange"));
            }""")
            assert page.locator("#sensor-count").inner_text() == "?"


def test_a_large_site_can_be_searched_and_corrected_by_keyboard(building, visit):
    page = visit(building)
    tiles = page.locator("#sensor-list a")
    expect(tiles).to_have_count(70)
    expect(page.locator("#total-people")).to_have_text(f"≥ {63 * 2 + 6 * 5}")
    page.get_by_label("Only unknown").check()
    expect(tiles).to_have_text([re.compile(r"cellar\?Covered")])
    page.get_by_label("Only unknown").uncheck()
    page.get_by_label("Only unknown").blur()

    def press(*keys):
        for key in keys:
            page.keyboard.press(key)

    press("/", *"ROOM 6")
    expect(tiles.locator(".name")).to_have_text(["room 6", "room 60", "room 61", "room 62", "room 63"])
    press("Tab", "Tab", "ArrowRight", "Enter")
    expect(page.locator("#sensor-name")).to_have_text("room 60")
    expect(page.locator("#sensor-confidence")).to_have_text("87% sure")
    press("Tab", "Tab", "Enter")  # the whole list is one stop
    outcome = page.locator("#correction .outcome")
    expect(outcome).to_contain_text("Labelled 1 person")
    assert labels(building) == [("room 60", 1)]
    # A second thought replaces the first, unless the machine is so slow that the two no longer overlap.
    press(*["Tab"] * 8, "1", "2", "Enter")
    expect(outcome).to_contain_text("Labelled 12 people")
    stored = LabelStore(building.folder / "log").active()
    assert stored[-1].count == 12
    assert len(stored) == 1 or stored[0].end_utc_s <= stored[1].start_utc_s
    press("Tab", "Tab", "Enter")
    expect(outcome).to_contain_text("Undone")
    assert ("room 60", 12) not in labels(building)


def test_names_stay_text_and_everything_fits_a_phone(building, visit):
    page = visit(building, **PHONE)

    def check():
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["viewport"]["width"]
        assert page.locator("main img, main script, main i").count() == 0
        assert page.title() == "radaredge"

    expect(page.locator("#sensor-list a")).to_have_count(70)
    check()
    for name in HOSTILE:
        page.get_by_title(name, exact=True).tap()
        expect(page.locator("#sensor-name")).to_have_text(name)
        expect(page.locator("#history-readout")).to_have_text("peak of 5 people")
        check()
        page.get_by_role("link", name="All sensors").tap()
    page.get_by_title(HOSTILE[0], exact=True).tap()
    page.get_by_role("button", name="7", exact=True).tap()
    expect(page.locator("#correction .outcome")).to_contain_text("Labelled 7")
    page.get_by_role("link", name="Review").tap()
    expect(page.locator("#label-list")).to_contain_text(HOSTILE[0])
    check()
    page.get_by_role("button", name=f"Undo {HOSTILE[0]}").tap()
    expect(page.locator("#label-list")).not_to_contain_text(HOSTILE[0])
    page.get_by_role("link", name="Models").tap()
    expect(page.locator("#model-list")).to_contain_text("<i>local</i>")
    expect(page.locator("#model-list")).to_contain_text("In use, the site's default")
    check()


def test_a_target_is_drawn_at_its_range_and_speed(building, visit):
    pixels = bytearray(2 * 9 * 10)
    pixels[6 * 10 + 4] = pixels[90 + 0 * 10 + 8] = 255  # 4 m, +2 m/s; and 8 m, -0.04 m/s
    axes = {"max_range_m": 10.0, "macro_speeds_m_s": (-4.0, 4.0), "micro_speeds_m_s": (-0.04, 0.04)}
    header = MapsMessage(version=VERSION, sensor="room 9", stream="test", rows=9, columns=10, **axes)
    link = building.link("room 9")
    page = visit(building, urlencode({"sensor": "room 9"}))
    with every(0.3, lambda: link.send([encode(header), bytes(pixels)]), "Maps"):
        for index, (range_m, speed_m_s) in enumerate([("4", "2"), ("8", "−0.04")]):
            plot = page.locator("#live-maps .plot").nth(index)
            spot = wait_for(lambda plot=plot: plot.locator("canvas").evaluate(BRIGHTEST))
            x = plot.locator(".ticks.x").get_by_text(range_m, exact=True).bounding_box()
            y = plot.locator(".ticks.y").get_by_text(speed_m_s, exact=True).bounding_box()
            assert spot == pytest.approx([x["x"] + x["width"] / 2, y["y"] + y["height"] / 2], abs=1.5)


def test_clips_are_played_labelled_one_at_a_time_and_put_back(tmp_path, visit):
    log = FrameLog(FrameLogSettings(folder=tmp_path / "log", clips_per_hour=0, samples_per_hour=0))
    for sensor in ("older", "newer"):
        for rdi in walker_rdis()[:40]:
            log.observe(sensor, REFERENCE_PROFILE, rdi, Count(1, 0.4), "m")
            time.sleep(0.001)
        assert log.keep_recent(sensor).result(60)
    log.close()
    with TestSite(tmp_path) as site:
        site.start("serve")
        page = visit(site, "page=review")
        title, name = page.locator("#queue-title"), page.locator("#clip-name")
        expect(title).to_have_text("2 clips to review")
        expect(name).to_have_text("newer")
        expect(page.locator("#clip-readout")).to_contain_text("counted 1 person")
        assert all(canvas.evaluate(BRIGHTEST) for canvas in page.locator("#clip-maps canvas").all())
        page.get_by_role("button", name="3", exact=True).dblclick(delay=150)
        expect(name).to_have_text("older")
        expect(title).to_have_text("1 clip to review")
        assert labels(site) == [("newer", 3)]
        page.locator("#clip-label").get_by_role("button", name="Undo").click()
        expect(title).to_have_text("2 clips to review")
        expect(name).to_have_text("older")
        assert labels(site) == []


def test_with_keys_only_the_operators_token_may_label(tmp_path, visit, reporting):
    keys = KeyFolder(tmp_path / "keys")
    keys.create()
    keys.add("sensors", "hall")
    with TestSite(tmp_path, keys="keys") as site:
        site.start("serve")
        assert {site.http.get(path).status_code for path in ("/", "/static/main.js", "/api/sensors")} == {401}
        with reporting(site, {"hall": 4}, keys.path):
            reader, operator = (
                visit(site, http_credentials={"username": "", "password": keys.token(kind)})
                for kind in ("read-only", "operator")
            )
            expect(reader.locator("#sensor-count")).to_have_text("4")
            expect(reader.locator("#correction")).to_contain_text("read-only")
            expect(reader.get_by_role("button", name="2", exact=True)).to_be_disabled()
            operator.get_by_role("button", name="2", exact=True).click()
            expect(operator.locator("#correction")).to_contain_text("Labelled 2 people")
            assert labels(site) == [("hall", 2)]
