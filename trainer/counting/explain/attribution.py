"""Why a counting model gave one frame its count: SHAP maps of the predicted and the true count."""

from dataclasses import dataclass

import numpy as np
import torch
from jaxtyping import Float32

from edge.counting import MAX_COUNT, Count, CountingModel, SensorMemory, count_frames
from edge.counting.classifier.counter import ClassifyingCounter
from edge.counting.classifier.history import ModelInput
from edge.counting.details import GRID_RECIPE
from edge.errors import RadarEdgeError
from edge.radar import ChirpProfile
from trainer.counting.data.pool import Pool
from trainer.counting.data.scenes import Scenes, simulate_scenes
from trainer.counting.explain.source import Moment
from trainer.counting.model.folders import load_trainable
from trainer.feedback import shap_maps

_BACKGROUND_SCENES, _BACKGROUND_SIZE = 12, 48


@dataclass(frozen=True)
class Explanation:
    """`counts` are the network's first choice, then the true count or else its second choice.

    Each count's `maps` add up to about its entry in `expected_sums`: its score less the background's mean.
    """

    title: str
    reported: Count
    inputs: ModelInput
    counts: tuple[int, int]
    truth: int | None
    probabilities: Float32[np.ndarray, " 2"]
    maps: Float32[np.ndarray, "2 plane row range"]
    expected_sums: Float32[np.ndarray, " 2"]


def explain(model: CountingModel, moment: Moment, truth: int | None, samples: int, seed: int) -> Explanation:
    """The background is simulated rooms of the same profile, so the maps show how this frame differs."""
    if model.card.recipe != GRID_RECIPE:
        raise RadarEdgeError(f"{model.card.identity} reads raw maps. `explain` draws a compact model's.")
    model.check_covers(moment.profile)
    memory = SensorMemory(moment.profile, moment.excluded_ranges_m)
    counts = [count_frames(model, [(memory, rdi)])[0] for rdi in moment.rdis]
    if not counts or counts[-1] is not memory.latest:
        cause = counts[-1].reason if counts else "lost"
        raise RadarEdgeError(
            f"The model did not read {moment.title}: the frame is {cause}. Pick another time."
        )
    assert isinstance(memory.counter, ClassifyingCounter)
    network, inputs = (
        load_trainable(model.folder).network,
        torch.from_numpy(memory.counter.grid_input())[None],
    )
    background = _background(moment.profile, seed)

    def scores(maps: torch.Tensor) -> torch.Tensor:
        """Probabilities, since a logit says nothing until it is set against the others."""
        return network(maps).softmax(1)

    with torch.no_grad():
        probabilities, usual = scores(inputs)[0], scores(background).mean(0)
    first, second = network(inputs)[0].topk(2).indices.tolist()
    truth = None if truth is None else min(truth, MAX_COUNT)
    shown = [first, second if truth in (None, first) else truth]
    maps = shap_maps(scores, inputs, torch.tensor([shown]), background, samples, seed)[0]
    return Explanation(
        moment.title,
        counts[-1],
        inputs[0].numpy(),
        (shown[0], shown[1]),
        truth,
        probabilities[shown].numpy(),
        maps.numpy(),
        (probabilities - usual)[shown].numpy(),
    )


def _background(profile: ChirpProfile, seed: int) -> torch.Tensor:
    scenes = simulate_scenes(Scenes([profile], seed), range(_BACKGROUND_SCENES), processes=1)
    pool = Pool(run for runs in scenes for run in runs)
    return pool.inputs(pool.labelled[np.linspace(0, len(pool.labelled) - 1, _BACKGROUND_SIZE).astype(int)])
