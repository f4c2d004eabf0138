"""What a stream sees."""

import asyncio
import json
from collections.abc import AsyncIterator
from functools import lru_cache
from pathlib import Path
from threading import Lock
from typing import Any

from fastapi import APIRouter, HTTPException, Response
from fastapi.responses import StreamingResponse

from foveate.deployments.service.service import Service
from foveate.deployments.web import pictures
from foveate.deployments.web.site import Running, TheSite
from foveate.operators.imagery import AS_STORED, Viewing
from foveate.operators.sources.pictures import open_scene
from foveate.operators.sources.scene import Scene
from foveate.stream.protocols import InputError

router = APIRouter(prefix="/api/streams/{stream}", tags=["seeing"])

POLL_SECONDS = 0.05
reading_a_scene = Lock()
"""An open raster is for one thread at a time."""


@router.get("/view")
def view(
    site: TheSite, service: Running, stream: str, attention: bool = False
) -> dict[str, Any] | None:
    """A recent frame's detections. Its picture, and corrections to it, go by its `view` number."""
    pupil = service.pupil(stream)
    pupil.wish("readiness")
    if attention:
        pupil.wish("attention")
    latest = site.views.latest(service, stream)
    return latest.facts if latest else None


@router.get("/views/{number}.jpg", response_class=Response)
def picture(site: TheSite, _: Running, stream: str, number: int) -> Response:
    return pictures.reply(site.views.held(stream, number).jpeg)


@router.put("/views/{number}", status_code=204)
def keep(site: TheSite, _: Running, stream: str, number: int) -> None:
    """Hold a view for correcting, while newer ones come and go."""
    site.views.keep(stream, number)


@router.get("/detections", response_class=StreamingResponse)
def detections(site: TheSite, service: Running, stream: str) -> StreamingResponse:
    """A JSON line for each frame from now on. A client too slow for some is told how many."""

    async def lines() -> AsyncIterator[str]:
        monitor = service.monitors[stream]
        seen = monitor.count
        while not site.closing and service.monitors.get(stream) is monitor:
            results, now = monitor.since(seen)
            skipped, seen = now - seen - len(results), now
            for result in results:
                where = {key: getattr(result.place, key) for key in ("source", "frame", "time")}
                found = {"model": result.model, "detections": pictures.listed(result.detections)}
                yield json.dumps({**where, **found, "skipped": skipped}) + "\n"
                skipped = 0
            await asyncio.sleep(POLL_SECONDS)

    return StreamingResponse(lines(), media_type="application/x-ndjson")


@router.get("/events")
def events(service: Running, stream: str) -> list[dict[str, Any]]:
    """The latest, newest first. Crops are taken only while someone asks, or a sink needs them."""
    if service.plans[stream].settings.tracked:
        service.pupil(stream).wish("crops")
    recent = list(service.monitors[stream].notices.events)
    return [event.fields | {"crop": event.crop is not None} for event in reversed(recent)]


@router.get("/events/{event}.jpg", response_class=Response)
def crop(service: Running, stream: str, event: str) -> Response:
    for each in list(service.monitors[stream].notices.events):
        if each.fields["id"] == event and each.crop:
            return pictures.reply(each.crop)
    raise HTTPException(404, "no recent event has that id and a crop")


@router.get("/scene")
def scene(service: Running, stream: str, after: int = 0) -> dict[str, Any]:
    """The raster in hand, with what was found in it after the first `after` pieces."""
    if (now := service.monitors[stream].scene) is None:
        raise HTTPException(404, "the stream has had no raster")
    pieces, local = list(now.pieces), Path(now.place.source).is_file()
    with reading_a_scene:
        levels = pictures.levels(scene_of(service, stream)) if local else None
    return {
        "source": now.place.source,
        "width": now.place.scene_size[0],
        "height": now.place.scene_size[1],
        "levels": levels,
        "done": now.done,
        "objects": now.objects,
        "pieces": len(pieces),
        "detections": [each for piece in pieces[after:] for each in pictures.listed(piece)],
    }


@router.get("/scene/{level}/{column}/{row}.jpg", response_class=Response)
def tile(service: Running, stream: str, level: int, column: int, row: int) -> Response:
    with reading_a_scene:
        return pictures.tile(scene_of(service, stream), level, column, row)


def viewing_of(service: Service, stream: str) -> Viewing:
    return getattr(service.plans[stream].source, "viewing", AS_STORED)


def scene_of(service: Service, stream: str) -> Scene:
    now = service.monitors[stream].scene
    if now is None or not (path := Path(now.place.source)).is_file():
        raise InputError("only a raster on this machine can be shown")
    return _opened(path, viewing_of(service, stream), path.stat().st_mtime_ns)


@lru_cache(maxsize=2)
def _opened(path: Path, viewing: Viewing, _changed: int) -> Scene:
    return open_scene(path, viewing)
