"""A room's count, zones and doors, from people placed by hand."""

import numpy as np
import pytest

from edge.counting import Count, Person
from edge.radar.mount import FieldOfView, Mount
from edge.rooms.fusion import Sighting
from edge.rooms.room import Room
from edge.rooms.settings import RoomSettings
from edge.server.setup import SensorSetup, remounted

OFFICE = {
    "outline_m": [[0, 0], [6, 0], [6, 5], [0, 5]],
    "capacity": 1,
    "zones": {"left": [[0, 2], [3, 2], [3, 5], [0, 5]], "right": [[3, 2], [6, 2], [6, 5], [3, 5]]},
    "ignore": {"fan": [[5, 0], [6, 0], [6, 1], [5, 1]]},
    "doors": {"main": [[0, 3], [0, 4]], "back": [[6, 3], [6, 4]]},
}
SOUTH = FieldOfView(Mount(x_m=3, height_m=2, tilt_deg=15), ((0, 8),), True)
NORTH = FieldOfView(Mount(x_m=3, y_m=5, height_m=2, facing_deg=180, tilt_deg=15), ((0, 8),), True)
DEAD = Count(None, 0.0, "stale")


def seeing(*places, speed_m_s=0.2):
    people = tuple(Person(index + 1, *place, 3.0, speed_m_s) for index, place in enumerate(places))
    return Count(len(people), 0.9, people=people)


class Office:
    def __init__(self, views=(SOUTH,), **settings):
        self.room, self.views, self.time_s = Room("office", RoomSettings(**OFFICE | settings)), views, 0.0

    def show(self, *counts, seconds=0.25):
        for _ in range(round(seconds * 4)):
            self.time_s += 0.25
            sightings = {
                str(n): Sighting(*pair) for n, pair in enumerate(zip(counts, self.views, strict=True))
            }
            self.room.update(sightings, self.time_s)
        return self.room.state

    def walk(self, start, end):
        steps = round(4 * np.hypot(*np.subtract(end, start))) + 1
        for place in np.linspace(start, end, steps).tolist():
            self.show(seeing(place, speed_m_s=1.0))
        return self.room.state


def zone_counts(state):
    return {name: zone.count for name, zone in state.zones.items()}


def test_people_are_counted_by_room_and_zone_but_not_outside_or_where_ignored():
    state = Office().show(seeing((2, 4), (4.5, 5.2), (3, 1), (5.5, 0.5), (3, 6.5), (6.1, 0.5)))
    assert (state.count, state.over_capacity, zone_counts(state)) == (3, True, {"left": 1, "right": 1})
    assert [(person.x_m, person.y_m) for person in state.people] == [(2, 4), (4.5, 4.9), (3, 1)]


def test_someone_on_a_shared_border_is_in_one_zone():
    state = Office().show(seeing((3, 3)))
    assert (sum(zone_counts(state).values()), state.over_capacity) == (1, False)


def test_someone_seen_by_two_sensors_counts_once_and_keeps_their_id():
    office = Office((SOUTH, NORTH))
    first = office.show(seeing((2, 2.5)), seeing(), seconds=5)
    both = office.show(seeing((2, 2.5)), seeing((2.4, 2.7)))
    handed_over = office.show(seeing(), seeing((2.4, 2.7)))
    assert [[person.id for person in state.people] for state in (first, both, handed_over)] == [[1]] * 3
    assert office.show(seeing((2, 2.5), (3, 4.7)), seeing((2.4, 2.7), (3, 0.3)), seconds=5).count == 3


def test_a_trace_that_one_sensor_keeps_of_someone_who_walked_on_is_not_counted():
    office, trace = Office((SOUTH, NORTH)), seeing((3, 2.5), speed_m_s=0)
    office.show(seeing((3, 2.5)), seeing((3, 2.5)), seconds=20)
    for place in np.linspace((3, 2.5), (0.1, 3.5), 13).tolist():
        state = office.show(trace, seeing(place, speed_m_s=1))
        assert [person.id for person in state.people] == [1]
    state = office.show(trace, seeing(), seconds=30)
    assert (state.count, state.left["main"]) == (0, 1)
    assert office.show(seeing((3, 2.5)), seeing(), seconds=11).count == 1, "detected after all"


@pytest.mark.parametrize(("settled_s", "others"), [(1, []), (10, [(4.5, 2.5)])])
def test_a_still_person_who_is_hidden_from_one_sensor_counts(settled_s, others):
    office = Office((SOUTH, NORTH))
    office.show(seeing((2, 2.5), *others), seeing(*others), seconds=settled_s)
    state = office.show(seeing((2, 2.5), *others, speed_m_s=0), seeing(*others), seconds=120)
    assert state.count == 1 + len(others)


def test_a_ghost_that_fades_is_overruled_only_where_the_other_sensor_looks():
    for ghost, count in ((2, 2.5), 1), ((0.5, 4.8), 2):
        office = Office((SOUTH, NORTH))
        assert office.show(seeing((4.5, 2.5), ghost), seeing((4.5, 2.5))).count == 2
        assert office.show(seeing((4.5, 2.5), ghost, speed_m_s=0), seeing((4.5, 2.5))).count == count


def test_a_dead_sensor_makes_the_count_partial_and_never_empty():
    office = Office(
        (SOUTH, NORTH), zones={"near": [[2, 2], [4, 2], [4, 3], [2, 3]], "corner": [[0, 0], [1, 0], [0, 1]]}
    )
    assert zone_counts(office.show(seeing(), seeing())) == {"near": 0, "corner": 0}
    state = office.show(seeing((3, 2.5)), DEAD)
    assert (state.count, state.partial, zone_counts(state)) == (1, True, {"near": 1, "corner": None})
    state = office.show(seeing(), DEAD)
    assert (state.count, state.occupied, state.partial, state.reason) == (None, None, True, "partial")
    state = office.show(DEAD, DEAD)
    assert (state.count, state.reason, zone_counts(state)) == (None, "stale", {"near": None, "corner": None})


