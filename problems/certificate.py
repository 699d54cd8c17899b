"""The duality gap of a model, which bounds how far its objective is from the optimum.

For any model (w, b, epsilon) with residuals r, and any feasible u with weights w_u,

    primal + dual = 1/2 |w - w_u|^2 + epsilon (budget - |u|_1) + sum_i term_i(r_i, u_i),

where each term is non-negative, and zero exactly when row i obeys the KKT condition (17). Summing
the terms avoids subtracting two nearly equal objectives.

A small relative gap is not enough. Under absolute loss, one wild target adds a huge constant to the
objective, beside which any model's gap is small. So condition (17) is also measured on a scale that
such targets cannot inflate, summed over the rows (`trimmed_gap`) and at its worst (`violation`).
"""

from dataclasses import dataclass

import numpy as np

from tubefit.problems.arrays import EPS, Floats
from tubefit.problems.dual import NO_SLACK, Dual, sums
from tubefit.problems.kernels import Gram
from tubefit.problems.kernels.gram import SMALL_MATRIX_ROWS
from tubefit.problems.models import Problem
from tubefit.problems.offsets import best_offsets
from tubefit.support.jit import compiled_sums, subroutine

# A model and a target that are each within one unit of the centre are at most two units apart.
_TRIM_AT = 2.0
# A row's term is at least violation^2 in units of target times coefficient, and the objective is at
# most this many of those units a row. So a gap of tol allows violation^2 <= tol * rows * this.
_UNITS_PER_ROW = 4.0


@dataclass(slots=True)
class Certificate:
    """lower <= optimum <= upper, where `upper` is the model's primal objective.

    `gap` is (upper - lower) / `scale`, with every residual moved by its rounding error in the
    direction that widens it; `least_gap` moves them the other way. `scale` is `upper`, unless the
    optimum is zero. `blur` is the relative rounding error that both bounds share, and that their
    difference is free of. `feasible` is the dual point behind `lower`, and `terms` each row's
    share of upper - lower.

    `trimmed_gap` is the gap once every row that is far outside the tube is moved in, to a distance
    of twice the usual target. That changes no solution under absolute loss. With no such row, or
    under squared loss, it is `gap`. `violation` is the worst row's violation of condition (17)
    beyond rounding, as a share of the usual target or of the usual coefficient, whichever is less.
    `least_shortfall` is to `shortfall` as `least_gap` is to `gap`.
    """

    upper: float
    lower: float
    gap: float
    least_gap: float
    trimmed_gap: float
    violation: float
    shortfall: float
    """The least tolerance that the model meets: the worst of the gaps and of condition (17)."""
    least_shortfall: float
    scale: float
    blur: float
    intercept: float
    epsilon: float
    flatness: float
    residuals: Floats
    terms: Floats
    feasible: Floats

    def meets(self, tol: float) -> bool:
        """What "optimal" means: a gap of at most `tol`, and condition (17) to match."""
        return self.shortfall <= tol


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
    passes = found.meets(tol) and found.blur <= tol
    if not (passes or found.least_shortfall > max(tol, found.shortfall / 2)):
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
    offset = intercept - dual.shift
    error = error + ulp * (abs(dual.target) + (abs(offset) + width))
    residuals = residuals.astype(np.float64, copy=False)
    largest_fit, largest_coef = _largest(
        fitted.astype(np.float64, copy=False), offset, coef, dual.cost
    )
    unit = max(dual.usual_target, width, largest_fit)

    squared_norm = max(float(coef @ fitted), 0.0)
    penalty, shared = squared_norm / 2, distance / 2
    if dual.budget is not None:
        penalty += dual.budget * width
        shared += width * abs(dual.budget - sums(feasible, dual.bound)[1])
    least_scale = _zero_optimum_scale(problem)

    terms, rows = np.empty(len(coef)), (coef, feasible, dual.cost, dual.squared)
    loss, least, most, squared_blur, furthest = _sum_terms(over, under, error, *rows, terms)
    upper = penalty + loss
    scale = trimmed_scale = max(upper, least_scale)
    gap, least_gap = _ratio(most + shared, scale), _ratio(least + shared, scale)
    trimmed_gap, least_trimmed_gap = gap, least_gap
    if not dual.squared and furthest > _TRIM_AT * unit:
        trimmed = _trimmed(over, under, error, width, _TRIM_AT * unit)
        loss, low, high, _, _ = _sum_terms(*trimmed, *rows, np.empty(len(coef)))
        trimmed_scale = max(penalty + loss, least_scale)
        trimmed_gap = _ratio(high + shared, trimmed_scale)
        least_trimmed_gap = _ratio(low + shared, trimmed_scale)

    violation = 0.0
    if unit > 0:
        # Where the optimal coefficients are all 0, noise must not be measured against itself.
        coef_unit = max(
            largest_coef,
            min(
                trimmed_scale / unit / len(coef), dual.usual_cost * (unit if dual.squared else 1.0)
            ),
        )
        if not dual.squared:
            coef_unit = min(coef_unit, dual.usual_cost)
        violation = _worst_violation(dual, coef, residuals, error, width, unit, coef_unit)
    by_rows = violation * violation / (_UNITS_PER_ROW * len(coef))
    return Certificate(
        upper=upper,
        lower=upper - (most + shared),
        gap=gap,
        least_gap=least_gap,
        trimmed_gap=trimmed_gap,
        violation=violation,
        shortfall=max(gap, trimmed_gap, by_rows),
        least_shortfall=max(least_gap, least_trimmed_gap, by_rows),
        scale=scale,
        blur=_ratio(squared_blur**0.5 / 2, scale),
        intercept=intercept,
        epsilon=width,
        flatness=squared_norm**0.5,
        residuals=residuals,
        terms=terms,
        feasible=feasible,
    )


