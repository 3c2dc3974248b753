"""Work that repeats beside the counting thread, and never takes it down."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

log = logging.getLogger(__name__)


@contextmanager
def every(period_s: float, work: Callable[[], object], name: str, at_once: bool = False) -> Iterator[None]:
    stop = threading.Event()

    def repeat() -> None:
        last_fault, wait_s = "", 0 if at_once else period_s
        while not stop.wait(wait_s):
            wait_s = period_s
            try:
                work()
                last_fault = ""
            except Exception as error:
                if repr(error) != last_fault:
                    log.error("%s failed, and will be tried again: %r", name, error)
                last_fault = repr(error)

    thread = threading.Thread(target=repeat, name=name, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()
