"""What the outputs may know of a running site, and ask of it. The server provides it."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from edge.clips import FrameLog, StoredLabel
from edge.counting import UNKNOWN_REASONS
from edge.outputs.result import Result
from edge.radar.mount import FieldOfView
from edge.rooms.settings import RoomPlan, RoomSettings
from edge.rooms.state import RoomState
from edge.runtime import ModelStore
from edge.runtime.card import ModelCard
from edge.stream.messages import MapsMessage

DROP_REASONS = ("source", "capture", "overload", "refused")


@dataclass(slots=True)
class FrameTotals:
    """One sensor's frames since serve started. A frame between steps is tallied with the next step."""

    received: int = 0
    counted: int = 0
    dropped: dict[str, int] = field(default_factory=lambda: dict.fromkeys(DROP_REASONS, 0))
    unknown: dict[str, int] = field(default_factory=lambda: dict.fromkeys(UNKNOWN_REASONS, 0))
    damaged_packets: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class ModelInUse:
    """`refused` means that a newer version was deployed in `store` but cannot be used; `refusal` says why.

    A model that is kept on its sensor has only the first three fields.
    """

    identity: str
    provider: str
    refused: bool
    card: ModelCard | None = None
    folder: Path | None = None
    refusal: str | None = None
    store: ModelStore | None = None


@dataclass(frozen=True, slots=True)
class SensorState:
    result: Result
    model: ModelInUse
    totals: FrameTotals
    heard_utc_s: float | None
    skew_s: float
    view: FieldOfView

    @property
    def counts_locally(self) -> bool:
        return self.model.card is None


@dataclass(frozen=True, slots=True)
class RoomLayout:
    """A room's settings with what was drawn laid over, and the names of its sensors."""

    settings: RoomSettings
    sensors: list[str]


class SiteView(Protocol):
    """The running site's sensors, rooms, models and log. Any thread may call it."""

    @property
    def frame_log(self) -> FrameLog | None: ...

    def need_log(self) -> FrameLog: ...

    def has_sensor(self, name: str) -> bool: ...

    def results(self) -> list[Result]: ...

    def sensors(self) -> list[SensorState]: ...

    def room_states(self) -> list[RoomState]: ...

    def room_layouts(self) -> dict[str, RoomLayout]: ...

    def draw(self, room: str, plan: RoomPlan, revision: str) -> None: ...

    def default_model(self) -> ModelInUse: ...

    def stores(self) -> list[ModelStore]: ...

    def maps(self, name: str, max_side: int = 128) -> tuple[MapsMessage, bytes] | None: ...

    def correct(self, name: str, count: int) -> StoredLabel: ...