def _largest(fitted: Floats, offset: float, coef: Floats, cost: Floats) -> tuple[float, float]:
    return float((abs(fitted + offset) * (cost > 0)).max()), float(abs(coef).max())


def _trimmed(
    over: Floats, under: Floats, error: Floats, width: float, limit: float
) -> tuple[Floats, Floats, Floats]:
    """The three arrays, with each row that is surely over `limit` outside the tube moved to it."""
    far = np.maximum(over, under) - error > limit
    over, under = (
        np.where(far, side.clip(-limit - 2 * width, limit), side) for side in (over, under)
    )
    return over, under, np.where(far, 0.0, error)


def _worst_violation(
    dual: Dual,
    coef: Floats,
    residuals: Floats,
    error: Floats,
    width: float,
    unit: float,
    coef_unit: float,
) -> float:
    rate = min(unit / coef_unit, NO_SLACK) if coef_unit > 0 else NO_SLACK
    found = dual.violations(coef, residuals, width, rate)
    if dual.squared:  # A row's coefficient is wrong by only its cost times its residual's error.
        found = (found - error) * np.minimum(dual.cost, 1 / rate) * rate
    else:  # A wild target's rounding error is larger than any violation, but excuses none.
        found -= error * (abs(abs(residuals) - width) < 2 * np.maximum(error, found))
    return max(float(found.max()), 0.0) / unit


def _ratio(gap: float, scale: float) -> float:
    return gap / scale if scale > 0 else np.inf if gap else 0.0


def _zero_optimum_scale(problem: Problem) -> float:
    """What a gap is relative to if a constant fits in the tube, so that the optimum is 0; else 0.

    It is a thousandth of the price of an error the size of the tube (with no tube, of the target),
    paid in loss or in |w|^2, whichever is less. So it changes with the units as an objective does.
    """
    dual = problem.dual
    low, high = dual.extremes
    reach = (high - low) / 2 if dual.has_intercept else max(-low, high)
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
    error: Floats,
    coef: Floats,
    u: Floats,
    cost: Floats,
    squared: bool,
    terms: Floats,
) -> tuple[float, float, float, float, float]:
    """Fill `terms`. Returns the loss, their least and greatest sum, |coef * error|^2, and how far
    the furthest row is outside the tube."""
    loss = least = most = squared_blur = furthest = 0.0
    for i in range(len(u)):
        terms[i], low, high = _term_range(over[i], under[i], error[i], u[i], cost[i], squared)
        outside = max(over[i], under[i], 0.0)
        loss += cost[i] * (outside * outside / 2 if squared else outside)
        least, most = least + low, most + high
        squared_blur += (coef[i] * error[i]) ** 2
        furthest = max(furthest, outside)
    return loss, least, most, squared_blur, furthest
