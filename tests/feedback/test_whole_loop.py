"""Log, label, explain, retrain, deploy and roll back, with the commands and a live `serve`."""

import itertools
import json
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from dataclasses import replace

from edge.clips import ClipFolder
from edge.radar import FrontEnd
from edge.runtime import ModelStore, read_card
from edge.simulation import WALKING, random_site, simulate_room
from edge.stream.sender import StepSender
from tests.feedback.quick import LIGHT_PROFILE, QUICK, save_poor_model
from tests.sites import TestSite, wait_for


def send(link, profile, rdis):
    """Every frame's result. Serve has to answer each once, in order."""
    sender, results = StepSender(link, profile, live=False), []
    for rdi in rdis:
        sender.offer(rdi)
        while sender.must_wait:
            results += sender.exchange(0.05)
        yield from results + sender.exchange(0.01)
        results = []
    while sender.unanswered:
        yield from sender.exchange(0.05)
    sender.end()


@contextmanager
def under_load(site, profile, rdis):
    """Streams as hall until the block ends, then checks that no frame went uncounted."""
    stop, results, offered = threading.Event(), [], []

    def frames():
        for number, rdi in enumerate(itertools.takewhile(lambda _: not stop.wait(0.04), rdis)):
            offered.append(number)
            yield replace(rdi, number=number, time_s=number / 4, utc_s=1e9 + number / 4)

    def stream():
        for result in send(site.link("hall"), profile, frames()):
            results.append(result)

    skipped = site.metric("frames_dropped_total")  # the frame numbers between the earlier visits
    thread = threading.Thread(target=stream, daemon=True)
    thread.start()
    try:
        wait_for(lambda: results)
        yield results
    finally:
        stop.set()
        thread.join(60)
    assert [result.frame for result in results] == offered
    assert {result.reason for result in results} <= {None, "warming_up"}
    assert None not in [result.count for result in results[20:]]
    assert site.metric("frames_dropped_total") == skipped


def test_a_label_becomes_a_better_model_without_a_restart(radaredge, tmp_path):
    poor_model = save_poor_model(tmp_path / "poor")
    store, log = ModelStore(tmp_path / "store"), ClipFolder(tmp_path / "log")
    poor = read_card(poor_model).identity
    office = replace(random_site(LIGHT_PROFILE, 1), fans=0, curtains=0, pets=0, lost_frame_share=0)

    def scene(seed, people, seconds=8):
        room = simulate_room(LIGHT_PROFILE, seconds, seed, people, site=office, habits=WALKING)
        return map(FrontEnd(LIGHT_PROFILE).process, room)

    counts = [0, 1] * 5
    # No label covers this walk. It is endless: in a loop the walker would jump, and leave a sitter behind.
    rdis = scene(99, 1, seconds=None)
    settings = {
        "model": "store",
        "sensors": {"hall": None},
        "log": {"clips_per_hour": 0, "samples_per_hour": 0},
    }
    with TestSite(tmp_path, **settings) as site:

        def run(*arguments):
            return radaredge(*arguments, "-c", site.path, cwd=tmp_path).stdout

        store.deploy(store.add(poor_model))
        serve = site.start("serve")
        start_utc_s = int(time.time()) - 100
        door = [(start_utc_s + 100 * index, count) for index, count in enumerate([*counts, 0])]
        (tmp_path / "door.csv").write_text("time,count\n" + "".join(f"{at},{count}\n" for at, count in door))
        run("label", "door.csv", "--sensor", "hall")
        time.sleep(0.5)
        visits = [  # 100 s apart
            replace(
                rdi,
                number=400 * index + rdi.number,
                time_s=100 * index + rdi.time_s,
                utc_s=start_utc_s + 100 * index + rdi.time_s,
            )
            for index, count in enumerate(counts)
            for rdi in scene(index, count)
        ]
        assert {result.count for result in send(site.link("hall"), LIGHT_PROFILE, visits)} - {None} == {7}
        wait_for(lambda: len(log.clips()) >= len(counts) and log.clips()[-1].end_utc_s == visits[-1].utc_s)
        assert {clip.model for clip in log.clips()} == {poor}
        assert "true 0" in run("explain", log.clips()[0].id, "--samples", 8, "--model", "shipped")
        assert (tmp_path / "explanation.png").stat().st_size > 20_000
        labels = log.labels.active()

        with under_load(site, LIGHT_PROFILE, rdis) as results:
            command = [sys.executable, "-m", "edge", "retrain", "-c", site.path, *QUICK]
            with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as doomed:
                assert any(line.startswith("Round 1") for line in doomed.stderr)
                doomed.kill()
            assert (len(store.versions()), log.labels.active()) == (1, labels)

            outcome = json.loads(run("retrain", "--if-new", "--json", *QUICK))
            assert outcome["deployed"] and outcome["sensors"] == []
            assert (outcome["held_out"]["serving"], outcome["held_out"]["candidate"] > 0.5) == (0, True)
            better = read_card(store.current()).identity
            wait_for(lambda: (results[-1].model, results[-1].count) == (better, 1))

            run("models", "rollback")
            wait_for(lambda: (results[-1].model, results[-1].count) == (poor, 7))
            assert run("retrain", "--if-new", *QUICK) == ""

            store.deploy(outcome["version"])
            graph = store.current() / "model.onnx"
            wait_for(lambda: results[-1].model == better)
            graph.write_bytes(graph.read_bytes()[:1000])
            wait_for(lambda: site.metric("model_refused", sensor="hall"))
            assert results[-1].model == better
        assert [model for model, _ in itertools.groupby(result.model for result in results)] == [
            poor,
            better,
        ] * 2
        assert serve.poll() is None
