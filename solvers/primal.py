"""The method of multipliers on the primal, for kernels with explicit features.

On raw columns of very different sizes, or at a huge C, w is well determined, but K u loses its
digits to cancellation. This method never forms K u. Every model's primal is

    min 1/2 |w|^2 + budget * epsilon + sum over rows and sides of loss(excess),

where excess = +-(t - H w - b) - epsilon is how far a row is beyond one edge of the tube, and b and
epsilon are variables only if the model has them. (As nu <= 1, epsilon >= 0 need not be imposed.)
Each round rounds off the loss's kinks around the last multipliers, and minimises the result by
Newton's method with an exact line search. Neither depends on the scales of the columns.
See Nocedal and Wright, Numerical Optimization, section 17.3.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from scipy.linalg import cho_solve, lapack

from tubefit.problems.arrays import EPS, Floats, blocks, greatest
from tubefit.problems.kernels import dense
from tubefit.problems.models import Problem
from tubefit.problems.offsets import best_offsets

MAX_FEATURES = 2000  # Newton's matrix then takes 32 MB, and a step about a second at most.
_REFLECTIONS = 32  # LAPACK's usual block.
_LONG_BLOCKS = 16  # Rows go to QR in blocks this much longer than usual, as each reads the factor.
_SIDES = np.array([[1.0], [-1.0]])
# The width of the rounded kinks in each round, as a share of the usual target.
_SMOOTHING = 10.0 ** -np.arange(15)
_MAX_NEWTON_STEPS = 500
# With no free row, b and epsilon have no curvature. They get this share of one row's.
_LEAST_CURVATURE = 1e-8
# A row on the tube's edge pays its cost for a rounding error outwards, and only its multiplier for
# one inwards. If that is under this share of the cost, the row is kept just inside.
_LIGHT = 1e-2


def applies(problem: Problem) -> bool:
    """Whether the kernel has explicit features, and few enough of them."""
    H = problem.gram.features
    return H is not None and H.shape[1] <= MAX_FEATURES


def is_stiff(problem: Problem, tol: float) -> bool:
    """Whether rounding the coefficients to doubles may alone keep K u from a gap of `tol`."""
    dual = problem.dual
    coef_over_target = dual.usual_cost / (1.0 if dual.squared else dual.usual_target or np.inf)
    rounding = EPS * problem.gram.largest * coef_over_target
    return (rounding**2 * problem.n_samples if dual.squared else rounding) > tol


def candidates(
    problem: Problem, start: Floats | None = None, keep_going: Callable[[], bool] = lambda: True
) -> Iterator[tuple[Floats, Floats]]:
    """Ever better pairs (coef, w), for `certify(problem, coef, w=w)` to judge.

    `start` holds the first multipliers. `keep_going` is asked after each Newton step; once it says
    no, the pair reached so far is the last.
    """
    dual, primal = problem.dual, _Primal(problem)
    multipliers = np.maximum(_SIDES * (np.zeros(problem.n_samples) if start is None else start), 0)
    cost, unit = np.where(dual.cost > 0, dual.cost, dual.usual_cost), dual.usual_target or 1.0
    for share in _SMOOTHING:
        pushed = primal.excess()
        if dual.squared:  # There is no kink, so later rounds only refine.
            softness = 1 / cost
        else:
            # If C is so large that no multiplier comes near it, theirs is the size that counts.
            size = max(multipliers.max(), primal.w @ primal.w / unit) if share < 1 else 0.0
            softness = share * unit / np.minimum(cost, size or np.inf)
            pushed += softness * multipliers + primal.margin() * (multipliers < _LIGHT * cost)
        going = primal.minimise(pushed, softness, keep_going)
        multipliers = primal.multipliers(pushed, softness)
        yield multipliers[0] - multipliers[1], primal.w.copy()
        if not going:
            return


class _Primal:
    """The variables (w, b, epsilon). Arrays of two rows hold the upper side, then the lower."""

    def __init__(self, problem: Problem) -> None:
        self.dual = dual = problem.dual
        self.features: Any = problem.gram.features
        self.H: Any = problem.gram.features
        if dual.has_intercept and (H := problem.gram.dense_features) is not None:
            # b absorbs the columns' means, which would otherwise make them nearly parallel to it.
            self.H = H - np.average(H, axis=0, weights=dual.cost)
        self.variables = np.append(np.zeros(self.H.shape[1]), [*best_offsets(dual, dual.target)])
        self.w = self.variables[:-2]
        self.has_offsets = np.array([dual.has_intercept, dual.budget is not None])

    def excess(self) -> Floats:
        return np.asarray(_SIDES * self.dual.target - self._edges(self.variables))

    def margin(self) -> Floats:
        """A little more than the rounding of each row's residual, if a given tube has the room."""
        size = abs(self.features) @ abs(self.w) + abs(self.dual.shift) + self.dual.usual_target
        return np.asarray(np.minimum(2 * EPS * size, self.dual.epsilon))

    def _edges(self, variables: Floats) -> Floats:
        """+-(H w + b) + epsilon"""
        return np.asarray(_SIDES * (self.H @ variables[:-2] + variables[-2]) + variables[-1])

    def multipliers(self, pushed: Floats, softness: Floats) -> Floats:
        """The slope of the smoothed loss."""
        return np.asarray((pushed / softness).clip(0.0, self.dual.bound))

    def minimise(self, pushed: Floats, softness: Floats, keep_going: Callable[[], bool]) -> bool:
        """Newton's method. `pushed` follows the excess by increments, which keeps its digits."""
        steps_on_face, face, moved = 0, np.empty(0), np.inf
        for _ in range(_MAX_NEWTON_STEPS):
            multipliers = self.multipliers(pushed, softness)
            previous, face = face, (multipliers > 0) * (1 + (multipliers == self.dual.bound))
            # A row at a kink may flicker between two faces by rounding alone.
            stays = np.array_equal(face, previous) or moved <= EPS * self.dual.usual_target
            steps_on_face = steps_on_face + 1 if stays else 0
            if steps_on_face == 2:  # The first step solves a face, and the second refines that.
                break
            direction = -self._solve((face == 1) / softness, self._gradient(multipliers), softness)
            fall = self._edges(direction)
            length = self._line_search(direction, fall, pushed, softness)
            self.variables += length * direction
            pushed -= length * fall
            moved = length * greatest(abs(fall))
            if not keep_going():
                return False
        return True

    def _gradient(self, multipliers: Floats) -> Floats:
        coef = multipliers[0] - multipliers[1]
        offsets = np.array([-coef.sum(), (self.dual.budget or 0.0) - multipliers.sum()])
        return np.append(self.w - self.H.T @ coef, offsets * self.has_offsets)

    def _solve(self, curvature: Floats, gradient: Floats, softness: Floats) -> Floats:
        """The Hessian's inverse times `gradient`. Its factor comes from QR, as H'H loses digits."""
        least = _LEAST_CURVATURE / softness.max()
        factor = np.diag(np.sqrt(np.append(np.ones(len(self.w)), [least, least]))).T
        sides, rows = np.nonzero(curvature)
        for block in blocks(len(rows), len(factor) // _LONG_BLOCKS):
            side, row = sides[block], rows[block]
            H = dense(self.H[row])
            offsets = np.column_stack([np.ones(len(row)), _SIDES[side]]) * self.has_offsets
            scaled = np.hstack([H, offsets]) * np.sqrt(curvature[side, row])[:, None]
            factor = lapack.dtpqrt(
                0, min(_REFLECTIONS, len(factor)), factor, scaled, overwrite_a=True
            )[0]
        return np.asarray(cho_solve((factor, False), gradient, check_finite=False))

    def _line_search(
        self, direction: Floats, fall: Floats, pushed: Floats, softness: Floats
    ) -> float:
        """Where the objective's slope along `direction`, which is linear between kinks, is 0."""
        at_start = self.multipliers(pushed, softness)
        first, curving = self._gradient(at_start) @ direction, direction[:-2] @ direction[:-2]

        def slope(length: float) -> float:
            change = self.multipliers(pushed - length * fall, softness) - at_start
            return float(first + length * curving - np.vdot(change, fall))

        # The minimum may be beyond a whole step, but the next step can go on from there.
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            kinks = np.array([pushed, pushed - softness * self.dual.bound]) / fall
        kinks = np.concatenate([[0.0], np.sort(kinks[(kinks > 0) & (kinks < 2)]), [2.0]])
        after = bisect_left(kinks, 0.0, key=slope)
        if not 0 < after < len(kinks):
            return 2.0 if after else 0.0
        left, right = kinks[after - 1 : after + 1]
        at_left, at_right = slope(left), slope(right)
        return float(left - at_left * (right - left) / (at_right - at_left))
