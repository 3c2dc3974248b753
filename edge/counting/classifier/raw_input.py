"""The two-branch network's input: one frame's real and imaginary maps, as the radar gives them."""

import numpy as np
from jaxtyping import Float32

from edge.counting.classifier.grid import RangeGates
from edge.radar import ChirpProfile, RdiFrame

_NOISE_LEVEL = 0.01


def raw_input(
    profile: ChirpProfile, rdi: RdiFrame, excluded_ranges_m: RangeGates = ()
) -> Float32[np.ndarray, "channel doppler range"]:
    """The macro maps of every antenna, then the micro maps, scaled so that the gain does not matter."""
    maps = np.zeros((profile.antennas, 4, profile.chirps, profile.range_bins), np.float32)
    values = rdi.to_float()
    maps[..., : values.shape[-1]] = values * (_NOISE_LEVEL / max(np.median(np.abs(values[:, :2])), 1e-20))
    for near_m, far_m in excluded_ranges_m:
        maps[..., (profile.range_axis_m >= near_m) & (profile.range_axis_m <= far_m)] = 0
    return np.concatenate([maps[:, :2], maps[:, 2:]]).reshape(-1, *maps.shape[2:])
