"""A detector in training, run over the steps of a scene as the service would run it."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from jaxtyping import Float

from edge.counting.tracking.detections import Detection
from edge.counting.tracking.settings import TrackerSettings
from edge.counting.tracking.tracker import Tracker
from edge.radar.step import STEP_S
from trainer.counting.detector.examples import stacked_inputs, step_input
from trainer.counting.detector.network import Detector
from trainer.counting.detector.scenes import Scene
from trainer.precision import fast_maths

_BATCH_SIZE = 16


@torch.no_grad()
def maps_at(network: Detector, scene: Scene, steps: Sequence[int]) -> Float[np.ndarray, "step azimuth range"]:
    device, maps = next(network.parameters()).device, []
    for first in range(0, len(steps), _BATCH_SIZE):
        some = steps[first : first + _BATCH_SIZE]
        inputs = stacked_inputs((step_input(scene, step) for step in some), len(some), scene.recipe)
        with fast_maths(device):
            maps.append(network(inputs.to(device)).cpu().numpy())
    return np.concatenate(maps) * scene.watched


def tracked(
    detections: Sequence[Sequence[Detection]],
    settings: TrackerSettings,
    doors: Sequence[tuple[float, float]] = (),
) -> Iterator[Tracker]:
    """One tracker, after each step."""
    tracker = Tracker()
    tracker.known_doors = doors
    for found in detections:
        tracker.update(found, settings, STEP_S)
        yield tracker
