"""Work that repeats beside the counting thread, and never takes it down."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

log = logging.getLogger(__name__)


@contextmanager
def every(
    period_s: float, work: Callable[[], object], name: str, at_once: bool = False, at_end: bool = False
) -> Iterator[None]:
    stop, last_fault = threading.Event(), ""

    def attempt() -> None:
        nonlocal last_fault
        try:
            work()
            last_fault = ""
        except Exception as error:
            if repr(error) != last_fault:
                log.error(
                    "%s failed%s: %r", name, "" if stop.is_set() else ", and will be tried again", error
                )
            last_fault = repr(error)

    def repeat() -> None:
        wait_s = 0 if at_once else period_s
        while not stop.wait(wait_s):
            wait_s = period_s
            attempt()
        if at_end:
            attempt()

    thread = threading.Thread(target=repeat, name=name, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()
