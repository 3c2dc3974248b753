"""What was drawn on the page, in a file of its own: site.yaml keeps its comments and may be read-only."""

import hashlib
import logging
import threading
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec
from pydantic import ValidationError

from edge.errors import RadarEdgeError
from edge.files import write_file
from edge.rooms.settings import RoomPlan, RoomSettings

log = logging.getLogger(__name__)

VERSION = 1
FILE_NAME = "drawings.json"


class _Drawn(msgspec.Struct):
    """One key of a room's plan. It holds for as long as site.yaml still says what it `replaces`."""

    value: Any
    replaces: Any


class _File(msgspec.Struct):
    version: int
    rooms: dict[str, dict[str, _Drawn]] = {}


class Drawings:
    """The room plans that were drawn on the page. Any thread may use it."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / FILE_NAME
        self._lock = threading.Lock()
        self._rooms = self._read()

    def over(self, written: Mapping[str, RoomSettings]) -> dict[str, RoomSettings]:
        """The rooms as site.yaml has them, with the drawings laid over."""
        return {name: self._over_room(name, settings) for name, settings in written.items()}

    def save(self, name: str, written: RoomSettings, plan: RoomPlan, revision: str) -> None:
        """`revision` is that of the plan that the editor began from. Saving the same twice is no conflict."""
        with self._lock:
            if revision_of(self._over_room(name, written)) not in (revision, revision_of(plan)):
                raise RadarEdgeError(
                    f"Somebody changed the plan of {name} since you opened it. Load it again, and redraw."
                )
            old = plan_of(written)
            drawn = {key: _Drawn(new, old[key]) for key, new in plan_of(plan).items() if new != old[key]}
            rooms = self._rooms | {name: drawn}
            self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            write_file(self.path, msgspec.json.encode(_File(VERSION, rooms)))
            self._rooms = rooms

    def _over_room(self, name: str, written: RoomSettings) -> RoomSettings:
        if not (drawn := self._rooms.get(name)):
            return written
        plan = plan_of(written)
        values = {key: each.value for key, each in drawn.items() if each.replaces == plan.get(key)}
        try:
            return RoomSettings.model_validate(written.model_dump() | values)
        except ValidationError as error:
            log.warning(
                "The drawing of %s no longer fits the site's file, and is not used. %s",
                name,
                describe_problem(error),
            )
            return written

    def _read(self) -> dict[str, dict[str, _Drawn]]:
        if not self.path.exists():
            return {}
        try:
            stored = msgspec.json.decode(self.path.read_bytes(), type=_File)
        except ValueError as error:
            raise RadarEdgeError(
                f"{self.path} is damaged: {error}. Restore it, or delete it to go back to the site's file."
            ) from error
        if stored.version != VERSION:
            raise RadarEdgeError(f"{self.path} is from a newer release. Upgrade radaredge.")
        return stored.rooms


def plan_of(room: RoomPlan) -> dict[str, Any]:
    return room.model_dump(mode="json", include=set(RoomPlan.model_fields))


def revision_of(room: RoomPlan) -> str:
    return hashlib.sha256(msgspec.json.encode(plan_of(room), order="sorted")).hexdigest()[:16]


def describe_problem(error: ValidationError) -> str:
    problem = error.errors()[0]
    return f"{'.'.join(map(str, problem['loc']))}: {problem['msg'].removeprefix('Value error, ')}"
