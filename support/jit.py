"""How inner loops are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.extending import intrinsic, register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])


def _compile(function: Function, fastmath: set[str]) -> Function:
    options = {
        "nogil": True,
        "error_model": "numpy",
        "fastmath": fastmath,
        "no_cfunc_wrapper": True,
    }
    try:
        return cast(Function, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # Neither the install nor the user's cache folder is writable.
        return cast(Function, numba.njit(**options)(function))


def compiled(function: Function) -> Function:
    """Compile once per install. Arithmetic keeps its order, but may fuse multiply and add."""
    return _compile(function, {"contract"})


def compiled_exactly(function: Function) -> Function:
    """Like `compiled`, but every operation rounds as it is written."""
    return _compile(function, set())


def compiled_sums(function: Function) -> Function:
    """Like `compiled`, but sums may be reordered, which lets them vectorise."""
    return _compile(function, {"contract", "reassoc", "nsz"})


def subroutine(function: Function) -> Function:
    """For compiled code alone to call. It allocates nothing, and so compiles sooner."""
    options = {"error_model": "numpy", "fastmath": {"contract"}, "_nrt": False}
    return cast(Function, register_jitable(**options)(function))


def _fused_multiply_add(context: Any, a: Any, b: Any, c: Any) -> Any:
    return a(a, b, c), lambda context, builder, signature, values: builder.fma(*values)


fused_multiply_add: Callable[[float, float, float], float] = intrinsic(_fused_multiply_add)
"""a * b + c with one rounding, in compiled code."""
