"""Senders and a subscriber written from 0.1.0's docs/protocol.md alone. Nothing here imports radaredge."""

import time
import uuid

import msgspec
import numpy as np
import pytest
import zmq

from tests.released.running import wait_for

PROFILE = {
    "start_frequency_hz": 60.5e9,
    "bandwidth_hz": 1e9,
    "sample_rate_hz": 1e6,
    "samples": 64,
    "chirps": 32,
    "chirp_period_s": 4e-4,
    "frame_period_s": 0.1,
    "rx": 1,
}
COUNT_FIELDS = {"sequence", "frame", "time_s", "utc_s", "count", "occupied", "confidence", "reason", "model"}


@pytest.fixture
def connect():
    context, opened = zmq.Context(), []

    def open_socket(kind, address, topic=None):
        opened.append(socket := context.socket(kind))
        socket.rcvtimeo = 30_000
        socket.connect(address)
        if topic:
            socket.subscribe(topic)
        return socket

    yield open_socket
    context.destroy(linger=0)


@pytest.fixture
def rdis(radaredge, files):
    radaredge("export", files / "room.mcap", "--out", files / "rdis.npy")
    return np.load(files / "rdis.npy")


class Sender:
    def __init__(self, socket, sensor):
        self.socket, self.started_utc_s = socket, time.time()
        self.common = {"version": 1, "sensor": sensor, "stream": uuid.uuid4().hex}

    def send(self, kind, *payload, **fields):
        self.socket.send_multipart([msgspec.msgpack.encode(self.common | {"type": kind} | fields), *payload])

    def send_rdi(self, number, rdi, live=False, **fields):
        scales = [float(np.abs(rdi[:, part]).max()) / 32767 or 1.0 for part in (slice(0, 2), slice(2, 4))]
        codes = np.round(rdi / np.repeat(scales, 2)[:, None, None]).astype("<i2")
        self.send(
            "rdi",
            codes.tobytes(),
            sequence=number,
            frame=number,
            live=live,
            time_s=number / 10,
            utc_s=self.started_utc_s + number / 10,
            sent_utc_s=time.time(),
            profile=PROFILE,
            range_bins=rdi.shape[-1],
            macro_scale=scales[0],
            micro_scale=scales[1],
            micro_frames=min(number + 1, PROFILE["chirps"]),
            **fields,
        )

    def answer(self):
        return msgspec.msgpack.decode(self.socket.recv_multipart()[0])


def next_message(subscriber):
    topic, header, *payload = subscriber.recv_multipart()
    return topic, msgspec.msgpack.decode(header), payload


@pytest.mark.parametrize("live", [False, True])
def test_each_frame_is_answered_and_its_count_published(serve, connect, rdis, live):
    service = serve(sensors={"meeting room": None})
    subscriber = connect(zmq.SUB, service.counts, b"count/meeting%20room/")
    topic, silent, _ = next_message(subscriber)
    assert topic == b"count/meeting%20room/"
    assert silent["count"] is None and silent["occupied"] is None and silent["reason"]

    sender, answers = Sender(connect(zmq.DEALER, service.stream), "meeting room"), []
    for number, rdi in enumerate(rdis):
        sender.send_rdi(number, rdi, live, a_field_from_the_future=1)
        answers.append(sender.answer())
    assert [(a["version"], a["type"], a["sequence"]) for a in answers] == [(1, "count", n) for n in range(66)]
    last = answers[-1]
    assert last.keys() >= COUNT_FIELDS
    assert last["occupied"] and last["count"] >= 1 and 0 <= last["confidence"] <= 1 and last["reason"] is None

    while (published := next_message(subscriber)[1])["sequence"] != last["sequence"]:
        pass
    assert (published["version"], published["type"], published["sensor"]) == (1, "count", "meeting room")
    assert {name: published[name] for name in COUNT_FIELDS} == {name: last[name] for name in COUNT_FIELDS}

    sender.send_rdi(66, rdis[-1], live, fault="covered")
    covered = sender.answer()
    assert (covered["count"], covered["reason"]) == (None, "covered")
    sender.send("end")
    wait_for(lambda: not service.sensors()["meeting room"]["connected"])


def test_a_subscriber_gets_a_senders_rdis(serve, connect, rdis):
    service = serve()
    subscriber = connect(zmq.SUB, service.counts, b"rdi/hall/")
    sender = Sender(connect(zmq.DEALER, service.stream), "hall")
    for number, rdi in enumerate(rdis):
        sender.send_rdi(number, rdi)
        sender.answer()
        if number > 5 and subscriber.poll(100):
            break
    _, header, (payload,) = next_message(subscriber)
    assert (header["version"], header["type"], header["profile"]["chirps"]) == (1, "rdi", 32)
    codes = np.frombuffer(payload, "<i2").reshape(1, 4, 32, header["range_bins"])
    macro, sent = codes[:, :2] * header["macro_scale"], rdis[header["frame"]][:, :2]
    assert np.linalg.norm(macro - sent) < 0.25 * np.linalg.norm(sent)


def test_an_unlisted_sensor_is_refused(serve, connect):
    sender = Sender(connect(zmq.DEALER, serve(sensors={"hall": None}).stream), "stranger")
    sender.send_rdi(0, np.ones((1, 4, 32, 32)))
    refusal = sender.answer()
    assert (refusal["type"], refusal["reason"]) == ("refusal", "unknown_sensor") and refusal["detail"]


def test_a_sensor_that_counts_by_itself_is_shown(serve, connect):
    service = serve(sensors={"lobby": None})
    sender = Sender(connect(zmq.DEALER, service.stream), "lobby")
    state = {"connected": True, "count": 3, "confidence": 0.9, "reason": None}
    model = {"model": "own-12345678", "provider": "cpu", "model_refused": False}
    totals = {"frames_received": 10, "frames_counted": 10, "frames_dropped": {}}

    def shown():
        sender.send("report", sent_utc_s=time.time(), **state, **model, **totals)
        lobby = service.sensors()["lobby"]
        return (lobby["count"], lobby["model"], lobby["counts_locally"]) == (3, "own-12345678", True)

    wait_for(shown)


def test_only_the_profile_of_its_own_capture_is_corrected(serve, connect, rdis, files):
    service = serve()
    released = msgspec.msgpack.decode((files / "rdi_header.msgpack").read_bytes())
    payload = np.round(rdis[5] / np.abs(rdis[5]).max() * 32767).astype("<i2").tobytes()
    for sensor, header, bandwidth_hz in (
        ("capture", released, 1e9 * 64 / 67.1125),
        ("third-party", dict(sorted(released.items())), 1e9),
    ):
        subscriber = connect(zmq.SUB, service.counts, f"rdi/{sensor}/".encode())
        sender = connect(zmq.DEALER, service.stream)
        for number in range(100):
            fields = {"sensor": sensor, "sequence": number, "frame": number}
            sender.send_multipart([msgspec.msgpack.encode(header | fields), payload])
            if subscriber.poll(200):
                break
        assert next_message(subscriber)[1]["profile"]["bandwidth_hz"] == pytest.approx(bandwidth_hz)
