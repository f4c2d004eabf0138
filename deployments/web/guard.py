"""What every request must pass before the application sees it."""

import base64
import secrets
import time
from contextlib import suppress
from http import HTTPStatus
from ipaddress import ip_address

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from foveate.deployments.web.settings import HttpSettings, is_loopback

MOST_BYTES = 1 << 20
READS_A_SECOND, WRITES_A_SECOND, BURST_SECONDS = 200, 20, 5
MOST_CLIENTS = 4096
PROBES = ("/healthz", "/readyz")
"""They say nothing but up or down, and supervisors have no token."""
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-cache",
}


class Guard:
    def __init__(self, app: ASGIApp, settings: HttpSettings) -> None:
        self._app, self._settings = app, settings
        self._busy_until: dict[tuple[str, bool], float] = {}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(HEADERS)
            await send(message)

        app = self._app
        if refusal := self._refusal(scope, Headers(scope=scope)):
            status, reason = refusal
            asks = {"WWW-Authenticate": 'Basic realm="Foveate"'} if status == 401 else {}
            app = JSONResponse({"detail": reason}, status, asks)
        await app(scope, receive, send_with_headers)

    def _refusal(self, scope: Scope, headers: Headers) -> tuple[HTTPStatus, str] | None:
        host, origin = headers.get("host", ""), headers.get("origin")
        writes = scope["method"] not in ("GET", "HEAD")
        if self._too_fast(scope["client"][0], writes):
            return HTTPStatus.TOO_MANY_REQUESTS, "too many requests"
        if scope["path"] in PROBES and not writes:
            return None
        if not self._is_ours(host):
            return HTTPStatus.FORBIDDEN, "unknown host name; list it under `http.names`"
        foreign = headers.get("sec-fetch-site", "none") not in ("none", "same-origin")
        if (origin and origin.partition("://")[2] != host) or (foreign and scope["path"] != "/"):
            return HTTPStatus.FORBIDDEN, "other web sites may not use this one"
        if not self._has_token(headers.get("authorization", "")):
            return HTTPStatus.UNAUTHORIZED, "needs the token, as a bearer token or as a password"
        if "transfer-encoding" in headers:
            return HTTPStatus.LENGTH_REQUIRED, "a body must state its length"
        if int(headers.get("content-length", 0)) > MOST_BYTES:
            return HTTPStatus.REQUEST_ENTITY_TOO_LARGE, f"a body may have {MOST_BYTES} bytes"
        return None

    def _is_ours(self, host: str) -> bool:
        """A stranger's name that resolves to this machine would make its pages same-origin."""
        name = (host[1:].partition("]") if host.startswith("[") else host.partition(":"))[0].lower()
        if is_loopback(name) or name in map(str.lower, self._settings.names):
            return True
        with suppress(ValueError):
            return bool(ip_address(name)) and not is_loopback(self._settings.host)
        return False

    def _has_token(self, authorization: str) -> bool:
        if self._settings.token is None:
            return True
        scheme, _, given = authorization.encode("latin-1").partition(b" ")
        if scheme.lower() == b"basic":
            try:
                given = base64.b64decode(given).partition(b":")[2]
            except ValueError:
                return False
        return secrets.compare_digest(given, self._settings.token.encode())

    def _too_fast(self, client: str, writes: bool) -> bool:
        now = time.monotonic()
        if len(self._busy_until) > MOST_CLIENTS:
            self._busy_until = {key: end for key, end in self._busy_until.items() if end > now}
        until = max(now, self._busy_until.get((client, writes), 0))
        if until > now + BURST_SECONDS:
            return True
        self._busy_until[client, writes] = until + 1 / (
            WRITES_A_SECOND if writes else READS_A_SECOND
        )
        return False
