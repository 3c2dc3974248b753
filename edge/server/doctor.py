"""Checks a site before it runs."""

import os
import socket
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

import zmq

from edge.boards.checkup import attempt, check_board
from edge.boards.limits import Finding
from edge.capture.sources import source_profile
from edge.config.site import (
    RecordingSource,
    SimulatorSource,
    SiteSettings,
    SourceSettings,
    UplinkSettings,
)
from edge.errors import RadarEdgeError
from edge.outputs.http import check_tls, listen
from edge.outputs.http_guard import read_tokens
from edge.outputs.mqtt_client import check_broker
from edge.radar import Profile
from edge.radar.step import range_bins_of
from edge.server.models import SITE, ServingModels
from edge.stream import sockets
from edge.stream.keys import KeyFolder


def examine(site: SiteSettings) -> Iterator[tuple[str, Finding]]:
    """Runs the checks, and yields each finding with its sensor's name or "site"."""
    serves = _is_on_this_machine(site.stream)
    if serves:
        with zmq.Context() as context, ExitStack() as ports:  # held together, so that a shared port shows
            yield "site", attempt("stream port", partial(_bind, site, site.stream, context, ports))
            yield "site", attempt("counts port", partial(_bind, site, site.counts, context, ports))
            yield "site", attempt("HTTP port", partial(_listen, site, ports))
        if site.log:
            yield "site", attempt("frame log", partial(_check_log, site.log.folder))
        if site.mqtt:
            yield "site", attempt("MQTT", partial(check_broker, site.mqtt))
        yield "site", attempt("model", partial(_check_model, site, SITE, None))
    else:
        yield "site", Finding("server", "ok", f"{site.stream} is another machine: run doctor there too")
    for name, sensor in site.sensors.items():
        if sensor.source:
            yield from ((name, finding) for finding in _examine_sensor(site, name, sensor.source, serves))
        elif serves and sensor.model:
            yield name, attempt("model", partial(_check_model, site, name, None))


def _examine_sensor(site: SiteSettings, name: str, source: SourceSettings, serves: bool) -> Iterator[Finding]:
    try:
        profile = source_profile(source)
    except RadarEdgeError as error:
        yield Finding("profile", "fail", str(error))
        return
    yield Finding("profile", "ok", profile.describe())
    if not isinstance(source, RecordingSource | SimulatorSource):
        yield from check_board(source)
    if serves:
        yield attempt("model coverage", partial(_check_model, site, name, profile))
    if site.keys or not serves:
        yield attempt("key", partial(_check_key, site.key_folder, name))
    if site.uplink:
        yield attempt("uplink key", partial(_check_uplink, site.uplink, name))


def _is_on_this_machine(address: str) -> bool:
    url = urlsplit(address)
    if url.scheme == "ipc" or url.hostname == "*":
        return True
    try:
        family = socket.AF_INET6 if ":" in (url.hostname or "") else socket.AF_INET
        with socket.create_server((url.hostname, 0), family=family):
            return True
    except OSError:
        return False


def _bind(site: SiteSettings, address: str, context: zmq.Context, ports: ExitStack) -> str:
    ports.enter_context(sockets.bind(context, zmq.ROUTER, address, site.key_folder))
    return f"{address} is free"


def _listen(site: SiteSettings, ports: ExitStack) -> str:
    ports.enter_context(listen(site.http))
    check_tls(site.http)
    if keys := site.key_folder:
        read_tokens(keys)
    return f"{site.http.url} is free"


def _check_log(folder: Path) -> str:
    existing = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
    try:
        tempfile.TemporaryFile(dir=existing).close()
    except OSError as error:
        raise RadarEdgeError(
            f"{folder} cannot be written: {error.strerror}. "
            "Run this as the service's user, or set log.folder to a folder that it owns."
        ) from error
    return f"{folder} can be written"


def _check_uplink(uplink: UplinkSettings, name: str) -> str:
    if uplink.keys or not sockets.is_local(uplink.address):
        return _check_key(KeyFolder(uplink.keys) if uplink.keys else None, name)
    return "none is needed on this machine"


def _check_model(site: SiteSettings, name: str, profile: Profile | None) -> str:
    own = {name: site.sensors[name].model} if name in site.sensors else {}
    model = ServingModels({SITE: site.model, **own}, site.provider).model_for(name)
    if profile:
        sensor, model = site.sensors[name], model.for_profile(profile)
        model.check_covers(profile, range_bins_of(profile, sensor.max_range_m), sensor.excluded_ranges_m)
    return f"{model.card.identity} on {model.provider}"


def _check_key(keys: KeyFolder | None, name: str) -> str:
    if not keys:
        raise RadarEdgeError(
            "A server on another machine needs keys. Run `radaredge keys` there, and set `keys`."
        )
    keys.server_public()
    keys.client_secret("sensors", name)
    return f"found in {keys.path}"
