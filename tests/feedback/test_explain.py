from dataclasses import replace

import numpy as np
import pytest

from edge.counting import load_counting_model
from edge.errors import RadarEdgeError
from edge.radar import Mount
from tests.counting import ghost_site
from trainer.counting.explain.attribution import explain
from trainer.counting.explain.figure import draw
from trainer.counting.explain.source import find_moment


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return str(ghost_site.record(tmp_path_factory.mktemp("walk"), [(1, 6)], mirror=False).with_name("0.mcap"))


def test_the_values_add_up_and_lie_on_the_person_in_the_rooms_axes(path):
    moment = find_moment(path, 5, None, None)
    moment = replace(moment, title="$x$", setup=moment.setup._replace(mount=Mount(x_m=10, y_m=20)))
    found = explain(load_counting_model(), moment, truth=2, samples=128, seed=0)
    assert found.shap.sum() == pytest.approx(found.expected - found.expected_in_silence, abs=0.25)

    figure = draw(found)
    axes = next(each for each in figure.axes if each.get_title().startswith("SHAP"))
    person_m = ghost_site.places_m(0, 1, 5)[0][0] + (10, 20)
    corner_m = axes.collections[0].get_coordinates()[np.unravel_index(found.shap.argmax(), found.shap.shape)]
    assert np.hypot(*(corner_m - person_m)) < 0.7
    assert np.hypot(*(axes.lines[1].get_xydata()[0] - person_m)) < 0.5
    assert figure.get_suptitle().endswith("reported 1, true 2")


def test_a_time_outside_the_recording_and_a_faulty_frame_are_refused(path):
    with pytest.raises(RadarEdgeError, match=r"runs from 0\.00 to 5\.88 s"):
        find_moment(path, 9, None, None)
    moment = find_moment(path, 1, None, None)
    steps = list(moment.steps(0.25))
    assert steps[-1].time_s == pytest.approx(1)
    faulty = replace(moment, steps=lambda _: [replace(steps[0], fault="covered")])
    with pytest.raises(RadarEdgeError, match="the frame is covered"):
        explain(load_counting_model(), faulty, 1, 1, 0)
