"""What makes a real retrain quick, and sure to pass the gate."""

import msgspec

from edge.counting.coverage import envelope_of
from edge.radar.bgt60 import REFERENCE_PROFILE
from trainer.counting.two_branch.network import TwoBranchNetwork, save_two_branch

LIGHT_PROFILE = msgspec.structs.replace(REFERENCE_PROFILE, chirps=32, frame_period_s=0.25)
QUICK = ["--rounds", "1", "--steps", "2", "--scenes", "2", "--latency-ms", "1000", "--jobs", "1"]
QUICK += ["--weighting", "localised"]


def save_poor_model(folder):
    """A classifier that says 7 people whatever it sees."""
    network = TwoBranchNetwork((12, LIGHT_PROFILE.chirps, LIGHT_PROFILE.range_bins), 1).eval()
    network.classify.weight.data[:], network.classify.bias.data[7] = 0, 9
    save_two_branch(network, [envelope_of([LIGHT_PROFILE])], folder)
    return folder
