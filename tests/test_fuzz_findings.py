"""The fuzzer's seeds stay valid, and what it has found stays fixed."""

import pytest

from edge.errors import RadarEdgeError
from fuzz.targets import TARGETS


@pytest.mark.parametrize("name", TARGETS)
def test_seeds_parse_and_their_prefixes_never_crash(name, tmp_path):
    target = TARGETS[name]
    for seed in target.seeds:
        for length in range(0, len(seed), 1 + len(seed) // 25):
            target.run(seed[:length], tmp_path)
        (tmp_path / target.file_name).write_bytes(seed)
        target.parse(tmp_path / target.file_name)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("infineon", b'{"device_config": {"fmcw_single_shape": {"\xed\xbb\xbf": 1}}}', "not valid JSON"),
        ("infineon", rb'{"device_config": {"fmcw_single_shape": {"mimo_mode": "\udeff"}}}', "not valid JSON"),
        ("site", rb'log: {folder: "a\udeff"}', "line 1 has a backslash"),
        ("site", rb'log: {folder: "C:\0ld"}', "line 1 has a backslash"),
        ("site", rb'model: "D:\radar\new"', "line 1 has a backslash"),
    ],
)
def test_a_finding_is_refused_with_its_cause(name, content, cause, tmp_path):
    (path := tmp_path / TARGETS[name].file_name).write_bytes(content)
    with pytest.raises(RadarEdgeError, match=cause):
        TARGETS[name].parse(path)
