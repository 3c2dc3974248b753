"""The sensors page, against real serve and capture processes."""

import re
import signal
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from edge.clips import LabelStore
from edge.outputs.periodic import every
from edge.stream.messages import VERSION, MapsMessage, encode
from tests.pages import reporting
from tests.sites import TestSite, simulated, wait_for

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
def building(tmp_path_factory):
    """200 sensors: 9 rooms of 2 people, three special ones, the hostile names with 5, and 182 silent."""
    special = {
        "cellar": "covered",
        "Café": {"count": 1, "confidence": 0.32},
        "crowd": {"count": 8, "at_least": True},
    }
    states = {f"room {number}": 2 for number in (1, 2, 3, 4, 5, 7, 9, 19, 190)} | special
    states |= dict.fromkeys(HOSTILE, 5)
    sensors = dict.fromkeys([*states, *(f"room {number}" for number in range(1, 192))])
    with TestSite(tmp_path_factory.mktemp("building"), sensors=sensors) as site:
        site.start("serve")
        with reporting(site, states):
            wait_for(lambda: site.metric("sensor_up") == len(states))
            yield site


def labels(site):
    return [(label.sensor, label.count) for label in LabelStore(site.folder / "log").active()]


def expect_no_count(page, health):
    expect(page.locator("#sensor-health")).to_have_text(health)
    assert page.locator("#sensor-count, #sensors .count, #sensors .totals dd").all_inner_texts() == [
        "–",
        "–",
        "1 of 1",
        "?",
        "?",
    ]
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


def test_a_frozen_serve_or_a_hidden_tab_leaves_no_count_up(tmp_path, visit):
    with TestSite(tmp_path) as site:
        serve = site.start("serve")
        page = visit(site)
        page.clock.install()
        page.reload()
        expect(page.locator("#sensors .empty")).to_contain_text("No sensor has connected")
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
    tiles = page.locator("#sensors .tile")
    expect(tiles).to_have_count(200)
    expect(page.locator("#sensors .totals dd").first).to_have_text(f"{9 * 2 + 6 * 5 + 9}+")
    troubled = page.get_by_role("checkbox", name="Needs a look")
    troubled.check()
    expect(tiles).to_have_count(182 + 2)
    expect(tiles).to_contain_text(["Café", "cellar?Covered"])
    troubled.uncheck()
    troubled.blur()

    def press(*keys):
        for key in keys:
            page.keyboard.press(key)

    press("/", *"ROOM 19")
    expect(tiles.locator(".name")).to_have_text(["room 19", "room 190", "room 191"])
    press("Tab", "Tab", "ArrowRight", "Enter")
    expect(page.locator("#sensor-name")).to_have_text("room 190")
    expect(page.locator("#sensor-health")).to_have_text("87% sure")
    press("Tab", "Tab", "Enter")  # the whole list is one stop
    outcome = page.locator(".receipt")
    expect(outcome).to_contain_text("Labelled 1 person")
    assert labels(building) == [("room 190", 1)]
    # A second thought replaces the first, unless the machine is so slow that the two no longer overlap.
    press(*["Tab"] * 8, "1", "2", "Enter")
    expect(outcome).to_contain_text("Labelled 12 people")
    stored = LabelStore(building.folder / "log").active()
    assert stored[-1].count == 12
    assert len(stored) == 1 or stored[0].end_utc_s <= stored[1].start_utc_s
    outcome.get_by_role("button", name="Undo").press("Enter")
    expect(outcome).to_contain_text("Undone")
    assert ("room 190", 12) not in labels(building)


def test_names_stay_text_and_everything_fits_a_phone(building, visit):
    page = visit(building, **PHONE)

    def check():
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["viewport"]["width"]
        assert page.locator("main img, main script, main i").count() == 0
        assert page.title() == "radaredge"

    expect(page.locator("#sensors .tile")).to_have_count(200)
    check()
    for name in HOSTILE:
        page.locator(".tile").get_by_text(name, exact=True).tap()
        expect(page.locator("#sensor-name")).to_have_text(name)
        expect(page.locator("#history-readout")).to_have_text("peak of 5 people")
        check()
        page.get_by_role("link", name="All sensors").tap()
    page.locator(".tile").get_by_text(HOSTILE[0], exact=True).tap()
    page.get_by_role("button", name="7", exact=True).tap()
    expect(page.locator(".receipt")).to_contain_text("Labelled 7")
    page.get_by_role("link", name="Review").tap()
    expect(page.locator("#all-labels")).to_contain_text(HOSTILE[0])
    check()
    page.get_by_role("button", name=f"Undo 7 people in {HOSTILE[0]}").tap()
    expect(page.locator("#all-labels .undone")).to_contain_text(HOSTILE[0])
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


def test_a_count_repeated_is_one_label_which_outlasts_a_reload_and_goes_with_one_undo(building, visit):
    page = visit(building, "sensor=room+3")
    # Both at once, since on a busy machine two clicks can lie more than a label's 10 s apart.
    page.get_by_role("button", name="4", exact=True).evaluate("button => { button.click(); button.click(); }")
    expect(page.locator(".receipt")).to_have_text([re.compile("Labelled 4 people")])
    page.reload()
    row = page.locator("#sensor-labels .rows > div")
    expect(row).to_have_text([re.compile("room 34 people.*no frames were kept")])
    row.get_by_role("button").click()
    expect(row).to_contain_text("Undone")
    assert ("room 3", 4) not in labels(building)


