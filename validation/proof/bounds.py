"""Weak duality in ball arithmetic. This file and those it imports are all that a proof trusts.

The optimum is the largest value of  y'v - epsilon |v|_1 - 1/2 v'(K + diag(ridge))v  over feasible
v. So any feasible v bounds it from below, and any model's primal objective bounds it from above.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from flint import arb, ctx, fmpq

from tubefit.problems import EpsilonWLSSVR, Problem
from tubefit.problems.arrays import EPS, Floats, greatest, least
from tubefit.validation.proof.balls import (
    Balls,
    Rationals,
    Tiled,
    balls,
    midpoints,
    positive_part,
    rational,
    rationals,
)
from tubefit.validation.proof.definiteness import is_semidefinite
from tubefit.validation.proof.kernels import ExactKernel


@dataclass(frozen=True)
class ExactModel:
    """A model whose numbers are exact: balls of radius zero. Its epsilon is not negative."""

    coef: Balls
    intercept: Any
    epsilon: Any

    def rounded(self) -> tuple[Floats, float, float]:
        return self.coef.astype(float), float(self.intercept), float(self.epsilon)


class ExactProblem:
    """A problem's raw data at the working precision. Costs and the budget are exact products."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.bits = ctx.prec
        self.kernel = ExactKernel(problem.gram)
        self.K = self.kernel.K
        self._K = Tiled(self.K)
        self.y = balls(problem.y)
        self.exact_cost = rationals(problem.sample_weight) * rational(problem.C)
        if isinstance(problem, EpsilonWLSSVR):
            self.exact_cost *= rationals(problem.weights)
        self.cost = balls(self.exact_cost)
        self.counted = problem.sample_weight > 0
        self.ridge = balls(np.zeros(len(self.y)))
        if problem.squared_loss:
            self.ridge[self.counted] = 1 / self.cost[self.counted]
        self.budget = None if problem.nu is None else rational(problem.nu) * self.exact_cost.sum()

    def model(self, coef: Any, intercept: Any, epsilon: Any) -> ExactModel:
        """The model nearest to these numbers that the problem allows."""
        return ExactModel(
            midpoints(balls(coef)),
            arb(intercept if self.problem.has_intercept else 0).mid(),
            max(arb(epsilon).mid(), arb(0)) if self.problem.nu else arb(self.problem.epsilon or 0),
        )

    def fitted(self, coef: Balls) -> Balls:
        """K coef."""
        return self._K @ coef

    def constant_fit(self) -> ExactModel | None:
        """The constant that fits inside the tube, so that the optimum is exactly 0, if one does."""
        targets = self.problem.y[self.counted]
        low, high = rational(least(targets)), rational(greatest(targets))
        centre = (low + high) / 2 if self.problem.has_intercept else fmpq(0)
        if max(high - centre, centre - low) > rational(self.problem.epsilon or 0.0):
            return None
        return self.model(np.zeros(len(self.y)), centre, 0)

    def lower(self, model: ExactModel) -> Any:
        """The dual objective at an exactly feasible point near this one."""
        v = balls(self._feasible(model.coef))
        penalty = (self.problem.epsilon or 0) * abs(v).sum()
        return self.y @ v - penalty - v @ (self.fitted(v) + self.ridge * v) / 2

    def _feasible(self, coef: Balls) -> Rationals:
        v = np.array([entry.fmpq() for entry in coef * self.counted])
        if not self.problem.squared_loss:
            v = v.clip(-self.exact_cost, self.exact_cost)
        if self.problem.has_intercept and (excess := v.sum()) != 0:
            heavier = v * excess > 0
            v[heavier] *= 1 - excess / v[heavier].sum()
        if self.budget is not None and (size := abs(v).sum()) > self.budget:
            v *= self.budget / size
        return v

    def primal(self, model: ExactModel, deficit: Balls | None = None) -> Any:
        """The primal objective; or what bounds the optimum if only K + diag(deficit) is PSD.

        For every v, -v'Kv <= u'Ku - 2 v'Ku + sum deficit_i (v_i - u_i)^2. The rows then separate,
        and each one's best v_i gives its loss, which is the usual one when the deficit is 0.
        """
        fitted = self.fitted(model.coef)
        return self._primal(model, fitted, model.coef @ fitted, deficit)

    def primal_of_weights(self, model: ExactModel, w: Floats) -> Any:
        """The primal objective of h(x) . w, with this intercept and epsilon."""
        return self._primal(model, self.kernel.apply_weights(w), balls(w) @ balls(w), None)

    def _primal(
        self, model: ExactModel, fitted: Balls, squared_norm: Any, deficit: Balls | None
    ) -> Any:
        total = squared_norm / 2 + arb(self.budget or 0) * model.epsilon
        rows = self.counted
        u, c, d = model.coef[rows], self.cost[rows], 0 if deficit is None else deficit[rows]
        outside = abs((self.y - fitted - model.intercept)[rows] - d * u) - model.epsilon
        if self.problem.squared_loss:
            excess = positive_part(outside)
            loss = excess * excess / (2 * (self.ridge[rows] - d))
        else:
            loss = c * positive_part(outside + d * c / 2)
        return total + (loss + d * u * u / 2).sum()

    def upper(self, model: ExactModel) -> Any:
        """A bound on the optimum from above. Only a K with no formula can be indefinite."""
        if self.kernel.stored is None:
            return self.primal(model)
        rows = self.counted
        model = ExactModel(model.coef * rows, model.intercept, model.epsilon)
        for deficit in self._deficits(model):
            if is_semidefinite(self.K[np.ix_(rows, rows)], deficit[rows]):
                return self.primal(model, deficit)
        raise ValueError(
            f"at C = {self.problem.C:g} the precomputed kernel's negative eigenvalues outweigh "
            "1/C, so the problem has no provable optimum; lower C, or give the kernel's formula"
        )

    def _deficits(self, model: ExactModel) -> list[Balls]:
        """What to try adding to K's diagonal. At an optimum, the first widens nothing."""
        if self.problem.squared_loss:
            return [self.ridge * share for share in (0.5, 0.999)]
        size = self.problem.gram.largest
        slack = abs(abs(self.y - self.fitted(model.coef) - model.intercept) - model.epsilon)
        free = slack / (2 * np.where(self.counted, self.cost, 1))
        free = midpoints(free + size * arb(2) ** (-3 * self.bits // 4))
        return [free, *(free + size * EPS * 4**power for power in range(12))]
