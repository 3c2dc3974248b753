import time
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from edge.cli import options
from edge.errors import RadarEdgeError

if TYPE_CHECKING:
    from edge.times import TimeReader

commands = typer.Typer()


@commands.command(rich_help_panel="Service")
def report(
    config: options.Config = options.DEFAULT_CONFIG,
    start: Annotated[
        str | None,
        typer.Option("--from", help="A day, a time such as 2027-01-31 14:05, or -2h.", show_default="7 days"),
    ] = None,
    end: Annotated[
        str | None, typer.Option("--to", help="Likewise. A day is included whole.", show_default="now")
    ] = None,
    room: Annotated[str | None, typer.Option(help="Only this room, also by weekday and hour.")] = None,
    csv: Annotated[Path | None, typer.Option(help="Also write a row for each room, zone and step.")] = None,
    step: Annotated[
        Literal["5min", "hour", "day", "week", "month"] | None,
        typer.Option(case_sensitive=False, help="Of the rows.", show_default="by the period"),
    ] = None,
    json: Annotated[bool, typer.Option("--json", help="Print what the page's API gives.")] = False,
    date_order: options.Order = None,
    force: options.Force = False,
) -> None:
    """Say how the rooms and zones were used, in the site's time zone."""
    import msgspec

    from edge.config.drawings import Drawings
    from edge.config.site import load_site, rooms_folder_of
    from edge.files import atomic_file, check_outputs
    from edge.names import name_key
    from edge.outputs.history.calendar import day_of, midnight_utc_s
    from edge.outputs.history.report import Report
    from edge.outputs.history.store import HistoryStore
    from edge.outputs.history.tables import csv_parts, describe
    from edge.times import TimeReader, zone_named

    site = load_site(config)
    folder, zone = rooms_folder_of(site, config), zone_named(site.timezone)
    store = HistoryStore(folder)
    if not store.path.exists():
        raise RadarEdgeError(f"There is no history in {folder}. `serve` keeps one once {config} has `rooms`.")
    if room is not None:
        known = sorted({*site.rooms, *store.rooms()})
        if not (alike := [name for name in known if name_key(name) == name_key(room)]):
            raise RadarEdgeError(f"There is no room named {room!r}, only {', '.join(known)}.")
        room = room if room in alike else alike[0]
    times = TimeReader(zone, date_order)
    end_utc_s = _utc_s(times, end, "--to", days_on=1) if end else time.time()
    week_ago_utc_s = midnight_utc_s(day_of(end_utc_s - 1, zone) - timedelta(6), zone)
    period = _utc_s(times, start, "--from", days_on=0) if start else week_ago_utc_s, end_utc_s
    result = Report(store, Drawings(folder).over(site.rooms), zone, period, step, room)
    if csv:
        check_outputs([csv], force, [config, folder])
        with atomic_file(csv) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
            file.writelines(csv_parts(result))
    typer.echo(msgspec.json.encode(result.as_json()) if json else describe(result))


def _utc_s(times: "TimeReader", text: str, where: str, days_on: int) -> float:
    """A date alone stands for the midnight that is `days_on` after its start."""
    from edge.outputs.history.calendar import day_of, midnight_utc_s
    from edge.times import DateAlone

    try:
        return times.typed(text, where)
    except DateAlone:
        day = day_of(times.utc_s(f"{text} 12:00", where), times.zone)
    return midnight_utc_s(day + timedelta(days_on), times.zone)
