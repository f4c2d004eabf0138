"""Rasters on a web server or in a bucket. Their links may be signed, so none is ever shown."""

import logging
import re
from dataclasses import dataclass, field
from typing import Protocol
from urllib.parse import urlsplit

from foveate.operators.imagery import Viewing
from foveate.operators.sources.formats import RASTER_DRIVERS
from foveate.operators.sources.scene import Scene
from foveate.operators.urls import redact, without_secrets
from foveate.stream.protocols import InputError

TIMEOUT = 30
MAX_REPLY_BYTES = 256 << 20
RETRIES = 3
"""Of a request that the server asks us to make later."""
GDAL_OPTIONS = {
    "GDAL_DISABLE_READDIR_ON_OPEN": "EMPTY_DIR",
    "GDAL_HTTP_CONNECTTIMEOUT": str(TIMEOUT),
    "GDAL_HTTP_LOW_SPEED_TIME": str(TIMEOUT),
    "GDAL_HTTP_LOW_SPEED_LIMIT": "1",
    "GDAL_HTTP_MERGE_CONSECUTIVE_RANGES": "YES",
    # Else GDAL remembers a failure, or a replaced file, for as long as the process lives.
    "CPL_VSIL_CURL_NON_CACHED": "/vsicurl/:/vsis3/",
}


class Remote(Protocol):
    """A picklable way to a scene that is not one local file."""

    @property
    def name(self) -> str: ...

    def __hash__(self) -> int: ...

    def open(self, viewing: Viewing) -> Scene: ...

    def renewed(self) -> "Remote":
        """The way to try after a failure: with fresh links, if there are any to be had."""


@dataclass(frozen=True)
class Link:
    """A `Remote`: one raster at an http, https or s3 address."""

    url: str = field(repr=False)

    @property
    def name(self) -> str:
        return redact(self.url, names_a_file=True)

    def open(self, viewing: Viewing) -> Scene:
        from foveate.operators.sources.raster import Raster

        return Raster(self.name, driver_for(self.url) or "GTiff", viewing, gdal_path(self.url))

    def renewed(self) -> "Link":
        return self


def driver_for(url: str) -> str | None:
    return RASTER_DRIVERS.get("." + re.split("[?#]", url)[0].rpartition(".")[2].lower())


def gdal_path(url: str) -> str:
    scheme, _, rest = url.partition("://")
    if scheme == "s3":
        return f"/vsis3/{rest}"
    if scheme not in ("http", "https"):
        raise InputError(f"{Link(url).name}: a raster's address is http://, https:// or s3://")
    return f"/vsicurl/{url}"


def fetch(url: str, name: str) -> bytes | None:
    """The content at a web address, or None if the server says that there is none."""
    import requests
    from requests.adapters import HTTPAdapter
    from urllib3 import Retry

    if urlsplit(url).scheme not in ("http", "https"):
        raise InputError(f"{name}: the address must be http:// or https://")
    patience = Retry(
        status=RETRIES,
        total=None,
        connect=0,
        read=0,
        other=0,
        status_forcelist=(429, 503),
        backoff_factor=1,
        retry_after_max=TIMEOUT,
        raise_on_status=False,
    )
    try:
        with requests.Session() as session:
            session.headers["User-Agent"] = "foveate"
            session.mount("http://", adapter := HTTPAdapter(max_retries=patience))
            session.mount("https://", adapter)
            response = session.get(url, timeout=TIMEOUT, stream=True)
            if response.status_code in (204, 404):
                return None
            if not response.ok:
                raise InputError(f"{name}: the server answered {response.status_code}")
            content = bytearray()
            for piece in response.iter_content(1 << 16):
                content += piece
                if len(content) > MAX_REPLY_BYTES:
                    raise InputError(f"{name}: the reply is over {MAX_REPLY_BYTES >> 20} MiB")
            return bytes(content)
    except requests.RequestException as error:
        raise InputError(f"{name}: no answer ({type(error).__name__})") from None


def _scrub(record: logging.LogRecord) -> bool:
    record.msg, record.args = without_secrets(record.getMessage()), None
    return True


for _logger in ("rasterio._env", "rasterio._err", "urllib3.connectionpool", "urllib3.util.retry"):
    logging.getLogger(_logger).addFilter(_scrub)
