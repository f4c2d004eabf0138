"""An engine's status for Prometheus, and for the probes of whatever supervises the process."""

import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from itertools import accumulate
from socketserver import ThreadingTCPServer
from typing import Any, get_args
from urllib.parse import urlsplit

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)
from prometheus_client.registry import Collector

from foveate.stream.engine import Engine
from foveate.stream.faults import EngineError
from foveate.stream.protocols import InputError
from foveate.stream.status import BUCKETS, Histogram, Phase, Status, StreamStatus

DROP_REASONS = ("overrun", "interrupted")
REQUEST_TIMEOUT = 10.0


class EngineCollector(Collector):
    """Labels are names of streams and stages, or come from short fixed lists."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def collect(self) -> Iterator[Metric]:
        status = self._engine.status()
        yield from _item_metrics(status.streams)
        yield from _stream_metrics(status.streams)
        yield from _lane_metrics(status)


def _item_metrics(streams: dict[str, StreamStatus]) -> Iterator[Metric]:
    tallies = {name: stream.tally for name, stream in streams.items()}
    for outcome, meaning in [
        ("taken", "Items taken from the source."),
        ("delivered", "Items whose result reached the sinks."),
        ("failed", "Items that were set aside."),
    ]:
        counts = {(name,): getattr(tally, outcome) for name, tally in tallies.items()}
        yield counter(f"items_{outcome}", meaning, ["stream"], counts)
    yield counter(
        "items_dropped",
        "Live items that were passed over.",
        ["stream", "reason"],
        {(name, why): tally.drops[why] for name, tally in tallies.items() for why in DROP_REASONS},
    )
    yield gauge(
        "items_in_flight",
        "Items taken and not yet delivered, dropped or failed.",
        ["stream"],
        {(name,): tally.in_flight for name, tally in tallies.items()},
    )


def _stream_metrics(streams: dict[str, StreamStatus]) -> Iterator[Metric]:
    yield _histogram(
        "latency_seconds",
        "Time from an item's arrival until the sinks have its result.",
        "stream",
        {name: stream.latency for name, stream in streams.items()},
    )
    yield gauge(
        "stream_phase",
        "1 for the phase that the stream is in.",
        ["stream", "phase"],
        {(n, phase): s.phase == phase for n, s in streams.items() for phase in get_args(Phase)},
    )
    yield counter(
        "stream_reopenings",
        "Times that the source or a sink was opened again after a fault.",
        ["stream"],
        {(name,): stream.reopenings for name, stream in streams.items()},
    )
    yield gauge(
        "model_info",
        "The model version that new items get.",
        ["stream", "version"],
        {(name, stream.model): 1 for name, stream in streams.items() if stream.model},
    )


def _lane_metrics(status: Status) -> Iterator[Metric]:
    meters = status.meters
    yield _histogram("stage_seconds", "Time in a stage for one item.", "stage", meters.stage_time)
    yield gauge(
        "queue_depth",
        "Items at or waiting for a worker, over all lanes.",
        ["worker"],
        {(name,): depth for name, depth in status.queues.items()},
    )
    yield counter(
        "worker_restarts",
        "Workers that were replaced because they died or hung.",
        ["worker"],
        {(name,): meters.restarts[name] for name in ["reader", *status.queues]},
    )
    yield gauge("lanes", "Lanes on living nodes.", [], {(): len(status.lanes)})
    yield counter("lanes_lost", "Lanes whose node went away.", [], {(): meters.lanes_lost})


def _family(
    kind: type[CounterMetricFamily | GaugeMetricFamily],
    name: str,
    meaning: str,
    labels: list[str],
    values: dict[Any, Any],
) -> Metric:
    family = kind(f"foveate_{name}", meaning, labels=labels)
    for label_values, value in values.items():
        family.add_metric(label_values, float(value))
    return family


counter = partial(_family, CounterMetricFamily)
gauge = partial(_family, GaugeMetricFamily)


def _histogram(name: str, meaning: str, label: str, histograms: dict[str, Histogram]) -> Metric:
    family = HistogramMetricFamily(f"foveate_{name}", meaning, labels=[label])
    bounds = [*map(str, BUCKETS), "+Inf"]
    for value, histogram in histograms.items():
        buckets = list(zip(bounds, accumulate(histogram.counts), strict=True))
        family.add_metric([value], buckets, histogram.seconds)
    return family


def respond(engine: Engine, path: str) -> tuple[HTTPStatus, bytes]:
    """The plain-text answer to a GET, for a server of any kind."""
    try:
        if path == "/metrics":
            return HTTPStatus.OK, generate_latest(EngineCollector(engine))
        if path not in ("/healthz", "/readyz"):
            return HTTPStatus.NOT_FOUND, b"try /metrics, /healthz or /readyz\n"
        if engine.status().ready or path == "/healthz":
            return HTTPStatus.OK, b"ok\n"
        return HTTPStatus.SERVICE_UNAVAILABLE, b"starting or draining\n"
    except EngineError:
        return HTTPStatus.SERVICE_UNAVAILABLE, b"the engine is not running\n"


@contextmanager
def serve_metrics(engine: Engine, port: int, host: str = "127.0.0.1") -> Iterator[int]:
    """Serve `/metrics`, `/healthz` and `/readyz`. Gives the port, which is any free one for 0."""

    class Handler(BaseHTTPRequestHandler):
        timeout = REQUEST_TIMEOUT

        def do_GET(self) -> None:
            code, body = respond(engine, urlsplit(self.path).path)
            self.send_response(code)
            self.send_header("Content-Type", CONTENT_TYPE_PLAIN_0_0_4)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_: Any) -> None:
            pass

    class Server(ThreadingTCPServer):
        address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        allow_reuse_address = daemon_threads = True

    try:
        server = Server((host, port), Handler)
    except OSError as error:
        raise InputError(f"{host}:{port}: cannot serve metrics: {error.strerror}") from None
    with server:
        threading.Thread(target=server.serve_forever, name="foveate metrics", daemon=True).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()