def test_what_no_sensor_watches_is_unknown():
    gated = SensorSetup([(1.5, 9)], {"x_m": 3}).expected_view()
    state = Office([FieldOfView(gated.mount, gated.ranges_m, True)]).show(seeing())
    assert (state.count, zone_counts(state)) == (0, {"left": None, "right": None})
    looking_away = FieldOfView(Mount(x_m=3, facing_deg=180), ((0, 8),), True)
    assert Office([looking_away]).show(seeing()).reason == "out_of_view"
    assert Office([]).show().reason == "no_sensor"


@pytest.mark.parametrize("people", [None, (Person(1, None, None, 2, 0), Person(2, None, None, 3, 0))])
def test_a_sensor_that_does_not_locate_gives_a_count_and_no_zones(people):
    blind, two = FieldOfView(SOUTH.mount, SOUTH.ranges_m, False), Count(2, 0.9, people=people)
    state = Office([blind]).show(two)
    assert (state.count, state.people, state.at_least) == (2, None, False)
    assert zone_counts(state) == {"left": None, "right": None}
    state = Office([blind, NORTH]).show(two, seeing((2, 3)))
    assert (state.count, state.people, state.at_least) == (2, None, True)


@pytest.mark.parametrize(("hold_s", "held"), [(0, False), (10, True)])
def test_hold_keeps_occupied_on(hold_s, held):
    office = Office(hold_s=hold_s)
    office.show(seeing((2, 4)))
    state = office.show(seeing(), seconds=9)
    assert (state.count, state.occupied, state.zones["left"].occupied) == (0, held, held)
    assert not state.zones["right"].occupied
    assert office.show(seeing(), seconds=1.5).occupied is False


def test_doors_count_each_way():
    office = Office()
    office.show(seeing(), seconds=5)
    office.walk((0.7, 3.5), (3, 3.5))
    assert office.walk((3, 3.5), (6.5, 3.5)).count == 0
    state = office.show(seeing(), seconds=5)
    assert (state.count, state.entered, state.left) == (0, {"main": 1, "back": 0}, {"main": 0, "back": 1})
    office.walk((6.2, 3.5), (0.2, 3.5))
    state = office.show(seeing(), seconds=5)
    assert (state.entered, state.left) == ({"main": 1, "back": 1}, {"main": 1, "back": 1})


def test_crossings_that_were_not_seen_are_booked_once():
    def totals(state):
        return sum(state.entered.values()), sum(state.left.values())

    office = Office()
    office.show(seeing(), seconds=10)
    assert totals(office.show(seeing((3, 2)), seconds=10)) == (0, 0), "a fan"
    office.show(seeing(), seconds=1)
    assert office.walk((2.5, 3.5), (3, 1.5)).entered == {"main": 1, "back": 0}
    office.show(seeing(), seconds=30)
    assert totals(office.walk((3, 1.5), (3, 3))) == (1, 0), "lost and found again"
    assert totals(office.show(seeing(), seconds=61)) == (1, 1)


def test_a_sensor_that_starts_or_fails_moves_nobody_through_a_door():
    office = Office()
    for count in (seeing((0.6, 3.5)), DEAD, seeing((0.6, 3.5))):
        state = office.show(count, seconds=10)
    assert (state.count, sum(state.entered.values()), sum(state.left.values())) == (1, 0, 0)


def test_those_who_leave_while_the_sensor_is_dead_are_booked_when_it_is_back():
    office = Office()
    office.show(seeing(), seconds=10)
    office.walk((0.2, 3.5), (2, 3.5))
    assert office.show(DEAD, seconds=120).left["main"] == 0
    state = office.show(seeing(), seconds=61)
    assert (state.entered["main"], state.left["main"]) == (1, 1)


def test_a_track_that_is_held_in_the_doorway_has_left_until_it_walks_in():
    office = Office()
    office.show(seeing(), seconds=10)
    office.walk((0.2, 3.5), (2, 3.5))
    office.walk((2, 3.5), (0.3, 3.5))
    state = office.show(seeing((0.3, 3.5), speed_m_s=0), seconds=30)
    assert (state.count, state.entered["main"], state.left["main"]) == (0, 1, 1)
    state = office.walk((0.3, 3.5), (2, 3.5))
    assert (state.count, state.entered["main"], state.left["main"]) == (1, 2, 1)


@pytest.mark.parametrize("x_m", [0.4, 0.7])
def test_someone_who_settles_by_the_door_stays(x_m):
    office = Office()
    office.walk((3, 3.5), (x_m, 3.5))
    office.show(seeing((x_m, 3.5)), seconds=10)
    assert office.show(seeing((x_m, 3.5), speed_m_s=0), seconds=120).count == 1


def test_someone_who_sways_in_the_doorway_crosses_once():
    office = Office()
    office.show(seeing(), seconds=5)
    office.walk((0, 3.5), (2, 3.5))
    office.walk((2, 3.5), (0, 3.5))
    for x_m in (0.08, -0.08) * 10:
        state = office.show(seeing((x_m, 3.5)))
    assert (state.entered["main"], state.left["main"]) == (1, 0)


def test_people_placed_by_a_sensors_own_mount_move_to_the_servers():
    moved = remounted(Person(1, 1, 2, 2.2, 0), Mount(), Mount(x_m=0, y_m=3, facing_deg=90))
    assert (moved.x_m, moved.y_m) == (2, 2)
