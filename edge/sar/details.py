"""What a SAR model's card says about it."""

from typing import Annotated, Literal

import msgspec

TASK = "sar"
RECIPE = "sar-log-amplitude/1"
CLUTTER = "clutter"

NetworkName = Literal["detector", "compact", "paper"]
_Pixels = Annotated[int, msgspec.Meta(ge=1, le=1024)]
_Positive = Annotated[float, msgspec.Meta(gt=0)]

# A detector's window is mostly context, which may lie beyond the scene's edge.
_DETECTOR_CORE_PX = 64


class SarDetails(msgspec.Struct, frozen=True, kw_only=True):
    """Window (row, column) is centred on ((column + 0.5) × step, (row + 0.5) × step).

    `classes` starts with clutter. A detection whose epistemic term exceeds `undecided_above` is undecided.
    A scan restores amplitude, resamples to `pixel_m` and judges novelty only if the card says so.
    """

    network: NetworkName
    classes: Annotated[tuple[str, ...], msgspec.Meta(min_length=2)]
    window_px: _Pixels
    step_px: _Pixels
    width: int
    bayesian: bool = True
    draws: int = 20
    seed: int = 0
    learning_rate: float = 0.0
    undecided_above: float = 1.0
    restores_amplitude: bool = False
    pixel_m: _Positive | None = None
    judges_novelty: bool = False

    @property
    def dense(self) -> bool:
        """Whether one pass over a tile equals a pass over each of its windows."""
        return self.network != "paper"

    @property
    def regresses_boxes(self) -> bool:
        return self.network == "detector"

    @property
    def margin_px(self) -> int:
        return (self.window_px - self.step_px) // 2

    @property
    def min_scene_px(self) -> int:
        return _DETECTOR_CORE_PX if self.regresses_boxes else self.window_px
