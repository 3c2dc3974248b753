import asyncio
import threading
import time

from edge.outputs.web.rate_limit import CORE_SHARE, RateLimiter


def test_browsers_share_one_answer_until_a_write():
    threads = []

    def make():
        threads.append(threading.current_thread())
        return len(threads)

    async def ask():
        ration = RateLimiter()
        shared = await asyncio.gather(*(ration.answer("key", 600, make) for _ in range(50)))
        await ration.forget()
        return shared, await ration.answer("key", 600, make)

    assert asyncio.run(ask()) == ([b"1"] * 50, b"2")
    assert threading.current_thread() not in threads


def test_a_flood_of_different_requests_gets_only_its_share_of_a_core():
    def burn():
        until_s = time.thread_time() + 0.01
        while time.thread_time() < until_s:
            pass

    async def flood():
        ration = RateLimiter()
        await asyncio.gather(*(ration.answer(key, 600, burn) for key in range(11)))

    started_s = time.monotonic()
    asyncio.run(flood())
    assert time.monotonic() - started_s >= 10 * 0.01 / CORE_SHARE
