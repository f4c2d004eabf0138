"""Where the dashboard listens, and who may use it."""

from ipaddress import ip_address
from typing import Self

from pydantic import Field, model_validator

from foveate.deployments.service.kinds import Settings, Several

SHORTEST_TOKEN = 16


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class HttpSettings(Settings):
    host: str = "127.0.0.1"
    port: int = Field(default=9464, ge=0, le=65535)
    token: str | None = Field(default=None, min_length=SHORTEST_TOKEN, repr=False)
    names: Several[str] = ()
    """The host names by which it is reached, beside addresses and `localhost`."""

    @model_validator(mode="after")
    def _is_private(self) -> Self:
        if self.token is None and (self.names or not is_loopback(self.host)):
            raise ValueError("other machines could reach it, so it needs a `token`")
        return self
