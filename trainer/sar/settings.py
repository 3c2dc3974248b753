"""Training settings, and each network's defaults."""

import math
from dataclasses import dataclass, replace
from typing import Any

from edge.sar.details import NetworkName, SarDetails
from trainer.sar.model.networks import DEFAULT_WIDTHS, DETECTOR_STEP_PX, DETECTOR_WINDOW_PX


@dataclass(frozen=True, kw_only=True)
class SarSettings:
    """`kl_weight` is the KL term's weight over the number of samples in an epoch; 1 is the exact ELBO."""

    network: NetworkName
    width: int
    epochs: int
    batch_size: int
    learning_rate: float
    window_px: int = 60
    step_px: int = 20
    weight_decay: float = 0.05
    kl_weight: float = 0.01
    decoy_share: float = 0.0
    bayesian: bool = True
    draws: int = 20
    novelty_steps: int = 3000
    patience: int | None = None
    max_seconds: float = math.inf
    validation_share: float = 0.1
    seed: int = 0
    pixel_m: float | None = None

    def details(self, classes: tuple[str, ...]) -> SarDetails:
        return SarDetails(
            network=self.network,
            classes=classes,
            window_px=self.window_px,
            step_px=self.step_px,
            width=self.width,
            bayesian=self.bayesian,
            draws=self.draws if self.bayesian else 1,
            seed=self.seed,
            learning_rate=self.learning_rate,
            # The speckle fit needs a scene's worth of clutter, and only a detector is never trained on chips.
            restores_amplitude=self.network == "detector",
            pixel_m=self.pixel_m,
        )


_DEFAULTS: dict[NetworkName, dict[str, Any]] = {
    "detector": {
        "epochs": 100,
        "batch_size": 32,
        "learning_rate": 4e-3,
        "window_px": DETECTOR_WINDOW_PX,
        "step_px": DETECTOR_STEP_PX,
    },
    "compact": {"epochs": 20, "batch_size": 48, "learning_rate": 6e-3, "kl_weight": 0.1, "decoy_share": 0.2},
    "paper": {"epochs": 40, "batch_size": 128, "learning_rate": 3.5e-4},
}


def settings_for(network: NetworkName, **changes: Any) -> SarSettings:
    """The network's default settings, with the `changes` that are not None."""
    defaults = SarSettings(network=network, width=DEFAULT_WIDTHS[network], **_DEFAULTS[network])
    return replace(defaults, **{name: value for name, value in changes.items() if value is not None})
