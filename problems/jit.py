"""How inner loops are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def _compile(function: Function, fastmath: set[str]) -> Function:
    options = {"nogil": True, "error_model": "numpy", "fastmath": fastmath}
    try:
        return cast(Function, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # Neither the install nor the user's cache folder is writable.
        return cast(Function, numba.njit(**options)(function))


def compiled(function: Function) -> Function:
    """Compile once per install. Arithmetic keeps its order, but may fuse multiply and add."""
    return _compile(function, {"contract"})


def compiled_sums(function: Function) -> Function:
    """Like `compiled`, but sums may be reordered, which lets them vectorise."""
    return _compile(function, {"contract", "reassoc", "nsz"})