def test_on_a_slow_link_no_press_is_dropped_and_the_receipt_names_its_room(building, visit, hold):
    page = visit(building, "sensor=room+4")
    release = hold(page, "corrections")
    for count in "56":
        page.get_by_role("button", name=count, exact=True).click()
    page.get_by_role("link", name=re.compile(r"^room 5 ")).click()
    expect(page.locator("#sensor-name")).to_have_text("room 5")
    release()
    release()
    expect(page.locator(".receipt")).to_have_text([re.compile("Labelled 6 people in room 4 at")])
    assert labels(building)[-1] == ("room 4", 6)
    expect(page.locator("#sensor-labels")).to_be_hidden()


def test_a_failed_save_offers_no_undo_of_an_earlier_label(building, visit):
    page = visit(building, "sensor=room+7")
    page.get_by_role("button", name="1", exact=True).click()
    expect(page.locator(".receipt").get_by_role("button", name="Undo")).to_be_visible()
    page.route("**/api/corrections", lambda route: route.abort())
    page.get_by_role("button", name="3", exact=True).click()
    expect(page.locator(".receipt")).to_have_text([re.compile("Could not save 3 people for room 7")])
    expect(page.locator(".receipt").get_by_role("button", name="Undo")).to_have_count(0)


def test_a_newcomer_can_read_counts_names_and_times(building, visit):
    page = visit(building, "sensor=crowd", timezone_id="America/New_York", locale="en-US")

    def colour(name):
        tile = page.get_by_role("link", name=re.compile(f"^{name} "))
        return tile.locator(".count").evaluate("count => getComputedStyle(count).color")

    expect(page.locator("#sensor .reading")).to_have_text("8+ 8 or more people")
    expect(page.locator("#correction legend")).to_contain_text("Count wrong? Press")
    expect(page.locator("#live-maps")).to_contain_text("not a floor plan")
    expect(page.locator("#history .title.x")).to_contain_text(re.compile(r"Time \(\S+\)"))
    assert colour("Café") != colour("room 1") == colour("room 2")
    clipped = "names => names.filter(name => name.scrollWidth > name.clientWidth).length"
    assert page.locator(".tile .name").evaluate_all(clipped) == 0
    page.get_by_label("Find a sensor").fill("cafe")
    expect(page.locator("#sensors .tile")).to_have_text(["Café1Only 32% sure"])
    page.get_by_role("button", name="8", exact=True).click()
    expect(page.locator(".receipt")).to_contain_text(re.compile(r"\d\d:\d\d:\d\d (E[SD]T|UTC|GMT)"))


def test_the_badge_does_not_flap_on_a_link_that_comes_and_goes(building, visit):
    page = visit(building, "page=models")
    expect(page.locator("#link")).to_have_text("Live")
    page.evaluate("""() => {
        window.titles = [];
        const link = document.getElementById("link");
        new MutationObserver(() => titles.push(link.textContent)).observe(link, {childList: true});
    }""")
    for _ in range(2):
        page.route("**/api/sensors", lambda route: route.abort())
        page.wait_for_timeout(3000)
        page.unroute("**/api/sensors")
        page.wait_for_event("response", lambda response: response.url.endswith("sensors"))
    assert page.evaluate("titles") == ["Weak link"]


def test_excluded_ranges_and_a_refused_site_file_are_shown(tmp_path, visit):
    with TestSite(tmp_path, sensors={"hall": simulated(2) | {"excluded_ranges_m": [[0, 7]]}}) as site:
        site.start("run")
        page = visit(site)
        expect(page.locator(".tile .health")).to_contain_text("Ignores 0–7 m")
        expect(page.locator("#sensor-advice")).to_contain_text("Nobody 0–7 m from the sensor is counted")
        expect(page.locator("#live-maps .excluded")).to_have_count(2)
        site.update(max_sensors="many")
        expect(page.locator("#config-refused")).to_contain_text("max_sensors")
        site.update(max_sensors=9)
        expect(page.locator("#config-refused")).to_be_hidden()


def test_keys_decide_who_may_label_and_can_be_revoked_or_logged_out(locked_site, browser, visit):
    site, keys = locked_site, locked_site.keys
    assert {site.http.get(path).status_code for path in ("/", "/static/main.js", "/api/sensors")} == {401}
    reader, operator = (
        visit(site, http_credentials={"username": "", "password": keys.token(kind)})
        for kind in ("read-only", "operator")
    )
    expect(reader.locator("#sensor-count")).to_have_text("4")
    expect(reader.locator("#correction")).to_contain_text("read-only")
    expect(reader.get_by_role("button", name="2", exact=True)).to_be_disabled()
    operator.get_by_role("button", name="2", exact=True).click()
    expect(operator.locator(".receipt")).to_contain_text("Labelled 2 people")
    assert labels(site) == [("hall", 2)]
    refused = site.http.post("/api/retrain", json={}, auth=("", keys.token("read-only")))
    assert refused.status_code == 403

    keys.revoke("hall")
    expect(operator.locator("#sensor-health")).to_have_text("No key")
    (keys.path / "read-only.token").unlink()
    expect(reader.locator("#outage")).to_contain_text("token was revoked")
    expect(reader.locator("#sensor-advice")).to_have_text("This browser is not logged in.")

    # A password in the address goes into the browser's own store, as a typed one does.
    guest = browser.new_page()
    guest.goto(site.url.replace("//", f"//me:{keys.token('operator')}@"))
    guest.goto(site.url)
    guest.get_by_role("button", name="Log out").click()
    expect(guest.locator("body")).to_have_text("You are logged out. Log in again")
    with guest.expect_response(f"{site.url}/") as again:
        guest.get_by_role("link").click(no_wait_after=True)
    assert again.value.status == 401
    guest.close()
