import json
import shutil
from dataclasses import replace

import msgspec
import numpy as np
import pytest

from edge.counting import (
    HISTORY_S,
    SHIPPED_MODEL,
    UNKNOWN_REASONS,
    SensorMemory,
    count_frames,
    load_counting_model,
    step_of,
)
from edge.errors import RadarEdgeError
from edge.radar import FrontEnd
from edge.radar.bgt60 import REFERENCE_PROFILE, antenna_positions_m
from edge.recordings import FIRMWARE_CFG, read_profile
from edge.simulation import WALKING, simulate_room

PROFILE = msgspec.structs.replace(REFERENCE_PROFILE, rx=1, frame_period_s=0.1, antenna_positions_m=None)


@pytest.fixture(scope="module")
def model():
    return load_counting_model(None, "cpu")


@pytest.fixture(scope="module")
def rdis():
    front_end = FrontEnd(PROFILE)
    room = simulate_room(PROFILE, 40, 1, [(0, 1), (8, 2)], habits=WALKING)
    return [front_end.process(frame) for frame in room]


def counted(model, rdis, memory=None):
    memory = memory or SensorMemory(PROFILE)
    return [count_frames(model, [(memory, rdi)])[0] for rdi in rdis]


def input_after(rdis):
    memory = SensorMemory(PROFILE)
    for rdi in rdis:
        if steps := memory.advance(rdi, 0.25, locates=True):
            evidence = memory.counter.observe(rdi, steps)
    return evidence


def test_batching_changes_no_count(model, rdis):
    streams = [rdis[:90] + rdis[:60], rdis[200:350]]  # the first one restarts
    memories = [SensorMemory(PROFILE) for _ in streams]
    together = count_frames(
        model, [pair for frames in zip(*streams, strict=True) for pair in zip(memories, frames, strict=True)]
    )
    for index, stream in enumerate(streams):
        alone = counted(model, stream)
        assert [each.count for each in together[index::2]] == [each.count for each in alone]
        assert [each.confidence for each in together[index::2]] == pytest.approx(
            [each.confidence for each in alone], abs=2e-3
        )


def test_the_first_frame_of_each_step_within_the_history_rebuilds_the_input_exactly(rdis):
    firsts = {step_of(PROFILE, rdi.number): rdi for rdi in reversed(rdis)}
    thinned = [
        firsts[step] for step in sorted(firsts) if firsts[step].time_s > rdis[-1].time_s - HISTORY_S - 0.2
    ]
    assert len(thinned) < len(rdis) / 3
    np.testing.assert_array_equal(input_after(thinned), input_after(rdis))


def test_memory_survives_a_swap(model, rdis):
    memory = SensorMemory(PROFILE)
    swapped = counted(model, rdis[:70], memory) + counted(
        load_counting_model(None, "cpu"), rdis[70:140], memory
    )
    assert swapped == counted(model, rdis[:140])


@pytest.mark.parametrize("resumed", [slice(0, 30), slice(200, 230)], ids=["restart", "long gap"])
def test_after_a_restart_or_a_long_gap_nothing_is_remembered(model, rdis, resumed):
    assert counted(model, rdis[:100] + rdis[resumed])[100:] == counted(model, rdis[resumed])


def test_a_faulty_frame_is_unknown_and_leaves_no_trace(model, rdis):
    faulty = [replace(rdi, fault="covered", values=rdi.values * 0) for rdi in rdis[50:60]]
    counts = counted(model, rdis[:50] + faulty + rdis[60:80])
    assert {(each.count, each.occupied, each.reason) for each in counts[50:60]} == {(None, None, "covered")}
    assert "covered" in UNKNOWN_REASONS
    assert counts[60:] == counted(model, rdis[:50] + rdis[60:80])[50:]


def test_the_shipped_model_is_small_and_saw_no_recording(model):
    assert sum(file.stat().st_size for file in SHIPPED_MODEL.iterdir()) < 2_000_000
    assert model.card.training_data_sha256 == []


def test_the_shipped_model_covers_the_boards(model):
    for path in [*FIRMWARE_CFG.glob("*.cfg"), *FIRMWARE_CFG.glob("*.json")]:
        model.check_covers(read_profile(path))
    for antennas in ([1], [1, 3], [2, 3], [1, 2], [1, 2, 3]):
        for period_s in (0.05, 0.077, 0.1):
            changes = {"rx": len(antennas), "antenna_positions_m": antenna_positions_m(antennas)}
            model.check_covers(msgspec.structs.replace(REFERENCE_PROFILE, frame_period_s=period_s, **changes))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"bandwidth_hz": 5.5e9}, "range_resolution_m is 0.0273.*train --simulate"),
        ({"frame_period_s": 0.5}, "frame_period_s is 0.5.*train --simulate"),
        ({"start_frequency_hz": 24e9}, "centre_frequency_ghz is 24.5"),
        ({"chirps": 1}, "at least 4 chirps"),
    ],
)
def test_other_profiles_are_refused_with_the_cause(model, change, message):
    with pytest.raises(RadarEdgeError, match=message):
        model.check_covers(msgspec.structs.replace(PROFILE, **change))


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda card: card.update(recipe="grid-9"), "recipe grid-9"),
        (lambda card: card["details"].pop("covers"), "damaged"),
        (lambda card: card["details"]["tracker"].update(gate_m=0), "damaged"),
        (lambda card: card.update(warm_up_shapes={}), "does not"),
    ],
)
def test_a_card_that_does_not_fit_is_refused(tmp_path, edit, message):
    folder = shutil.copytree(SHIPPED_MODEL, tmp_path / "model")
    card = json.loads((folder / "card.json").read_text())
    edit(card)
    (folder / "card.json").write_text(json.dumps(card))
    with pytest.raises(RadarEdgeError, match=message):
        load_counting_model(folder)
