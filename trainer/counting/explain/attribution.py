"""Why a model gave one step its count: how many people each cell's echoes add, as SHAP values."""

from dataclasses import dataclass

import numpy as np
import torch

from edge.counting import Count, CountingModel
from edge.counting.details import RAW_RECIPE
from edge.counting.evidence.grid import GRID_SHAPE, NO_ANGLE_COLUMN, RANGE_CELLS, GridMap
from edge.counting.evidence.history import CONTEXT
from edge.counting.model import DETECTOR_RECIPES
from edge.counting.tracking.floor import Floor
from edge.errors import RadarEdgeError
from trainer.counting.data.playback import Playback
from trainer.counting.detector.folders import load_detector
from trainer.counting.explain.source import Moment
from trainer.counting.learning.weighting import people_shap

_BAND_CELLS = 4


@dataclass(frozen=True)
class Explanation:
    """`shap` adds up to about `expected` less `expected_in_silence`: the people that the network expects.

    A classifier gives no `people_map`. Without an angle, only the maps' middle column is filled.
    """

    title: str
    reported: Count
    truth: int | None
    floor: Floor
    has_angle: bool
    echoes: GridMap
    people_map: GridMap | None
    shap: GridMap
    expected: float
    expected_in_silence: float


def explain(model: CountingModel, moment: Moment, truth: int | None, samples: int, seed: int) -> Explanation:
    if model.card.recipe == RAW_RECIPE:
        raise RadarEdgeError(f"{model.card.identity} reads raw maps, which `explain` does not draw.")
    model.check_covers(moment.setup.profile)
    playback = Playback(model, moment.setup)
    counts = [playback.count(step) for step in moment.steps(playback.model.step_s)]
    if not counts or counts[-1] is not playback.memory.latest:
        cause = counts[-1].reason if counts else "lost"
        raise RadarEdgeError(
            f"The model did not read {moment.title}: the frame is {cause}. Pick another time."
        )
    facts = moment.title, counts[-1], truth, playback.memory.floor
    inputs, people_map = torch.from_numpy(playback.input)[None], playback.output
    if not playback.model.locates:
        echoes, shap, *expected = _by_range(playback.model, inputs, samples, seed)
        return Explanation(*facts, False, echoes, None, shap, *expected)
    network = load_detector(playback.model.folder).network
    silence = inputs.clone()
    silence[:, : -len(CONTEXT)] = 0
    return Explanation(
        *facts,
        playback.memory.counter.evidence.has_angle,  # type: ignore[union-attr]
        playback.input[: len(DETECTOR_RECIPES[playback.model.card.recipe].planes)].max(axis=0),
        people_map,
        people_shap(network, inputs, samples, seed)[0].numpy(),
        float(people_map.sum()),
        network(silence).sum().item(),
    )


def _by_range(
    model: CountingModel, inputs: torch.Tensor, samples: int, seed: int
) -> tuple[GridMap, GridMap, float, float]:
    """A stored classifier has only its graph, so bands of range are switched on in random orders."""
    bands, random = np.arange(RANGE_CELLS) // _BAND_CELLS, np.random.default_rng(seed)
    size, gains = bands[-1] + 1, []
    for _ in range(-(-samples // size)):
        turn = random.permutation(size)
        shown = turn[bands] < np.arange(size + 1)[:, None]
        logits = torch.from_numpy(model.run(inputs.numpy() * shown[:, None, None]))
        expected = logits.softmax(1).numpy() @ np.arange(logits.shape[1])
        gains.append(np.diff(expected)[turn])
    echoes, shap = np.zeros((2, *GRID_SHAPE), np.float32)
    echoes[NO_ANGLE_COLUMN] = inputs[0, 0].amax(0)
    shap[NO_ANGLE_COLUMN] = np.mean(gains, axis=0)[bands] / _BAND_CELLS
    return echoes, shap, float(expected[-1]), float(expected[0])
