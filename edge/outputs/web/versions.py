"""The models that count now, and the other versions in their stores."""

import msgspec
from starlette.requests import Request
from starlette.routing import Route

from edge.errors import RadarEdgeError
from edge.outputs.web.json_routes import json_route
from edge.outputs.web.rate_limit import Ration
from edge.runtime.card import ModelCard
from edge.server.models import SITE
from edge.server.site import Site

_FRESH_S = 1.0


class ModelView(msgspec.Struct):
    """`sensors`, `site_default` and `provider` say what counts now; `deployed`, what the store asks for."""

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


def versions_route(site: Site, disk: Ration) -> Route:
    async def answer(_: Request) -> bytes:
        return await disk.answer("models", _FRESH_S, lambda: _survey(site))

    return json_route("GET", "/api/models", answer)


def _survey(site: Site) -> dict[str, object]:
    views, faults = _stored(site)
    by_identity = {view.model: view for view in sorted(views, key=lambda view: view.deployed)}

    def in_use(fresh: ModelView, provider: str) -> ModelView:
        if (view := by_identity.setdefault(fresh.model, fresh)) is fresh:
            views.append(view)
        view.provider = view.provider or provider
        return view

    default = site.models.model_for(SITE)
    in_use(_view_of(default.card), default.provider).site_default = True
    for sensor in site.roster:
        if report := sensor.report:
            view = in_use(ModelView(report.model, description="Kept on the sensor."), report.provider)
        else:
            model = site.models.model_for(sensor.name)
            view = in_use(_view_of(model.card), model.provider)
        view.sensors.append(sensor.name)
    return {"models": views, "faults": faults}


def _stored(site: Site) -> tuple[list[ModelView], list[str]]:
    views, faults = [], []
    for store in filter(None, dict.fromkeys(map(site.models.store_for, list(site.models.sources)))):
        try:
            versions = store.versions()
        except RadarEdgeError as error:
            faults.append(str(error))
            continue
        for version in reversed(versions):
            view = _view_of(version.card) if version.card else ModelView(None)
            view.version, view.fault = version.name, version.fault
            view.deployed = version.site_default or bool(version.sensors)
            views.append(view)
    return views, faults


def _view_of(card: ModelCard) -> ModelView:
    return ModelView(card.identity, None, card.description, card.created_utc, card.scores)
