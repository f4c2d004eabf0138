"""The URL of a destination, taken apart."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self
from urllib.parse import quote, unquote, urlsplit

from foveate.stream.protocols import InputError

_AS_WRITTEN = "%/:?@!$&'()*+,;=[]"


@dataclass(frozen=True)
class Address:
    scheme: str
    host: str
    port: int
    target: str = field(repr=False)
    """The path and query, which may be a secret in themselves."""
    user: str | None = field(repr=False)
    password: str = field(repr=False)

    @classmethod
    def parse(cls, url: str, ports: Mapping[str, int]) -> Self:
        """`ports` has the usual port of each scheme that is allowed."""
        refusal = InputError(
            f"needs a URL such as {next(iter(ports))}://user:password@host:port, which starts with "
            f"{' or '.join(ports)}; write any / ? or # in a password as %2F %3F or %23"
        )
        try:
            parts = urlsplit(url)
            host, port = (parts.hostname or "").encode("idna").decode(), parts.port
        except ValueError:
            raise refusal from None
        if parts.scheme not in ports or not host:
            raise refusal
        target = (parts.path or "/") + (f"?{parts.query}" if parts.query else "")
        return cls(
            parts.scheme,
            host,
            port or ports[parts.scheme],
            quote(target, _AS_WRITTEN),
            None if parts.username is None else unquote(parts.username),
            unquote(parts.password or ""),
        )

    @property
    def name(self) -> str:
        return f"{self.scheme}://{self.host}:{self.port}"
