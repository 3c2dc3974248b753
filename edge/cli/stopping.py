"""Turns Ctrl-C, SIGTERM and a closed pipe into an orderly stop."""

import os
import signal
import sys
import threading


def discard_stdout() -> None:
    """Send further output nowhere, once the program that read it has closed the pipe."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def stop_on_signals(or_end_of_stdin: bool = False) -> threading.Event:
    stop = threading.Event()

    def handle(*_: object) -> None:
        # From a thread: the interrupted code may hold the event's lock.
        threading.Thread(target=stop.set).start()
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # a second Ctrl-C ends it at once

    def wait_for_end() -> None:
        while os.read(0, 4096):
            pass
        stop.set()

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, handle)
    if or_end_of_stdin:
        threading.Thread(target=wait_for_end, daemon=True).start()
    return stop
