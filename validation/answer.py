"""What somebody hands in to be judged."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tubefit.problems import Problem, Solution
from tubefit.problems.arrays import LARGEST, Floats, as_array, as_number

_PARTS = ("coef", "intercept", "epsilon")
_FORMS = ("coef", "index", "alpha", "alpha_star", "w", "fitted")


@dataclass(frozen=True, eq=False)
class Answer:
    """Coefficients u = alpha* - alpha, and the intercept and tube width where they are given.

    `overlap` is min(alpha, alpha*) if the two were given apart: what merging them would hide.
    If there is a `w`, that is the model, and `coef` serves for the lower bound.
    `admission` is the solver's own word that it stopped short. It never bears on the verdict.
    """

    coef: Floats
    intercept: float | None = None
    epsilon: float | None = None
    overlap: Floats | None = None
    w: Floats | None = None
    admission: str | None = None

    @property
    def multipliers(self) -> Floats:
        """alpha and alpha*, one above the other."""
        apart = np.maximum([-self.coef, self.coef], 0.0)
        return apart if self.overlap is None else apart + self.overlap


@dataclass(frozen=True, eq=False)
class PrimalAnswer:
    """A model without coefficients: either its weights `w`, or its predictions `fitted`.

    Those are on the training rows, and include the intercept.
    """

    w: Floats | None
    fitted: Floats | None
    intercept: float | None = None
    epsilon: float | None = None
    admission: str | None = None


def named_parts(problem: Problem, given: Any) -> dict[str, Any]:
    """Whatever a solver returns, by name.

    That is coef alone, (coef, intercept[, epsilon]), an object with those names, or a dict of any
    of the arguments of `check`.
    """
    if isinstance(given, Mapping):
        return dict(given)
    if hasattr(given, "coef") and not hasattr(given, "__array__"):
        parts = {name: getattr(given, name, None) for name in _PARTS}
        if isinstance(given, Solution) and given.certificate.w is not None:
            parts["w"] = given.w if given.problem.kernel == problem.kernel else None
        # A fixed tube's width belongs to the problem that was solved, not to its answer.
        return parts | {"epsilon": None} if problem.nu is None else parts
    is_short = isinstance(given, tuple) and len(given) in (2, 3)
    # A tuple of numbers, one for each row, is coef itself.
    if is_short and not (len(given) == problem.n_samples and np.isscalar(given[0])):
        return dict(zip(_PARTS, given, strict=False))
    return {"coef": given}


def as_answer(problem: Problem, given: Any = None, **overrides: Any) -> Answer | PrimalAnswer:
    """The arguments of `check`, validated. Those that are not None replace what `given` holds."""
    if hasattr(given, "fit"):
        raise TypeError(f"to judge a fitted {type(given).__name__}, call audit(fitted, X, y)")
    # Beside an index, a tuple of any length may be the coefficients themselves.
    listed = overrides.get("index") is not None and isinstance(given, tuple)
    parts = {"coef": given} if listed and all(map(np.isscalar, given)) else None
    parts = parts or named_parts(problem, given)
    parts = {k: v for k, v in [*parts.items(), *overrides.items()] if v is not None}
    intercept, epsilon = (_optional(name, parts.pop(name, None)) for name in _PARTS[1:])
    base, rows = parts.pop("index_base", None), problem.n_samples
    if unknown := parts.keys() - _FORMS:
        known = ", ".join((*_FORMS, "index_base", *_PARTS[1:]))
        raise ValueError(f"an answer may hold {known}, but not {min(unknown)!r}")
    if base is not None and "index" not in parts:
        raise ValueError("index_base is given, but no index")
    is_whole = all(value is None for value in overrides.values())
    admission = _admission(problem, given) if is_whole else None
    match sorted(parts):
        case ["coef"] | ["coef", "w"]:
            coef = _per_row("coef", parts["coef"], rows)
            w = _weights(problem, parts["w"]) if "w" in parts else None
            return Answer(coef, intercept, epsilon, w=w, admission=admission)
        case ["coef", "index"]:
            return Answer(_scattered(parts["coef"], parts["index"], base, rows), intercept, epsilon)
        case ["alpha", "alpha_star"]:
            below, above = (_per_row(name, parts[name], rows) for name in ("alpha", "alpha_star"))
            return Answer(above - below, intercept, epsilon, np.minimum(above, below))
        case ["fitted"]:
            return PrimalAnswer(None, _per_row("fitted", parts["fitted"], rows), intercept, epsilon)
        case ["w"]:
            return PrimalAnswer(_weights(problem, parts["w"]), None, intercept, epsilon)
    raise ValueError(
        "an answer is one of: a solution or its coef, coef and index, both alpha and alpha_star, "
        f"w, or fitted; got {' and '.join(sorted(parts)) or 'none'}"
    )


def _admission(problem: Problem, given: Any) -> str | None:
    """A Solution knows if it was cut short, and one of this very problem knows its own gap."""
    if not isinstance(given, Solution):
        return None
    stopped = given.status in ("max_iter", "time_limit")
    return given.message if stopped or (given.converged and given.problem is problem) else None


def _flat(name: str, values: ArrayLike) -> Floats:
    """A vector, given as that, as a single row, as a single column or as one number."""
    shape = np.asarray(values, dtype=object).shape  # As objects, a ragged list has a shape too.
    if 0 in shape:
        return np.zeros(0)
    ndim = len(shape) if not shape or (len(shape) == 2 and 1 in shape) else 1
    return as_array(name, values, ndim=ndim).ravel()


def _per_row(name: str, values: ArrayLike, rows: int) -> Floats:
    vector = _flat(name, values)
    if len(vector) == rows:
        return vector
    advice = "give one for each row, with 0 for those that are not support vectors, or an index"
    if name == "fitted":
        advice = "give the prediction for each training row, in their order"
    elif len(vector) == 2 * rows:
        advice = "if they are alpha and alpha_star, give those two apart"
    raise ValueError(f"{name} has {len(vector)} entries, but X has {rows} rows: {advice}")


def _scattered(values: ArrayLike, index: ArrayLike, base: object, rows: int) -> Floats:
    """One coefficient for each row, from those of the support vectors and their row numbers."""
    listed, places = _flat("coef", values), _flat("index", index)
    if np.asarray(index).dtype == bool or (places != places.round()).any():
        raise ValueError("index must hold whole row numbers")
    if len(places) != len(listed):
        raise ValueError(f"index has {len(places)} entries, but coef has {len(listed)}")
    numbers, counts = np.unique(places, return_counts=True)
    if (counts > 1).any():
        raise ValueError(f"index names row {numbers[counts.argmax()]:.0f} more than once")
    if base not in (None, 0, 1):
        raise ValueError(f"index_base must be 0 or 1, got {base!r}")
    bases = [first for first in (0, 1) if base in (None, first)]
    fitting = [first for first in bases if ((first <= places) & (places < first + rows)).all()]
    if not fitting:
        spans = " or ".join(f"{first} to {first + rows - 1}" for first in bases)
        raise ValueError(
            f"index runs from {numbers[0]:.0f} to {numbers[-1]:.0f}, but the rows are {spans}"
        )
    if len(fitting) > 1 and len(places):
        raise ValueError(
            "index may count the rows from 0 or from 1: give index_base (--index-base), which is "
            "1 for R, MATLAB and LIBSVM's sv_indices, and 0 for scikit-learn"
        )
    coef = np.zeros(rows)
    coef[places.astype(np.intp) - fitting[0]] = listed
    return coef


def _weights(problem: Problem, values: ArrayLike) -> Floats:
    H, w = problem.gram.features, _flat("w", values)
    if H is None:
        raise ValueError(
            f"w needs a linear or ELM kernel, and this one is {problem.kernel.name}: "
            "give coef, or the predictions on the training rows as fitted"
        )
    if len(w) != H.shape[1]:
        advice = ": if one is the intercept, give it apart" * (len(w) == H.shape[1] + 1)
        raise ValueError(f"w has {len(w)} entries, but there are {H.shape[1]} features{advice}")
    return w


def _optional(name: str, value: object) -> float | None:
    if isinstance(value, np.ndarray) and value.size == 1:  # As scikit-learn and CVXPY give them.
        value = value.item()
    return None if value is None else as_number(name, value, low=-LARGEST, closed=True)
