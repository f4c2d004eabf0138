"""Corrections, versions, and the settings that can change while a stream runs."""

from dataclasses import asdict
from http import HTTPStatus
from typing import Any

import numpy as np
from fastapi import APIRouter, Response
from pydantic import Field

from foveate.deployments.service.kinds import Settings
from foveate.deployments.service.service import Service
from foveate.deployments.service.watching import LineSettings, ShapeName, ZoneSettings
from foveate.deployments.web import pictures, seeing
from foveate.deployments.web.site import Running, TheSite
from foveate.operators.cortex.detector import Detector
from foveate.operators.cortex.stages import retina, v1
from foveate.operators.learning.online.corrections import CONTEXT, Box
from foveate.operators.learning.online.doubts import Doubt
from foveate.operators.picture import Picture
from foveate.operators.sources.view import View
from foveate.stream.protocols import InputError

router = APIRouter(prefix="/api/streams/{stream}", tags=["teaching"])

LARGEST_WINDOW = 8192


class Answer(Settings):
    label: str | None = Field(None, description="What is there. Leave it out for nothing.")


class Mark(Answer):
    box: Box = Field(description="x0, y0, x1, y1 in the frame's pixels.")
    instead_of: Box | None = Field(None, description="A detection that had the wrong box.")
    view: int | None = Field(None, description="By default the next frame, or the raster in hand.")


class Pin(Settings):
    version: int | None


class Amendment(Settings):
    model: str | None = Field(None, description="A file within the configuration's folder.")
    classes: list[str] | None = None
    threshold: float | None = Field(None, ge=0, le=1)
    zones: dict[ShapeName, ZoneSettings] = Field(default_factory=dict)
    lines: dict[ShapeName, LineSettings] = Field(default_factory=dict)


@router.post("/corrections", status_code=HTTPStatus.CREATED)
def correct(site: TheSite, service: Running, stream: str, mark: Mark) -> dict[str, int]:
    """The answer comes once the correction is on disk."""
    frame, boxes = None, np.array([mark.box, mark.instead_of or mark.box])
    if mark.view is not None:
        frame = site.views.held(stream, mark.view).frame.picture
    elif service.monitors[stream].scene:
        frame, boxes = _around(service, stream, boxes)
    box, other = map(tuple, boxes.tolist())
    instead_of = mark.instead_of and other
    return {"id": service.correct(stream, box, mark.label, instead_of=instead_of, frame=frame)}


@router.get("/corrections")
def corrections(service: Running, stream: str) -> list[dict[str, Any]]:
    return [asdict(entry) for entry in service.tutor(stream).corrections()]


@router.get("/corrections.zip", response_class=Response)
def export(service: Running, stream: str) -> Response:
    """The corrections' pictures, and `corrections.json` in COCO's format."""
    return Response(service.tutor(stream).export(), media_type="application/zip")


@router.delete("/corrections/{number}", status_code=HTTPStatus.NO_CONTENT)
def withdraw(service: Running, stream: str, number: int) -> None:
    service.tutor(stream).withdraw(number)


@router.get("/review")
def review(service: Running, stream: str) -> list[dict[str, Any]]:
    """The detections nearest the threshold. They are gathered from the first request on."""
    pupil = service.pupil(stream)
    pupil.wish("doubts")
    return [
        {
            "id": d.id,
            "score": d.score,
            "label": d.guess.label,
            "box": d.guess.box,
            "size": d.guess.picture.size,
        }
        for d in pupil.doubts.open
    ]


@router.get("/review/{number}.jpg", response_class=Response)
def doubted(service: Running, stream: str, number: int) -> Response:
    return pictures.reply(pictures.jpeg(_doubt(service, stream, number).guess.picture))


