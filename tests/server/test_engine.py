"""The sender, intake and engine together, stepped by hand so that nothing depends on timing."""

import time
from dataclasses import replace
from pathlib import Path

import msgspec
import pytest
import zmq

from edge.counting import Count, Person, SensorMemory, load_counting_model
from edge.errors import RadarEdgeError
from edge.radar import Stepper
from edge.radar.bgt60 import REFERENCE_PROFILE
from edge.recordings import read_profile
from edge.server.engine import Engine
from edge.server.intake import Intake
from edge.server.roster import Roster
from edge.server.sensor import LIVE_QUEUE_STEPS
from edge.server.setup import SensorSetup
from edge.simulation import WALKING, simulate_room
from edge.stream import StepSender, sockets
from edge.stream.link import Link
from edge.stream.packing import pack, received_steps
from edge.stream.sender import LIVE_CREDITS
from tests.sites import walker_rdis


class Bench:
    def __init__(self, model):
        self.context = zmq.Context()
        self.roster = Roster({}, max_sensors=40)
        self.intake = Intake(sockets.bind(self.context, zmq.ROUTER, "inproc://serve"), self.roster)
        self.engine = Engine(self.intake, lambda _: model)

    def link(self, name):
        return Link(self.context, "inproc://serve", name)

    def sender(self, name, live=True, profile=REFERENCE_PROFILE):
        return StepSender(self.link(name), profile, live)

    def drain(self):
        results = []
        for _ in range(40):
            results += self.engine.turn()
        return results

    def count(self, sender, rdis):
        results = []
        for rdi in rdis:
            sender.offer(rdi)
            results += sender.exchange()
            self.engine.turn()
        return results + sender.exchange()


class Tap:
    """A link that keeps what is sent."""

    def __init__(self, sensor):
        self.sensor, self.sent = sensor, []

    def send(self, parts):
        self.sent.append(parts)
        return True

    def receive(self, wait_s):
        return []


def message(name="odd", rdi=None, **changes):
    sender = StepSender(tap := Tap(name), REFERENCE_PROFILE, live=True)
    sender.offer(rdi or walker_rdis()[0])
    sender.exchange()
    header, payload = tap.sent[0]
    return [msgspec.msgpack.encode(msgspec.msgpack.decode(header) | {"stream": "s"} | changes), payload]


@pytest.fixture(scope="module")
def model():
    return load_counting_model(provider="cpu")


@pytest.fixture
def bench(model):
    bench = Bench(model)
    yield bench
    bench.context.destroy(linger=0)


@pytest.fixture
def later(monkeypatch):
    def advance(seconds):
        now = time.monotonic
        monkeypatch.setattr(time, "monotonic", lambda: now() + seconds)

    return advance


def report(**changes):
    fields = {"version": 1, "type": "report", "sensor": "own", "stream": "s", "sent_utc_s": time.time()}
    fields |= {
        "connected": True,
        "count": 3,
        "confidence": 0.9,
        "reason": None,
        "model": "m",
        "provider": "cpu",
    }
    fields |= {"frames_received": 0, "frames_counted": 0, "frames_dropped": {}}
    return [msgspec.msgpack.encode(fields | changes)]


@pytest.mark.parametrize(("config", "limit_mbit_s"), [("bgt60tr13c_room.json", 1), ("iwr6843_room.cfg", 3)])
def test_a_busy_room_fits_the_wire(config, limit_mbit_s):
    profile = read_profile(Path(__file__).parents[2] / "firmware_cfg" / config)
    *_, step = filter(None, map(Stepper(profile).feed, simulate_room(profile, 1.5, 1, 6, habits=WALKING)))
    sender = StepSender(tap := Tap("n" * 64), profile, live=True)
    sender.offer(step)
    sender.exchange()
    assert 8 * sum(map(len, tap.sent[0])) / 0.25 < limit_mbit_s * 1e6


def test_capture_sends_steps_of_the_length_that_the_model_asks_for(bench, model, monkeypatch):
    monkeypatch.setattr(model, "step_s", 0.5)
    sender, results = bench.sender("a", live=False), []
    frames = list(simulate_room(REFERENCE_PROFILE, 1.2, 1, 1))
    for frame in frames:
        sender.feed(frame)
        while sender.must_wait:
            results += bench.engine.turn()
            sender.exchange()
    sender.exchange()
    results += bench.drain()
    assert [result.arrival.step.number for result in results] == [0, 10, 20]
    for result, step in zip(results, received_steps(REFERENCE_PROFILE, frames, 0.5), strict=True):
        assert (result.arrival.step.values == step.values).all()
    sender.end()
    bench.drain()
    totals = bench.roster.get("a").totals
    assert (totals.counted, any(totals.dropped.values())) == (len(frames), False)


def test_serve_picks_and_packs_the_steps_of_a_plain_sender(bench):
    link, rdis = bench.link("plain"), walker_rdis()[:11]
    for rdi in rdis:
        header, _ = message("plain", rdi, type="rdi", sequence=rdi.number, live=False)
        link.send([header, rdi.values.tobytes()])
    assert [result.arrival.packed for result in bench.drain()] == [
        None if rdi.number % 5 else pack(rdi) for rdi in rdis
    ]


