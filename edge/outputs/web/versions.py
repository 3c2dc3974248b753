"""The models that count now, the other versions in their stores, and the gate's reports."""

from contextlib import suppress
from pathlib import Path

import msgspec
from starlette.requests import Request
from starlette.routing import Route

from edge.errors import RadarEdgeError
from edge.outputs.site_view import ModelInUse, SiteView
from edge.outputs.web.json_routes import json_route
from edge.outputs.web.rate_limit import RateLimiter
from edge.runtime import ModelStore
from edge.runtime.card import ModelCard
from edge.runtime.store import REPORT_FILE

_FRESH_S = 1.0


class ModelView(msgspec.Struct):
    """`sensors`, `site_default` and `provider` say what counts now; `deployed`, what the store asks for.

    A deployed version that serve cannot use has a `refusal`, and `refused_for` lists the sensors affected.
    """

    model: str | None
    version: str | None = None
    description: str = ""
    created_utc: str = ""
    scores: dict[str, float] = {}
    provider: str | None = None
    site_default: bool = False
    sensors: list[str] = []
    deployed: bool = False
    fault: str | None = None
    refusal: str | None = None
    refused_for: list[str] = []
    report: str | None = None


def versions_route(site: SiteView, disk: RateLimiter) -> Route:
    async def answer(_: Request) -> bytes:
        return await disk.answer("models", _FRESH_S, lambda: _survey(site))

    return json_route("GET", "/api/models", answer)


def _survey(site: SiteView) -> dict[str, object]:
    # By folder, since two versions with one graph have one identity. A sensor's own model has only that.
    views: dict[Path | str, ModelView] = {}
    faults = []
    stores = site.stores()
    for store in stores:
        try:
            views |= _stored(store)
        except RadarEdgeError as error:
            faults.append(str(error))

    def in_use(model: ModelInUse, sensor: str | None) -> ModelView:
        if model.refusal and model.store:
            with suppress(RadarEdgeError):  # a damaged version has its `fault` already
                if refused := views.get(model.store.current(sensor) or ""):
                    refused.refusal = model.refusal
                    refused.refused_for += [sensor] if sensor else []
        own = _view_of(model.card) if model.card else ModelView(model.identity, None, "Kept on the sensor.")
        view = views.setdefault(model.folder or model.identity, own)
        view.provider = view.provider or model.provider
        return view

    in_use(site.default_model(), None).site_default = True
    for sensor in site.sensors():
        in_use(sensor.model, sensor.result.sensor).sensors.append(sensor.result.sensor)
    # A candidate that the gate refused becomes no version, and leaves only its report.
    latest = (_report(max(store.root.glob("reports/*.md"), default=store.root)) for store in stores)
    shown = {view.report for view in views.values()}
    undeployed = [report for report in latest if report and report not in shown]
    return {"models": list(views.values()), "faults": faults, "undeployed_reports": undeployed}


def _stored(store: ModelStore) -> dict[Path | str, ModelView]:
    views: dict[Path | str, ModelView] = {}
    for version in reversed(store.versions()):
        views[version.folder] = view = _view_of(version.card) if version.card else ModelView(None)
        view.version, view.fault = version.name, version.fault
        view.deployed = version.site_default or bool(version.sensors)
        view.report = _report(version.folder / REPORT_FILE)
    return views


def _report(path: Path) -> str | None:
    try:
        return path.read_text("utf-8", "replace") if path.is_file() else None
    except PermissionError:
        return f"Only its owner may read {path}, and serve runs as another user."


def _view_of(card: ModelCard) -> ModelView:
    return ModelView(card.identity, None, card.description, card.created_utc, card.scores)
