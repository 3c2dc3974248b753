"""One frame of ADC samples, and the interface that boards, recordings and the simulator share."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from jaxtyping import Num

from edge.radar.profile import ChirpProfile


@dataclass(frozen=True, slots=True)
class Frame:
    """`samples` are ADC codes, antennas TX-major in firing order.

    `number` rises by one a frame period, so a jump means lost frames. `time_s` runs from the source's start.
    """

    samples: Num[np.ndarray, "antenna chirp sample"]
    number: int
    time_s: float
    utc_s: float | None = None


class FrameSource(Protocol):
    @property
    def profile(self) -> ChirpProfile: ...

    def __iter__(self) -> Iterator[Frame]: ...
