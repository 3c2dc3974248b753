import json
import os
import resource
import signal
import subprocess
import sys
import tracemalloc
from contextlib import suppress
from dataclasses import dataclass, replace

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mcap.reader import make_reader
from mcap.writer import Writer

from edge.errors import RadarEdgeError
from edge.radar import ChirpProfile, Frame
from edge.radar.bgt60 import REFERENCE_PROFILE
from edge.recordings import RecordingWriter, open_recording, write_recording
from edge.recordings.mcap import reader as mcap_reader
from tests.ti_files import room_samples, stacked

SMALL = msgspec.structs.replace(REFERENCE_PROFILE, chirps=4, samples=64)


@dataclass
class Source:
    profile: ChirpProfile
    samples: np.ndarray

    def __iter__(self):
        return (Frame(s, 2 * i, i / 10, 1.7e9 + i / 10) for i, s in enumerate(self.samples))


@pytest.fixture
def source():
    return Source(SMALL, room_samples(SMALL, 30))


@pytest.mark.parametrize(
    ("dtype", "scale"),
    [("u2", 1), (">i2", 1), ("f4", 0.3), ("c8", 1), ("c8", 0.3), ("c8", 1000), ("c16", 1)],
)
def test_frames_times_and_profile_come_back_exactly(tmp_path, dtype, scale):
    profile = msgspec.structs.replace(SMALL, complex_samples="c" in dtype)
    source = Source(profile, (room_samples(profile, 5) * scale).astype(dtype))
    assert write_recording(tmp_path / "a.mcap", source) == 5
    recording = open_recording(tmp_path / "a.mcap")
    assert (recording.profile, recording.notes) == (profile, [])
    assert np.array_equal(stacked(recording), source.samples)
    assert recording[0].samples.dtype.name == source.samples.dtype.name
    assert [replace(f, samples=None) for f in recording] == [replace(f, samples=None) for f in source]


def test_another_program_can_read_it_as_the_docs_describe(tmp_path, source):
    write_recording(tmp_path / "a.mcap", source)
    with (tmp_path / "a.mcap").open("rb") as file:
        _, channel, message = list(make_reader(file, validate_crcs=True).iter_messages("/radar/frames"))[3]
    stored = msgspec.msgpack.decode(message.data)
    assert (channel.metadata["version"], json.loads(channel.metadata["profile"])["rx"]) == ("1", 3)
    assert stored | {"samples": 0} == dict(number=6, time_s=0.3, utc_s=1.7e9 + 0.3, dtype="uint16", samples=0)  # noqa: C408
    assert stored["samples"] == source.samples[3].astype("<u2").tobytes()


def rewrite(path, **metadata):
    with path.open("rb") as file:
        reader = make_reader(file)
        messages, attachments = list(reader.iter_messages()), list(reader.iter_attachments())
    writer = Writer(str(path), chunk_size=10_000)
    writer.start()
    channel = writer.register_channel("/radar/frames", "msgpack", 0, messages[0][1].metadata | metadata)
    for _, _, message in messages:
        writer.add_message(channel, message.log_time, message.data, message.publish_time)
    writer.add_attachment(0, 0, attachments[0].name, "", attachments[0].data)
    writer.finish()


def test_a_file_that_a_tool_compressed_still_opens(tmp_path, source):
    write_recording(tmp_path / "a.mcap", source)
    rewrite(tmp_path / "a.mcap")
    assert np.array_equal(stacked(open_recording(tmp_path / "a.mcap")[::-1]), source.samples[::-1])


def test_a_later_version_is_refused(tmp_path, source):
    write_recording(tmp_path / "a.mcap", source)
    rewrite(tmp_path / "a.mcap", version="2")
    with pytest.raises(RadarEdgeError, match=r"version 2.*Upgrade"):
        open_recording(tmp_path / "a.mcap")


