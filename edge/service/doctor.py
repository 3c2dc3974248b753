"""Checks a site before it runs."""

import socket
from collections.abc import Iterator
from functools import partial
from urllib.parse import urlsplit

import zmq

from edge.boards.checkup import attempt, check_board
from edge.boards.limits import Finding
from edge.errors import RadarEdgeError
from edge.radar import ChirpProfile
from edge.service.config import RecordingSource, SimulatorSource, SiteSettings, Source
from edge.service.http import listen
from edge.service.models import SITE, ServingModels
from edge.service.sources import source_profile
from edge.stream import sockets


def examine(site: SiteSettings) -> Iterator[tuple[str, Finding]]:
    """Each finding, with the sensor that it concerns or with "site"."""
    serves = _is_on_this_machine(site.stream)
    if serves:
        yield "site", attempt("stream port", partial(_bind, site, site.stream))
        yield "site", attempt("counts port", partial(_bind, site, site.counts))
        yield "site", attempt("HTTP port", partial(_listen, site))
        yield "site", attempt("model", partial(_check_model, site, SITE, None))
    else:
        yield "site", Finding("server", "ok", f"{site.stream} is another machine: run doctor there too")
    for name, sensor in site.sensors.items():
        if sensor.source:
            yield from ((name, finding) for finding in _examine_sensor(site, name, sensor.source, serves))
        elif serves and sensor.model:
            yield name, attempt("model", partial(_check_model, site, name, None))


def _examine_sensor(site: SiteSettings, name: str, source: Source, serves: bool) -> Iterator[Finding]:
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
        yield attempt("key", partial(_check_key, site, name))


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


def _bind(site: SiteSettings, address: str) -> str:
    if address.startswith("ipc://"):
        return address  # binding would take it from a running service
    with zmq.Context() as context:
        sockets.bind(context, zmq.ROUTER, address, site.key_folder).close(linger=0)
    return f"{address} is free"


def _listen(site: SiteSettings) -> str:
    with listen(site.http):
        return f"{site.http.url} is free"


def _check_model(site: SiteSettings, name: str, profile: ChirpProfile | None) -> str:
    own = {name: site.sensors[name].model} if name in site.sensors else {}
    model = ServingModels({SITE: site.model, **own}, site.provider).model_for(name)
    if profile:
        model.check_covers(profile)
    return f"{model.card.identity} on {model.provider}"


def _check_key(site: SiteSettings, name: str) -> str:
    if not (keys := site.key_folder):
        raise RadarEdgeError(
            "A server on another machine needs keys. Run `radaredge keys` there, and set `keys`."
        )
    keys.server_public()
    keys.client_secret("sensors", name)
    return f"found in {keys.path}"
