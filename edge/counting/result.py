"""What counting says of one sensor at one moment."""

from dataclasses import dataclass

import msgspec

WARMING_UP = "warming_up"


class Person(msgspec.Struct, frozen=True):
    """A tracked person. `x_m` and `y_m` are on the floor, and None if the sensor measures no angle."""

    id: int
    x_m: float | None
    y_m: float | None
    range_m: float
    speed_m_s: float


@dataclass(frozen=True, slots=True)
class Count:
    """`count` is None when it is unknown, and `reason` then says why.

    `people` is None when the count is unknown or the model does not locate; otherwise `count` is its length.
    `at_least` is true when the count is the most that the model can say.
    """

    count: int | None
    confidence: float
    reason: str | None = None
    people: tuple[Person, ...] | None = None
    at_least: bool = False

    @property
    def occupied(self) -> bool | None:
        return None if self.count is None else self.count > 0
