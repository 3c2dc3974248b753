"""The live service, replay, training's readers and `explain` give one step one count."""

import shutil
import threading
import time
from contextlib import contextmanager
from dataclasses import replace

import msgspec
import pytest

from edge.clips import SensorLabel
from edge.clips.survey import Survey
from edge.config.watcher import ConfigWatcher
from edge.counting import SHIPPED_MODEL, load_counting_model
from edge.radar.bgt60 import REFERENCE_PROFILE
from edge.recordings import open_recording, write_recording
from edge.recordings.labels import Label
from edge.replay.in_room import options_from_site
from edge.replay.playback import ReplayOptions, replay
from edge.runtime import read_card
from edge.runtime.card import write_card
from edge.server.serve import Server
from edge.simulation import WALKING, simulate_room
from edge.stream import StepSender
from tests.counting import ghost_site
from tests.sites import TestSite
from trainer.counting.data.logged import logged_spans
from trainer.counting.data.playback import Playback
from trainer.counting.data.recorded import LabelledRecording
from trainer.counting.data.spans import stretches
from trainer.counting.explain.attribution import explain
from trainer.counting.explain.source import find_moment


@contextmanager
def served(folder, recording, **settings):
    """Yields the running site once it has counted the recording, and its counts by frame number."""
    stop, counts, start_utc_s = threading.Event(), {}, time.time() - 20
    with TestSite(folder, **settings) as site, Server(ConfigWatcher(site.path)) as server:
        server.on_results = lambda results: counts.update({r.arrival.step.number: r.count for r in results})
        thread = threading.Thread(target=server.run, args=[stop])
        thread.start()
        try:
            sender = StepSender(site.link("hall"), recording.profile, live=False)
            for frame in recording:
                sender.feed(replace(frame, utc_s=start_utc_s + frame.time_s))
                while sender.unanswered:
                    sender.exchange(0.05)
        finally:
            stop.set()
            thread.join()
        yield server.site, counts


def replayed(recording, model, options=None):
    results = replay(recording, model, options)
    return {result.arrival.step.number: result.count for result in results if result.arrival.packed}


def played(model, setup, steps):
    playback = Playback(model, setup)
    return {step.number: playback.count(step) for step in steps}


@pytest.mark.parametrize(("kind", "step_s"), [("chirps", 0.25), ("chirps", 0.15), ("points", 0.25)])
def test_a_recordings_steps_get_the_same_counts_everywhere(tmp_path, kind, step_s):
    folder, path = SHIPPED_MODEL, tmp_path / "0.mcap"
    if kind == "chirps":
        write_recording(path, simulate_room(REFERENCE_PROFILE, 3, 1, 2, habits=WALKING))
        card, folder = read_card(folder), shutil.copytree(folder, tmp_path / "model")
        write_card(folder, msgspec.structs.replace(card, details=card.details | {"step_s": step_s}))
    else:
        ghost_site.record(tmp_path, [(2, 3)], mirror=False)
    recording, model = open_recording(path), load_counting_model(folder)
    with served(tmp_path, recording, model=str(folder)) as (_, live):
        assert len(live) == round(3 / step_s) and live[max(live)].people

    assert replayed(recording, model) == live
    labelled = LabelledRecording.open([Label(path, 2, None, None, "a")])
    assert played(model, labelled.setup, (step for _, step in labelled.steps(0, 3, step_s))) == live
    moment = find_moment(str(path), max(live) * recording.profile.frame_period_s, None, None)
    assert explain(model, moment, None, 1, 0).reported == live[max(live)]


def test_a_clip_keeps_the_room_in_which_it_was_counted(tmp_path):
    ghost_site.record(tmp_path, [(3, 3)], mirror=False)
    recording, model = open_recording(tmp_path / "0.mcap"), load_counting_model()
    room = {
        "outline_m": [[0, 0], [6, 0], [6, 5], [0, 5]],
        "ignore": {"fan": [[2.4, 0], [6, 0], [6, 5], [2.4, 5]]},
    }
    settings = {"rooms": {"lab": room}, "sensors": {"hall": {"room": "lab", "mount": {"x_m": 3}}}}
    with served(tmp_path, recording, **settings) as (site, live):
        site.frame_log.labels.add([SensorLabel("hall", 2, time.time() - 60, time.time())], "test")
        clip = site.frame_log.keep_recent("hall").result(60)
    last = live[max(live)]
    assert last.count < replayed(recording, model)[max(live)].count  # somebody walks in the ignored area

    _, options = options_from_site(tmp_path / "site.yaml", "hall", ReplayOptions())
    assert replayed(recording, model, options) == live
    ((source, steps),) = stretches(logged_spans(Survey(tmp_path / "log"), "hall"))
    assert played(model, source.setup, (step for step, _ in steps)) == live
    assert explain(model, find_moment(clip.id, None, tmp_path / "log", None), None, 1, 0).reported == last