@router.post("/review/{number}", status_code=HTTPStatus.CREATED)
def answer(service: Running, stream: str, number: int, given: Answer) -> dict[str, int]:
    guess = _doubt(service, stream, number).guess
    correction = service.correct(stream, guess.box, given.label, frame=guess.picture)
    service.pupil(stream).doubts.settle(number)
    return {"id": correction}


@router.delete("/review/{number}", status_code=HTTPStatus.NO_CONTENT)
def skip(service: Running, stream: str, number: int) -> None:
    service.pupil(stream).doubts.settle(number)


@router.get("/versions")
def versions(service: Running, stream: str) -> dict[str, Any]:
    tutor = service.tutor(stream)
    return {
        "current": tutor.model.version.number,
        "pinned": tutor.pinned,
        "refusals": tutor.refusals(),
        "versions": [asdict(edition) for edition in tutor.versions()],
    }


@router.post("/versions/{number}/rollback", status_code=HTTPStatus.NO_CONTENT)
def roll_back(service: Running, stream: str, number: int) -> None:
    """Run this version, withdraw the corrections made since, and go on learning from there."""
    service.tutor(stream).roll_back(number)


@router.put("/pin", status_code=HTTPStatus.NO_CONTENT)
def pin(service: Running, stream: str, given: Pin) -> None:
    """Run this version and publish no other, or with null go on learning."""
    service.tutor(stream).pin(given.version)


@router.get("/prototypes")
def prototypes(site: TheSite, service: Running, stream: str) -> list[dict[str, Any]]:
    """Each V1 cell's picture, and its share of the wins in the latest view."""
    model = service.tutor(stream).model
    shown = model.prototype_pictures()
    wins = np.zeros(len(shown))
    if view := site.views.last(stream):
        detector = Detector(model, model.threshold)
        for band in v1(retina(view.frame, detector), detector).bands[:1]:
            c1 = band.maps[-1][0] if model.hierarchies else band.maps[-1].content[0].maps
            winners = c1[::3, ::3].argmax(axis=-1).ravel()
            wins = np.bincount(winners, minlength=len(shown)) / len(winners)
    return [
        {"png": pictures.inline_png(rgb[..., ::-1]), "wins": share}
        for rgb, share in zip(shown, wins.tolist(), strict=True)
    ]


@router.patch("", status_code=HTTPStatus.NO_CONTENT)
def amend(service: Running, stream: str, amendment: Amendment) -> None:
    """Replace the keys that are given. The change outlasts a restart."""
    folder = service.config.document.path.resolve().parent
    name = amendment.model
    if name is not None and ("\0" in name or not (folder / name).resolve().is_relative_to(folder)):
        raise InputError("a model must lie within the configuration's folder")
    changes = amendment.model_dump(mode="json", exclude_unset=True)
    service.amend(stream, **changes | ({"model": str(folder / name)} if name else {}))


def _doubt(service: Service, stream: str, number: int) -> Doubt:
    for doubt in service.pupil(stream).doubts.open:
        if doubt.id == number:
            return doubt
    raise InputError(f"{number} is no longer up for review")


def _around(service: Service, stream: str, boxes: np.ndarray) -> tuple[Picture, np.ndarray]:
    """The part of the raster in hand that holds these boxes, as the model sees it."""
    with seeing.reading_a_scene:
        view = View(seeing.scene_of(service, stream), seeing.viewing_of(service, stream), stream)
        boxes = boxes / (view.scale * 2)
        low, high = boxes[:, :2].min(axis=0), boxes[:, 2:].max(axis=0)
        margin = CONTEXT * max(*(high - low), service.tutor(stream).model.object_size)
        window = np.r_[low - margin, high + margin].clip(0, view.size * 2).astype(int)
        if not 0 < min(window[2:] - window[:2]) <= max(window[2:] - window[:2]) <= LARGEST_WINDOW:
            raise InputError("the box is off the scene, or far too large")
        x0, y0, x1, y1 = window.tolist()
        return view.read((x0, y0, x1, y1)), boxes - (x0, y0) * 2
