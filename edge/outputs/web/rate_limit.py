"""Keeps browsers from taking the processor away from counting."""

import asyncio
import time
from collections.abc import Callable, Hashable

import msgspec
from starlette.concurrency import run_in_threadpool

CORE_SHARE = 0.2
_KEPT_ANSWERS = 16


class RateLimiter:
    """Makes one answer at a time, off the event loop, pausing to stay within `CORE_SHARE` of a core."""

    def __init__(self) -> None:
        self._turn = asyncio.Lock()
        self._resume_at_s = 0.0
        self._answers: dict[Hashable, tuple[float, bytes]] = {}

    async def answer(self, key: Hashable, fresh_s: float, make: Callable[[], object]) -> bytes:
        """What `make` returns, as JSON. Requests with one `key` share an answer for `fresh_s`."""
        if content := self._kept(key):
            return content
        async with self._turn:
            if content := self._kept(key):
                return content
            await asyncio.sleep(self._resume_at_s - time.monotonic())
            content = await run_in_threadpool(self._make, make)
            self._answers.pop(key, None)
            self._answers[key] = time.monotonic() + fresh_s, content
            if len(self._answers) > _KEPT_ANSWERS:
                del self._answers[next(iter(self._answers))]
            return content

    async def forget(self) -> None:
        """Call it after a write. It waits its turn, so that an answer begun before the write goes too."""
        async with self._turn:
            self._answers.clear()

    def _kept(self, key: Hashable) -> bytes:
        until_s, content = self._answers.get(key, (0.0, b""))
        return content if time.monotonic() < until_s else b""

    def _make(self, make: Callable[[], object]) -> bytes:
        started_s = time.thread_time()
        try:
            return msgspec.json.encode(make())
        finally:
            self._resume_at_s = time.monotonic() + (time.thread_time() - started_s) * (1 / CORE_SHARE - 1)
