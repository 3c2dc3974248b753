import random

from hypothesis import given
from hypothesis import strategies as st

from edge.recordings.ti.reassembler import REORDER_PACKETS, Reassembler, RestartDetector, split_packet
from tests.ti_files import packets_of

SHARES = st.sampled_from([0, 0.01, 0.3])


@given(st.integers(100, 30_000), st.integers(0, 2**32), SHARES, SHARES, st.integers(0, REORDER_PACKETS - 2))
def test_exactly_the_frames_that_lost_nothing_come_out_in_order(size, seed, loss, duplicates, lateness):
    rng = random.Random(seed)
    stream = rng.randbytes(300_000)
    kept = [packet for packet in packets_of(stream) if rng.random() >= loss]
    lost = {count for _, count, _ in packets_of(stream)} - {count for _, count, _ in kept}
    sent = kept + [packet for packet in kept if rng.random() < duplicates]
    sent.sort(key=lambda packet: packet[0] + rng.uniform(0, lateness))
    reassembler, frames = Reassembler(size), []
    for _, count, payload in sent:
        frames += reassembler.add(count, memoryview(payload))
    frames += reassembler.flush()
    holed = {index for count in lost for index in range(count // size, (count + 1455) // size + 1)}
    whole = [index for index in range(len(stream) // size) if index not in holed]
    assert frames == [(index, stream[index * size : (index + 1) * size]) for index in whole]


@given(st.lists(st.tuples(st.integers(0, 300), st.integers(1, 100)), max_size=40))
def test_pieces_that_overlap_never_hide_a_hole(pieces):
    reassembler, stream = Reassembler(100), bytes(range(1, 201)) * 2
    for start, size in pieces:
        for index, frame in reassembler.add(start, memoryview(stream[start : start + size])):
            assert frame == stream[100 * index : 100 * index + 100]


def test_a_frame_is_given_with_its_last_byte():
    reassembler = Reassembler(2000)
    assert reassembler.add(0, memoryview(b"a" * 1456)) == []
    assert reassembler.add(1456, memoryview(b"b" * 1456)) == [(0, b"a" * 1456 + b"b" * 544)]


def test_the_header_is_read_little_endian():
    sequence, count, payload = split_packet(memoryview(bytes.fromhex("0c000000903e00000001ff")))
    assert (sequence, count, bytes(payload)) == (12, 2**40 + 16016, b"\xff")


def restarts(*packets):
    detector = RestartDetector()
    found = [detector.restarts((sequence - 1) * 1456, memoryview(payload)) for sequence, payload in packets]
    return [index for index, restarted in enumerate(found) if restarted]


def test_restarts_are_told_from_late_and_repeated_packets():
    assert restarts((2, b"b"), (1, b"a"), (1, b"a"), (3, b"c"), (2, b"b")) == []
    assert restarts((1, b"a"), (2, b"b"), (1, b"new")) == [2]
    assert restarts((40, b"stale"), (1, b"a"), (2, b"b")) == [1]
    assert restarts((900, b"stale"), (2, b"b"), (1, b"a"), (3, b"c")) == [1]
    assert restarts((2**32 - 1, b"a"), (2**32, b"b"), (2**32 + 1, b"c")) == []
    assert restarts((1, b"a"), (900, b"b"), (700, b"late")) == []
