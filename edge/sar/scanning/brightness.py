"""Restores amplitude from values that are some rising function of it, by the shape of the sea's speckle.

Amplitude's speckle is near Rayleigh's distribution. Power, a gamma and dB, with any gain and offset, are the
Box-Cox transforms of amplitude with exponents of 2, about 0.5 and 0, so one fit covers them and all between.
The limits below were chosen on SSDD's training scenes.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from jaxtyping import Float, Float32

from edge.errors import RadarEdgeError
from edge.sar.model_input import MAX_RELATIVE_AMPLITUDE, Amplitude
from edge.sar.scene import Scene

Blocks = Float32[np.ndarray, "block row column"]
Spots = Float[np.ndarray, " spot"]

_SEA_QUANTILES = 0.1, 0.4
_FITTED_QUANTILES = 0.05, 0.995
_EXPONENTS = np.arange(-0.975, 4, 0.05)
# A scene within these limits is one that the network reads as it is.
_AMPLITUDE_EXPONENTS = 0.7, 1.6
_MIN_CONTRAST = 0.12
# The speckle says little about values far above it, so the peak is held near the training scenes'.
_PEAK_QUANTILE, _USUAL_PEAK = 0.999, 12.0
_SATURATED_WITHIN = 0.05
_DARKEST = 0.01
_NEARLY_DB = 0.01


@dataclass(frozen=True)
class SpeckleFit:
    """The sea's values are level + slope × (a ** exponent − 1) / exponent, with a's median at 1."""

    exponent: float
    level: float
    slope: float


def with_amplitude_restored(scene: Scene) -> Scene:
    if scene.scale_source == "stated":
        return scene
    blocks = scene.sample_blocks()
    if not len(spots := _spot_means(blocks)):
        return replace(scene, scale_source="stated")
    if scene.scale_source != "rising" and _looks_inverted(blocks, spots):
        raise RadarEdgeError(
            f"{scene.name} is bright with dark spots, like a negative. Pass --scale inverted if it is one, "
            "or --scale stretched if its targets are bright."
        )
    if (restore := _inverse(blocks, spots)) is None:
        return replace(scene, scale_source="stated")
    return replace(scene, read=lambda *window: restore(scene.read(*window)), scale_source="stated")


def fit_speckle(blocks: Blocks) -> SpeckleFit | None:
    """A straight line through the darker blocks' quantiles, for the exponent that makes it straightest."""
    pixels = blocks.reshape(len(blocks), -1)
    pixels = pixels[(pixels > 0).mean(1) > 0.5]
    if not len(pixels):
        return None
    medians = np.median(pixels, 1)
    darkest, brightest = np.quantile(medians, _SEA_QUANTILES, method="nearest")
    values, counts = np.unique(pixels[(medians >= darkest) & (medians <= brightest)], return_counts=True)
    shares = (counts.cumsum() - counts / 2) / counts.sum()
    fitted = (values > 0) & (shares > _FITTED_QUANTILES[0]) & (shares < _FITTED_QUANTILES[1])
    if fitted.sum() < 3:
        return None
    values, counts, shares = values[fitted].astype(float), counts[fitted], shares[fitted]
    weights = counts / np.sqrt(shares * (1 - shares))
    weights /= weights.sum()
    rayleigh = np.sqrt(-np.log2(1 - shares))
    curves = _box_cox(rayleigh, _EXPONENTS[:, None])
    means = curves @ weights
    curves -= means[:, None]
    covariances, variances = curves @ (weights * (values - values @ weights)), curves**2 @ weights
    best = (covariances**2 / variances).argmax()
    slope = covariances[best] / variances[best]
    level = values @ weights - slope * means[best]
    return SpeckleFit(float(_EXPONENTS[best]), float(level), float(slope))


def _inverse(blocks: Blocks, spots: Spots) -> Callable[[Amplitude], Amplitude] | None:
    """None if the values can stay as they are."""
    if (fit := fit_speckle(blocks)) is None or fit.level <= 0:
        return None
    contrast = fit.slope / fit.level
    if min(fit.exponent, contrast) > _AMPLITUDE_EXPONENTS[1]:
        # Power in 8 bits is saturated, and the training scenes include such pictures.
        is_8_bit = blocks.max() <= 255 and (blocks % 1 == 0).all()
        return None if is_8_bit else np.sqrt
    if fit.exponent >= _AMPLITUDE_EXPONENTS[0] and contrast >= _MIN_CONTRAST:
        return None
    exponent = max(fit.exponent, _NEARLY_DB)
    if spots.max() >= blocks.max() - _SATURATED_WITHIN * (blocks.max() - fit.level):
        rise = float(blocks.max()) - fit.level
        exponents = np.linspace(_NEARLY_DB, exponent)
        exponent = float(exponents[np.abs(_box_cox(_USUAL_PEAK, exponents) - rise / fit.slope).argmin()])
        slope = rise / _box_cox(_USUAL_PEAK, exponent)
    else:
        rise = float(np.quantile(blocks[blocks > 0], _PEAK_QUANTILE)) - fit.level
        slope = max(fit.slope, rise / _box_cox(_USUAL_PEAK, exponent))
    darkest, brightest = _box_cox(_DARKEST, exponent), _box_cox(MAX_RELATIVE_AMPLITUDE, exponent)

    def expand(values: Amplitude) -> Amplitude:
        transformed = ((values - fit.level) / slope).clip(darkest, brightest)
        return (1 + exponent * transformed) ** (1 / exponent) * (values > 0)

    return expand


def _box_cox(amplitude: Any, exponent: Any) -> Any:
    return (amplitude**exponent - 1) / exponent


def _spot_means(blocks: Blocks) -> Spots:
    """Of squares of 4 × 4 px that are mostly data. Speckle averages out in them, and a ship does not."""
    side = blocks.shape[1] // 4 * 4
    ones = np.repeat(np.eye(side // 4, dtype=np.float32), 4, 1)
    sums, counts = (ones @ each[:, :side, :side] @ ones.T for each in (blocks, np.sign(blocks)))
    return sums[counts >= 8] / counts[counts >= 8]


def _looks_inverted(blocks: Blocks, spots: Spots) -> bool:
    """Little is brighter than the sea, and some spots are far darker."""
    middle = np.median(spots)
    return bool(spots.max() - middle < 0.4 * (middle - spots.min()) and blocks.max() < 1.6 * middle)
