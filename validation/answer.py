"""What somebody hands in to be judged."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tubefit.problems import Problem
from tubefit.problems.arrays import LARGEST, Floats, as_array, as_number

_PARTS = ("coef", "intercept", "epsilon")


@dataclass(frozen=True, eq=False)
class Answer:
    """Coefficients u = alpha* - alpha, and the intercept and tube width where they are given.

    `overlap` is min(alpha, alpha*) if the two were given apart: what merging them would hide.
    """

    coef: Floats
    intercept: float | None = None
    epsilon: float | None = None
    overlap: Floats | None = None

    @property
    def multipliers(self) -> Floats:
        """alpha and alpha*, one above the other."""
        apart = np.maximum([-self.coef, self.coef], 0.0)
        return apart if self.overlap is None else apart + self.overlap


def named_parts(problem: Problem, given: Any) -> dict[str, Any]:
    """Whatever a solver returns, by name.

    That is coef alone, (coef, intercept[, epsilon]), or a dict or an object with those names.
    """
    if isinstance(given, Mapping):
        return dict(given)
    if hasattr(given, "coef") and not hasattr(given, "__array__"):
        parts = {name: getattr(given, name, None) for name in _PARTS}
        # A fixed tube's width belongs to the problem that was solved, not to its answer.
        return parts | {"epsilon": None} if problem.nu is None else parts
    is_short = isinstance(given, tuple) and len(given) in (2, 3)
    # A tuple of numbers, one for each row, is coef itself.
    if is_short and not (len(given) == problem.n_samples and np.isscalar(given[0])):
        return dict(zip(_PARTS, given, strict=False))
    return {"coef": given}


def as_answer(problem: Problem, given: Any, **overrides: Any) -> Answer:
    """The arguments of `check`, validated. Those that are not None replace what `given` holds."""
    if hasattr(given, "fit"):
        raise TypeError(f"to judge a fitted {type(given).__name__}, call audit(fitted, X, y)")
    parts = named_parts(problem, given) | {k: v for k, v in overrides.items() if v is not None}
    vectors = {
        name: _per_row(name, value, problem.n_samples)
        for name in ("coef", "alpha", "alpha_star")
        if (value := parts.pop(name, None)) is not None
    }
    intercept, epsilon = (_optional(name, parts.pop(name, None)) for name in _PARTS[1:])
    if parts:
        raise ValueError(f"an answer holds {', '.join(_PARTS)}, but not {next(iter(parts))!r}")
    if vectors.keys() == {"coef"}:
        return Answer(vectors["coef"], intercept, epsilon)
    if vectors.keys() == {"alpha", "alpha_star"}:
        below, above = vectors["alpha"], vectors["alpha_star"]
        return Answer(above - below, intercept, epsilon, np.minimum(above, below))
    raise TypeError("give either a solution or its coef, or both alpha and alpha_star")


def _per_row(name: str, values: ArrayLike, rows: int) -> Floats:
    """One number for each row, given as a vector, a single row or a single column."""
    shape = np.asarray(values, dtype=object).shape  # As objects, a ragged list has a shape too.
    vector = as_array(name, values, ndim=2 if len(shape) == 2 and 1 in shape else 1).ravel()
    if len(vector) == rows:
        return vector
    advice = "give one for each row, with 0 for those that are not support vectors"
    if len(vector) == 2 * rows:
        advice = "if they are alpha and alpha_star, give those two apart"
    raise ValueError(f"{name} has {len(vector)} entries, but X has {rows} rows: {advice}")


def _optional(name: str, value: object) -> float | None:
    if isinstance(value, np.ndarray) and value.size == 1:  # As scikit-learn and CVXPY give them.
        value = value.item()
    return None if value is None else as_number(name, value, low=-LARGEST, closed=True)