def test_parts_are_rotated_joined_and_missed(tmp_path, source):
    write_recording(tmp_path / "a.mcap", source, part_bytes=4000)
    recording = open_recording(tmp_path / "a.mcap")
    assert len(recording.files) == 10 and max(file.stat().st_size for file in recording.files) < 8000
    assert np.array_equal(stacked(recording), source.samples)
    alone = [frame.number // 2 for frame in open_recording(recording.files[4])]
    recording.files[4].unlink()
    rest = open_recording(tmp_path / "a.mcap")
    assert np.array_equal(stacked(rest), np.delete(source.samples, alone, axis=0))
    assert "Part 4" in rest.notes[0]


def test_nothing_is_replaced_without_force_or_before_a_frame(tmp_path, source):
    path = tmp_path / "a.mcap"
    write_recording(path, source, part_bytes=4000)
    with pytest.raises(RadarEdgeError, match="--force"):
        write_recording(path, source)
    RecordingWriter(path, SMALL, force=True).close()
    assert len(open_recording(path)) == 30
    write_recording(path, Source(SMALL, source.samples[:2]), force=True)
    assert (list(tmp_path.iterdir()), len(open_recording(path))) == ([path], 2)


WRITER = """
import itertools, os, signal, sys
import numpy as np
from edge.radar import Frame
from edge.radar.bgt60 import REFERENCE_PROFILE as profile
from edge.recordings import RecordingWriter
with RecordingWriter(sys.argv[1], profile, part_bytes=10**6) as writer:
    for number in range(50):
        writer.write(Frame(np.full(profile.frame_shape, number, np.uint16), number, number / 20))
    os.kill(os.getpid(), signal.SIGKILL)
"""


def test_every_written_frame_replays_after_sigkill(tmp_path):
    assert subprocess.run([sys.executable, "-c", WRITER, tmp_path / "a.mcap"]).returncode == -signal.SIGKILL
    recording = open_recording(tmp_path / "a.mcap")
    assert [frame.samples.max() for frame in recording] == list(range(50))
    assert "was not finished" in recording.notes[0]


def test_every_written_frame_replays_after_the_disk_fills(tmp_path):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (520_000, 520_000))

    command = [sys.executable, "-c", WRITER, tmp_path / "a.mcap"]
    result = subprocess.run(command, preexec_fn=limit, capture_output=True, text=True)
    assert "The 10 frames so far are kept" in result.stderr.splitlines()[-1]
    assert [frame.samples.max() for frame in open_recording(tmp_path / "a.mcap")] == list(range(10))


def test_a_finished_file_opens_from_its_index_in_little_memory(tmp_path, monkeypatch):
    zeros = np.broadcast_to(np.uint16(0), (400, *REFERENCE_PROFILE.frame_shape))
    write_recording(tmp_path / "a.mcap", Source(REFERENCE_PROFILE, zeros))
    monkeypatch.delattr(mcap_reader, "_scan")
    tracemalloc.start()
    assert sum(1 for _ in open_recording(tmp_path / "a.mcap")) == 400
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < zeros.nbytes / 20


@given(st.integers(1, 12_000))
def test_a_file_cut_anywhere_gives_the_frames_before_the_cut(tmp_path, source, size):
    write_recording(path := tmp_path / "a.mcap", source, force=True)
    os.truncate(path, size)
    if size < 2000:
        with pytest.raises(RadarEdgeError):
            open_recording(path)
    elif size > 2400:
        samples = stacked(open_recording(path))
        assert len(samples) >= (size - 600) // 1760 and np.array_equal(
            samples, source.samples[: len(samples)]
        )


@given(st.integers(0, 8000), st.binary(min_size=1, max_size=8))
def test_damage_never_gives_wrong_frames(tmp_path, source, at, junk):
    write_recording(path := tmp_path / "a.mcap", Source(SMALL, source.samples[:3]), force=True)
    with path.open("rb+") as file:
        file.seek(at % path.stat().st_size)
        file.write(junk)
    with suppress(RadarEdgeError):
        for frame in open_recording(path):
            assert np.array_equal(frame.samples, source.samples[frame.number // 2])
            assert frame.time_s == frame.number // 2 / 10
