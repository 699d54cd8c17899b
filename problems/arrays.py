"""Array types, and the checks that turn a user's arguments into them."""

import math
import numbers
from collections.abc import Iterable, Iterator
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from tubefit.support.memory import require_memory

Floats = NDArray[np.floating[Any]]
Rows = NDArray[np.intp]

EPS = float(np.finfo(np.float64).eps)
# Objectives multiply three such numbers, which must stay within a double's range.
LARGEST, SMALLEST = 1e100, 1e-100


def greatest(values: Floats) -> float:
    """values.max(), or NaN if there is one. On a small array, this takes a fifth of the time."""
    found: float = values.item(values.argmax())
    return found


def least(values: Floats) -> float:
    """values.min(), likewise."""
    found: float = values.item(values.argmin())
    return found


def as_array(name: str, values: Any, ndim: int) -> Floats:
    """A finite, non-empty copy of `values` in doubles."""
    if hasattr(values, "toarray"):
        require_memory(8 * math.prod(values.shape), f"a dense copy of the sparse {name}")
        values = values.toarray()
    try:
        given = np.asarray(values)
        if given.dtype.kind in "cmM":
            raise TypeError(f"its type is {given.dtype}")
        array = np.array(given, dtype=np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise TypeError(f"{name} must be an array of real numbers: {error}") from None
    if array.ndim != ndim:
        expected = "one row per sample and one column per input" if ndim == 2 else "one dimension"
        raise ValueError(f"{name} must have {expected}, got shape {array.shape}")
    if array.size == 0:
        raise ValueError(f"{name} is empty: its shape is {array.shape}")
    if not -LARGEST <= least(array) <= greatest(array) <= LARGEST:
        place = tuple(np.argwhere(~(abs(array) <= LARGEST))[0])
        refuse_entry(name, array[place], place)
    return array


def refuse_entry(name: str, value: float, place: Iterable[int]) -> NoReturn:
    kind = "NaN" if np.isnan(value) else "infinity" if np.isinf(value) else f"{value:g}"
    raise ValueError(
        f"{name} contains {kind} at {name}[{', '.join(map(str, place))}]; "
        f"values must be finite, on a scale of at most {LARGEST:g}"
    )


def as_vector(name: str, values: Any, length: int) -> Floats:
    """Like `as_array`, for one number per training row."""
    vector = as_array(name, values, ndim=1)
    if len(vector) != length:
        raise ValueError(f"{name} has {len(vector)} entries, but X has {length} rows")
    return vector


def as_weights(name: str, weights: Any, length: int) -> Floats:
    """One non-negative weight per row, all 1 if `weights` is None."""
    if weights is None:
        return np.ones(length)
    vector = as_vector(name, weights, length)
    if vector.min() < 0:
        raise ValueError(f"{name} must not be negative, got {vector.min()} at {vector.argmin()}")
    if vector.max() == 0:
        raise ValueError(f"{name} is zero for every row, which leaves no data")
    return vector


def column_names(X: Any) -> tuple[str, ...] | None:
    """The names of a data frame's columns, if they are all text, as in scikit-learn."""
    names = tuple(getattr(X, "columns", ()))
    return names if names and all(isinstance(name, str) for name in names) else None


def as_number(
    name: str, value: Any, *, low: float = 0.0, high: float = LARGEST, closed: bool = False
) -> float:
    """`value` as a float in (low, high], or in [low, high] if `closed`."""
    if isinstance(value, bool) or not isinstance(value, (float, int, numbers.Real)):
        raise TypeError(f"{name} must be a number, got {value!r}")
    number = float(value)
    if not (low <= number <= high and (closed or number > low)):
        raise ValueError(
            f"{name} must be in {'[' if closed else '('}{low:g}, {high:g}], got {value}"
        )
    return number


def as_count(name: str, value: Any, *, low: int = 1) -> int:
    """`value` as an int of at least `low`."""
    if isinstance(value, bool) or not isinstance(value, (int, numbers.Integral)):
        raise TypeError(f"{name} must be a whole number, got {value!r}")
    if int(value) < low:
        raise ValueError(f"{name} must be at least {low}, got {value}")
    return int(value)


def blocks(length: int, width: int) -> Iterator[slice]:
    """Slices of `length` rows, each few enough that `width` columns of them stay in cache."""
    step = max(64, 2**16 // max(width, 1))
    return (slice(start, start + step) for start in range(0, length, step))
