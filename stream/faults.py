"""What can go wrong in a run, how it is put into words, and how soon to try again."""

import re
import traceback
from collections.abc import Iterator
from contextlib import contextmanager

from foveate.stream.protocols import InputError

ATTEMPTS = 3
"""How often a stage or reader may fail on one item before the item is given up."""

FIRST_DELAY = 0.1
LONGEST_DELAY = 5.0
LONGEST_REASON = 500

_URL_LOGIN = re.compile(r"(?<=://)[^/\s]*@")
_URL_QUERY = re.compile(r"(://[^\s?]*\?)[^\s'\"]+")


class EngineError(Exception):
    """The engine cannot go on, through no fault of the input."""


class ItemError(Exception):
    """One attempt at one item failed."""


class HostError(ItemError):
    """The process or thread that had the item died or hung, and may not be used again."""


class LaneLostError(Exception):
    """The lane's node or its slots are gone, so its items must be read again."""


class NoRoomError(Exception):
    """The file system under a slot is full."""


def describe(error: BaseException) -> str:
    """One short line for logs, statuses and the ledger, without the secrets that URLs hold."""
    ours = isinstance(error, InputError | EngineError | ItemError | LaneLostError)
    text = str(error) if ours else f"{type(error).__name__}: {error}"
    return " ".join(_redact(text).split())[:LONGEST_REASON]


def _redact(text: str) -> str:
    return _URL_QUERY.sub(r"\1***", _URL_LOGIN.sub("***@", text))


@contextmanager
def blaming(culprit: str) -> Iterator[None]:
    """Turn whatever foreign code raises into an error that names it and can be pickled."""
    try:
        yield
    except (NoRoomError, LaneLostError):
        raise
    except InputError as error:
        raise InputError(str(error)) from None
    except Exception as error:
        blame = ItemError(f"{culprit} raised {describe(error)}")
        blame.add_note(_redact(traceback.format_exc()))
        raise blame from None


def delays() -> Iterator[float]:
    """Seconds to wait before each of an endless series of retries."""
    delay = FIRST_DELAY
    while True:
        yield delay
        delay = min(2 * delay, LONGEST_DELAY)
