from dataclasses import replace

import msgspec
import numpy as np
import pytest

from edge.clips import LabelStore, Span
from edge.clips.survey import Survey
from edge.counting import SHIPPED_MODEL, load_counting_model
from edge.errors import RadarEdgeError
from edge.radar import RdiFrame
from edge.radar.bgt60 import REFERENCE_PROFILE
from edge.recordings.labels import read_labels
from edge.simulation import WALKING, Fault, random_site, simulate_room
from edge.simulation.saving import save_set
from tests.clips.streams import EPOCH, clip_ending, open_log
from trainer.counting.augment.superposition import Crowds
from trainer.counting.data.recorded import open_labelled
from trainer.counting.workflows.calibrate import Effort, calibrate_room
from trainer.counting.workflows.calibrate_report import Calibration, Rates, Score
from trainer.counting.workflows.calibrate_takes import Session, Take, session_of
from trainer.counting.workflows.retrain_logs import logged_groups

# Small and quick, and outside what the shipped model covers.
PROFILE = msgspec.structs.replace(
    REFERENCE_PROFILE, chirps=16, samples=64, bandwidth_hz=0.7e9, frame_period_s=0.25
)


def labelled(folder, scenes, profile=PROFILE, **options):
    site = replace(random_site(profile, 2), fans=1, pets=0, lost_frame_share=0)
    rooms = [
        simulate_room(profile, seconds, seed, people, site=site, habits=WALKING, **options)
        for seed, (people, seconds) in enumerate(scenes)
    ]
    return save_set(rooms, folder)


@pytest.fixture(scope="module")
def labels(tmp_path_factory):
    return labelled(tmp_path_factory.mktemp("room") / "set", [(0, 30), (1, 80)])


@pytest.fixture(scope="module")
def session(labels):
    return session_of(open_labelled(read_labels(labels)))


def power(frames):
    return np.array([(frame.rdi.to_float()[:, :2] ** 2).sum(axis=(0, 1)) for frame in frames])


def test_echoes_add_up_in_a_crowd_and_noise_does_not(session):
    crowds, random = Crowds(session), np.random.default_rng(0)
    by_count = {count: power(f for _ in range(4) for f in crowds.crowd(count, random)) for count in (0, 1, 8)}
    floors = {count: np.median(maps[:, :, -4:]) for count, maps in by_count.items()}
    assert floors[8] < 1.6 * floors[0]  # a plain sum would give 8
    echoes = {count: maps.mean() - by_count[0].mean() for count, maps in by_count.items()}
    assert 3 < echoes[8] / echoes[1] < 12


def test_someone_in_front_dims_someone_behind():
    def take(count, cell, sine):
        values = np.random.default_rng(cell).integers(-3, 4, (40, 3, 4, 16, 32)).astype(np.int16)
        phases = np.exp(-1j * np.pi * sine * np.array([1, 0, 0])) * 1000 * count
        values[:, :, 0, 4, cell], values[:, :, 1, 4, cell] = phases.real, phases.imag
        return Take("", count, [RdiFrame(each, 1, 1, 16, number, 0) for number, each in enumerate(values)])

    def far_level(sine):
        crowds = Crowds(Session(PROFILE, [take(0, 0, 0), take(1, 6, 0), take(1, 20, sine)]))
        random = np.random.default_rng(0)
        levels = np.array([power(crowds.crowd(2, random)).mean(axis=0)[4] for _ in range(40)])
        near, far = levels[:, :12].sum(axis=1), levels[:, 12:].sum(axis=1)
        return np.median(far[(near > 1e4) & (far > 1e4)])

    assert far_level(0.0) < 0.5 * far_level(0.7)


def test_a_crowd_says_who_is_there_at_each_step(session):
    crowds, random = Crowds(session), np.random.default_rng(1)
    frames = [frame for _ in range(6) for frame in crowds.crowd(4, random)]
    assert {frame.count for frame in frames} == {2, 3, 4}
    assert all(len(frame.ranges_m) == frame.count for frame in frames)


