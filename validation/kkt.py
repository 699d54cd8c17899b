"""Feasibility and optimality, as residuals without units.

Condition (17) is the certificate's to measure. Here are the constraints, which the certificate
repairs instead of measuring, and the one further condition of a nu model.
"""

from dataclasses import dataclass

import numpy as np

from tubefit.problems import Certificate, Problem
from tubefit.problems.arrays import Floats
from tubefit.validation.answer import Answer, PrimalAnswer


@dataclass(frozen=True, eq=False)
class Conditions:
    """`kkt` is the worst residual of the optimality conditions, `violations` each constraint's."""

    kkt: float
    violations: dict[str, float]

    @property
    def infeasibility(self) -> float:
        return max(self.violations.values())


def target_unit(problem: Problem) -> float:
    """The usual size of the targets, leaving out any offset that an intercept absorbs."""
    dual = problem.dual
    return max(dual.usual_target, dual.epsilon) or abs(dual.shift) or 1.0


def conditions(problem: Problem, answer: Answer, certificate: Certificate) -> Conditions:
    """Distances in y and between coefficients are measured in the certificate's units."""
    dual, multipliers = problem.dual, answer.multipliers
    unit, coef_unit = certificate.unit, certificate.coef_unit

    outside = np.maximum(-multipliers, multipliers - dual.bound)
    violations = {"box": float((outside / np.maximum(abs(multipliers), coef_unit)).max())}
    if dual.has_intercept:
        total = max(float(np.abs(answer.coef).sum()), coef_unit)
        violations["sum"] = abs(float(answer.coef.sum())) / total
    elif answer.intercept is not None:
        violations["intercept"] = abs(answer.intercept) / target_unit(problem)
    unspent = 0.0  # A nu model's epsilon is 0, or its multipliers use up their budget.
    if dual.budget is not None:
        violations["budget"] = float(multipliers.sum()) / (dual.budget or np.inf) - 1
        unspent = min(-violations["budget"], certificate.epsilon / unit)
    if answer.epsilon is not None:
        violations["epsilon"] = abs(answer.epsilon - certificate.epsilon) / target_unit(problem)
    if answer.overlap is not None:
        waste = 2 * certificate.epsilon * float(answer.overlap.sum())
        # Wild targets inflate the objective, but not the second of these.
        scale = min(certificate.scale, unit * coef_unit * problem.n_samples)
        violations["overlap"] = waste / (scale or 1.0)
    violations = {name: max(0.0, size) for name, size in violations.items()}
    return Conditions(max(certificate.violation, unspent), violations)


def admissible(
    problem: Problem, answer: Answer | PrimalAnswer
) -> tuple[float | None, float | None]:
    """The nearest intercept and epsilon that the primal allows: only those bound its optimum."""
    epsilon = None if answer.epsilon is None else max(answer.epsilon, 0.0)
    return answer.intercept if problem.dual.has_intercept else None, epsilon


def fitted_values(problem: Problem, coef: Floats, certificate: Certificate) -> Floats:
    """The model's values less its intercept, read back from its certificate where they can be."""
    fitted = (problem.y - certificate.intercept) - certificate.residuals
    # The residual of a wild target has no digits left for its fitted value.
    if (wild := abs(certificate.residuals) > 1e3 * certificate.unit).any():
        support = np.flatnonzero(coef)
        fitted[wild] = problem.gram.dot(support, coef[support])[wild]
    return fitted
