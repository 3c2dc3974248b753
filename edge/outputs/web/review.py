"""Corrections, the queue of clips that wait for a label, and undo."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import asdict
from typing import Annotated

import msgspec
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request

from edge.clips import ClipInfo, FrameLog, StoredLabel
from edge.clips.labels import MAX_COUNT
from edge.clips.log import CORRECTION_S
from edge.clips.survey import Survey, describe
from edge.errors import RadarEdgeError
from edge.outputs.site_view import SiteView
from edge.outputs.web.json_routes import check_known, json_route, read_body
from edge.outputs.web.pictures import clip_pictures
from edge.outputs.web.rate_limit import RateLimiter

_DEFAULT_LIMIT = 100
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
    "excluded_ranges_m",
)

_Count = Annotated[int, msgspec.Meta(ge=0, le=MAX_COUNT)]


class _Correction(msgspec.Struct, forbid_unknown_fields=True):
    sensor: str
    count: _Count


class _ClipLabel(msgspec.Struct, forbid_unknown_fields=True):
    """`replaces` has the ids of the labels that the sender knows of, and wants undone."""

    clip: str
    count: _Count
    replaces: tuple[int, ...] = ()


class _Undo(msgspec.Struct, forbid_unknown_fields=True):
    label: int


class ReviewApi:
    def __init__(self, site: SiteView, disk: RateLimiter) -> None:
        self._site, self._disk = site, disk
        self._latest_corrections: dict[str, StoredLabel] = {}
        self._correcting: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._labelling = asyncio.Lock()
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
            return {"waiting": len(waiting), "clips": [_summary(info) for info in waiting[:limit]]}

        sensor, limit = _selection(request)
        return await self._disk.answer(("queue", sensor, limit), _FRESH_S, read)

    async def _clip(self, request: Request) -> bytes:
        clip_id = request.path_params["id"]
        return await self._disk.answer(
            ("clip", clip_id), _FRESH_S, lambda: clip_pictures(self._log.folder.read(clip_id))
        )

    async def _labels(self, request: Request) -> bytes:
        def read() -> object:
            survey = Survey(self._log.path, self._log.folder)
            labels = [label for label in survey.labels if sensor in (None, label.sensor)]
            newest = sorted(labels, key=lambda label: -label.id)[:limit]
            listed = [asdict(label) | {"status": survey.status(label)} for label in newest]
            return {"total": len(labels), "labels": listed}

        sensor, limit = _selection(request)
        return await self._disk.answer(("labels", sensor, limit), _FRESH_S, read)

    async def _label_clip(self, request: Request) -> bytes:
        body = await read_body(request, _ClipLabel)
        async with self._labelling:
            return await self._write(lambda: self._label_unless_contradicted(body))

    def _label_unless_contradicted(self, body: _ClipLabel) -> StoredLabel:
        info = self._log.folder.read(body.clip).info
        overlapping = self._log.labels.active(info.sensor, info.start_utc_s, info.end_utc_s)
        others = [label for label in overlapping if label.count != body.count]
        for other in others:
            if other.id not in body.replaces:
                raise RadarEdgeError(f"{describe(other)} already covers this clip. Undo it first.")
        # Added first, so that a failure between the two writes loses no label.
        label = self._log.label_clip(body.clip, body.count)
        if others:
            self._log.labels.undo([other.id for other in others])
        return label

    async def _correct(self, request: Request) -> bytes:
        body = await read_body(request, _Correction)
        check_known(self._site, body.sensor)
        async with self._correcting[body.sensor]:
            return await self._write(lambda: self._correct_once(body.sensor, body.count))

    def _correct_once(self, sensor: str, count: int) -> StoredLabel:
        """A repeat gives the first label again, so that one Undo takes the count back."""
        latest = self._latest_corrections.get(sensor)
        is_repeat = latest is not None and latest.count == count
        if not is_repeat or latest not in self._log.labels.active(sensor, time.time() - CORRECTION_S):
            self._latest_corrections[sensor] = self._site.correct(sensor, count)
        return self._latest_corrections[sensor]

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


def _selection(request: Request) -> tuple[str | None, int]:
    limit = request.query_params.get("limit", str(_DEFAULT_LIMIT))
    if not (limit.isascii() and limit.isdigit() and len(limit) < 10):
        raise HTTPException(400, "limit must be a whole number below a billion.")
    return request.query_params.get("sensor"), int(limit)
