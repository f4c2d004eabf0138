"""Values on their way to and from storage."""

from typing import Any


def printable(text: str) -> str:
    """A file's name need not be valid Unicode, but what a database holds must be."""
    return text.encode(errors="backslashreplace").decode()


def tupled(value: Any) -> Any:
    """With every list a tuple again."""
    if isinstance(value, dict):
        return {key: tupled(each) for key, each in value.items()}
    return tuple(map(tupled, value)) if isinstance(value, list | tuple) else value