def test_a_frame_number_that_stands_still_is_unknown(bench):
    rdis = walker_rdis()
    stuck = [replace(rdi, number=29) for rdi in rdis[30:35]]
    results = bench.count(bench.sender("a"), rdis[:30] + stuck)
    assert results[29].occupied
    assert {(result.count, result.reason) for result in results[30:]} == {(None, "repeated")}


def test_a_report_that_is_not_connected_shows_no_count(bench):
    link, seen = bench.link("own"), []
    for connected in (True, False):
        link.send(report(connected=connected))
        bench.drain()
        seen.append(bench.roster.get("own").result().count)
    assert seen == [Count(3, 0.9), Count(None, 0.0, "stale")]


def test_a_report_carries_its_people(bench):
    link, person = bench.link("own"), {"id": 7, "x_m": None, "y_m": None, "range_m": 2.5, "speed_m_s": 0.5}
    link.send(report(count=1, people=[person], at_least=True))
    link.send(report(count=2, people=[person]))
    bench.drain()
    assert bench.roster.get("own").result().count == Count(1, 0.9, None, (Person(**person),), True)
    assert bench.intake.rejected["malformed"] == 1


def test_live_sheds_the_oldest_and_accounts_for_every_frame(bench):
    sender, rdis = bench.sender("a"), walker_rdis()[:30]
    for rdi in rdis:
        sender.offer(rdi)
        sender.exchange()
    first = [counted.arrival.header.sequence for counted in bench.drain()]
    sender.exchange()
    second = [counted.arrival.header.sequence for counted in bench.drain()]
    assert first == list(range(LIVE_CREDITS - LIVE_QUEUE_STEPS, LIVE_CREDITS))
    assert second == [28, 29]
    sensor = bench.roster.get("a")
    assert sensor.totals.counted + sensor.totals.dropped["capture"] + sensor.totals.dropped["overload"] == 30


def test_frames_lost_before_capture_are_counted_apart(bench):
    bench.count(bench.sender("a"), [replace(walker_rdis()[0], number=number) for number in (0, 1, 5)])
    assert bench.roster.get("a").totals.dropped == {"source": 3, "capture": 0, "overload": 0, "refused": 0}


def test_replay_waits_and_resends_what_serve_lost(bench, later):
    sender = bench.sender("a", live=False)
    rdis = iter(walker_rdis())
    bench.count(sender, [next(rdis)])
    while not sender.must_wait:
        sender.offer(next(rdis))
    offered = sender.unanswered
    sender.exchange()
    for _ in range(offered):
        assert sockets.receive(bench.intake.socket)
    later(1.5)
    sender.exchange()
    later(1.5)
    sender.exchange()  # a second copy of each, which must not be counted twice
    assert len(bench.drain()) == offered
    assert [result.sequence for result in sender.exchange()] == list(range(1, offered + 1))


@pytest.mark.parametrize(
    "changes",
    [
        {"macro_scale": float("nan")},
        {"micro_scale": float("inf")},
        {"time_s": float("nan")},
        {"range_bins": 63},
        {"type": "rdi"},
        {"damaged_packets": {"a b": 1}},
        {"range_bins": 2**40},
        {"micro_frames": 65},
        {"fault": "made up"},
        {"sensor": ""},
        {"sensor": "two\nlines"},
        {"sensor": "n" * 65},
        {"sequence": -1},
        {"type": "count"},
        {"profile": {"samples": 2**30}},
    ],
)
def test_a_malformed_message_is_counted_and_dropped(bench, changes):
    bench.link("odd").send(message(**changes))
    assert len(bench.count(bench.sender("a"), walker_rdis()[:3])) == 3
    assert bench.intake.rejected["malformed"] == 1
    assert [sensor.name for sensor in bench.roster] == ["a"]


def test_another_version_is_told_apart(bench):
    bench.link("odd").send(message(version=2, frame="renamed"))
    assert not bench.drain()
    assert bench.intake.rejected["version"] == 1


def test_hostile_neighbours_leave_a_sensors_counts_unchanged(bench, model):
    expected = [(r.count, r.confidence) for r in bench.count(bench.sender("alone"), walker_rdis()[:30])]
    sender, results = bench.sender("a"), []
    flooder, twin, shifter, extreme = map(bench.link, ("flood", "a", "shift", "extreme"))
    one_rx = msgspec.to_builtins(REFERENCE_PROFILE) | {"frame_period_s": 0.1}
    flood = message("flood")
    for index, rdi in enumerate(walker_rdis()[:30]):
        sender.offer(rdi)
        results += sender.exchange()
        bench.intake.read()
        for repeat in range(60):
            header = msgspec.msgpack.decode(flood[0]) | {"sequence": 60 * index + repeat}
            flooder.send([msgspec.msgpack.encode(header), flood[1]])
        twin.send(message("a", sequence=index))
        shifter.send(message("shift", sequence=index, **({"profile": one_rx} if index % 2 else {})))
        extreme.send(message("extreme", sequence=index, frame=5 * index, macro_scale=1e12, micro_scale=0.0))
        bench.engine.turn()
    results += sender.exchange()
    assert [result.count for result in results] == [count for count, _ in expected]
    assert not any(bench.roster.get("a").totals.dropped.values())
    assert bench.intake.rejected["name_taken"] == 30
    assert bench.intake.rejected["profile_changed"] == 15
    assert bench.roster.get("flood").totals.dropped["overload"] > 1000


