"""The last digits, for problems so stiff that the optimum rounded to doubles misses the tolerance.

Each free row adds its distance from the tube's edge to the gap: times |u| if it falls inside, and
times C - |u| if outside. Rounding u moves the rows off the edge, so two things help. Rounding one
coefficient at a time lets the rest make up for its error. And aiming just inside the edge costs
little where |u| is far below C.
"""

import math

import numpy as np
from scipy.linalg import qr

from tubefit.problems.arrays import EPS, Floats, Rows
from tubefit.problems.models import Problem
from tubefit.solvers.run import Run

_MAX_FREE = 1000


def polish(run: Run, thorough: bool) -> None:
    """Offer better roundings of the best point so far; if `thorough`, in more ways and digits."""
    problem, dual = run.problem, run.problem.dual
    ways = (1e-9, True), (1e-14, True), (1e-14, False)
    for caution, one_by_one in ways if thorough else ways[:1]:
        coef, found = run.best
        free = dual.free_rows(coef)
        if dual.squared or not 0 < len(free) <= _MAX_FREE:
            return
        signs = np.sign(coef[free])
        rounder = _Rounder(problem, coef, free, caution)
        inward = signs * (abs(coef[free]) < dual.bound[free] / 8) * (dual.epsilon > 0)
        margin = 0.0
        for attempt in range(6 if inward.any() else 3):
            run.check_clock()
            edge = signs * (found.epsilon if rounder.budget_binds else dual.epsilon)
            fitted = problem.gram.measure(coef, extended=thorough)[0][free]
            targets = problem.y[free].astype(fitted.dtype) - found.intercept
            misses = (targets - fitted - edge).astype(np.float64)
            if attempt >= 2:
                noise = EPS * (abs(found.intercept) / 2 + 4 * run.spread)
                margin = 4 * margin or max(noise, 2 * float(abs(misses).max()))
            run.point.move_to(rounder.absorb(coef, misses + margin * inward, one_by_one))
            found = run.offer(careful=True)
            coef = run.point.coef.copy()


class _Rounder:
    """Changes the free coefficients to cancel given errors, by Babai's nearest-plane rounding.

    A larger `caution` keeps the change smaller. Unless `one_by_one`, each is simply rounded.
    """

    def __init__(self, problem: Problem, coef: Floats, free: Rows, caution: float) -> None:
        self.budget, scale = problem.dual.budget or np.inf, problem.gram.largest or 1.0
        self.budget_binds = bool(abs(coef).sum() > self.budget * (1 - 1e-12))
        self.binding = [problem.dual.has_intercept, self.budget_binds]
        constraints = np.array([np.ones(len(free)), np.sign(coef[free])])[self.binding]
        # What the intercept and epsilon can absorb is no error.
        self.visible = np.eye(len(free)) - np.linalg.pinv(constraints) @ constraints
        self.weight = 1e-3 * scale
        effects = self.visible @ problem.gram.block(free, free)
        system = np.vstack(
            [effects, self.weight * constraints, caution * scale * np.eye(len(free))]
        )
        # The coarsest coefficients are rounded first, and the finest mend their errors.
        order = np.argsort(abs(coef[free]))
        self.rows = free[order]
        self.Q, self.R = qr(system[:, order], mode="economic")

    def absorb(self, coef: Floats, errors: Floats, one_by_one: bool) -> Floats:
        excess = np.array([math.fsum(coef), math.fsum([*abs(coef), -self.budget])])[self.binding]
        wanted = np.concatenate([self.visible @ errors, -self.weight * excess])
        right, coef = wanted @ self.Q[: len(wanted)], coef.copy()
        for k, row in reversed(list(enumerate(self.rows))):
            change = right[k] / self.R[k, k]
            rounded = coef[row] + change
            right[:k] -= (rounded - coef[row] if one_by_one else change) * self.R[:k, k]
            coef[row] = rounded
        return coef
