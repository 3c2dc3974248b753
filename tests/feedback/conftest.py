import msgspec
import pytest
import torch

from edge.counting.classifier.history import INPUT_SHAPE
from edge.counting.coverage import envelope_of
from edge.radar.bgt60 import REFERENCE_PROFILE
from trainer.counting.model.folders import Trainable, save_trainable
from trainer.counting.model.networks import CompactNetwork


@pytest.fixture(scope="session")
def light_profile():
    """Quick to simulate, and outside the shipped model's families."""
    return msgspec.structs.replace(
        REFERENCE_PROFILE, rx=1, chirps=8, samples=64, frame_period_s=0.25, antenna_positions_m=None
    )


@pytest.fixture(scope="session")
def poor_model(tmp_path_factory, light_profile):
    """Untrained, and leaning towards 7 people whatever it sees."""
    torch.manual_seed(0)
    network = CompactNetwork(INPUT_SHAPE, 4).eval()
    network.classify.bias.data[[7, -1]] = torch.tensor([0.8, -12.0])
    folder = tmp_path_factory.mktemp("poor") / "model"
    save_trainable(Trainable(network, [envelope_of([light_profile])]), folder, "poor")
    return folder
