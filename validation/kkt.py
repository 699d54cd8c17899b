"""Feasibility and condition (17), as residuals without units and without a cut-off.

With s = t - f - epsilon for alpha*, and s = f - t - epsilon for alpha, condition (17) says that a
multiplier a is 0 where s < 0 and is its bound c where s > 0. That is a = clip(a + s, 0, c), and the
difference of the two sides is the residual. It is small if either a or s is nearly right, so an
interior-point answer needs no decision on which multipliers are "really" zero. The least-squares
counterpart, a = C v max(s, 0), is the same equation with s - a / (C v) for s and no bound.
"""

from dataclasses import dataclass

import numpy as np

from tubefit.problems import Certificate, Problem
from tubefit.problems.arrays import Floats
from tubefit.validation.answer import Answer


@dataclass(frozen=True, eq=False)
class Conditions:
    """`residuals` of condition (17), for alpha above alpha*; `violations` of each constraint.

    `unspent` is the residual of a nu model's one further condition: epsilon is 0, or the
    multipliers use up their budget.
    """

    residuals: Floats
    unspent: float
    violations: dict[str, float]

    @property
    def kkt(self) -> float:
        return max(float(self.residuals.max()), self.unspent)

    @property
    def infeasibility(self) -> float:
        return max(self.violations.values())


def target_unit(problem: Problem) -> float:
    """The size of the targets, leaving out any offset that an intercept absorbs."""
    dual = problem.dual
    size = np.ptp(dual.target) / 2 if dual.has_intercept else np.abs(dual.target).max()
    return max(float(size), dual.epsilon) or abs(dual.shift) or 1.0


def conditions(
    problem: Problem, answer: Answer, certificate: Certificate, unit: float
) -> Conditions:
    """Residuals in y are measured in `unit`s, and multipliers against the largest of them."""
    dual, multipliers = problem.dual, answer.multipliers
    # Where the optimal coefficients are all 0, noise must not be measured against itself.
    floor = min(certificate.scale / unit / problem.n_samples, float(dual.bound.max()))
    coef_unit = max(float(np.abs(multipliers).max()), floor) or 1.0

    beyond = np.array([-certificate.residuals, certificate.residuals]) - certificate.epsilon
    step = (beyond - dual.ridge * np.maximum([-answer.coef, answer.coef], 0.0)) / unit
    room = -multipliers / coef_unit, (dual.bound - multipliers) / coef_unit
    residuals = np.abs(np.clip(step, *room))

    outside = np.maximum(-multipliers, multipliers - dual.bound).max()
    violations = {"box": float(outside) / coef_unit}
    if dual.has_intercept:
        total = max(float(np.abs(answer.coef).sum()), coef_unit)
        violations["sum"] = abs(float(answer.coef.sum())) / total
    elif answer.intercept is not None:
        violations["intercept"] = abs(answer.intercept) / unit
    unspent = 0.0
    if dual.budget is not None:
        violations["budget"] = float(multipliers.sum()) / (dual.budget or np.inf) - 1
        unspent = min(-violations["budget"], certificate.epsilon / unit)
    if answer.epsilon is not None:
        violations["epsilon"] = abs(answer.epsilon - certificate.epsilon) / unit
    if answer.overlap is not None:
        waste = 2 * certificate.epsilon * float(answer.overlap.sum())
        violations["overlap"] = waste / (certificate.scale or 1.0)
    violations = {name: max(0.0, size) for name, size in violations.items()}
    return Conditions(residuals, unspent, violations)


def admissible(problem: Problem, answer: Answer) -> tuple[float | None, float | None]:
    """The nearest intercept and epsilon that the primal allows: only those bound its optimum."""
    epsilon = None if answer.epsilon is None else max(answer.epsilon, 0.0)
    return answer.intercept if problem.dual.has_intercept else None, epsilon


def fitted_values(problem: Problem, certificate: Certificate) -> Floats:
    """K coef on the rows that have weight, without another pass over K."""
    dual = problem.dual
    return dual.target - certificate.residuals - (certificate.intercept - dual.shift)
