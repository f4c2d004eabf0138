"""Values on their way back from JSON."""

from typing import Any


def tupled(value: Any) -> Any:
    """With every list a tuple again."""
    if isinstance(value, dict):
        return {key: tupled(each) for key, each in value.items()}
    return tuple(map(tupled, value)) if isinstance(value, list | tuple) else value
