import logging
import math
import time
from pathlib import Path
from typing import Annotated

import typer

from edge.cli import options
from edge.config.site_folders import site_folders
from edge.errors import RadarEdgeError

commands = typer.Typer()
logger = logging.getLogger(__name__)


_SHORTEST_S = 0.25
_TIME = "2027-01-31 14:05, with or without an offset; 14:05 for today; now; -10m or +5m from now."
Start = Annotated[str | None, typer.Option("--from", help=f"Such as {_TIME}")]
End = Annotated[str | None, typer.Option("--to", help="Likewise.", show_default="now")]
Zone = Annotated[
    str | None,
    typer.Option(help="For times without an offset: UTC, Europe/Berlin.", show_default="the site's"),
]


@commands.command(rich_help_panel="Models")
def label(
    table: Annotated[
        Path | None, typer.Argument(metavar="[CSV]", help="A spreadsheet's spans or a door counter's log.")
    ] = None,
    sensor: Annotated[str | None, typer.Option(help="The sensor's name.")] = None,
    count: Annotated[int | None, typer.Option(min=0, help="How many people were there.")] = None,
    start: Start = None,
    end: End = None,
    timezone: Zone = None,
    date_order: options.Order = None,
    undo: Annotated[
        list[str] | None, typer.Option(help="Undo a label by its number, or `last` for the latest addition.")
    ] = None,
    show: Annotated[bool, typer.Option("--list", help="List the labels as CSV.")] = False,
    config: options.OptionalConfig = None,
    log: options.Log = None,
) -> None:
    """Say how many people a sensor really had, from when to when."""
    from edge.clips import SensorLabel
    from edge.clips.labelling import actions
    from edge.clips.labelling.table import read_spans
    from edge.times import TimeReader, zone_named

    typed = sensor is not None and count is not None and start is not None
    if [table is not None, bool(start or end), bool(undo), show].count(True) != 1 or (
        (start or end) and not typed
    ):
        raise RadarEdgeError("Give one of: --sensor with --count and --from; a CSV file; --undo; --list.")
    site = site_folders(config, log)
    folder = site.need_log()
    if show:
        return typer.echo(actions.listing(folder, sensor), nl=False)
    if undo:
        return typer.echo(actions.undo(folder, undo))
    times = TimeReader(zone_named(timezone or site.timezone), date_order)
    known = actions.known_sensors(folder, site.sensors)
    if table:
        spans = read_spans(table, times, sensor, count, known)
    else:
        assert sensor is not None and count is not None and start is not None
        start_utc_s, end_utc_s = times.typed(start, "--from"), times.typed(end or "now", "--to")
        # `--from now` alone would hold no frame, yet cancel any label that it contradicts.
        if 0 <= end_utc_s - start_utc_s < _SHORTEST_S:
            raise RadarEdgeError("This span ends as it starts. Give a later --to, such as +5m.")
        spans = [SensorLabel(sensor, count, start_utc_s, end_utc_s)]
    summary, problems = actions.add(folder, spans, table.name if table else "command line", known)
    typer.echo(summary)
    for problem in problems:
        logger.warning("warning: %s", problem)
    return None


@commands.command(rich_help_panel="Models")
def erase(
    sensor: Annotated[str | None, typer.Option(help="Only this sensor.", show_default="all")] = None,
    room: Annotated[str | None, typer.Option(help="Only this room's history, and no clips.")] = None,
    start: Start = None,
    end: End = None,
    timezone: Zone = None,
    date_order: options.Order = None,
    force: Annotated[
        bool, typer.Option("--force", help="Erase; without it, only say what would go.")
    ] = False,
    config: options.OptionalConfig = None,
    log: options.Log = None,
) -> None:
    """Delete the logged clips, the labels and the room history of a sensor or a period, for good."""
    from edge.clips.labelling import actions
    from edge.outputs.history.erasing import history_to_erase
    from edge.times import TimeReader, zone_named

    if any(text is not None and not text.strip() for text in (sensor, room, start, end)):
        raise RadarEdgeError("--sensor, --room, --from or --to is empty. Give it a value, or leave it out.")
    if not (sensor or room or start or end) or (sensor and room):
        raise RadarEdgeError("Say what to erase: --sensor or --room, a period with --from and --to, or both.")
    site = site_folders(config, log)
    times = TimeReader(zone_named(timezone or site.timezone), date_order)
    period = times.typed(start, "--from") if start else 0.0, times.typed(end, "--to") if end else math.inf
    if not period[0] < min(period[1], time.time()):
        raise RadarEdgeError("The period must start in the past, and end after it starts. Check both times.")
    history, rooms = history_to_erase(site.file, sensor, room) if site.file else (None, [])
    if history and rooms:
        what = f"the history of {', '.join(rooms)}, for every hour that the period touches"
        for name in rooms if force else ():
            history.erase(name, *period)
        typer.echo(f"Erased {what}." if force else f"This would erase {what}.")
    elif room:
        raise RadarEdgeError("Which site's history? Pass -c with its file.")
    if not rooms or (not room and site.log and site.log.is_dir()):
        typer.echo(actions.erase(site.need_log(), sensor, *period, force))
    elif not force:
        raise RadarEdgeError("Pass --force to go ahead.")
