"""The duality gap of a model, which bounds how far its objective is from the optimum.

For any model (w, b, epsilon) with residuals r, and any feasible u with weights w_u,

    primal + dual = 1/2 |w - w_u|^2 + epsilon (budget - |u|_1) + sum_i term_i(r_i, u_i),

where each term is non-negative, and zero exactly when row i obeys the KKT condition (17). Summing
the terms avoids subtracting two nearly equal objectives.
"""

from dataclasses import dataclass

import numpy as np

from tubefit.problems.arrays import EPS, Floats
from tubefit.problems.dual import sums
from tubefit.problems.kernels import Gram
from tubefit.problems.kernels.gram import SMALL_MATRIX_ROWS
from tubefit.problems.models import Problem
from tubefit.problems.offsets import best_offsets
from tubefit.support.jit import compiled_sums, subroutine


@dataclass(slots=True)
class Certificate:
    """lower <= optimum <= upper, where `upper` is the model's primal objective.

    `gap` is (upper - lower) / `scale`, with every residual moved by its rounding error in the
    direction that widens it; `least_gap` moves them the other way. `scale` is `upper`, unless the
    optimum is zero. `blur` is the relative rounding error that both bounds share, and that their
    difference is free of. `feasible` is the dual point behind `lower`, and `terms` each row's
    share of upper - lower.
    """

    upper: float
    lower: float
    gap: float
    least_gap: float
    scale: float
    blur: float
    intercept: float
    epsilon: float
    flatness: float
    residuals: Floats
    terms: Floats
    feasible: Floats


def certify(
    problem: Problem,
    coef: Floats,
    intercept: float | None = None,
    epsilon: float | None = None,
    *,
    tol: float = 1e-9,
    gram: Gram | None = None,
) -> Certificate:
    """Bound the optimum from the data, for the model as given; what is None is recovered.

    Where rounding hides which side of `tol` the gap is on, hides its size, or blurs the bounds by
    more than `tol`, the sums are redone in long doubles. If the blur is still more than `tol`, the
    bounds are widened by it; the gap, which is free of it, is not. `gram` may offer stored entries.
    """
    gram = problem.gram if gram is None else gram
    feasible = coef if problem.dual.is_feasible(coef) else problem.dual.repair(coef)
    distance = 0.0
    if feasible is not coef:
        change = coef - feasible
        moved, error = gram.measure(change)
        distance = max(float(change @ moved), 0.0) + float(np.linalg.norm(change * error))

    def certificate(fitted: Floats, error: Floats) -> Certificate:
        return certificate_from(
            problem, coef, fitted, error, intercept, epsilon, feasible=feasible, distance=distance
        )

    fitted, error = gram.measure(coef)
    found = certificate(fitted, error)
    if not (max(found.gap, found.blur) <= tol or found.least_gap > max(tol, found.gap / 2)):
        found = certificate(*_in_long_doubles(gram, coef, fitted, error, found))
    if found.blur > tol:
        found.lower -= found.blur * found.scale
        found.upper += found.blur * found.scale
    return found


def _in_long_doubles(
    gram: Gram, coef: Floats, fitted: Floats, error: Floats, found: Certificate
) -> tuple[Floats, Floats]:
    """K coef and its error again. Rows well inside the tube add nothing, so they may stay as is."""
    rows = np.flatnonzero((coef != 0) | (abs(found.residuals) + 100 * error >= found.epsilon))
    if len(coef) <= SMALL_MATRIX_ROWS or not 0 < len(rows) < len(coef) / 2:
        return gram.measure(coef, extended=True)
    fitted, error = fitted.astype(np.longdouble), error.copy()
    fitted[rows], error[rows] = gram.subset(rows).measure(coef[rows], extended=True)
    return fitted, error