def test_lone_recordings_are_cut_with_a_gap_and_groups_stay_whole(session):
    training, held_out, cut = session.split(seed=0)
    assert cut == [0, 1]
    for count in cut:
        gap = held_out.of_count(count)[0].rdis[0].number - training.of_count(count)[-1].rdis[-1].number
        assert gap > PROFILE.chirps
    for seed in range(5):
        takes = [
            replace(take, group=f"{take.count}{n}")
            for take in session.takes
            for n in range(2 + 3 * take.count)
        ]
        training, held_out, cut = replace(session, takes=takes).split(seed)
        assert not cut
        assert {take.count for take in held_out.takes} == {take.count for take in training.takes} == {0, 1}
        assert not {take.group for take in held_out.takes} & {take.group for take in training.takes}


@pytest.mark.parametrize(
    ("scenes", "options", "cause"),
    [
        ([(1, 45)], {}, "0 s with count 0"),
        ([(0, 20), (1, 10)], {}, "10 s with count 1"),
        ([(0, 20)], {"faults": [Fault("saturated")]}, "80 saturated"),
    ],
)
def test_too_little_data_is_refused_with_its_cause(tmp_path, scenes, options, cause):
    with pytest.raises(RadarEdgeError, match=cause):
        session_of(open_labelled(read_labels(labelled(tmp_path / "set", scenes, **options))))


def test_two_sensors_are_refused(labels, tmp_path):
    other = labelled(tmp_path / "set", [(0, 1)], REFERENCE_PROFILE)
    with pytest.raises(RadarEdgeError, match="one sensor"):
        session_of(open_labelled(read_labels(labels) + read_labels(other)))


@pytest.mark.parametrize(
    ("recorded", "synthesised", "cause"),
    [(0.95, 0.6, None), (0.95, 0.5, "does not beat"), (0.9, 0.9, "on recorded frames"), (0.6, 1, "only 60")],
)
def test_a_model_must_beat_the_current_one(recorded, synthesised, cause):
    def score(recorded, synthesised):
        return Score({1: Rates(recorded, 1, 10)}, {2: Rates(synthesised, 1, 10)})

    reasons = Calibration(score(recorded, synthesised), {"old": score(0.95, 0.5)}, [], []).refusals()
    assert cause in reasons[0] if cause else not reasons


def test_calibrate_builds_a_model_for_a_new_profile_and_a_worse_one_does_not_replace_it(
    radaredge, labels, session, tmp_path
):
    out = tmp_path / "model"
    result = radaredge("calibrate", labels, "--out", out, "--effort", 0.1, "--jobs", 1)
    assert "fresh network" in result.stderr
    assert "synthesised" in result.stdout
    model = load_counting_model(out)
    model.check_covers(PROFILE)
    assert set(session.sha256) <= set(model.card.training_data_sha256)
    assert model.card.scores["held_out_recorded"] > 0.8
    assert "--force" in radaredge("calibrate", labels, "--out", out, fails=True).stderr

    # Its training takes have swapped labels; the held-out ones are true.
    training, held_out, _ = session.split(seed=0)
    swapped = replace(training, takes=[replace(take, count=1 - take.count) for take in training.takes])
    misled = type("Misled", (Session,), {"split": lambda *_: (swapped, held_out, [])})(PROFILE, session.takes)
    before = (out / "card.json").read_bytes()
    refused = calibrate_room(misled, [SHIPPED_MODEL, out], out, Effort(0.02, processes=1))
    assert any("does not beat" in reason for reason in refused.refusals())
    assert (out / "card.json").read_bytes() == before


def test_logged_clips_give_the_takes_of_their_labels(radaredge, tmp_path):
    log = open_log(tmp_path)
    LabelStore(tmp_path).add(
        [Span("hall", 0, EPOCH, EPOCH + 30), Span("hall", 1, EPOCH + 40, EPOCH + 100)], "typed"
    )
    for end_s in range(10, 101, 10):
        clip_ending(log, end_s)
    log.close()
    logged = session_of([], logged_groups(Survey(tmp_path), "hall"))
    assert (logged.seconds(0), logged.seconds(1)) == pytest.approx((30, 60), abs=2)
    assert len(list(Crowds(logged).crowd(3, np.random.default_rng(0)))) > 10
    result = radaredge(
        "calibrate", "--log", tmp_path, "--sensor", "hal", "--out", tmp_path / "model", fails=True
    )
    assert "sensors are: hall" in result.stderr
