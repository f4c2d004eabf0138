"""Throughput and health: for the page, and the same for Prometheus."""

import time
from collections.abc import Iterator
from http import HTTPStatus
from typing import Any

from fastapi import APIRouter, Request, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from prometheus_client.core import Metric
from prometheus_client.registry import Collector

from foveate.deployments.service.service import Service
from foveate.deployments.web.site import TheSite
from foveate.operators.cortex.stages import STAGES
from foveate.stream import StreamStatus
from foveate.stream.metrics import counter, gauge, respond
from foveate.stream.status import Histogram

router = APIRouter(tags=["figures"])


@router.get("/metrics")
@router.get("/healthz")
@router.get("/readyz")
def probe(site: TheSite, request: Request) -> Response:
    path = request.url.path
    if site.service is None:
        return Response("starting\n", HTTPStatus.OK if path == "/healthz" else 503)
    status, body = respond(site.service.engine, path)
    if path == "/metrics" and status == HTTPStatus.OK:
        body += generate_latest(_Learning(site.service))
    return Response(body, status, media_type=CONTENT_TYPE_PLAIN_0_0_4)


@router.get("/api/status")
def status(site: TheSite) -> dict[str, Any]:
    """Each stage and stream. Counts and seconds are totals: rates come from two readings."""
    figures = {"time": time.time(), "labelling": site.session is not None}
    if (service := site.service) is None:
        return figures | {"ready": False, "stages": [], "streams": {}}
    now = service.engine.status()
    queues = {worker.partition("+")[0]: depth for worker, depth in now.queues.items()}
    stages = [
        {"name": name, "queue": queues.get(name, 0), **_totals(now.meters.stage_time[name])}
        for name in (stage.__name__ for stage in STAGES)
    ]
    streams = {
        name: _stream(service, name, stream)
        for name, stream in now.streams.items()
        if name in service.plans
    }
    return figures | {"ready": now.ready, "stages": stages, "streams": streams}


def _totals(histogram: Histogram) -> dict[str, float]:
    return {"count": sum(histogram.counts), "seconds": histogram.seconds}


def _stream(service: Service, name: str, stream: StreamStatus) -> dict[str, Any]:
    plan, monitor, tutor = service.plans[name], service.monitors[name], service.tutor(name)
    workload, counts = plan.source.workload, monitor.notices.counts
    return {
        "phase": stream.phase,
        "reason": stream.reason,
        "live": plan.source.live,
        "camera": monitor.notices.camera,
        "raster": monitor.scene is not None,
        **{key: getattr(stream.tally, key) for key in ("delivered", "dropped", "failed")},
        "expected": workload.frames if workload else None,
        "pixels": monitor.meter.pixels,
        "latency": _totals(stream.latency),
        "model": stream.model,
        "names": tutor.model.names,
        "threshold": plan.detector.threshold,
        "studying": service.faculty.studying is tutor,
        "counts": counts and vars(counts),
        **plan.settings.model_dump(include={"classes", "zones", "lines"}),
    }


class _Learning(Collector):
    def __init__(self, service: Service) -> None:
        self._tutors = {name: pupil.tutor for name, pupil in service.faculty.pupils.items()}

    def collect(self) -> Iterator[Metric]:
        tutors = self._tutors.items()
        yield gauge(
            "corrections",
            "Corrections that have not been withdrawn.",
            ["stream"],
            {(name,): len(tutor.corrections()) for name, tutor in tutors},
        )
        yield counter(
            "versions_refused",
            "New versions that the gate kept out.",
            ["stream", "reason"],
            {
                (name, reason): tutor.refusals()[reason]
                for name, tutor in tutors
                for reason in ("lower AP", "more errors")
            },
        )
