"""What "optimal" means: a small duality gap, and condition (17).

The gap bounds how far a model's objective is from the optimum, but a small relative gap is not
enough. Under absolute loss, one wild target adds a huge constant to the objective, beside which any
model's gap is small. So condition (17) is also measured on a scale that such targets cannot
inflate: summed over the rows (`trimmed_gap`), and at the worst row (`violation`).
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from tubefit.problems import extended
from tubefit.problems.arrays import EPS, Floats, as_array, greatest
from tubefit.problems.double_double import SUM_ERROR, DoubleDouble, product
from tubefit.problems.dual import NO_SLACK, sums
from tubefit.problems.models import Problem
from tubefit.problems.offsets import best_offsets
from tubefit.problems.pairing import nearest_dual_point
from tubefit.problems.terms import relative_violations, sum_terms

# A fit and a target that are each within one unit of the centre are at most two units apart.
_TRIM_AT = 2.0
# In units of target times coefficient, a row's term is at least its violation squared, and the
# objective is at most this much a row. So a gap of tol allows violation^2 <= tol * rows * this.
_OBJECTIVE_PER_ROW = 4.0


Measuring = Callable[[Floats], tuple[Floats, Floats]]


@dataclass(slots=True)
class Certificate:
    """lower <= optimum <= upper, where `upper` is the model's primal objective."""

    upper: float
    lower: float
    scale: float
    """What the gap is relative to: `upper`, unless the optimum is zero."""
    gap: float
    """(upper - lower) / scale, with each residual moved by its rounding error so as to widen it."""
    least_gap: float
    """The same, with the residuals moved the other way."""
    trimmed_gap: float
    """The gap once every row that is far outside the tube is moved in, which changes no solution.
    With no such row, or under squared loss, it is `gap`."""
    violation: float
    """The largest of `violations`."""
    shortfall: float
    """The least tolerance that the model meets: the worst of the gaps and of condition (17)."""
    least_shortfall: float
    """The same, with the benefit of every rounding error."""
    blur: float
    """The relative rounding error that both bounds share, and that their difference is free of."""
    intercept: float
    epsilon: float
    flatness: float
    residuals: Floats
    terms: Floats
    """Each row's share of upper - lower."""
    violations: Floats
    """By how much each row breaks condition (17), beyond rounding: its residual's error in `unit`s,
    or its coefficient's in `coef_unit`s, whichever is less."""
    unit: float
    coef_unit: float
    feasible: Floats
    """The dual point behind `lower`."""
    w: Floats | None = None
    """The model's weights, if it was given by them and not as H' coef."""

    def meets(self, tol: float) -> bool:
        """Whether the model is optimal: a gap of at most `tol`, and condition (17) to match."""
        return self.shortfall <= tol


def certify(
    problem: Problem,
    coef: Floats,
    intercept: float | None = None,
    epsilon: float | None = None,
    *,
    w: ArrayLike | None = None,
    tol: float = 1e-9,
    measure: Measuring | None = None,
) -> Certificate:
    """Bound the optimum from the data, for the model as given; what is None is recovered.

    With `w`, the model is h(x) . w + intercept, and `coef` serves only for the lower bound.
    Where rounding hides which side of `tol` the model is on, hides its gap's size, or blurs the
    bounds by more than `tol`, the sums are redone in double-doubles. If the blur is still more than
    `tol`, the bounds are widened by it. `measure` stands in for `problem.gram.measure`.
    """
    feasible = coef if problem.dual.is_feasible(coef) else problem.dual.repair(coef)
    if w is None:
        measure = measure or problem.gram.measure
        found = _of_coef(problem, measure, coef, feasible, (intercept, epsilon), tol)
    else:
        found = _of_weights(problem, _as_weights(problem, w), feasible, (intercept, epsilon), tol)
    if found.blur > tol:
        found.lower -= found.blur * found.scale
        found.upper += found.blur * found.scale
    return found


_Given = tuple[float | None, float | None]


def _is_decided(found: Certificate, tol: float) -> bool:
    passes = found.meets(tol) and found.blur <= tol
    return passes or found.least_shortfall > max(tol, found.shortfall / 2)


