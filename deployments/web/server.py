"""The web server, in a thread of its own."""

import logging
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from importlib.metadata import version
from pathlib import Path

import uvicorn
from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles

from foveate.deployments.web import figures, labelling, seeing, teaching
from foveate.deployments.web.guard import Guard
from foveate.deployments.web.settings import HttpSettings
from foveate.deployments.web.site import Site
from foveate.stream import EngineError, InputError

log = logging.getLogger("foveate.service")

MOST_CONNECTIONS = 256
CLOSING_SECONDS = 2


def application(site: Site) -> FastAPI:
    # FastAPI's own documentation pages would fetch their scripts from the internet.
    app = FastAPI(title="Foveate", version=version("foveate"), docs_url=None, redoc_url=None)
    app.state.site = site
    for part in (figures, seeing, teaching, labelling):
        app.include_router(part.router)
    app.mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True))

    @app.exception_handler(InputError)
    @app.exception_handler(EngineError)
    def refuse(_: Request, error: Exception) -> JSONResponse:
        ours = isinstance(error, EngineError)
        status = HTTPStatus.SERVICE_UNAVAILABLE if ours else HTTPStatus.BAD_REQUEST
        return JSONResponse({"detail": str(error)}, status)

    @app.exception_handler(RequestValidationError)
    def explain(_: Request, error: RequestValidationError) -> JSONResponse:
        first = error.errors()[0]
        detail = f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
        return JSONResponse({"detail": detail}, HTTPStatus.UNPROCESSABLE_ENTITY)

    return app


@contextmanager
def serve_site(site: Site, settings: HttpSettings) -> Iterator[int]:
    """Gives the port, which is any free one if the settings say 0."""
    host, family = settings.host, socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        listener = socket.create_server((host, settings.port), family=family)
    except OSError as error:
        raise InputError(f"{host}:{settings.port}: cannot listen: {error.strerror}") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # Or each reply waits 40 ms.
    config = uvicorn.Config(
        Guard(application(site), settings),
        log_config=None,
        log_level="error",
        lifespan="off",
        ws="none",
        proxy_headers=False,
        limit_concurrency=MOST_CONNECTIONS,
        timeout_graceful_shutdown=CLOSING_SECONDS,
    )
    server, port = uvicorn.Server(config), listener.getsockname()[1]
    thread = threading.Thread(target=server.run, args=[[listener]], name="foveate web", daemon=True)
    thread.start()
    shown = f"[{host}]" if family == socket.AF_INET6 else host
    log.info("the dashboard is at http://%s:%d", shown, port, extra={"port": port})
    with listener, site.resources:
        try:
            yield port
        finally:
            site.closing = server.should_exit = True
            thread.join()
