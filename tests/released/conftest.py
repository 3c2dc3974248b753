import shutil
from pathlib import Path

import pytest

from tests.released.running import Service

FILES = Path(__file__).parent / "files"


@pytest.fixture
def files(tmp_path):
    """A copy, since opening a file may migrate it."""
    return shutil.copytree(FILES, tmp_path / "files")


@pytest.fixture
def serve(files):
    """Starts `serve` or `run` on free loopback ports, with these settings."""
    services = []

    def start(command="serve", **settings):
        services.append(Service(files, command, settings))
        services[-1].wait_until_ready()
        return services[-1]

    yield start
    for service in services:
        service.stop()
