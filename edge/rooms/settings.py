"""A room's part of site.yaml. It loads shapely only when there is a room to check."""

import math
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo, field_validator

from edge.names import name_key
from edge.section import Section
from edge.stream.messages import MAX_NAME_CHARACTERS, NAME_PATTERN

MAX_CORNERS = 64
MAX_PARTS = 32
_LONGEST_SIDE_M = 200.0
_SMALLEST_AREA_M2 = 0.01
_NARROWEST_DOOR_M = 0.2
_DOOR_OFF_OUTLINE_M = 0.3

Corner = tuple[float, float]
Corners = tuple[Corner, ...]


def _pair(value: object) -> object:
    if not isinstance(value, list | tuple) or len(value) != 2:
        raise ValueError("Write each point as [x, y] in metres, with a decimal point: [1.5, 0].")
    return value


def _polygon(corners: Corners) -> Corners:
    import shapely

    if len(corners) > 1 and corners[0] == corners[-1]:
        corners = corners[:-1]
    if not 3 <= len(corners) <= MAX_CORNERS:
        raise ValueError(f"It has {len(corners)} corners. Give 3 to {MAX_CORNERS}; a rectangle needs all 4.")
    if (side_m := max(max(axis) - min(axis) for axis in zip(*corners, strict=True))) > _LONGEST_SIDE_M:
        raise ValueError(f"It is {side_m:g} m across, and the limit is {_LONGEST_SIDE_M:g}. Write metres.")
    polygon = shapely.Polygon(corners)
    if polygon.convex_hull.area < _SMALLEST_AREA_M2:
        raise ValueError("It encloses no floor. Check its corners, which are in metres.")
    if not polygon.is_valid:
        raise ValueError("Its sides cross or touch. List the corners in the order that you would walk them.")
    return corners


def _door(ends: Corners) -> Corners:
    if len(ends) != 2 or math.dist(*ends) < _NARROWEST_DOOR_M:
        raise ValueError(f"Write a door as its two ends, at least {_NARROWEST_DOOR_M} m apart.")
    return ends


def distinct_names(named: dict[str, Any]) -> dict[str, Any]:
    seen: dict[str, str] = {}
    for name in named:
        if (other := seen.setdefault(name_key(name), name)) != name:
            raise ValueError(f"{other!r} and {name!r} look alike. Rename one.")
    return named


_Coordinate = Annotated[float, Field(ge=-1e4, le=1e4)]
_Points = tuple[Annotated[tuple[_Coordinate, _Coordinate], BeforeValidator(_pair)], ...]
Name = Annotated[str, Field(max_length=MAX_NAME_CHARACTERS, pattern=NAME_PATTERN)]
Polygon = Annotated[_Points, AfterValidator(_polygon)]
Door = Annotated[_Points, AfterValidator(_door)]


class RoomPlan(Section):
    """What can be drawn of a room."""

    outline_m: Polygon
    zones: Annotated[dict[Name, Polygon], AfterValidator(distinct_names)] = Field({}, max_length=MAX_PARTS)
    ignore: dict[Name, Polygon] = Field({}, max_length=MAX_PARTS)
    doors: Annotated[dict[Name, Door], AfterValidator(distinct_names)] = Field({}, max_length=MAX_PARTS)

    @field_validator("zones", "ignore")
    @classmethod
    def _lie_in_the_room(cls, areas: dict[str, Corners], info: ValidationInfo) -> dict[str, Corners]:
        import shapely

        if "outline_m" not in info.data:
            return areas
        outline = shapely.Polygon(info.data["outline_m"])
        polygons = {name: shapely.Polygon(corners) for name, corners in areas.items()}
        if info.field_name == "ignore":
            if outline.difference(shapely.union_all(list(polygons.values()))).area < _SMALLEST_AREA_M2:
                raise ValueError("The ignored areas cover the whole room. Make them smaller.")
            return areas
        for name, polygon in polygons.items():
            if polygon.intersection(outline).area < _SMALLEST_AREA_M2 / 2:
                raise ValueError(f"{name!r} lies outside outline_m. Both are in the room's axes.")
        return areas

    @field_validator("doors")
    @classmethod
    def _lie_on_the_outline(cls, doors: dict[str, Corners], info: ValidationInfo) -> dict[str, Corners]:
        import shapely

        if "outline_m" not in info.data:
            return doors
        walls = shapely.LinearRing(info.data["outline_m"])
        for name, ends in doors.items():
            along = shapely.LineString(ends).interpolate([0, 0.5, 1], normalized=True)
            if (off_m := walls.distance(along).max()) > _DOOR_OFF_OUTLINE_M:
                raise ValueError(f"{name!r} is {off_m:.2g} m off outline_m. Put both its ends on one wall.")
        return doors


class RoomSettings(RoomPlan):
    capacity: int | None = Field(None, ge=0, le=100_000)
    hold_s: float = Field(0, ge=0, le=86_400)