def _of_coef(
    problem: Problem,
    measure: Measuring,
    coef: Floats,
    feasible: Floats,
    offsets: _Given,
    tol: float,
) -> Certificate:
    distance = 0.0
    if feasible is not coef:
        change = coef - feasible
        moved, error = measure(change)
        distance = max(float(change @ moved), 0.0) + float(np.linalg.norm(change * error))
    certificate = partial(certificate_from, problem, coef, feasible=feasible, distance=distance)
    fitted, error = measure(coef)
    found = certificate(fitted, error, *offsets)
    if _is_decided(found, tol):
        return found
    # Rows well inside the tube add nothing, so they may stay as they are.
    rows = np.flatnonzero((coef != 0) | (abs(found.residuals) + 100 * error >= found.epsilon))
    precise, error = DoubleDouble.of(fitted.copy()), error.copy()
    sharper, sharper_error = extended.measure(problem.gram, coef, rows)
    better = sharper_error < error[rows]
    precise[rows[better]], error[rows[better]] = sharper[better], sharper_error[better]
    return certificate(precise, error, *offsets)


def _as_weights(problem: Problem, w: ArrayLike) -> Floats:
    H, weights = problem.gram.features, as_array("w", w, ndim=1)
    if H is None:
        raise ValueError(f"w needs a linear or ELM kernel, not a {problem.kernel.name} one")
    if len(weights) != H.shape[1]:
        raise ValueError(f"w has {len(weights)} entries, but there are {H.shape[1]} features")
    return weights


def _of_weights(
    problem: Problem, w: Floats, feasible: Floats, offsets: _Given, tol: float
) -> Certificate:
    gram, squared_norm = problem.gram, float(w @ w)
    assert gram.features is not None
    certificate = partial(certificate_from, problem, feasible, squared_norm=squared_norm)
    own, own_error = gram.output_weights(feasible)
    distance = float(np.linalg.norm(w - own) + np.linalg.norm(own_error)) ** 2
    error = EPS * (1 + gram.rounding) * squared_norm**0.5 * gram.norms
    found = certificate(gram.features @ w, error, *offsets, distance=distance, least_distance=0.0)
    if not _is_decided(found, tol):
        nearest, distance = nearest_dual_point(problem, feasible, w, tol * found.scale)
        fitted, error = extended.apply_weights(gram, w)
        found = certificate(fitted, error, *offsets, feasible=nearest, distance=distance)
    found.w = w
    return found


def certificate_from(
    problem: Problem,
    coef: Floats,
    fitted: Floats | DoubleDouble,
    error: Floats,
    intercept: float | None = None,
    epsilon: float | None = None,
    *,
    feasible: Floats | None = None,
    distance: float = 0.0,
    least_distance: float | None = None,
    squared_norm: float | None = None,
) -> Certificate:
    """The certificate of a model w, given `fitted` = H w to within `error`.

    w is H' coef, unless its `squared_norm` is given. The lower bound is that of `feasible`, by
    default `coef`, whose own weights w_u are at squared `distance` |w - w_u|^2 at most.
    """
    dual, n = problem.dual, len(coef)
    feasible = coef if feasible is None else feasible
    if isinstance(fitted, DoubleDouble):
        tube = _precise_tube(problem, fitted, error, intercept, epsilon)
        own_norm, fitted = product(coef[None], fitted[:, None]).high.item(), fitted.high
    else:
        tube = _tube(problem, fitted, error, intercept, epsilon)
        own_norm = float(coef.dot(fitted))
    squared_norm = max(own_norm, 0.0) if squared_norm is None else squared_norm
    counted = fitted if dual.has_equal_costs else fitted[dual.cost > 0]
    largest_fit = greatest(abs(counted + (tube.intercept - dual.shift)))
    largest_coef, blurs = greatest(abs(coef)), coef * tube.error
    unit = max(dual.usual_target or abs(dual.shift) or 1.0, tube.width, largest_fit)

    penalty, unspent = squared_norm / 2, 0.0
    if dual.budget is not None:
        penalty += dual.budget * tube.width
        unspent = tube.width * abs(dual.budget - sums(feasible, dual.bound)[1])
    most_shared = unspent + distance / 2
    least_shared = most_shared if least_distance is None else unspent + least_distance / 2
    least_scale = _zero_optimum_scale(problem)

    terms, rows = np.empty(n), (feasible, dual.cost, dual.squared)
    loss, least, most, furthest = sum_terms(tube.over, tube.under, tube.error, *rows, terms)
    upper, lower = penalty + loss, penalty + loss - (most + most_shared)
    scale = trimmed_scale = max(upper, least_scale)
    gap, least_gap = _ratio(most + most_shared, scale), _ratio(least + least_shared, scale)
    if not dual.squared and furthest > _TRIM_AT * unit:
        loss, least, most, _ = sum_terms(*tube.trimmed(_TRIM_AT * unit), *rows, np.empty(n))
        trimmed_scale = max(penalty + loss, least_scale)
    trimmed_gap = _ratio(most + most_shared, trimmed_scale)

    # Where the optimal coefficients are all 0, noise must not be measured against itself.
    usual_coef = dual.usual_cost * (_TRIM_AT * unit if dual.squared else 1.0)
    coef_unit = min(max(largest_coef, trimmed_scale / unit / n), usual_coef) or usual_coef
    violations, units = np.empty(n), (unit, min(unit / coef_unit, NO_SLACK))
    violation = relative_violations(
        coef, tube.residuals, tube.error, dual.ridge, dual.bound, tube.width, *units, violations
    )
    by_rows = violation * violation / (_OBJECTIVE_PER_ROW * n)
    return Certificate(
        upper=upper,
        lower=lower,
        scale=scale,
        gap=gap,
        least_gap=least_gap,
        trimmed_gap=trimmed_gap,
        violation=violation,
        shortfall=max(gap, trimmed_gap, by_rows),
        least_shortfall=max(least_gap, _ratio(least + least_shared, trimmed_scale), by_rows),
        blur=_ratio(float(blurs.dot(blurs)) ** 0.5 / 2, scale),
        intercept=tube.intercept,
        epsilon=tube.width,
        flatness=squared_norm**0.5,
        residuals=tube.residuals,
        terms=terms,
        violations=violations,
        unit=unit,
        coef_unit=coef_unit,
        feasible=feasible,
    )


