import math
import re
from pathlib import Path
from typing import Annotated, Literal

import typer

from edge.cli import options
from edge.errors import RadarEdgeError

commands = typer.Typer()

_TIME = r"([0-9]+(?:\.[0-9]+)?)"


@commands.command(rich_help_panel="Recordings")
def simulate(
    out: Annotated[Path, typer.Option(help="NAME.mcap for one recording, or a folder for a labelled set.")],
    seconds: Annotated[float, typer.Option(help="Of each scene.")] = 30,
    people: Annotated[
        list[str] | None,
        typer.Option(
            help="A count, or TIME:COUNT pairs such as 0:1,10:2. Given again, scenes take turns.",
            show_default="coming and going",
        ),
    ] = None,
    scenes: Annotated[
        int | None,
        typer.Option(min=1, max=100_000, help="In a set.", show_default="one for each --people, or 9"),
    ] = None,
    activity: Annotated[
        Literal["walking", "mixed", "breathing"] | None,
        typer.Option(help="What people do.", show_default="varies"),
    ] = None,
    room: Annotated[
        int | None, typer.Option(min=0, help="Keep to this room.", show_default="a new one for each scene")
    ] = None,
    fault: Annotated[
        list[str] | None, typer.Option(help="KIND, or KIND:START-END in seconds, such as covered:10-20.")
    ] = None,
    profile: Annotated[
        Path | None, typer.Option(help="A board config.", show_default="firmware_cfg/bgt60tr13c_room.json")
    ] = None,
    points: Annotated[
        bool, typer.Option("--points", help="Give point clouds, as a bare TI board does, in place of chirps.")
    ] = False,
    seed: Annotated[int, typer.Option(min=0, max=10**6, help="The same seed gives the same frames.")] = 0,
    force: options.Force = False,
) -> None:
    """Write simulated rooms as recordings, with their true counts."""
    from edge.files import refuse_inputs_as_outputs
    from edge.radar import PointProfile
    from edge.radar.bgt60 import REFERENCE_PROFILE
    from edge.recordings import read_profile
    from edge.recordings.mcap.format import later_parts
    from edge.recordings.points.config import WALL_CONFIG, read_point_config
    from edge.simulation import MIXED, ONLY_BREATHING, WALKING, Fault, random_site, simulate_room
    from edge.simulation.points.room import mounted_as, simulate_points
    from edge.simulation.saving import Room, save_scene, save_set

    single = out.suffix.lower() == ".mcap"
    plans = [_schedule(text) for text in people or []]
    scenes = scenes or len(plans) or (1 if single else 9)
    if single and max(scenes, len(plans)) > 1:
        raise RadarEdgeError(f"{out} can hold only one scene. For several, give --out a folder.")
    refuse_inputs_as_outputs(
        [out, *([out.with_suffix(".labels.csv"), *later_parts(out)] if single else [])], [profile]
    )
    habits = {"walking": WALKING, "mixed": MIXED, "breathing": ONLY_BREATHING}.get(activity or "")
    faults = [Fault(*_fault(text)) for text in fault or []]
    if points and faults:
        raise RadarEdgeError("--fault describes faults of chirps. Leave it out, or leave out --points.")

    def scene(index: int) -> Room:
        # The shift keeps sets with different seeds from sharing a scene.
        own_seed, plan = seed + (index << 20), plans[index % len(plans)] if plans else None
        site = None if room is None else random_site(sensor, room)
        if isinstance(sensor, PointProfile):
            return simulate_points(
                sensor, seconds, own_seed, plan, site=site and mounted_as(site, sensor), habits=habits
            )
        return simulate_room(sensor, seconds, own_seed, plan, site=site, habits=habits, faults=faults)

    chirps = REFERENCE_PROFILE if points or not profile else read_profile(profile)
    sensor = read_point_config(profile or WALL_CONFIG).profile if points else chirps
    rooms = [scene(index) for index in range(scenes)]
    labels = save_scene(rooms[0], out, force) if single else save_set(rooms, out, force)
    typer.echo(f"{out}: {scenes} × {seconds:g} s, {sensor.describe()}. True counts are in {labels}.")


def _schedule(text: str) -> list[tuple[float, int]]:
    entries = [
        re.fullmatch(rf"(?:{_TIME}:)?([0-9]{{1,9}})", part) for part in text.replace(" ", "").split(",")
    ]
    if not all(entries):
        raise RadarEdgeError(
            f"--people is {text!r}. Give a count, or TIME:COUNT pairs such as 0:1,10:2,25:0."
        )
    return [(float(entry[1] or 0), int(entry[2])) for entry in entries if entry]


def _fault(text: str) -> tuple[str, float, float]:
    if not (match := re.fullmatch(rf"(\w+)(?::{_TIME}-{_TIME})?", text.lower())):
        raise RadarEdgeError(f"--fault is {text!r}. Give KIND, or KIND:START-END such as covered:10-20.")
    return match[1], float(match[2] or 0), float(match[3] or math.inf)