def test_overload_is_shared_fairly(bench):
    senders = [bench.sender(f"s{number}") for number in range(40)]
    for rdi in walker_rdis()[:40]:
        for sender in senders:
            sender.offer(rdi)
            sender.exchange()
        bench.engine.turn()
    counted = [sensor.totals.counted for sensor in bench.roster]
    assert max(counted) < 40
    assert max(counted) - min(counted) <= 1


def test_a_first_frame_in_the_queue_is_warming_up_until_it_is_overdue(bench, later):
    sender = bench.sender("a")
    sender.offer(walker_rdis()[0])
    sender.exchange()
    bench.intake.read()
    assert bench.roster.get("a").result().count.reason == "warming_up"
    later(2.1)
    assert bench.roster.get("a").result().count.reason == "stale"


def test_a_frame_is_in_the_totals_before_it_is_answered(bench):
    totals = []
    bench.intake.reply = lambda *_: totals.append(bench.roster.get("a").totals.counted)
    bench.count(bench.sender("a"), walker_rdis()[:2])
    assert totals == [1, 2]


def test_silence_reads_unknown_and_frees_the_name(bench, later):
    bench.count(bench.sender("a"), walker_rdis()[:30])
    assert bench.roster.get("a").result().count.occupied
    successor = bench.sender("a")
    assert not bench.count(successor, walker_rdis()[:1])
    later(2.1)
    result = bench.roster.get("a").result()
    assert (result.count, result.connected) == (Count(None, 0.0, "stale"), False)
    assert len(bench.count(successor, walker_rdis()[1:4])) == 3


def test_an_ended_stream_reads_unknown_at_once(bench):
    sender = bench.sender("a")
    bench.count(sender, walker_rdis()[:30])
    sender.end()
    bench.drain()
    assert bench.roster.get("a").result().count.reason == "ended"


def test_an_uncovered_profile_is_refused_and_never_counted(bench):
    sender = bench.sender("a", profile=msgspec.structs.replace(REFERENCE_PROFILE, bandwidth_hz=5.5e9))
    with pytest.raises(RadarEdgeError, match="does not cover"):
        bench.count(sender, walker_rdis()[:1])
    sender.end()
    bench.drain()
    sensor = bench.roster.get("a")
    assert (sensor.totals.counted, sensor.totals.dropped["refused"], sensor.result().count.reason) == (
        0,
        1,
        "not_covered",
    )


def test_a_sensor_that_sees_nothing_is_unknown_and_not_empty(bench):
    blank = [replace(rdi, values=0 * rdi.values) for rdi in walker_rdis()]
    unscaled = [replace(rdi, macro_scale=0.0) for rdi in walker_rdis()]
    for name, rdis in (("blank", blank), ("unscaled", unscaled)):
        assert {(r.count, r.reason) for r in bench.count(bench.sender(name), rdis)} == {(None, "constant")}
    bench.roster.relist({"gated": SensorSetup([(0, 100)])})
    with pytest.raises(RadarEdgeError, match="leave 0 m to watch"):
        bench.count(bench.sender("gated"), walker_rdis()[:1])


def test_a_sensor_that_breaks_counting_is_set_apart(bench, model, monkeypatch):
    real = SensorMemory.advance
    monkeypatch.setattr(
        SensorMemory, "advance", lambda memory, rdi, *rest: real(memory, rdi, *rest) if rdi.utc_s else 1 / 0
    )
    bad, good = bench.link("bad"), bench.link("good")
    for index in range(4):
        bad.send(message("bad", sequence=index, frame=5 * index, utc_s=0))
        good.send(message("good", sequence=index, frame=5 * index))
        bench.drain()
    assert (bench.roster.get("good").totals.counted, bench.roster.get("bad").totals.counted) == (4, 0)
    assert bench.roster.get("bad").result().count.reason == "other"


def test_only_listed_sensors_join_and_an_open_site_has_a_limit(bench, later):
    bench.roster.max_sensors = 1
    bench.count(bench.sender("first"), walker_rdis()[:1])
    with pytest.raises(RadarEdgeError, match="max_sensors"):
        bench.count(bench.sender("second"), walker_rdis()[:1])
    later(3)
    assert bench.count(bench.sender("second"), walker_rdis()[:1])
    bench.roster.relist({"listed": SensorSetup()})
    with pytest.raises(RadarEdgeError, match="does not list"):
        bench.count(bench.sender("second"), walker_rdis()[:1])
    assert [(s.name, s.result().count.reason) for s in bench.roster] == [("listed", "never_connected")]
    assert [sensor.result().count.reason for sensor in bench.roster.relist({})] == ["never_connected"]
    assert bench.roster.admit("second") is None