@dataclass(slots=True)
class _Tube:
    """A model's tube, and how far each row is `over` and `under` it, to within `error`."""

    intercept: float
    width: float
    residuals: Floats
    over: Floats
    under: Floats
    error: Floats

    def trimmed(self, limit: float) -> tuple[Floats, Floats, Floats]:
        """over, under and error, with each row that is surely beyond `limit` moved to it."""
        far = np.maximum(self.over, self.under) - self.error > limit
        over, under = (
            np.where(far, side.clip(-limit - 2 * self.width, limit), side)
            for side in (self.over, self.under)
        )
        return over, under, np.where(far, 0.0, self.error)


def _tube(
    problem: Problem, fitted: Floats, error: Floats, intercept: float | None, epsilon: float | None
) -> _Tube:
    dual = problem.dual
    errors = (problem.y - dual.shift) - fitted
    given = None if intercept is None else intercept - dual.shift
    offset, width = best_offsets(dual, errors, given, epsilon)
    if intercept is None:
        intercept = offset + dual.shift
        offset = intercept - dual.shift
        if abs(dual.shift) > 16 * width:  # The best width depends on how the intercept rounded.
            _, width = best_offsets(dual, errors, offset, epsilon)
    residuals = errors - offset
    error = error + EPS * (abs(dual.target) + (abs(offset) + width))
    return _Tube(intercept, width, residuals, residuals - width, -width - residuals, error)


def _precise_tube(
    problem: Problem,
    fitted: DoubleDouble,
    error: Floats,
    intercept: float | None,
    epsilon: float | None,
) -> _Tube:
    """Like `_tube`, but a distance is rounded only once it is small."""
    dual, errors = problem.dual, -fitted + problem.y
    if intercept is None:
        intercept = dual.shift
        for _ in range(2 * dual.has_intercept):  # The second mends what rounding the errors lost.
            intercept += best_offsets(dual, (errors - intercept).high, None, epsilon)[0]
    residuals = errors - intercept
    _, width = best_offsets(dual, residuals.high, 0.0, epsilon)
    over, under = (residuals - width).high, (-residuals - width).high
    error = error + SUM_ERROR * (abs(problem.y) + (abs(intercept) + width))
    return _Tube(intercept, width, residuals.high, over, under, error)


def _ratio(gap: float, scale: float) -> float:
    return gap / scale if scale > 0 else np.inf if gap else 0.0


def _zero_optimum_scale(problem: Problem) -> float:
    """What a gap is relative to if a constant fits in the tube, so that the optimum is 0; else 0.

    It is a thousandth of the price of an error the size of the tube (with no tube, of the target),
    paid in loss or in |w|^2, whichever is less. So it changes with the units as an objective does.
    """
    dual = problem.dual
    low, high = dual.extremes
    reach = (high - low) / 2 if dual.has_intercept else dual.largest_target
    if reach > dual.epsilon * (1 + 4 * EPS):
        return 0.0
    size = dual.epsilon or abs(dual.shift)
    in_loss = dual.total_cost * (size**2 / 2 if dual.squared else size)
    in_norm = size**2 / problem.gram.largest if problem.gram.largest else np.inf
    return 1e-3 * min(in_loss, in_norm)
