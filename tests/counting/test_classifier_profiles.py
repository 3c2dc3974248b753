"""Classifiers that 0.1.0 trained read each sensor by the profile that it gave them."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from msgspec.structs import replace

from edge.counting import load_counting_model
from edge.counting.classifier.counter import ClassifyingCounter
from edge.counting.coverage import envelope_of
from edge.errors import RadarEdgeError
from edge.radar import RdiFrame, first_profiles
from edge.recordings import FIRMWARE_CFG, read_profile

RELEASED = Path(__file__).parents[1] / "released" / "files"
GRID, RAW = sorted((RELEASED / "models" / "versions").iterdir())
# It samples for 16 µs, so its true range bins are 19% longer than the whole ramp's 15 cm.
AS_CONFIGURED = replace(
    read_profile(RELEASED / "small.json"), start_frequency_hz=60.5e9, bandwidth_hz=1e9, sample_rate_hz=4e6
)
TRUE = first_profiles.corrected(AS_CONFIGURED)


def test_uncorrecting_undoes_the_correction():
    assert first_profiles.uncorrected(TRUE).bandwidth_hz == pytest.approx(1e9, abs=1)
    assert first_profiles.uncorrected(TRUE).start_frequency_hz == pytest.approx(60.5e9, abs=1)
    assert first_profiles.uncorrected(AS_CONFIGURED) == AS_CONFIGURED
    ti = read_profile(FIRMWARE_CFG / "iwr6843_room.cfg")
    assert first_profiles.corrected(first_profiles.uncorrected(ti)) == ti != first_profiles.uncorrected(ti)


def test_each_bin_fills_one_cell_and_range_gates_are_in_true_metres():
    values = np.ones((1, 4, TRUE.chirps, TRUE.range_bins), np.int16)
    values[0, 0, 20, 25] = 1000
    step, at_m = RdiFrame(values, 1, 1e-3, 32, 0, 0), TRUE.range_axis_m[25]

    def lit_cells(*gates_m):
        planes = ClassifyingCounter(TRUE, TRUE.range_bins, gates_m).observe(step, 1)
        return np.flatnonzero(planes[0].max(axis=0)).tolist()

    assert lit_cells() == lit_cells((3.6, 3.9)) == [25]
    assert lit_cells((at_m - 0.05, at_m + 0.05)) == []


@pytest.mark.parametrize(("stored", "trained_on"), [(GRID, AS_CONFIGURED), (RAW, AS_CONFIGURED), (RAW, TRUE)])
def test_a_classifier_covers_the_sensor_that_it_was_trained_for(tmp_path, stored, trained_on):
    folder = shutil.copytree(stored, tmp_path / "model", ignore=shutil.ignore_patterns("SHA256SUMS"))
    card = json.loads((folder / "card.json").read_text())
    card["details"]["covers"] = [envelope_of([trained_on])]
    (folder / "card.json").write_text(json.dumps(card))
    model = load_counting_model(folder, "cpu")
    model.check_covers(TRUE)
    with pytest.raises(RadarEdgeError, match="range_resolution_m"):
        model.check_covers(replace(TRUE, bandwidth_hz=2 * TRUE.bandwidth_hz))
