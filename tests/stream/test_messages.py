import contextlib
import struct

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge.stream.messages import MessageError, RdiMessage, decode, topic

# Written from docs/protocol.md, as a client in another language would.
HEADER = {
    "version": 1,
    "type": "rdi",
    "sensor": "lobby",
    "stream": "abc",
    "sequence": 0,
    "live": True,
    "frame": 3,
    "time_s": 0.15,
    "utc_s": 1.7e9,
    "sent_utc_s": 1.7e9,
    "profile": {
        "start_frequency_hz": 60.5e9,
        "bandwidth_hz": 1e9,
        "sample_rate_hz": 2e6,
        "samples": 8,
        "chirps": 2,
        "rx": 1,
        "chirp_period_s": 4e-4,
        "frame_period_s": 0.05,
    },
    "range_bins": 3,
    "macro_scale": 0.5,
    "micro_scale": 2,
    "micro_frames": 1,
}
PAYLOAD = struct.pack("<24h", *range(24))

values = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**63), 2**64 - 1) | st.floats() | st.text() | st.binary(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=5,
)


def read(parts):
    message, payload = decode(parts)
    return message.unpack(payload) if isinstance(message, RdiMessage) else message


def test_the_documented_layout_decodes_and_unknown_fields_are_ignored():
    rdi = read([msgspec.msgpack.encode(HEADER | {"added_later": 1}), PAYLOAD]).to_float()
    assert rdi.shape == (1, 4, 2, 3)
    assert (rdi[0, 1, 1, 2], rdi[0, 2, 0, 1]) == (11 * 0.5, 13 * 2)


@pytest.mark.parametrize("parts", [[], [b""], [b"\x91" * 10_000], [b"x" * 20_000], [b"\x80", b"", b""]])
def test_junk_is_a_message_error(parts):
    with pytest.raises(MessageError):
        read(parts)


@given(st.sampled_from([*HEADER, *HEADER["profile"], "fault", "antenna_positions_m", "adc_range"]), values)
def test_any_value_in_any_field_is_refused_or_gives_a_valid_frame(field, value):
    header = HEADER | {field: value, "profile": HEADER["profile"] | {field: value}}
    with contextlib.suppress(MessageError):
        rdi = read([msgspec.msgpack.encode(header), PAYLOAD])
        assert rdi.values.size == 24
        assert abs(rdi.to_float()).max() < 1e17


@given(st.integers(0, len(msgspec.msgpack.encode(HEADER)) - 1))
def test_a_cut_header_is_refused(length):
    with pytest.raises(MessageError):
        read([msgspec.msgpack.encode(HEADER)[:length], PAYLOAD])


@given(st.text(min_size=1), st.text(min_size=1))
def test_one_sensors_topic_never_matches_anothers(name, suffix):
    assert not topic("count", name + suffix).startswith(topic("count", name))
