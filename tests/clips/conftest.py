import pytest

from tests.clips.streams import open_log


@pytest.fixture
def log(tmp_path, request):
    """Settings come by indirect parametrisation."""
    log = open_log(tmp_path / "log", **getattr(request, "param", {}))
    yield log
    log.close()
