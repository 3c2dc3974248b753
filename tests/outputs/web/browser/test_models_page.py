"""Versions and retraining, with serve in this process so that its retrain command can be changed."""

import re
import shutil
import sys
import threading
from contextlib import closing, contextmanager
from dataclasses import replace

import msgspec
from playwright.sync_api import expect

from edge.config.watcher import ConfigWatcher
from edge.counting import SHIPPED_MODEL, Count
from edge.outputs.web import retraining
from edge.radar import FrontEnd
from edge.runtime import ModelStore, read_card
from edge.runtime.card import write_card
from edge.server.serve import Server
from edge.simulation import WALKING, random_site, simulate_room
from tests.clips.streams import EPOCH, open_log
from tests.feedback.quick import LIGHT_PROFILE, QUICK, save_poor_model
from tests.sites import TestSite, wait_for

REPORT = r"""# better passed the gate for \<b\>

| Check | Result |
| --- | --- |
| No worse for a\|b | pass |
"""
DEPLOY_WHEN_TOLD = """
import sys, time
from pathlib import Path
from edge.radar import FrontEnd
from edge.runtime import ModelStore

folder = Path(sys.argv[2]).parent
with (folder / "runs").open("a") as runs:
    print(sys.argv[1:], file=runs)
print("Round 1", flush=True)
while not (folder / "go").exists():
    time.sleep(0.05)
print("Deployed", ModelStore(folder / "store").deploy("1"))
"""


@contextmanager
def serving(folder, **settings):
    (folder / "store").mkdir(exist_ok=True)
    stop = threading.Event()
    with (
        TestSite(folder, **{"sensors": {"hall": None}, "model": "store"} | settings) as site,
        Server(ConfigWatcher(site.path)) as server,
    ):
        thread = threading.Thread(target=server.run, args=[stop])
        thread.start()
        try:
            yield site
        finally:
            stop.set()
            thread.join()


def add_version(folder, name, report=None, **changes):
    """Every version has the shipped model's graph and name, and so its identity."""
    model = shutil.copytree(SHIPPED_MODEL, folder / name)
    write_card(model, msgspec.structs.replace(read_card(model), description=name, **changes))
    return ModelStore(folder / "store").add(model, report)


def test_versions_with_one_graph_are_told_apart_and_a_refused_one_is_not_in_use(tmp_path, visit):
    good, bad = add_version(tmp_path, "good"), add_version(tmp_path, "bad", recipe="unheard-of-9")
    store = ModelStore(tmp_path / "store")
    store.deploy(good)
    with serving(tmp_path) as site:
        store.deploy(bad)
        store.save_report("# worse was refused for the site\n")
        page = visit(site, "page=models")
        expect(page.locator(".model h2")).to_have_text([bad, good])
        expect(page.locator(".model .health")).to_have_text(
            ["Refused, not in use", "In use, the site's default"]
        )
        expect(page.locator(".model").first).to_contain_text(re.compile("Refused forhall.*unheard-of-9"))
        expect(page.locator("#undeployed summary")).to_have_text(
            "Latest attempt: worse was refused for the site"
        )


def log_visits(folder, counts):
    """A clip for each count, 100 s apart. All but the last are labelled."""
    office = replace(random_site(LIGHT_PROFILE, 1), fans=0, curtains=0, pets=0, lost_frame_share=0)
    with closing(open_log(folder, clips_per_hour=0)) as log:
        for visit, count in enumerate(counts):
            log.forget("hall")
            room = simulate_room(LIGHT_PROFILE, 8, visit, count, site=office, habits=WALKING)
            for rdi in map(FrontEnd(LIGHT_PROFILE).process, room):
                rdi = replace(rdi, utc_s=EPOCH + 100 * visit + rdi.time_s)
                log.observe("hall", LIGHT_PROFILE, rdi, Count(7, 0.9), "poor", 0.0)
            log.flush()
            clip = log.keep_recent("hall").result(60)
            if visit < len(counts) - 1:
                log.label_clip(clip.id, count)


