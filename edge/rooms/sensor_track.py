"""What a room knows of one sensor's track: whether it has gone out, and whether it may be a stale trace.

A sensor holds a track whose echo fades, in case the person sits still. It knows neither the doors nor what
other sensors see, so it also holds some tracks of people who have gone.
"""

import math
from dataclasses import dataclass

from edge.counting import Person
from edge.rooms.geometry import Place, RoomGeometry

WALKING_M_S = 0.4
# Noise keeps a detected track moving, so one below this speed and step is held without detections.
_HELD_M_S, _HELD_M = 0.1, 0.03
# Someone who was detected in one place for this long may really be there while their track is held.
_SETTLED_S = 8.0
# A doubted track is believed again once it has been detected for this long.
_DOUBT_S = 10.0
_DOORWAY_M, _CLEAR_OF_DOOR_M = 0.5, 0.8
# A track that is lost this soon after it was in a doorway has gone through.
_LEAVING_S = 3.0
# A track has crossed once it is this far past the outline, so someone in the doorway crosses once.
_OUT_M, _BACK_IN_M = 0.15, 0.3


@dataclass(slots=True, eq=False)
class SensorTrack:
    """`occupant_id` is the room's id for the person. `doubt_s` is how long it must still be detected for.

    It `is_dismissed` once it was overruled, or stayed while another sensor saw the same person move on.
    """

    sensor: str
    person: Person
    occupant_id: int | None = None
    is_outside: bool = False
    doubt_s: float = 0.0
    is_dismissed: bool = False
    _is_held: bool = False
    _settled_s: float = 0.0
    _was_clear_of_doors: bool = False
    _since_doorway_s: float = math.inf

    @property
    def place(self) -> Place:
        assert self.person.x_m is not None and self.person.y_m is not None
        return complex(self.person.x_m, self.person.y_m)

    def doubt(self) -> None:
        self.doubt_s = _DOUBT_S

    def believe(self) -> None:
        self.doubt_s, self.is_dismissed = 0.0, False

    def follow(self, person: Person, geometry: RoomGeometry, elapsed_s: float) -> None:
        before, is_news, self.person = self.place, person != self.person, person
        if is_news:
            self._is_held = person.speed_m_s < _HELD_M_S and abs(self.place - before) < _HELD_M
        is_held, walks = self._is_held, person.speed_m_s > WALKING_M_S
        if not is_held:
            self._settled_s = 0.0 if walks else self._settled_s + elapsed_s
            self.doubt_s -= elapsed_s
            if self.doubt_s <= 0:
                self.believe()
        elif self._settled_s < _SETTLED_S:
            self.doubt()
        if self.is_outside:
            if (walks or not self.doubt_s) and geometry.depth_m(self.place) > _BACK_IN_M:
                self.is_outside = False
                self.believe()
        elif self._goes_out(is_held, geometry, elapsed_s):
            self.is_outside = True
            self._was_clear_of_doors, self._since_doorway_s = False, math.inf
            self.doubt()

    def _goes_out(self, is_held: bool, geometry: RoomGeometry, elapsed_s: float) -> bool:
        """A wall hides people, so a track seldom gets past the door: more often it stops there."""
        door_m, _ = geometry.nearest_door(self.place)
        in_doorway = door_m < _DOORWAY_M
        self._was_clear_of_doors |= door_m > _CLEAR_OF_DOOR_M
        self._since_doorway_s += elapsed_s
        if in_doorway and self._was_clear_of_doors:
            self._since_doorway_s = 0.0
        if is_held and self._since_doorway_s < _LEAVING_S and self._settled_s < _SETTLED_S:
            return True
        return in_doorway and geometry.depth_m(self.place) < -_OUT_M
