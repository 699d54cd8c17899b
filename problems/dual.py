"""The one dual problem that every model is a case of."""

from dataclasses import dataclass

import numpy as np

from tubefit.problems.arrays import EPS, Floats, Rows


@dataclass(slots=True)
class Dual:
    """min 1/2 u'(K + diag(ridge))u - target'u + epsilon |u|_1

    subject to |u_i| <= bound_i, to sum u = 0 if `has_intercept`, and to |u|_1 <= `budget` if there
    is one. With a budget, `epsilon` is 0 and the tube's width is the budget's multiplier.

    A row's loss is `cost` times its distance from the tube, or half its square if `squared`.
    `target` is y less `shift`, which the intercept absorbs; a large offset would cost digits.
    """

    target: Floats
    shift: float
    cost: Floats
    squared: bool
    bound: Floats
    ridge: Floats
    epsilon: float
    budget: float | None
    has_intercept: bool

    def free_rows(self, coef: Floats) -> Rows:
        """The rows whose coefficient is neither zero nor at its bound."""
        return np.flatnonzero((coef != 0) & (np.abs(coef) < self.bound))

    def violations(self, coef: Floats, residuals: Floats, epsilon: float) -> Floats:
        """How steeply each row could descend alone; 0 where it obeys condition (17)."""
        slope = residuals - self.ridge * coef
        excess = np.where(coef == 0, np.abs(slope), np.sign(coef) * slope) - epsilon
        growing, shrinking = excess * (np.abs(coef) < self.bound), -excess * (coef != 0)
        return np.asarray(np.maximum(growing, shrinking))

    def is_feasible(self, coef: Floats) -> bool:
        """Whether `coef` meets the constraints, up to the rounding of its own entries."""
        size = np.abs(coef)
        total = size.sum()
        return bool(
            (size <= self.bound).all()
            and not (self.has_intercept and abs(coef.sum()) > 16 * EPS * total)
            and not (self.budget is not None and total > self.budget * (1 + 16 * EPS))
        )

    def repair(self, coef: Floats) -> Floats:
        """A feasible point near `coef`: clipped to the box, then shrunk until the sums hold."""
        coef = np.clip(coef, -self.bound, self.bound)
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
