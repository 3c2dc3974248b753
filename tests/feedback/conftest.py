import msgspec
import pytest

from edge.counting.coverage import envelope_of
from edge.radar.bgt60 import REFERENCE_PROFILE
from trainer.counting.two_branch.network import TwoBranchNetwork, save_two_branch


@pytest.fixture(scope="session")
def light_profile():
    """Quick to simulate."""
    return msgspec.structs.replace(REFERENCE_PROFILE, chirps=32, frame_period_s=0.25)


@pytest.fixture(scope="session")
def poor_model(tmp_path_factory, light_profile):
    """A classifier that says 7 people whatever it sees."""
    network = TwoBranchNetwork((12, light_profile.chirps, light_profile.range_bins), 1).eval()
    network.classify.weight.data[:], network.classify.bias.data[7] = 0, 9
    folder = tmp_path_factory.mktemp("stored") / "poor"
    save_two_branch(network, [envelope_of([light_profile])], folder)
    return folder
