import json
import sys
from typing import Annotated

import typer

from edge.cli import options
from edge.cli.stopping import stop_on_signals
from edge.errors import RadarEdgeError

commands = typer.Typer()


@commands.command(rich_help_panel="Service")
def demo(
    seconds: Annotated[float, typer.Option(min=0, help="How long to run; 0 runs until Ctrl-C.")] = 60,
    port: Annotated[int, typer.Option(min=1, max=65535, help="For the web page and metrics.")] = 8060,
) -> None:
    """Count a small simulated building through the real pipeline."""
    stop = stop_on_signals()
    from edge.replay.demo import run_demo

    run_demo(seconds, port, stop, typer.echo)


@commands.command(rich_help_panel="Service")
def run(config: options.Config = options.DEFAULT_CONFIG) -> None:
    """Capture and serve on one machine."""
    stop = stop_on_signals()
    from edge.server.run import run_site

    run_site(config, stop)


@commands.command(rich_help_panel="Service")
def serve(config: options.Config = options.DEFAULT_CONFIG) -> None:
    """Count the sensors that connect, and publish the counts."""
    stop = stop_on_signals()
    from edge.config.watcher import ConfigWatcher
    from edge.server.serve import Server

    with Server(ConfigWatcher(config)) as server:
        server.run(stop)


@commands.command(rich_help_panel="Service")
def capture(
    config: options.Config = options.DEFAULT_CONFIG,
    sensor: Annotated[
        str | None, typer.Option(help="Only this sensor.", show_default="all with a source")
    ] = None,
    supervised: Annotated[bool, typer.Option("--supervised", hidden=True)] = False,
) -> None:
    """Read sensors and stream their range-Doppler images to serve."""
    given_settings = sys.stdin.buffer.readline() if supervised else b""
    stop = stop_on_signals(or_end_of_stdin=supervised)
    from edge.capture.loop import capture as capture_one
    from edge.capture.supervisor import supervise
    from edge.config.site import SiteSettings
    from edge.config.watcher import ConfigWatcher

    if given_settings and sensor:
        capture_one(SiteSettings.model_validate(json.loads(given_settings)), sensor, stop)
        return
    watcher = ConfigWatcher(config)
    names = [name for name, settings in watcher.settings.sensors.items() if settings.source]
    if not names or (sensor is not None and sensor not in names):
        which = "any sensor" if sensor is None else repr(sensor)
        raise RadarEdgeError(f"{config} has no source for {which}. Add one under `sensors`.")
    if sensor is None and len(names) > 1:
        supervise(watcher, stop)
    else:
        capture_one(watcher.settings, sensor or names[0], stop)
