"""Files on a web server or in a bucket. Their links may be signed, so none is ever shown."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Protocol
from urllib.parse import urlsplit

from foveate.operators.imagery import Viewing
from foveate.operators.sources.formats import MEDIA_SUFFIXES, PHOTO_SUFFIXES, RASTER_DRIVERS
from foveate.operators.sources.photo import Photo
from foveate.operators.sources.scene import Scene
from foveate.operators.urls import redact, without_secrets
from foveate.stream.protocols import InputError

if TYPE_CHECKING:
    import requests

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
    """A `Remote`: one file at an http or https address, or a raster in a bucket."""

    url: str = field(repr=False)

    @property
    def name(self) -> str:
        return redact(self.url, names_a_file=True)

    @property
    def suffix(self) -> str:
        return "." + re.split("[?#]", self.url)[0].rpartition(".")[2].lower()

    def is_file(self) -> bool:
        """A camera may go by a video's name too, but cannot say how long it is."""
        if self.suffix in RASTER_DRIVERS:
            return True
        if self.suffix not in MEDIA_SUFFIXES or not self.url.startswith(("http://", "https://")):
            return False
        if self.suffix in PHOTO_SUFFIXES:
            return True
        # It may be a camera that is starting, or wants a kind of login that only FFmpeg knows.
        with suppress(InputError), _asking(self.url, self.name) as response:
            undecided = response.status_code == 401 or response.status_code >= 500
            return "Content-Length" in response.headers and not undecided
        return False

    def open(self, viewing: Viewing) -> Scene:
        if self.suffix in PHOTO_SUFFIXES:
            if (content := fetch(self.url, self.name)) is None:
                raise InputError(f"{self.name}: the server has no such picture")
            if not ((photo := Photo(self.name, content)).deep or viewing.bands):
                return photo
            driver = photo.driver
        else:
            driver = driver_for(self.url) or "GTiff"
        from foveate.operators.sources.raster import Raster

        return Raster(self.name, driver, viewing, gdal_path(self.url))

    def renewed(self) -> "Link":
        return self


def driver_for(url: str) -> str | None:
    return RASTER_DRIVERS.get(Link(url).suffix)


def gdal_path(url: str) -> str:
    scheme, _, rest = url.partition("://")
    if scheme == "s3":
        return f"/vsis3/{rest}"
    if scheme not in ("http", "https"):
        raise InputError(f"{Link(url).name}: a raster's address is http://, https:// or s3://")
    return f"/vsicurl/{url}"


def fetch(url: str, name: str) -> bytes | None:
    """The content at a web address, or None if the server says that there is none."""
    with _asking(url, name) as response:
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


@contextmanager
def _asking(url: str, name: str) -> Iterator["requests.Response"]:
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
            with session.get(url, timeout=TIMEOUT, stream=True) as response:
                yield response
    except requests.RequestException as error:
        raise InputError(f"{name}: no answer ({type(error).__name__})") from None


def _scrub(record: logging.LogRecord) -> bool:
    record.msg, record.args = without_secrets(record.getMessage()), None
    return True


for _logger in ("rasterio._env", "rasterio._err", "urllib3.connectionpool", "urllib3.util.retry"):
    logging.getLogger(_logger).addFilter(_scrub)