def test_labels_lead_through_the_real_retrain_to_a_new_version_in_use(tmp_path, visit, monkeypatch):
    monkeypatch.setattr(retraining, "RETRAIN_COMMAND", (*retraining.RETRAIN_COMMAND, *QUICK))
    store = ModelStore(tmp_path / "store")
    poor = store.add(save_poor_model(tmp_path / "poor"))
    store.deploy(poor)
    log_visits(tmp_path / "log", [0] * 4 + [0, 1] * 5)  # more held-out clips narrow the gate's interval
    with serving(tmp_path) as site:
        page = visit(site, "page=models")
        expect(page.locator("#label-total")).to_have_text("13 labels so far, 13 of them usable.")
        expect(page.locator("#label-progress .health")).to_have_text("Needs 1 more label of 1 person")
        page.get_by_role("link", name="Review").click()
        page.get_by_role("button", name="1", exact=True).click()
        page.get_by_role("link", name="Models").click()
        expect(page.locator("#label-progress .health")).to_have_text("Enough to try")

        page.get_by_role("button", name="Retrain now").click()
        expect(page.locator("#run-state")).to_have_text(re.compile("inish"), timeout=600_000)
        assert store.current().name != poor, page.locator("#run-output").text_content()
        expect(page.locator(".model h2")).to_have_text([store.current().name, poor])
        expect(page.locator(".model .health")).to_have_text(["In use, the site's default", "Not in use"])
        page.get_by_text("The gate's report").click()
        expect(page.locator(".model h3").first).to_contain_text("passed the gate")


def test_one_run_goes_at_a_time_and_can_be_stopped_and_its_report_stays_text(tmp_path, visit, monkeypatch):
    monkeypatch.setattr(retraining, "RETRAIN_COMMAND", (sys.executable, "-c", DEPLOY_WHEN_TOLD))
    version = add_version(tmp_path, "better", REPORT)
    with serving(tmp_path) as site:
        page = visit(site, "page=models")
        page.get_by_role("button", name="Retrain now").click()
        expect(page.locator("#run-latest")).to_have_text("Round 1")
        assert site.http.post("/api/retrain", json={"sensor": "--help"}).json()["run"]["state"] == "running"
        page.get_by_role("button", name="Stop").click()
        expect(page.locator("#run-state")).to_have_text("Stopped")
        (tmp_path / "go").touch()
        page.get_by_role("button", name="Retrain now").click()
        expect(page.locator("#run-state")).to_have_text("Finished")
        assert (tmp_path / "runs").read_text().splitlines() == [str(["-c", str(site.path)])] * 2

        card = page.locator(".model", has_text=version)
        expect(card.locator(".health")).to_have_text("In use, the site's default")
        card.get_by_text("The gate's report").click()
        expect(card.locator("h3")).to_have_text("better passed the gate for <b>")
        expect(card.locator("td")).to_have_text(["No worse for a|b", "pass"])


def test_the_real_retrain_starts_and_says_what_it_lacks(tmp_path, visit):
    with serving(tmp_path) as site:
        page = visit(site, "page=models")
        page.get_by_role("button", name="Retrain now").click()
        wait_for(lambda: site.http.get("/api/retrain").json()["run"], 30)
        expect(page.locator("#run-state")).to_have_text("Did not finish", timeout=240_000)
        expect(page.locator("#run-latest")).to_contain_text("label")


def test_without_the_trainer_the_command_is_shown(tmp_path, visit, monkeypatch):
    monkeypatch.setattr(retraining, "find_spec", lambda _: None)
    with serving(tmp_path) as site:
        page = visit(site, "page=models")
        expect(page.locator("#retrain-obstacle")).to_contain_text("not installed")
        expect(page.locator("#retrain-command")).to_have_text(f"radaredge retrain -c {site.path}")
        expect(page.get_by_role("button", name="Retrain now")).to_be_disabled()
        assert site.http.post("/api/retrain", json={}).status_code == 409