def certificate_from(
    problem: Problem,
    coef: Floats,
    fitted: Floats,
    error: Floats,
    intercept: float | None = None,
    epsilon: float | None = None,
    *,
    feasible: Floats | None = None,
    distance: float = 0.0,
) -> Certificate:
    """The certificate of `coef`, given `fitted` = K coef to within `error`.

    Unless `coef` is feasible, `feasible` is a point that is, at squared `distance` |w - w_u|^2.
    """
    dual = problem.dual
    feasible = coef if feasible is None else feasible
    errors = (problem.y.astype(fitted.dtype, copy=False) - dual.shift) - fitted
    rough = errors.astype(np.float64, copy=False)
    if intercept is None:
        offset, width = best_offsets(dual, rough, None, epsilon)
        intercept = offset + dual.shift
        if dual.has_intercept and errors.dtype != np.float64:  # Mend what rounding the errors lost.
            left = errors - (errors.dtype.type(intercept) - dual.shift)
            intercept += best_offsets(dual, left.astype(np.float64), None, epsilon)[0]
        if abs(dual.shift) > 16 * width:  # The best width depends on how the intercept rounded.
            _, width = best_offsets(dual, rough, intercept - dual.shift, epsilon)
    else:
        _, width = best_offsets(dual, rough, intercept - dual.shift, epsilon)
    residuals = errors - (fitted.dtype.type(intercept) - dual.shift)
    # How far each row is beyond the tube's upper and lower edge, rounded only once it is small.
    over = (residuals - width).astype(np.float64, copy=False)
    under = (-width - residuals).astype(np.float64, copy=False)
    ulp = EPS if fitted.dtype == np.float64 else float(np.finfo(fitted.dtype).eps)
    rounding = error, dual.target, ulp, abs(intercept - dual.shift) + width

    terms = np.empty(len(coef))
    rows = over, under, coef, feasible, dual.cost, dual.squared
    loss, least, most, squared_blur = _sum_terms(*rows, *rounding, terms)
    squared_norm = max(float(coef @ fitted), 0.0)
    upper, shared = squared_norm / 2 + loss, distance / 2
    if dual.budget is not None:
        upper += dual.budget * width
        shared += width * abs(dual.budget - sums(feasible, dual.bound)[1])
    scale = max(upper, _zero_optimum_scale(problem))
    return Certificate(
        upper=upper,
        lower=upper - (most + shared),
        gap=_ratio(most + shared, scale),
        least_gap=_ratio(least + shared, scale),
        scale=scale,
        blur=_ratio(squared_blur**0.5 / 2, scale),
        intercept=intercept,
        epsilon=width,
        flatness=squared_norm**0.5,
        residuals=residuals.astype(np.float64, copy=False),
        terms=terms,
        feasible=feasible,
    )


def _ratio(gap: float, scale: float) -> float:
    return gap / scale if scale > 0 else np.inf if gap else 0.0


def _zero_optimum_scale(problem: Problem) -> float:
    """What a gap is relative to if a constant fits in the tube, so that the optimum is 0; else 0.

    It is a thousandth of the price of an error the size of the tube (with no tube, of the target),
    paid in loss or in |w|^2, whichever is less. So it changes with the units as an objective does.
    """
    dual = problem.dual
    low, high = dual.extremes
    reach = (high - low) / 2 if dual.has_intercept else dual.spread
    if reach > dual.epsilon * (1 + 4 * EPS):
        return 0.0
    size = dual.epsilon or abs(dual.shift)
    in_loss = dual.total_cost * (size**2 / 2 if dual.squared else size)
    in_norm = size**2 / problem.gram.largest if problem.gram.largest else np.inf
    return 1e-3 * min(in_loss, in_norm)


@subroutine
def _term(over: float, under: float, u: float, cost: float, squared: bool) -> float:
    """loss(r) + conjugate(u) - u r, arranged so that nothing cancels."""
    beyond, outside, size = over if u > 0 else under, max(over, under, 0.0), abs(u)
    if not squared:
        return (cost - size) * beyond if beyond > 0 else cost * outside - size * beyond
    if beyond > 0:
        return (cost * beyond - size) * (beyond - size / cost) / 2
    return (cost * outside * outside + size * size / cost) / 2 - size * beyond


@subroutine
def _term_range(
    over: float, under: float, error: float, u: float, cost: float, squared: bool
) -> tuple[float, float, float]:
    """A row's term, and the least and the most that it can be if the residual has this `error`."""
    term = _term(over, under, u, cost, squared)
    up = _term(over + error, under - error, u, cost, squared)
    most = max(up, _term(over - error, under + error, u, cost, squared))
    # A term is convex in the residual, so it falls no faster than it rises.
    return (term, max(2 * term - most, 0.0), most) if cost > 0 else (0.0, 0.0, 0.0)


@compiled_sums
def _sum_terms(
    over: Floats,
    under: Floats,
    coef: Floats,
    u: Floats,
    cost: Floats,
    squared: bool,
    fitted_error: Floats,
    target: Floats,
    ulp: float,
    offsets: float,
    terms: Floats,
) -> tuple[float, float, float, float]:
    """Fill `terms`. Returns the loss, their least and greatest sum, and |coef * error|^2."""
    loss = least = most = squared_blur = 0.0
    for i in range(len(u)):
        error = fitted_error[i] + ulp * (abs(target[i]) + offsets)
        terms[i], low, high = _term_range(over[i], under[i], error, u[i], cost[i], squared)
        outside = max(over[i], under[i], 0.0)
        loss += cost[i] * (outside * outside / 2 if squared else outside)
        least, most = least + low, most + high
        squared_blur += (coef[i] * error) ** 2
    return loss, least, most, squared_blur
