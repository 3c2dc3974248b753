"""SIGKILL before each line of the product's code in turn, in a forked copy of this process."""

import os
import signal
import sys
import warnings

import pytest

needs_fork = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork and SIGKILL")


def killed_at(line_number, action, files):
    """Run `action` in a child that dies at its nth distinct line in `files`. False if it finished first."""
    with warnings.catch_warnings(action="ignore"):
        child = os.fork()
    if child:
        status = os.waitpid(child, 0)[1]
        assert status in (0, signal.SIGKILL), "the action failed"
        return status != 0
    passed = set()

    def trace(frame, event, _):
        if not frame.f_code.co_filename.endswith(files):
            return None
        passed.add((frame.f_code, frame.f_lineno))
        if len(passed) > line_number:
            os.kill(os.getpid(), signal.SIGKILL)
        return trace

    try:
        sys.settrace(trace)
        action()
        os._exit(0)
    finally:
        os._exit(1)
