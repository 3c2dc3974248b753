import json
import logging
import os
from collections.abc import Collection
from pathlib import Path
from typing import Annotated

import typer

from edge.cli import options
from edge.config.site_folders import SiteFolders, site_folders
from edge.errors import RadarEdgeError

commands = typer.Typer(
    name="models",
    help="List, deploy and roll back a store's versions.",
    no_args_is_help=True,
    rich_help_panel="Models",
)
logger = logging.getLogger(__name__)


@commands.command("list")
def list_versions(
    as_json: Annotated[bool, typer.Option("--json", help="A JSON object a line.")] = False,
    config: options.OptionalConfig = None,
    store: options.Store = None,
) -> None:
    """Show each version, its scores and which sensors use it."""
    from edge.runtime import ModelStore

    root = site_folders(config, store=store).need_store()
    if not root.is_dir():
        raise RadarEdgeError(f"The store {root} does not exist. Check the path, or deploy a model to it.")
    versions = ModelStore(root).versions()
    for version in versions:
        card = version.card
        if as_json:
            facts = (
                {"model": card.identity, "created_utc": card.created_utc, "scores": card.scores}
                if card
                else {}
            )
            served = {
                "site_default": version.site_default,
                "sensors": version.sensors,
                "fault": version.fault,
            }
            typer.echo(json.dumps({"version": version.name, **facts, **served}))
            continue
        users = ", ".join(["the site"] * version.site_default + list(version.sensors))
        scores = [f"{name}={score:.3f}" for name, score in card.scores.items()] if card else []
        about = [card.identity, card.created_utc, *scores] if card else [f"refused: {version.fault}"]
        typer.echo("  ".join([version.name, *about, *[f"<- current for {users}"] * bool(users)]))
    if not versions:
        logger.info("The store is empty, so the shipped model serves.")


@commands.command()
def deploy(
    version: Annotated[str, typer.Argument(help="A version's name or number, or a model folder to add.")],
    sensor: Annotated[
        list[str] | None, typer.Option(help="Only for this sensor; may be repeated.", show_default="the site")
    ] = None,
    config: options.OptionalConfig = None,
    store: options.Store = None,
) -> None:
    """Make a version current. A running serve swaps to it between frames."""
    from edge.counting.details import TASK
    from edge.counting.model import load_counting_model
    from edge.runtime import ModelStore, model_folder, read_card

    site = site_folders(config, store=store)
    models, given = ModelStore(site.need_store()), Path(version)
    # Under `sudo -u`, the working folder may be closed to us, and `Path.is_dir` then raises.
    is_path = os.path.isdir(given) or len(given.parts) > 1  # noqa: PTH112
    folder = model_folder(given if is_path else models.find(version))
    if read_card(folder).task == TASK:
        load_counting_model(folder, "cpu")
    _check_sensors(site, sensor or [])
    is_new = not models.root.exists()
    name = models.deploy(models.add(folder) if is_path else version, sensor or ())
    typer.echo(f"{name} is current for {', '.join(sensor or ['the site'])}.")
    if is_new:
        logger.info("Made the store %s. It is served only where a site file's `model` names it.", models.root)
    if not sensor:
        _note_own_versions(models.own_models())


@commands.command()
def rollback(
    sensor: Annotated[str | None, typer.Option(help="Only this sensor.", show_default="the site")] = None,
    to_site: Annotated[
        bool, typer.Option("--to-site", help="Drop all of the sensor's own versions, so it follows the site.")
    ] = False,
    config: options.OptionalConfig = None,
    store: options.Store = None,
) -> None:
    """Undo the latest deployment."""
    from edge.runtime import ModelStore

    if to_site and not sensor:
        raise RadarEdgeError("--to-site needs --sensor.")
    models = ModelStore(site_folders(config, store=store).need_store())
    folder = models.rollback(sensor, every=to_site)
    typer.echo(f"{folder.name if folder else 'The shipped model'} is current for {sensor or 'the site'}.")
    if not sensor:
        _note_own_versions(models.own_models())
    elif sensor not in models.own_models():
        logger.info("%s follows the site's default again.", sensor)


def _note_own_versions(sensors: Collection[str]) -> None:
    if sensors:
        logger.info("These keep a version of their own: %s.", ", ".join(sorted(sensors)))


def _check_sensors(site: SiteFolders, names: list[str]) -> None:
    for name in names:
        if name in site.pinned:
            raise RadarEdgeError(
                f"The site file gives {name} its own `model`. Remove that, or pass its --store."
            )
        if site.sensors and name not in site.sensors:
            logger.warning("warning: The site file lists no sensor named %r.", name)
