"""The active-set method of the nu-ELR paper's (19)-(22), one row at a time.

It stays feasible, minimises on the face of the free rows, stops at the first bound in the way, and
at a face's minimum frees the row that most violates (17). Every face minimum is strictly lower
than the last, so no face recurs and the method cannot cycle.
"""

from collections.abc import Iterable

import numpy as np
from scipy.linalg import null_space

from tubefit.problems.arrays import EPS, Floats, Rows
from tubefit.solvers.run import Run
from tubefit.solvers.smo import Smo

MAX_ROWS = 2000


def textbook(run: Run) -> None:
    """The textbook method alone."""
    if run.problem.n_samples > MAX_ROWS:
        raise ValueError(
            f'method="textbook" takes at most {MAX_ROWS:,} rows, as it moves one at a time; '
            f'use "active-set" for {run.problem.n_samples:,}'
        )
    Textbook(run).solve()


class Textbook:
    """`signs` is +1 or -1 for a free row (alpha* or alpha is free) and 0 for a row at a bound."""

    def __init__(self, run: Run) -> None:
        self.run, self.dual, self.point = run, run.problem.dual, run.point
        self.smo = Smo(run)
        self._read_face()

    def solve(self) -> None:
        """Raises Stop at a certificate or a limit; returns if no more progress can be made."""
        lowest, idle = np.inf, 0
        while idle < 8:
            while not self._descend():
                pass
            self.run.offer()
            u, dual = self.point.coef, self.dual
            value = float(u @ ((self.point.fitted + dual.ridge * u) / 2 - dual.target))
            value += dual.epsilon * abs(u).sum()
            lowest, idle = (value, 0) if value < lowest else (lowest, idle + 1)
            if idle:
                self.point.remeasure()
            self._release()

    def _read_face(self) -> None:
        u, budget = self.point.coef, self.dual.budget
        self.signs = np.sign(u) * (abs(u) < self.dual.bound)
        self.budget_binds = budget is not None and abs(u).sum() >= budget * (1 - 8 * EPS)

    def _face(self) -> tuple[Rows, Floats, Floats]:
        """The free rows, the objective's downhill slope on them, and the matrix A of (21)."""
        dual, point = self.dual, self.point
        free = np.flatnonzero(self.signs)
        slope = dual.target - point.fitted - dual.ridge * point.coef - dual.epsilon * self.signs
        constraints = np.array([np.ones(len(free)), self.signs[free]])
        return free, slope[free], constraints[[dual.has_intercept, self.budget_binds]]

    def _descend(self) -> bool:
        """Move towards the solution of (22). Returns whether the face's minimum was reached."""
        if self.point.error.max() > self.run.settled:
            self.point.remeasure()
        free, slope, constraints = self._face()
        if len(free) <= np.linalg.matrix_rank(constraints):
            return True
        direction, length = self._direction(free, slope, constraints)

        # The ratio test, which the paper leaves out.
        signs, bound = self.signs[free], self.dual.bound[free]
        size, growth = abs(self.point.coef[free]), signs * direction
        room = np.where(growth > 0, bound - size, size)
        limits = np.divide(room, abs(growth), out=np.full(len(free), np.inf), where=growth != 0)
        affordable = np.inf
        if self.dual.budget is not None and not self.budget_binds and growth.sum() > 0:
            affordable = max(self.dual.budget - abs(self.point.coef).sum(), 0.0) / growth.sum()
        singular, reach = length != 1, min(length, limits.min(), affordable)
        blocked = limits <= reach * (1 + 8 * EPS)
        size = np.where(blocked, np.where(growth > 0, bound, 0.0), size + reach * growth)
        self.point.assign(free, signs * size.clip(0, bound))
        self.signs[free[blocked]] = 0
        self.budget_binds |= reach == affordable

        reason = "System (22) is singular, so follow a flat direction" if singular else "Solve (22)"
        if blocked.any():
            reason += f"; the step stops where row {free[blocked][0]} meets a bound and is fixed."
        elif reach == affordable:
            reason += "; the step stops where the budget is spent, so the tube can open."
        else:
            reason += "; the whole step fits in the box, and ends at this face's minimum."
        self._note(reason, leaving=free[blocked])
        return bool(reach == 1 and not singular and not blocked.any())

    def _direction(self, free: Rows, slope: Floats, constraints: Floats) -> tuple[Floats, float]:
        """A descent direction within the constraints, and the best length along it."""
        basis = null_space(constraints) if len(constraints) else np.eye(len(free))
        Q = self.point.gram.block(free, free) + np.diag(self.dual.ridge[free])
        curvatures, axes = np.linalg.eigh(basis.T @ Q @ basis)
        axes = basis @ axes
        slopes, negligible = slope @ axes, 8 * EPS * Q.trace()
        flat = curvatures <= negligible
        noise = 8 * EPS * self.run.spread + self.point.granularity[free].max()
        if (abs(slopes[flat]) > noise).any():
            return axes[:, flat] @ slopes[flat], 1 / negligible if negligible else np.inf
        return axes[:, ~flat] @ (slopes[~flat] / curvatures[~flat]), 1.0

    def _release(self) -> None:
        """Free whatever most violates (17)."""
        dual, point = self.dual, self.point
        free, slope, constraints = self._face()
        multipliers, _, rank, _ = np.linalg.lstsq(constraints.T, slope)
        if rank < len(constraints):
            # The free rows do not pin the intercept and epsilon, so no row can move alone.
            self.smo.round(0.0, max_steps=1)
            self._read_face()
            return
        intercept = multipliers[0] if dual.has_intercept else 0.0
        epsilon = multipliers[-1] if self.budget_binds else dual.epsilon
        if epsilon < 0:
            self.budget_binds = False
            self._note("The budget's multiplier is negative: release it, and epsilon is 0.")
            return
        residuals, u = dual.target - point.fitted - intercept, point.coef
        violations = dual.violations(u, residuals, epsilon)
        violations[free] = 0
        row = violations.argmax()
        if violations[row] > 0:
            self.signs[row] = np.sign(u[row] or residuals[row])
            state = "is at its bound yet short of" if u[row] else "has no weight yet lies beyond"
            reason = f"Row {row} {state} the tube's edge by {violations[row]:.3g}, against (17)"
            self._note(f"{reason}: free it.", entering=[int(row)])

    def _note(self, reason: str, entering: Iterable[int] = (), leaving: Iterable[int] = ()) -> None:
        self.run.record("textbook", reason, entering, leaving)
        self.run.spend(1)
