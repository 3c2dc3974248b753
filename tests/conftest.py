import gc
import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=50,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# Test workers already fill the cores.
os.environ.setdefault("OMP_NUM_THREADS", "1")

# These start first, so that no worker ends the run alone on one of them.
SLOW_FILES = (
    "test_whole_loop",
    "test_calibrate",
    "test_retrain",
    "test_sar_feedback",
    "test_sar_training",
    "test_train_and_evaluate",
    "test_mqtt",
    "test_serve",
    "test_package",
)


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: item.path.stem not in SLOW_FILES)
    gc.freeze()  # or every full collection walks all of torch


@pytest.fixture(scope="session")
def real_data():
    root = os.environ.get("RADAREDGE_DATA")
    if not root or not Path(root).is_dir():
        pytest.skip("set RADAREDGE_DATA to the folder of public recordings")
    return Path(root)


@pytest.fixture(scope="session")
def radaredge():
    """Runs the command as a user would. With fails=True it must fail, and without a traceback."""

    def run(*arguments, fails=False, **options):
        command = [sys.executable, "-m", "edge", *map(str, arguments)]
        result = subprocess.run(command, capture_output=True, text=True, timeout=280, **options)
        assert "Traceback" not in result.stderr, result.stderr
        assert (result.returncode != 0) == fails, result.stderr
        return result

    return run


@pytest.fixture(scope="session")
def certificate(tmp_path_factory):
    """A self-signed certificate for localhost, and its key."""
    folder = tmp_path_factory.mktemp("tls")
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2"
    names = "-subj /CN=localhost -addext subjectAltName=DNS:localhost -keyout key.pem -out cert.pem"
    subprocess.run(f"{request} {names}".split(), cwd=folder, check=True, capture_output=True)
    return folder / "cert.pem", folder / "key.pem"
