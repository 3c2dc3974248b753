"""Puts the page's routes together."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from edge.config.watcher import ConfigWatcher
from edge.outputs.periodic import every
from edge.outputs.site_view import SiteView
from edge.outputs.web.history import SAMPLE_S, RecentCounts
from edge.outputs.web.live import LiveApi
from edge.outputs.web.rate_limit import RateLimiter
from edge.outputs.web.retraining import RetrainingApi
from edge.outputs.web.review import ReviewApi
from edge.outputs.web.versions import versions_route

_STATIC = Path(__file__).with_name("static")
_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}


@contextmanager
def web_page(site: SiteView, config: ConfigWatcher, has_key: Callable[[str], bool]) -> Iterator[list[Route]]:
    """History is recorded for as long as the block lasts, whether or not anyone is looking."""
    history, disk = RecentCounts(), RateLimiter()
    retraining = RetrainingApi(site, config, disk)
    routes = [
        *(_file_route(path) for path in _STATIC.rglob("*") if path.suffix in _MEDIA_TYPES),
        *LiveApi(site, config, has_key, history).routes,
        *ReviewApi(site, disk).routes,
        *retraining.routes,
        versions_route(site, disk),
    ]
    with closing(retraining), every(SAMPLE_S, lambda: history.record(site.results()), "Recent counts"):
        yield routes


def _file_route(path: Path) -> Route:
    # Read now, so that an upgrade on disk never pairs a new page with this process's API.
    content, is_index = path.read_bytes(), path.name == "index.html"
    if is_index:
        # A browser finds imports one level at a time, and each level costs it a round trip.
        links = (
            f'<link rel="modulepreload" href="{_address(each)}">' for each in sorted(_STATIC.rglob("*.js"))
        )
        content = content.replace(b"</head>", "\n".join([*links, "</head>"]).encode())

    async def send(_: Request) -> Response:
        return Response(content, media_type=_MEDIA_TYPES[path.suffix])

    return Route("/" if is_index else f"/{_address(path)}", send)


def _address(path: Path) -> str:
    return path.relative_to(_STATIC.parent).as_posix()
