"""One sensor's way from steps to people: evidence, the detector's map, detections, tracks."""

from collections import deque

from edge.counting.details import DetectorDetails
from edge.counting.evidence.from_points import PointEvidence
from edge.counting.evidence.from_rdis import RdiEvidence
from edge.counting.evidence.grid import GridMap, Snapshot
from edge.counting.evidence.history import DetectorInput
from edge.counting.result import WARMING_UP, Count, Person
from edge.counting.tracking.detections import detect
from edge.counting.tracking.floor import Floor, elevation_near
from edge.counting.tracking.track import Track
from edge.counting.tracking.tracker import Tracker
from edge.counting.tracking.trunks import centre_on_points
from edge.radar import Step

Evidence = RdiEvidence | PointEvidence


class Locator:
    """Several steps may be observed before their maps come back, in the same order."""

    def __init__(self, evidence: Evidence, floor: Floor) -> None:
        self.evidence, self.floor, self.tracker = evidence, floor, Tracker()
        self._newest_first: deque[Snapshot] = deque(maxlen=evidence.recipe.history_steps)
        self._awaiting_maps: deque[Snapshot] = deque()

    def observe(self, step: Step, steps: int) -> DetectorInput:
        """The detector's input, once it has taken in a step that stands for `steps` steps."""
        evidence, history = self.evidence, self._newest_first
        snapshot = evidence.snapshot(step)  # type: ignore[arg-type]  # of the kind that the profile gives
        history.extendleft([snapshot.for_history()] * steps)
        self._awaiting_maps.append(snapshot)
        windows = evidence.recipe.windows(list(history))
        return evidence.recipe.detector_input(windows, len(history), evidence.watched, evidence.resolution)

    def conclude(self, people_map: GridMap, steps: int, details: DetectorDetails) -> Count:
        tracker, snapshot = self.tracker, self._awaiting_maps.popleft()
        elevation = snapshot.elevation
        detections = detect(people_map * self.evidence.watched)
        if self.evidence.has_angle and self.floor.bounds:
            detections = [
                each for each in detections if self.floor.contains(each, elevation_near(each, elevation))
            ]
        if details.room:
            detections = details.room.corrected(detections)
        tracker.known_doors = details.room.doors if details.room else ()
        tracker.update(detections, details.tracker, steps * details.step_s)
        for track in tracker.tracks:
            track.note_elevation(elevation_near(track, elevation))
        counted = sorted(tracker.counted, key=lambda track: track.id)
        if snapshot.places is not None:
            centre_on_points(counted, snapshot.places)
        people = tuple(filter(self.floor.counts, map(self._person, counted)))
        if not people and tracker.age_s <= details.tracker.settle_s:
            return Count(None, 0.0, WARMING_UP)
        return Count(len(people), round(tracker.confidence(details.tracker), 3), people=people)

    def _person(self, track: Track) -> Person:
        range_m, speed_m_s = round(track.range_m, 3), round(track.speed_m_s, 3)
        if not self.evidence.has_angle:
            return Person(track.id, None, None, range_m, speed_m_s)
        x_m, y_m = self.floor.place_m(track.trunk, track.elevation)
        return Person(track.id, round(x_m, 3), round(y_m, 3), range_m, speed_m_s)
