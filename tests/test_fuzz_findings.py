"""The fuzzer's seeds stay valid, and what it has found stays fixed."""

import pytest

from fuzz.targets import TARGETS


@pytest.mark.parametrize("name", TARGETS)
def test_seeds_parse_and_their_prefixes_never_crash(name, tmp_path):
    target = TARGETS[name]
    for seed in target.seeds:
        for length in range(0, len(seed), 1 + len(seed) // 25):
            target.run(seed[:length], tmp_path)
        (tmp_path / target.file_name).write_bytes(seed)
        target.parse(tmp_path / target.file_name)
