"""The whole set of optimal models, given one of them."""

import numpy as np
from scipy import linalg, optimize, sparse

from tubefit.problems import Certificate, Linear, Problem
from tubefit.problems.arrays import EPS, Floats, Rows
from tubefit.problems.offsets import epsilon_interval, intercept_interval, tube_edges
from tubefit.validation.case_format import Interval, Intervals, Unique

_MOST_EDGE_ROWS = 1000
_MOST_LOOSE_ROWS = 100


def optimal_set(problem: Problem, coef: Floats, found: Certificate) -> tuple[Unique, Intervals]:
    """What is unique and what is not, as far as double precision can tell."""
    dual, b, epsilon = problem.dual, found.intercept, found.epsilon
    slack = np.abs(np.abs(found.residuals) - epsilon)
    # Free rows are exactly on the tube's edge, so their slack shows the residuals' rounding.
    free = (coef != 0) & (np.abs(coef) < dual.bound) & (not dual.squared)
    noise = max(1e-11 * found.unit, 4 * slack[free].max(initial=EPS * abs(b)))

    def around(value: float, shifts: Interval) -> Interval:
        low, high = (shift if abs(shift) > noise else 0.0 for shift in shifts)
        return (value + min(low, 0.0), value + max(high, 0.0)) if high > low else (value, value)

    top, bottom = _edge_shifts(problem, found)
    upper, lower = around(b + epsilon, top), around(b - epsilon, bottom)
    intercepts, widths = (b, b), (epsilon, epsilon)
    if dual.has_intercept:
        intercepts = around(b, ((top[0] + bottom[0]) / 2, (top[1] + bottom[1]) / 2))
    if dual.budget is not None:
        narrowest = max((top[0] - bottom[1]) / 2, -epsilon)
        widths = around(epsilon, (narrowest, (top[1] - bottom[0]) / 2))
    edge = np.flatnonzero(((slack <= noise) | free) & (dual.cost > 0) & (not dual.squared))
    unique_coef, ranges = _coef_ranges(problem, coef, found, edge, noise)
    pinned = intercepts[0] == intercepts[1]
    return (
        Unique(coef=unique_coef, intercept=pinned, epsilon=widths[0] == widths[1], fitted=pinned),
        Intervals(
            coef=None if unique_coef else list(map(tuple, ranges.T.tolist())),
            intercept=intercepts,
            epsilon=widths,
            upper_edge=upper,
            lower_edge=lower,
        ),
    )


def _edge_shifts(problem: Problem, found: Certificate) -> tuple[Interval, Interval]:
    """How far the tube's upper edge, and its lower edge, can move down and up."""
    dual, residuals, epsilon = problem.dual, found.residuals, found.epsilon
    if dual.budget is None:
        shifts = intercept_interval(dual, residuals, epsilon) if dual.has_intercept else (0.0, 0.0)
        return shifts, shifts
    if dual.has_intercept:
        top, bottom = tube_edges(dual, residuals)
    else:
        top = epsilon_interval(dual, residuals)
        bottom = -top[1], -top[0]
    return (top[0] - epsilon, top[1] - epsilon), (bottom[0] + epsilon, bottom[1] + epsilon)


def _edge_kernel(problem: Problem, edge: Rows) -> Floats:
    """K on these rows, or a matrix with its null space in which no raw column hides another."""
    if not isinstance(problem.kernel, Linear):
        return problem.gram.block(edge, edge)
    H = sparse.csr_array(problem.gram.X[edge])
    sizes = abs(H).max(axis=0).toarray().ravel()
    H.data /= np.where(sizes > 0, sizes, 1.0)[H.indices]
    return np.asarray((H @ H.T).toarray())


def _coef_ranges(
    problem: Problem, coef: Floats, found: Certificate, edge: Rows, noise: float
) -> tuple[bool | None, Floats]:
    """Only rows on the tube's edge can change, and only in ways that leave w and the sums alone.

    Each one's range takes two linear programs. With too many, the answer is None and their boxes.
    """
    dual, ranges = problem.dual, np.array([coef, coef])
    if not len(edge):
        return True, ranges
    u, residuals, thin = coef[edge], found.residuals[edge], found.epsilon <= noise
    caps = dual.cost[edge] * np.array([(residuals < 0) | thin, (residuals > 0) | thin])
    boxes = ranges.copy()
    boxes[:, edge] = np.minimum(-caps[0], u), np.maximum(caps[1], u)
    if len(edge) > _MOST_EDGE_ROWS:
        return None, boxes
    K = _edge_kernel(problem, edge)
    kept = linalg.orth(K / (K.max() or 1.0) + dual.has_intercept).T
    loose = np.flatnonzero(np.square(kept).sum(axis=0) < 1 - 1e-12)
    if len(loose) > _MOST_LOOSE_ROWS:
        return None, boxes

    # The variables are the changes in alpha and alpha*.
    unit = np.abs(u).max() or dual.cost[edge].max()
    now = np.maximum([-u, u], 0.0).ravel()
    limits = optimize.Bounds(-now / unit, np.maximum(caps.ravel() - now, 0.0) / unit)
    rules = [optimize.LinearConstraint(np.hstack([-kept, kept]), 0, 0)] if len(kept) else []
    if dual.budget is not None:
        spare = max(dual.budget - np.abs(coef).sum(), 0.0) / unit
        spent = (-np.inf, spare) if thin else (0, 0)
        rules.append(optimize.LinearConstraint(np.ones(len(now)), *spent))
    for i in loose:
        change = np.zeros(len(now))
        change[[i, len(u) + i]] = -1, 1
        for side, sign in enumerate((1, -1)):
            best = optimize.milp(sign * change, bounds=limits, constraints=rules)
            if not best.success:
                return None, boxes
            if abs(best.fun) > 1e-7:
                ranges[side, edge[i]] += sign * best.fun * unit
    return bool((ranges == coef).all()), ranges.clip(*boxes)
