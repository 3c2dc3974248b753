from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from edge.counting import load_counting_model
from edge.counting.evidence.grid import RANGE_AXIS_M
from edge.errors import RadarEdgeError
from edge.radar import FrontEnd
from edge.radar.bgt60 import REFERENCE_PROFILE
from edge.recordings import write_recording
from edge.simulation import WALKING, random_site, simulate_room
from trainer.counting.explain import attribution as explaining
from trainer.counting.explain.figure import draw
from trainer.counting.explain.source import Moment, find_moment


@pytest.fixture(scope="module")
def room():
    site = replace(random_site(REFERENCE_PROFILE, 3), fans=0, curtains=0, pets=0)
    return simulate_room(REFERENCE_PROFILE, 3, 3, 1, site=site, habits=WALKING)


def test_the_maps_add_up_and_point_at_what_the_network_reads(room, monkeypatch):
    frames = list(room)
    person_m = frames[-5].places[0, 0]
    near = torch.from_numpy(np.abs(RANGE_AXIS_M - person_m) < 0.6)

    def network(maps):
        """Says 1 for motion at the person's range."""
        return torch.eye(9)[1] * maps[:, 0, :, near].mean((1, 2))[:, None] * 15

    monkeypatch.setattr(explaining, "load_trainable", lambda _: SimpleNamespace(network=network))
    monkeypatch.setattr(explaining, "_BACKGROUND_SCENES", 3)
    moment = Moment("$x$", room.profile, map(FrontEnd(room.profile).process, frames))
    explanation = explaining.explain(load_counting_model(), moment, truth=0, samples=512, seed=0)
    assert explanation.counts == (1, 0)
    assert explanation.expected_sums[0] > 0.1
    assert explanation.maps.sum(axis=(1, 2, 3)) == pytest.approx(explanation.expected_sums, rel=0.1)
    assert not explanation.maps[..., ~near].any()

    macro, macro_shap, _, micro = draw(explanation).axes[:4]
    assert "(m/s)" in macro.get_ylabel() and macro_shap.get_xlim() == pytest.approx((0, 9.525))
    assert (macro.get_ylim(), micro.get_ylim()) == ((-3, 3), (-0.025, 0.025))
    strongest_m = RANGE_AXIS_M[np.argmax(macro.collections[0].get_array().max(axis=0))]
    assert strongest_m == pytest.approx(person_m, abs=0.6)


def test_a_time_outside_the_recording_and_a_faulty_frame_are_refused(room, tmp_path):
    write_recording(tmp_path / "room.mcap", room)
    with pytest.raises(RadarEdgeError, match=r"runs from 0\.00 to 2\.95 s"):
        find_moment(str(tmp_path / "room.mcap"), 9, None, None)
    moment = find_moment(str(tmp_path / "room.mcap"), 1, None, None)
    rdis = list(moment.rdis)
    assert rdis[-1].time_s == pytest.approx(1)
    with pytest.raises(RadarEdgeError, match="the frame is covered"):
        explaining.explain(
            load_counting_model(), replace(moment, rdis=[replace(rdis[0], fault="covered")]), 1, 1, 0
        )
