"""What the page shows, and how a route gets at it."""

from contextlib import ExitStack
from dataclasses import dataclass, field
from http import HTTPStatus
from typing import TYPE_CHECKING, Annotated

from fastapi import Depends, HTTPException, Request

from foveate.deployments.service.service import Service
from foveate.deployments.web.views import Views

if TYPE_CHECKING:
    from foveate.deployments.labelling.session import Session


@dataclass
class Site:
    """A service, a labelling session, or a session and the service that it has started."""

    service: Service | None = None
    session: "Session | None" = None
    views: Views = field(default_factory=Views)
    resources: ExitStack = field(default_factory=ExitStack)
    closing: bool = False


async def _site(request: Request) -> Site:
    site: Site = request.app.state.site
    return site


TheSite = Annotated[Site, Depends(_site)]


async def _service(site: TheSite, stream: str) -> Service:
    if site.service is None or stream not in site.service.plans:
        raise HTTPException(HTTPStatus.NOT_FOUND, "there is no such stream")
    return site.service


Running = Annotated[Service, Depends(_service)]
"""The service, which has the stream that the path names."""
