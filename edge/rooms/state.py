"""What is known of one room at one moment."""

import msgspec

from edge.counting import Person


class ZoneState(msgspec.Struct, frozen=True):
    """Both are None while nobody watches the zone."""

    count: int | None = None
    occupied: bool | None = None


class RoomState(msgspec.Struct, frozen=True, kw_only=True):
    """`count` is None when it is unknown, and `reason` then says why.

    It is `partial` while some of the room's sensors give no count, and `at_least` when there may be more
    people than the working ones can tell. `people` is None unless all who are counted are located.
    `entered` and `left` are running totals by door.
    """

    name: str
    count: int | None = None
    occupied: bool | None = None
    reason: str | None = None
    partial: bool = False
    at_least: bool = False
    capacity: int | None = None
    over_capacity: bool | None = None
    people: tuple[Person, ...] | None = None
    zones: dict[str, ZoneState] = {}
    entered: dict[str, int] = {}
    left: dict[str, int] = {}

    def unknown(self, reason: str | None) -> "RoomState":
        """The same room with nothing known of the people in it."""
        return RoomState(
            name=self.name,
            reason=reason,
            capacity=self.capacity,
            zones=dict.fromkeys(self.zones, ZoneState()),
            entered=self.entered,
            left=self.left,
        )
