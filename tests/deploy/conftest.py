import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def deploy():
    return Path(__file__).parents[2] / "deploy"


@pytest.fixture(scope="session")
def program():
    """A program's path. The test is skipped without it."""

    def find(name):
        path = shutil.which(
            name, path=os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])
        )
        return path or pytest.skip(f"install {name} for this check")

    return find


@pytest.fixture(scope="session")
def check(program):
    """Runs a checker, which must pass, and returns what it printed."""

    def run(name, *arguments):
        result = subprocess.run(
            [program(name), *map(str, arguments)], capture_output=True, text=True, timeout=200
        )
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout + result.stderr

    return run
