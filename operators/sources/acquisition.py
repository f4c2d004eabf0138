"""When a scene was taken."""

import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime

_TAGS = ("ACQUISITIONDATETIME", "ACQUISITION_DATE", "ACQUISITION_TIME", "DATETIME", "NITF_IDATIM")
_WRITING_TAG = "TIFFTAG_DATETIME"
"""Often when the file was made rather than the picture, so a date in the name goes before it."""
_DATE = re.compile(
    r"(?<!\d)((?:19|20)\d\d)([-_:]?)(\d\d)\2(\d\d)(?:[T_ ]?(\d\d):?(\d\d):?(\d\d))?(?!\d)"
)


def acquired(name: str, tags: Mapping[str, str]) -> str | None:
    """From the tags that say so, the file's name, or TIFF's own date."""
    upper = {key.upper(): value for key, value in tags.items()}
    texts = (*map(upper.get, _TAGS), name.rpartition("/")[2], upper.get(_WRITING_TAG))
    return next(filter(None, map(parse_time, filter(None, texts))), None)


def utc_text(moment: datetime) -> str:
    return (moment.astimezone(UTC) if moment.tzinfo else moment).strftime("%Y-%m-%dT%H:%M:%SZ")


def parse_time(text: str) -> str | None:
    with suppress(ValueError):
        return utc_text(datetime.fromisoformat(text))
    for year, _, month, day, *clock in _DATE.findall(text):
        with suppress(ValueError):
            hour, minute, second = (int(part or 0) for part in clock)
            return utc_text(datetime(int(year), int(month), int(day), hour, minute, second))
    return None
