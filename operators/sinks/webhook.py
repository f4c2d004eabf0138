"""Events as HTTP POSTs."""

import base64
import json
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException, HTTPSConnection

from foveate.operators.sinks.address import Address
from foveate.operators.sinks.courier import RefusedError, UnreachableError
from foveate.operators.tracking.notices import Event
from foveate.stream.protocols import Notice

PORTS = {"https": 443, "http": 80}
TIMEOUT = 10.0
_ABOUT_THE_EVENT = (
    HTTPStatus.BAD_REQUEST,
    HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
    HTTPStatus.UNPROCESSABLE_ENTITY,
)
"""Answers that no retry can change. Any other may be an outage, or a setting to put right."""


@dataclass(frozen=True)
class Webhook:
    """A `Channel`. Redirects are not followed, since they would carry the secrets elsewhere."""

    address: Address
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    with_crops: bool = True

    @property
    def name(self) -> str:
        return self.address.name

    def show(self, states: Sequence[Notice]) -> None:
        """A webhook hears of events alone."""

    def send(self, event: Event) -> None:
        address, fields = self.address, dict(event.fields)
        if event.crop and self.with_crops:
            fields["crop"] = base64.b64encode(event.crop).decode()
        kind = HTTPSConnection if address.scheme == "https" else HTTPConnection
        try:
            with closing(kind(address.host, address.port, timeout=TIMEOUT)) as connection:
                connection.request("POST", address.target, json.dumps(fields), self._headers(event))
                status = connection.getresponse().status
        except (OSError, HTTPException) as error:
            cause = getattr(error, "strerror", None) or type(error).__name__
            raise UnreachableError(cause) from None
        if status in _ABOUT_THE_EVENT:
            raise RefusedError(f"event {fields['id']} was answered with {status}")
        # A conflict is the answer of a receiver that has this id already.
        if (
            not HTTPStatus.OK <= status < HTTPStatus.MULTIPLE_CHOICES
            and status != HTTPStatus.CONFLICT
        ):
            raise UnreachableError(f"answered with {status}")

    def close(self) -> None:
        """Each event has a connection of its own."""

    def _headers(self, event: Event) -> dict[str, str]:
        headers = {"Content-Type": "application/json", "Idempotency-Key": event.fields["id"]}
        if self.address.user is not None:
            login = f"{self.address.user}:{self.address.password}".encode()
            headers["Authorization"] = f"Basic {base64.b64encode(login).decode()}"
        return headers | dict(self.headers)
