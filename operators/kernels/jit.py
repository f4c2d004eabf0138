"""How every kernel is compiled: the flags, and a disk cache that cannot go stale."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

_SOURCES = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
_DIGEST = hashlib.sha256(_SOURCES).hexdigest()[:10]


def kernel(function: Function, variant: str = "") -> Function:
    """Compile on first use, without fast-math, so that every CPU rounds alike.

    Numba names a cache file after the function and watches only that function's own file. With the
    digest in the name, a change to any kernel is noticed. With the variant, processes that compile
    different variants at once never share an index.
    """
    function.__qualname__ = f"{function.__name__}_{variant}_{_DIGEST}"
    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))


def inlined(function: Function) -> Function:
    """A part of a kernel, compiled into its caller so that the caller's constants reach it."""
    return cast(Function, numba.njit(error_model="numpy", forceinline=True)(function))
