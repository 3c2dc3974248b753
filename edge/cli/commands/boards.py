from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from edge.cli import options
from edge.cli.stopping import stop_on_signals
from edge.errors import RadarEdgeError

commands = typer.Typer()

BoardName = Literal["iwr6843", "iwr6843-uart", "awr1843", "awr1642", "bgt60tr13c", "bgt60tr13c-serial"]


@commands.command(rich_help_panel="Boards")
def doctor(config: options.Config = options.DEFAULT_CONFIG) -> None:
    """Check a site's boards, links, ports and models before it runs, and name each fix."""
    from edge.config.site import load_site
    from edge.server.doctor import examine

    failures, heading = 0, None
    for subject, finding in examine(load_site(config)):
        if subject != heading:
            typer.secho(heading := subject, bold=True)
        colour = {"ok": "green", "warn": "yellow", "fail": "red"}[finding.level]
        typer.echo(f"  {typer.style(f'{finding.level:4}', colour)}  {finding.name:16} {finding.detail}")
        failures += finding.level == "fail"
    if failures:
        raise RadarEdgeError(f"{failures} of the checks failed. Each names its fix above.")


@commands.command(rich_help_panel="Boards")
def record(
    out: Annotated[Path, typer.Option(help="The .mcap file to write.")],
    config: options.Config = options.DEFAULT_CONFIG,
    sensor: Annotated[str | None, typer.Option(help="Which sensor, if the site has several.")] = None,
    seconds: Annotated[float, typer.Option(min=0, max=1e7, help="How long; 0 runs until Ctrl-C.")] = 0,
    part_mb: Annotated[int, typer.Option(min=1, help="Begin a new file at this size.")] = 256,
    force: options.Force = False,
) -> None:
    """Store a sensor's frames, of chirps or of points, as MCAP."""
    stop = stop_on_signals()
    from edge.capture.record import record as record_source
    from edge.capture.sources import source_files, source_profile
    from edge.config.site import load_site
    from edge.files import refuse_inputs_as_outputs
    from edge.recordings import RecordingWriter
    from edge.recordings.mcap.format import later_parts

    sources = {name: found.source for name, found in load_site(config).sensors.items() if found.source}
    if not sources:
        raise RadarEdgeError(f"{config} has no sensor with a source. Add one under `sensors`.")
    chosen = [source for name, source in sources.items() if sensor in (None, name)]
    if len(chosen) != 1:
        raise RadarEdgeError(f"{config} has sources for {', '.join(sources)}. Name one with --sensor.")
    refuse_inputs_as_outputs([out, *later_parts(out)], [config], *map(source_files, sources.values()))
    with RecordingWriter(out, source_profile(chosen[0]), part_bytes=part_mb * 2**20, force=force) as writer:
        lost = record_source(chosen[0], writer, seconds or None, stop)
    if not writer.frames:
        raise RadarEdgeError("Stopped before the first frame, so nothing was written. Run radaredge doctor.")
    parts = f" in {len(writer.files)} files" if len(writer.files) > 1 else ""
    typer.echo(f"{out}: {writer.frames} frames{parts}, {lost} lost")


@commands.command(rich_help_panel="Boards")
def emulate(
    board: Annotated[BoardName, typer.Argument(case_sensitive=False)],
    site: Annotated[
        Path | None, typer.Option(help="Write the site file here.", show_default="stdout")
    ] = None,
    recording: Annotated[Path | None, typer.Option(help="Send this, over and over.")] = None,
    profile: Annotated[
        Path | None, typer.Option(help="The board config.", show_default="the room or wall profile")
    ] = None,
    people: Annotated[
        int | None, typer.Option(min=0, help="In the simulated room.", show_default="changing")
    ] = None,
    seed: Annotated[int, typer.Option(min=0, help="Picks the simulated room.")] = 0,
    loss: Annotated[float, typer.Option(min=0, max=1, help="Share of a DCA1000's packets to lose.")] = 0,
    force: options.Force = False,
) -> None:
    """Act as a board on this machine, fed by the simulator or a recording, until Ctrl-C."""
    stop = stop_on_signals()
    import yaml

    from edge.boards.emulated import create_emulator, feed_for, point_emulator
    from edge.boards.emulator import Emulator
    from edge.boards.ti.dca1000_card_emulator import Network
    from edge.files import check_outputs, write_file
    from edge.recordings.inputs import recording_files

    if recording and people is not None:
        raise RadarEdgeError("--people is for the simulated room. Leave it out, or leave out --recording.")
    check_outputs([site], force, recording_files([recording] if recording else [], profile))
    emulator: Emulator[Any]
    if board != "iwr6843-uart":
        source, config = feed_for(board, recording, profile, people, seed)
        emulator = create_emulator(board, source, config, Network(loss=loss))
    elif loss:
        raise RadarEdgeError("--loss is for a DCA1000's packets. Leave it out.")
    else:
        emulator, config = point_emulator(recording, profile, people, seed)
    with emulator:
        settings = emulator.settings(config.absolute()).model_dump(mode="json", exclude_none=True)
        text = yaml.safe_dump({"sensors": {board: {"source": settings}}}, sort_keys=False)
        if site:
            write_file(site, text.encode(), public=True)
        else:
            typer.echo(text)
        prefix = f"PYTHONPATH={emulator.folder} " if board == "bgt60tr13c" else ""
        typer.echo(f"Emulating {emulator.profile.describe()}. In another terminal:", err=True)
        typer.echo(f"  {prefix}radaredge run -c {site or 'SITE.yaml'}", err=True)
        while not emulator.failure and not stop.wait(0.25):
            pass
