import hashlib
import math
import shutil
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np
import pytest
import zstandard
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from edge.clips import MAX_CLIP_BYTES, Clip, SensorLabel, decode_clip
from edge.clips.clip import decode_info, encode_clip
from edge.clips.survey import Survey
from edge.counting.classifier.grid import Grid
from edge.errors import RadarEdgeError
from edge.radar.bgt60 import REFERENCE_PROFILE
from edge.stream.packing import pack_rdi, unpack_rdi
from tests.clips.streams import EPOCH, clip_ending, metric, open_log
from tests.sites import walker_rdis


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    log = open_log(tmp_path_factory.mktemp("sensor"))
    data = log.folder.path(clip_ending(log, 10).id).read_bytes()
    log.close()
    return data


def test_packing_shrinks_a_frame_and_stays_under_its_noise():
    grid, levels = Grid(REFERENCE_PROFILE, 64), []
    for rdi in walker_rdis()[::5]:
        packed = pack_rdi(rdi.values)
        restored = unpack_rdi(packed, rdi.values.shape)
        assert len(packed) < rdi.values.nbytes / 3.5
        levels.append([grid.snapshot(each).mean() for each in (rdi, replace(rdi, values=restored))])
    noise = np.median(np.abs(rdi.values[:, :2]), axis=(0, 1, 2)) / 0.6745
    assert np.all((restored - rdi.values)[:, :2].std(axis=(0, 1, 2)) < 0.3 * noise)
    before, after = np.mean(levels[-16:], axis=0)
    assert after == pytest.approx(before, rel=0.025)


@given(arrays(np.int16, st.tuples(st.integers(1, 2), st.just(4), st.integers(1, 9), st.integers(1, 5))))
def test_any_values_come_back_within_a_step(values):
    error = np.abs(unpack_rdi(pack_rdi(values), values.shape).astype(int) - values)
    assert error.max() <= np.abs(values.astype(int)).max() * 0.4


def test_the_stored_format_stays_readable():
    """Steps 2 and 1000, then the high and the low bytes of the folded codes 1, -1, 200 and 0."""
    raw = bytes([2, 0, 232, 3, 0, 0, 0, 0, 2, 1, 40, 0])
    assert unpack_rdi(zstandard.compress(raw), (1, 4, 1, 1)).ravel().tolist() == [3, -2, 20262, -351]


def test_a_clip_travels_to_the_server_once(data, log):
    first, again = (log.import_clip(data, "hall", skew_s=-5) for _ in range(2))
    assert log.folder.clips() == [first] == [again]
    assert first.skewed
    assert log.folder.read(first.id).frames == decode_clip(data).frames


def test_a_sensor_cannot_send_anothers_clip(data, log):
    with pytest.raises(RadarEdgeError, match="another sensor's"):
        log.import_clip(data, "lab")
    assert log.folder.clips() == [] and metric(log, "clips_skipped_total", cause="invalid") == 1


@pytest.mark.parametrize(
    ("info", "frame", "cause"),
    [
        ({"range_bins": 7}, {}, "does not fit"),
        ({"range_bins": 10**9}, {}, "more range bins"),
        ({"end_utc_s": 5e9}, {}, "times are not"),
        ({"sensor": ""}, {}, "length"),
        ({"skew_s": float("nan")}, {}, "skew_s"),
        ({}, {"macro_scale": float("nan")}, "macro_scale"),
        ({}, {"number": 10**6}, "out of order"),
        ({}, {"data": zstandard.compress(bytes(10**7))}, "does not fit"),
        ({}, {"data": b"junk"}, "does not unpack"),
    ],
)
def test_a_clip_with_a_good_checksum_is_still_checked(data, info, frame, cause):
    clip = decode_clip(data)
    frames = [msgspec.structs.replace(clip.frames[0], **frame), *clip.frames[1:]]
    with pytest.raises(RadarEdgeError, match=cause):
        decode_clip(encode_clip(Clip(msgspec.structs.replace(clip.info, **info), frames)))


def test_size_and_version_are_refused_by_name(data):
    with pytest.raises(RadarEdgeError, match="larger than the limit"):
        decode_clip(data + bytes(MAX_CLIP_BYTES))
    with pytest.raises(RadarEdgeError, match="Upgrade"):
        decode_clip(data[:8] + b"\x03" + data[9:])


@given(st.floats(0, 1, exclude_max=True))
def test_a_half_copied_clip_is_refused(data, share):
    with pytest.raises(RadarEdgeError, match="half copied"):
        decode_clip(data[: int(share * len(data))])


@given(st.integers(0, 1500), st.binary(min_size=1, max_size=4))
def test_altered_bytes_give_a_clip_or_a_message(data, offset, junk):
    rest = data[46 : 46 + offset] + junk + data[46 + offset + len(junk) :]
    with suppress(RadarEdgeError):
        clip = decode_clip(data[:14] + hashlib.sha256(rest).digest() + rest)
        assert all(rdi.values.shape == clip.info.shape for rdi in clip.steps())


def test_a_cut_off_clip_is_not_usable_but_can_be_erased(log):
    path = log.folder.path(clip_ending(log, 10).id)
    (label,) = log.labels.add([SensorLabel("hall", 1, EPOCH, EPOCH + 10)], "test")
    assert Survey(log.path).status(label) == "usable"
    path.write_bytes(path.read_bytes()[:-1])
    survey = Survey(log.path)
    assert (survey.status(label), survey.trainable("hall")) == ("no logged frames", [])
    assert any(path.name in problem for problem in survey.problems())
    assert survey.folder.erase("hall", 0, math.inf)[0] == 1 and not path.exists()


def test_a_cut_off_clip_of_the_first_release_is_noticed_too(tmp_path):
    folder = shutil.copytree(Path(__file__).parents[1] / "released/files/log", tmp_path / "log")
    cut, whole = sorted(folder.glob("clips/*.clip"))
    cut.write_bytes(cut.read_bytes()[:-100])
    assert list(Survey(folder).paths.values()) == [whole]


def test_clips_of_the_first_release_get_their_true_ranges_once():
    released = Path(__file__).parents[1] / "released/files/log/clips/775d0c982103301b.clip"
    stored = released.read_bytes()
    clip = decode_clip(stored)
    assert clip.info.profile.bandwidth_hz == pytest.approx(1e9 * 64 / 67.1125)
    assert decode_clip(encode_clip(clip)).info.profile == clip.info.profile

    def info_with(old, new):
        header = stored[46 : 46 + int.from_bytes(stored[10:14], "little")].replace(old, new)
        return decode_info(stored[:10] + len(header).to_bytes(4, "little") + bytes(32) + header, "")[0]

    gated = info_with(b'"excluded_ranges_m":[]', b'"excluded_ranges_m":[[0,2]]')
    assert gated.excluded_ranges_m[0] == pytest.approx((0, 2 * 67.1125 / 64))
    assert info_with(b"[0,4095]", b"null").profile.bandwidth_hz == 1e9
    assert info_with(b":1000000000.0", b":953622648.5").profile.bandwidth_hz == 953622648.5
    assert info_with(b'"range_bins"', b'"body_bytes":9,"range_bins"').profile.bandwidth_hz == 1e9
