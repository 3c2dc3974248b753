"""Corrections, the queue of clips that wait for a label, and undo."""

import time
from collections.abc import Callable
from typing import Annotated

import msgspec
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request

from edge.clips import ClipInfo, FrameLog, StoredLabel
from edge.clips.labels import MAX_COUNT
from edge.outputs.site_view import SiteView
from edge.outputs.web.json_routes import check_known, json_route, read_body
from edge.outputs.web.pictures import clip_pictures
from edge.outputs.web.rate_limit import RateLimiter

MAX_LISTED = 100
_RECENT_S = 30 * 86_400
_FRESH_S = 1.0
_CLIP_FIELDS = (
    "id",
    "sensor",
    "reason",
    "start_utc_s",
    "end_utc_s",
    "count",
    "confidence",
    "model",
    "skewed",
)

_Count = Annotated[int, msgspec.Meta(ge=0, le=MAX_COUNT)]


class _Correction(msgspec.Struct, forbid_unknown_fields=True):
    sensor: str
    count: _Count


class _ClipLabel(msgspec.Struct, forbid_unknown_fields=True):
    clip: str
    count: _Count


class _Undo(msgspec.Struct, forbid_unknown_fields=True):
    label: int


class ReviewApi:
    def __init__(self, site: SiteView, disk: RateLimiter) -> None:
        self._site, self._disk = site, disk
        self.routes = [
            json_route("GET", "/api/clips", self._queue),
            json_route("GET", "/api/clips/{id}", self._clip),
            json_route("GET", "/api/labels", self._labels),
            json_route("POST", "/api/labels", self._label_clip),
            json_route("POST", "/api/corrections", self._correct),
            json_route("POST", "/api/undo", self._undo),
        ]

    @property
    def _log(self) -> FrameLog:
        return self._site.need_log()

    async def _queue(self, request: Request) -> bytes:
        def read() -> object:
            waiting = self._log.review_queue(sensor)
            return {"waiting": len(waiting), "clips": [_summary(info) for info in waiting[:MAX_LISTED]]}

        sensor = request.query_params.get("sensor")
        return await self._disk.answer(("queue", sensor), _FRESH_S, read)

    async def _clip(self, request: Request) -> bytes:
        clip_id = request.path_params["id"]
        return await self._disk.answer(
            ("clip", clip_id), _FRESH_S, lambda: clip_pictures(self._log.folder.read(clip_id))
        )

    async def _labels(self, _: Request) -> bytes:
        def read() -> object:
            labels = self._log.labels.active(start_utc_s=time.time() - _RECENT_S)
            return {"labels": sorted(labels, key=lambda label: -label.id)[:MAX_LISTED]}

        return await self._disk.answer("labels", _FRESH_S, read)

    async def _label_clip(self, request: Request) -> bytes:
        body = await read_body(request, _ClipLabel)
        return await self._write(lambda: self._log.label_clip(body.clip, body.count))

    async def _correct(self, request: Request) -> bytes:
        body = await read_body(request, _Correction)
        check_known(self._site, body.sensor)
        return await self._write(lambda: self._site.correct(body.sensor, body.count))

    async def _undo(self, request: Request) -> bytes:
        body = await read_body(request, _Undo)
        return await self._write(lambda: self._log.labels.undo([body.label])[0])

    async def _write(self, write: Callable[[], StoredLabel]) -> bytes:
        # Not rate limited: a correction is about this very moment.
        label = await run_in_threadpool(write)
        await self._disk.forget()
        return msgspec.json.encode(label)


def _summary(info: ClipInfo) -> dict[str, object]:
    return {field: getattr(info, field) for field in _CLIP_FIELDS}
