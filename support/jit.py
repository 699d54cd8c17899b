"""How inner loops are compiled, and a few operations that only compiled code can use."""

import gc
import hashlib
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from llvmlite import ir
from numba import types
from numba.core import event
from numba.extending import intrinsic

type Loop = Callable[..., Any]
Number = TypeVar("Number", int, float)

# No loop allocates, so none needs reference counts, which would add a quarter to a small SMO step.
# numba describes that option under `register_jitable`.
_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}
_FINGERPRINTS: dict[str, str] = {}


def _fingerprint(function: Loop) -> str:
    """A digest of the function's file, this one, and the numbers and loops that it imports.

    numba's cache notices changes only in a function's own file, but all of these are compiled in.
    """
    module = function.__module__
    if module not in _FINGERPRINTS:
        digest = hashlib.sha256(Path(__file__).read_bytes())
        digest.update(Path(function.__code__.co_filename).read_bytes())
        for value in function.__globals__.values():
            imported = _FINGERPRINTS.get(getattr(value, "__module__", ""), "")
            digest.update((repr(value) if isinstance(value, int | float) else imported).encode())
        _FINGERPRINTS[module] = digest.hexdigest()[:8]
    return _FINGERPRINTS[module]


def _compile[Function: Loop](function: Function, fastmath: set[str]) -> Function:
    function.__qualname__ += f"_{_fingerprint(function)}"  # It names the cache's files.
    options = _OPTIONS | {"nogil": True, "fastmath": fastmath}
    try:
        return cast(Function, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # Neither the install nor the user's cache folder is writable.
        return cast(Function, numba.njit(**options)(function))


def compiled[Function: Loop](function: Function) -> Function:
    """Compile once per install. Arithmetic keeps its order, but may fuse multiply and add."""
    return _compile(function, {"contract"})


def compiled_exactly[Function: Loop](function: Function) -> Function:
    """Like `compiled`, but every operation rounds as it is written."""
    return _compile(function, set())


def compiled_sums[Function: Loop](function: Function) -> Function:
    """Like `compiled`, but sums may be reordered, which lets them vectorise."""
    return _compile(function, {"contract", "reassoc", "nsz"})


def subroutine[Function: Loop](function: Function) -> Function:
    """For compiled code alone to call, which makes it quicker to compile."""
    _fingerprint(function)
    options = _OPTIONS | {"fastmath": {"contract"}, "no_cpython_wrapper": True}
    return cast(Function, numba.njit(**options)(function))


def inlined[Function: Loop](function: Function) -> Function:
    """For a thin wrapper of subroutines, which would otherwise be optimised once more for it."""
    _fingerprint(function)
    return cast(Function, numba.njit(inline="always", **_OPTIONS)(function))


class _WhileCompiling(event.Listener):  # type: ignore[misc]
    """Tells a terminal, once, why the first call is slow.

    It also pauses the garbage collector, whose passes over the compiler's many small objects would
    add a tenth to the wait. numba holds a lock while it compiles, so these calls never overlap.
    """

    def __init__(self) -> None:
        self.has_told = self.was_collecting = False
        self.depth = 0

    def on_start(self, started: Any) -> None:
        if started.data["dispatcher"].py_func.__module__ not in _FINGERPRINTS:
            return
        if not self.has_told and sys.stderr and sys.stderr.isatty():
            self.has_told = True
            print("tubefit: compiling for this machine, once; a few seconds...", file=sys.stderr)
        if self.depth == 0:
            self.was_collecting = gc.isenabled()
            gc.disable()
        self.depth += 1

    def on_end(self, ended: Any) -> None:
        if ended.data["dispatcher"].py_func.__module__ in _FINGERPRINTS:
            self.depth -= 1
            if self.depth == 0 and self.was_collecting:
                gc.enable()


event.register("numba:compile", _WhileCompiling())


# numba's own max, min and view are each compiled anew for every type, which adds seconds in all.
def _chooser(comparison: str) -> Any:
    def choose(context: Any, a: Any, b: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            compare = builder.fcmp_ordered if isinstance(a, types.Float) else builder.icmp_signed
            return builder.select(compare(comparison, *values), *values)

        return a(a, a), emit

    return intrinsic(choose)


def _where(context: Any, condition: Any, a: Any, b: Any) -> Any:
    both = context.unify_types(a, b)
    return both(types.boolean, both, both), lambda _, builder, __, values: builder.select(*values)


def _like(context: Any, model: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return context.cast(builder, values[1], value, model)

    return model(model, value), emit


def _to_bits(context: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.bitcast(values[0], ir.IntType(value.bitwidth))

    return types.Integer.from_bitwidth(value.bitwidth)(value), emit


def _from_bits(context: Any, model: Any, bits: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        fitted = context.cast(builder, values[1], bits, types.Integer.from_bitwidth(model.bitwidth))
        return builder.bitcast(fitted, values[0].type)

    return model(model, bits), emit


def _fused_multiply_add(context: Any, a: Any, b: Any, c: Any) -> Any:
    return a(a, b, c), lambda context, builder, signature, values: builder.fma(*values)


larger: Callable[[Number, Number], Number] = _chooser(">")
"""max(a, b), in the type of a."""
smaller: Callable[[Number, Number], Number] = _chooser("<")
"""min(a, b), in the type of a."""
where: Callable[[Any, Number, Number], Number] = intrinsic(_where)
"""NumPy's, for numbers. Like & and |, it compiles in a fraction of the time that a branch takes."""
like: Callable[[Any, float], Any] = intrinsic(_like)
"""like(model, value) is `value` in the type of `model`. Otherwise numba widens to 64 bits."""
to_bits: Callable[[float], int] = intrinsic(_to_bits)
"""A float's bits, as an integer of the same width."""
from_bits: Callable[[Any, Any], Any] = intrinsic(_from_bits)
"""from_bits(model, bits) is the float, of the type of `model`, that has these bits."""
fused_multiply_add: Callable[[float, float, float], float] = intrinsic(_fused_multiply_add)
"""a * b + c with one rounding."""
