"""How every kernel is compiled: the flags, and a disk cache that cannot go stale."""

import hashlib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

Function = TypeVar("Function", bound=Callable[..., Any])

_SOURCES = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
_DIGEST = hashlib.sha256(_SOURCES).hexdigest()[:10]
_njit: Any = partial(numba.njit, error_model="numpy")


def kernel(function: Function, variant: str = "", allocates: bool = True) -> Function:
    """Compile on first use, without fast-math, so that every CPU rounds alike.

    Numba names a cache file after the function and watches only that function's own file. With the
    digest in the name, a change to any kernel is noticed. With the variant, processes that compile
    different variants at once never share an index.
    """
    function.__qualname__ = f"{function.__name__}_{variant}_{_DIGEST}"
    compiler = _njit(cache=True, nogil=True, _nrt=allocates)
    return cast(Function, compiler(function))


def lean_kernel(function: Function, variant: str = "") -> Function:
    """One that allocates no arrays, and so is spared an atomic reference count on each slice."""
    return kernel(function, variant, allocates=False)


def inlined(function: Function) -> Function:
    """A part of a kernel, compiled into its caller so that the caller's constants reach it."""
    return cast(Function, _njit(forceinline=True, _nrt=False)(function))


def read_only(array: NDArray[Any]) -> NDArray[Any]:
    """Input may come from shared memory; one compiled version should serve it and all other."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view
