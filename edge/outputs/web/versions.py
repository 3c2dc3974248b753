"""The models that count now, and the other versions in their stores."""

import msgspec
from starlette.requests import Request
from starlette.routing import Route

from edge.errors import RadarEdgeError
from edge.outputs.site_view import ModelInUse, SiteView
from edge.outputs.web.json_routes import json_route
from edge.outputs.web.rate_limit import RateLimiter
from edge.runtime.card import ModelCard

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


def versions_route(site: SiteView, disk: RateLimiter) -> Route:
    async def answer(_: Request) -> bytes:
        return await disk.answer("models", _FRESH_S, lambda: _survey(site))

    return json_route("GET", "/api/models", answer)


def _survey(site: SiteView) -> dict[str, object]:
    views, faults = _stored(site)
    by_identity = {view.model: view for view in sorted(views, key=lambda view: view.deployed)}

    def in_use(model: ModelInUse) -> ModelView:
        if (view := by_identity.get(model.identity)) is None:
            view = (
                _view_of(model.card) if model.card else ModelView(model.identity, None, "Kept on the sensor.")
            )
            views.append(by_identity.setdefault(model.identity, view))
        view.provider = view.provider or model.provider
        return view

    in_use(site.default_model()).site_default = True
    for sensor in site.sensors():
        in_use(sensor.model).sensors.append(sensor.result.sensor)
    return {"models": views, "faults": faults}


def _stored(site: SiteView) -> tuple[list[ModelView], list[str]]:
    views, faults = [], []
    for store in site.stores():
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
