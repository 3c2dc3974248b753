"""What an HTTP request must pass before any handler sees it."""

import base64
import hmac
import ipaddress
import secrets
from collections.abc import Collection
from dataclasses import dataclass
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from edge.errors import RadarEdgeError
from edge.stream.keys import KeyFolder, TokenKind

MAX_BODY_BYTES = 16 * 1024
HEALTH_PATHS = ("/healthz", "/readyz")
LOG_OUT_PATH = "/log-out"

_RESPONSE_HEADERS = {
    "content-security-policy": (
        "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'; base-uri 'none'"
    ),
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    "cache-control": "no-store",
}


@dataclass(frozen=True, repr=False)
class Tokens:
    operator: str
    read_only: str


def read_tokens(keys: KeyFolder) -> Tokens:
    return Tokens(keys.token("operator"), keys.token("read-only"))


def usable_tokens(keys: KeyFolder) -> Tokens:
    """A token whose file has gone is replaced by one that nobody knows."""

    def read(kind: TokenKind) -> str:
        try:
            return keys.token(kind)
        except (RadarEdgeError, OSError):
            return secrets.token_urlsafe()

    return Tokens(read("operator"), read("read-only"))


class Guard:
    """Leaves `may_write` in the request's state."""

    def __init__(self, app: ASGIApp, tokens: Tokens | None, allowed_hosts: Collection[str] = ()) -> None:
        self.tokens = tokens
        self._app = app
        self._allowed_hosts = {"localhost", *map(str.lower, allowed_hosts)}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_RESPONSE_HEADERS)
            await send(message)

        refusal = None if scope["path"] in HEALTH_PATHS else self._refusal(scope)
        await (refusal or self._app)(scope, receive, send_with_headers)

    def _refusal(self, scope: Scope) -> Response | None:
        headers = Headers(scope=scope)
        may_write = True
        if tokens := self.tokens:
            offered = _token_in(headers.get("authorization", ""))
            may_write = hmac.compare_digest(offered, tokens.operator.encode())
            may_read = may_write or hmac.compare_digest(offered, tokens.read_only.encode())
            if scope["path"] == LOG_OUT_PATH:
                # A browser keeps the last password that was accepted, so this path takes only a useless one.
                if offered == b"logged-out":
                    return PlainTextResponse("Logged out.\n")
                may_read = False
            if not may_read:
                challenge = {"www-authenticate": 'Basic realm="radaredge"'}
                return PlainTextResponse(
                    "Give a token, as a bearer token or as the password.\n", 401, challenge
                )
        elif not self._is_own_host(headers.get("host", "")):
            # Without tokens, only Host tells our page from another site's name rebound to loopback.
            return PlainTextResponse("Unknown host name. Add it to http.allowed_hosts.\n", 421)
        scope.setdefault("state", {})["may_write"] = may_write
        return None if scope["method"] in ("GET", "HEAD") else _write_refusal(headers, may_write)

    def _is_own_host(self, host: str) -> bool:
        try:
            name = urlsplit(f"//{host}").hostname or ""
            return name in self._allowed_hosts or bool(ipaddress.ip_address(name))
        except ValueError:
            return False


def _write_refusal(headers: Headers, may_write: bool) -> Response | None:
    if not may_write:
        return PlainTextResponse("This token is read-only. Use the operator's.\n", 403)
    if origin := headers.get("origin"):
        same_host = origin.partition("://")[2] == headers.get("host")
        if headers.get("sec-fetch-site", "same-origin" if same_host else "") != "same-origin":
            return PlainTextResponse("Writes from another site's page are refused.\n", 403)
    # Another site's page cannot send this type without a preflight, which is never granted.
    if headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
        return PlainTextResponse("Send Content-Type: application/json.\n", 415)
    if "transfer-encoding" in headers:
        return PlainTextResponse("Send a Content-Length.\n", 411)
    if int(headers.get("content-length", 0)) > MAX_BODY_BYTES:
        return PlainTextResponse(f"The limit for a request is {MAX_BODY_BYTES} bytes.\n", 413)
    return None


def _token_in(authorization: str) -> bytes:
    scheme, _, value = authorization.partition(" ")
    if scheme.lower() != "basic":
        return value.strip().encode()
    try:
        return base64.b64decode(value).partition(b":")[2]
    except ValueError:
        return b""
