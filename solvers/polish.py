"""Rounds the coefficients to doubles so that their errors cancel.

Each free row adds its distance from the tube's edge to the gap: times |u| if it falls inside, and
times C - |u| if outside. Rounding u moves the rows off the edge, so two things help. The doubles
near u form a lattice, with points that move the rows far less than the nearest point does. And
aiming at the cheaper side of the edge costs little where |u| is near 0 or C.
"""

import math

import numpy as np

from tubefit.problems.arrays import EPS, Floats
from tubefit.problems.certificate import certificate_from
from tubefit.solvers.lattice import Lattice
from tubefit.solvers.run import Run

_MAX_FREE = 1000
_MAX_BYSTANDERS = 500  # Fixed rows near the edge, which must not be pushed across it.
_WAYS = ((1e-3, 0.0), (1e-1, 1 - 1e-6), (1e2, 0.99))  # The caution and tilt of each search.
_MARGINS = (1, 3, 10)
_CANDIDATES = 16


def polish(run: Run, coef: Floats, thorough: bool) -> None:
    """Offer roundings of `coef`; if `thorough`, more of them, and measured in long doubles."""
    if 0 < len(run.problem.dual.free_rows(coef.astype(np.float64))) <= _MAX_FREE:
        rounding = _Rounding(run, coef, thorough)
        for caution, tilt in _WAYS if thorough else _WAYS[:1]:
            if run.best[1].gap > run.tol:
                rounding.search(caution, tilt)


class _Rounding:
    """Least squares on the face of `exact`, in the free coefficients, the intercept and epsilon.

    `effects` is how those unknowns move the `rows` nearest the edge, and `misses` how far each row
    should move: a free row to the edge, and any other to where `exact` has it.
    """

    def __init__(self, run: Run, exact: Floats, extended: bool) -> None:
        problem, dual, gram = run.problem, run.problem.dual, run.problem.gram
        self.run, self.coef = run, (coef := exact.astype(np.float64))
        self.free = free = dual.free_rows(coef)
        self.fitted, self.error = gram.measure(coef, extended)
        lost = gram.dot(free, (exact - coef)[free].astype(np.float64))
        found = certificate_from(problem, coef, self.fitted + lost, self.error)
        unspent = math.fsum([dual.budget, *-abs(coef)]) if dual.budget else np.inf
        binding = [dual.has_intercept, bool(unspent <= 1e-12 * abs(coef).sum())]
        epsilon = found.epsilon if binding[1] else dual.epsilon
        signs = np.sign(np.where(coef, coef, found.residuals))
        residuals = problem.y.astype(self.fitted.dtype) - found.intercept - self.fitted
        misses = (residuals - signs * epsilon - dual.ridge * coef).astype(np.float64)
        slack = np.where(dual.cost > 0, abs(misses - lost), np.inf)
        slack[free], lost[free] = 0.0, misses[free]

        self.floor = EPS * (abs(found.intercept) / 2 + run.spread)
        noise = EPS * gram.norms * np.linalg.norm(gram.norms * coef) + self.floor
        count = min(len(free) + _MAX_BYSTANDERS, np.count_nonzero(dual.cost))
        self.rows = rows = np.argsort(slack / noise, kind="stable")[:count]
        self.noise, self.misses, cost = noise[rows], lost[rows], dual.cost[rows]
        price = (cost / cost.max()) ** (0.5 if dual.squared else 1.0)
        self.weight = price / (1 + 30 * slack[rows] / self.noise)
        # Towards the cheaper side of the edge, and the more so the cheaper it is.
        self.lean = signs[rows] * (1 - 2 * abs(coef[rows]) / cost)
        self.lean *= epsilon > 0 and not dual.squared

        border = np.array([np.ones(len(coef)), signs])[binding]
        self.K = gram.block(rows, free)
        ridge = (rows[:, None] == free) * dual.ridge[free]
        self.effects = np.hstack([self.K + ridge, border[:, rows].T])
        self.start = np.append(coef[free], np.array([found.intercept, epsilon])[binding])
        room = np.minimum(abs(coef), dual.bound - abs(coef))[free]
        self.room = np.append(room, np.full(len(border), run.spread + self.floor))
        # The constraints, in units of the rounding that they may keep.
        unit = 4 * EPS * abs(coef).sum()
        self.sums = np.pad(border[:, free], ((0, 0), (0, len(border)))) / unit
        self.shortfalls = np.array([-math.fsum(coef), unspent])[binding] / unit

    def search(self, caution: float, tilt: float) -> None:
        """Aim at the edge, and then aside by a few times what that missed by.

        Leaving the box or a constraint counts as `caution` times the error of plain rounding. As
        `tilt` nears 1, rows that have a cheap side make way for those that have none.
        """
        weight = self.weight * np.sqrt(1 - tilt * self.lean**2)
        penalty = caution * np.linalg.norm(weight * self.noise)
        limits = np.vstack([self.sums, np.diag(1 / self.room)])
        lattice = Lattice(np.vstack([weight[:, None] * self.effects, penalty * limits]), self.start)

        def aim_at(moves: Floats) -> Floats:
            self.run.check_clock()
            points = lattice.nearest(np.append(weight * moves, penalty * self.shortfalls))
            self._offer_best(points[:_CANDIDATES, : len(self.free)])
            return np.asarray(self.effects @ (points[0] - self.start) - moves)

        worst = abs(weight * aim_at(self.misses)).max()
        scatter = np.minimum(worst / weight, self.noise) + self.floor + self.error[self.rows]
        for margin in _MARGINS if self.lean.any() else ():
            aim_at(self.misses + margin * scatter * self.lean)

    def _offer_best(self, candidates: Floats) -> None:
        """Least squares only stands in for the gap, so judge each candidate by the gap itself."""
        run, dual = self.run, self.run.problem.dual
        best, least = None, run.best[1].gap
        for values in candidates:
            coef, fitted = self.coef.copy(), self.fitted.copy()
            coef[self.free] = values.clip(-dual.bound[self.free], dual.bound[self.free])
            fitted[self.rows] += self.K @ (coef - self.coef)[self.free]
            gap = certificate_from(run.problem, coef, fitted, self.error).gap
            if gap < least and dual.is_feasible(coef):
                best, least = coef, gap
        if best is not None:
            run.point.move_to(best)
            run.offer(careful=True)
