"""The one dual problem that every model is a case of."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tubefit.problems.arrays import EPS, Floats, Rows
from tubefit.support.jit import compiled, larger, smaller, subroutine

NO_SLACK = 1e200
"""The `rate` at which a coefficient that is off its bound by any amount counts as free."""


@dataclass(frozen=True)
class Dual:
    """min 1/2 u'(K + diag(ridge))u - target'u + epsilon |u|_1

    subject to |u_i| <= bound_i, to sum u = 0 if `has_intercept`, and to |u|_1 <= `budget` if there
    is one. With a budget, `epsilon` is 0 and the tube's width is the budget's multiplier.

    A row's loss is `cost` times its distance from the tube, or half its square if `squared`.
    `target` is y less `shift`, which the intercept absorbs; a large offset would cost digits.
    `extremes` are its least and greatest values. `spread` is the size of the residuals that a
    solver must deal with, and `usual_target` and `usual_cost` the sizes of all but a few rows.
    Under absolute loss, wild targets inflate none of the three (see `scales`).
    """

    target: Floats
    shift: float
    extremes: tuple[float, float]
    spread: float
    usual_target: float
    usual_cost: float
    cost: Floats
    has_equal_costs: bool
    total_cost: float
    squared: bool
    bound: Floats
    ridge: Floats
    epsilon: float
    budget: float | None
    has_intercept: bool

    @property
    def largest_target(self) -> float:
        return max(-self.extremes[0], self.extremes[1])

    @cached_property
    def share_outside(self) -> float:
        """The share of the rows that lie outside a given tube at u = 0."""
        return int(np.count_nonzero(abs(self.target) > self.epsilon)) / len(self.target)

    def objective(self, coef: Floats, fitted: Floats) -> float:
        """Given `fitted` = K coef."""
        quadratic = coef @ ((fitted + self.ridge * coef) / 2 - self.target)
        return float(quadratic + self.epsilon * abs(coef).sum())

    @property
    def has_tube(self) -> bool:
        """Whether the objective or the budget has a kink at u_i = 0."""
        return self.epsilon > 0 or self.budget is not None

    @property
    def is_smooth(self) -> bool:
        """Whether there is neither a kink nor a box, so that one linear system is the problem."""
        return self.squared and self.epsilon == 0

    def free_rows(self, coef: Floats) -> Rows:
        """The rows whose coefficient is neither zero nor at its bound."""
        rows: Rows = ((coef != 0) & (abs(coef) < self.bound)).nonzero()[0]
        return rows

    def violations(
        self, coef: Floats, residuals: Floats, epsilon: float, rate: float = NO_SLACK
    ) -> Floats:
        """Each row's `violation` of condition (17)."""
        slope = residuals - self.ridge * coef if self.squared else residuals
        found = np.empty(len(coef))
        _fill_violations(
            np.asarray(coef, float),
            np.asarray(slope, float),
            self.bound,
            float(epsilon),
            rate,
            found,
        )
        return found

    def is_feasible(self, coef: Floats) -> bool:
        """Whether `coef` meets the constraints, up to the rounding of its own entries."""
        total, size, outside = sums(coef, self.bound)
        return not (
            outside
            or (self.has_intercept and abs(total) > 16 * EPS * size)
            or (self.budget is not None and size > self.budget * (1 + 16 * EPS))
        )

    def slack(self, coef: Floats) -> float:
        """The unspent budget; 0 if only rounding leaves any, and infinite if there is no budget."""
        if self.budget is None:
            return np.inf
        unspent = self.budget - sums(coef, self.bound)[1]
        return unspent if unspent > 8 * EPS * self.budget else 0.0

    def repair(self, coef: Floats) -> Floats:
        """A feasible point near `coef`: clipped to the box, then shrunk until the sums hold."""
        coef = np.minimum(np.maximum(coef, -self.bound), self.bound)
        above, below = np.maximum(coef, 0.0), np.maximum(-coef, 0.0)
        totals = above.sum(), below.sum()
        allowed = [min(totals)] * 2 if self.has_intercept else list(totals)
        if self.budget is not None and sum(allowed) > self.budget:
            allowed = [side * (self.budget / sum(allowed)) for side in allowed]
        for side, total, limit in zip((above, below), totals, allowed, strict=True):
            if total > limit:
                # Rows at their bound give way last: moving them costs the most.
                inner = side < self.bound
                spare = side[inner].sum()
                if spare > 2 * (total - limit):
                    side[inner] *= 1 - (total - limit) / spare
                else:
                    side *= limit / total
        return above - below


@subroutine
def violation(coef: float, slope: float, bound: float, epsilon: float, rate: float) -> float:
    """By how much a row breaks condition (17), in the units of y; 0 if it obeys it.

    `slope` is the row's residual less ridge * coef. Each of the row's two multipliers must be at
    its bound if the row is beyond that edge of the tube, and 0 if it is short of it. The violation
    is the distance from the edge, or `rate` times the multiplier's from where it must be, whichever
    is less. So no cut-off decides which coefficients are "really" at a bound. With NO_SLACK for
    `rate`, it is how steeply the dual descends along this row alone.
    """
    above, below = larger(coef, 0.0), larger(-coef, 0.0)
    growing_up = smaller(slope - epsilon, rate * (bound - above))
    growing_down = smaller(-slope - epsilon, rate * (bound - below))
    shrinking = larger(
        smaller(epsilon - slope, rate * above), smaller(epsilon + slope, rate * below)
    )
    return larger(larger(larger(growing_up, growing_down), shrinking), 0.0)


@compiled
def _fill_violations(
    coef: Floats, slope: Floats, bound: Floats, epsilon: float, rate: float, found: Floats
) -> None:
    for i in range(len(coef)):
        found[i] = violation(coef[i], slope[i], bound[i], epsilon, rate)


@compiled
def sums(coef: Floats, bound: Floats) -> tuple[float, float, int]:
    """sum u and |u|_1, by Kahan's method, and the number of rows outside their bounds."""
    total = size = total_excess = size_excess = 0.0
    outside = 0
    for i in range(len(coef)):
        outside += not abs(coef[i]) <= bound[i]
        if coef[i] != 0:
            term, magnitude = coef[i] - total_excess, abs(coef[i]) - size_excess
            total_excess = ((total + term) - total) - term
            size_excess = ((size + magnitude) - size) - magnitude
            total, size = total + term, size + magnitude
    return total, size, outside
