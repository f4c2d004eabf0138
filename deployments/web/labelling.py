"""Starting from nothing: mark objects, train, accept proposals, and run the model."""

from http import HTTPStatus
from typing import Annotated, Any

from fastapi import APIRouter, Depends, HTTPException, Path, Response

from foveate.deployments.labelling.session import Session
from foveate.deployments.labelling.sheets import Marked, Sheet
from foveate.deployments.service.config import Config
from foveate.deployments.service.kinds import Settings
from foveate.deployments.service.service import open_service
from foveate.deployments.web import pictures
from foveate.deployments.web.site import TheSite
from foveate.operators.learning.online.corrections import Box

router = APIRouter(prefix="/api/label", tags=["labelling"])


async def _session(site: TheSite) -> Session:
    if site.session is None:
        raise HTTPException(HTTPStatus.NOT_FOUND, "this page was not started by `foveate label`")
    return site.session


Labelling = Annotated[Session, Depends(_session)]


async def _sheet(session: Labelling, number: Annotated[int, Path(ge=0)]) -> Sheet:
    if number >= len(session.sheets):
        raise HTTPException(HTTPStatus.NOT_FOUND, "there is no such picture")
    return session.sheets[number]


Chosen = Annotated[Sheet, Depends(_sheet)]


class Marks(Settings):
    objects: list[Marked] | None
    """An empty list says that the picture has none, and null that it has not been labelled."""


class Training(Settings):
    overhead: bool = False


class Area(Settings):
    window: Box


@router.get("")
def overview(session: Labelling) -> dict[str, Any]:
    return {
        "file": session.output.name,
        "classes": sorted({each.label for sheet in session.sheets for each in sheet.objects or ()}),
        "pictures": [
            {
                "name": sheet.path.name,
                "objects": None if sheet.objects is None else len(sheet.objects),
            }
            for sheet in session.sheets
        ],
        "on_map": session.on_map,
        "progress": session.progress,
        "notes": session.notes,
        "model": session.model and str(session.model.version),
    }


@router.get("/pictures/{number}")
def picture(session: Labelling, sheet: Chosen) -> dict[str, Any]:
    with session.reading(sheet) as scene:
        (width, height), levels = scene.size, pictures.levels(scene)
    return {"width": width, "height": height, "levels": levels, "objects": sheet.objects}


@router.get("/pictures/{number}/{level}/{column}/{row}.jpg", response_class=Response)
def tile(session: Labelling, sheet: Chosen, level: int, column: int, row: int) -> Response:
    with session.reading(sheet) as scene:
        return pictures.tile(scene, level, column, row)


@router.put("/pictures/{number}", status_code=HTTPStatus.NO_CONTENT)
def mark(session: Labelling, sheet: Chosen, marks: Marks) -> None:
    """The answer comes once the label file is saved."""
    session.mark(sheet, marks.objects)


@router.post("/pictures/{number}/proposals")
def proposals(session: Labelling, sheet: Chosen, area: Area) -> list[dict[str, Any]]:
    """What the latest model finds in a window that is not marked yet."""
    return pictures.listed(session.propose(sheet, area.window))


@router.post("/train", status_code=HTTPStatus.ACCEPTED)
def train(session: Labelling, training: Training) -> None:
    session.train(training.overhead)


@router.post("/run", status_code=HTTPStatus.NO_CONTENT)
def run(site: TheSite, session: Labelling) -> None:
    """Write a configuration for the input and the model, and run it here."""
    with session.starting:
        path = session.configuration()
        config = Config.read(path)
        plans, site.service = config.plans(), None
        site.resources.close()
        if not any(plan.source.live for plan in plans.values()):
            config.ledger.unlink(missing_ok=True)  # The new model is to go through it all again.
        site.service = site.resources.enter_context(open_service(config, plans, config.engine()))
