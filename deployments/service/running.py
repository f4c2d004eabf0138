"""The life of the service: start, reload, drain."""

import logging
import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from os import PathLike
from pathlib import Path
from queue import Empty, SimpleQueue

from foveate.deployments.service.config import Config
from foveate.deployments.service.service import Service, open_service
from foveate.deployments.web.server import serve_site
from foveate.deployments.web.site import Site
from foveate.stream import StreamStatus

log = logging.getLogger("foveate.service")

WATCH_INTERVAL = 0.2


@contextmanager
def serve(config: str | PathLike[str], address: str | None = None) -> Iterator[Service]:
    """Run a configuration's streams and its dashboard in the background, until the block ends."""
    read, site = Config.read(Path(config)), Site()
    starting = open_service(read, read.plans(), read.engine(address))
    with serve_site(site, read.settings.http) as port, starting as service:
        site.service, service.port = service, port
        yield service


def run(config: str | PathLike[str], address: str | None = None) -> dict[str, StreamStatus]:
    """Run a configuration's streams until all have ended, or SIGTERM or Ctrl-C drains them.

    SIGHUP reads the file again. Returns how each stream stood at the end.
    """
    with _signals() as signals, serve(config, address) as service:
        while not service.watch():
            try:
                number = signals.get(timeout=WATCH_INTERVAL)
            except Empty:
                continue
            if number != signal.SIGHUP:
                log.info("draining")
                service.engine.drain()
                break
            service.reload()
        return service.engine.status().streams


@contextmanager
def _signals() -> Iterator[SimpleQueue[int]]:
    received: SimpleQueue[int] = SimpleQueue()
    with ExitStack() as restore:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
                earlier = signal.signal(number, lambda number, _: received.put(number))
                restore.callback(signal.signal, number, earlier)
        yield received
