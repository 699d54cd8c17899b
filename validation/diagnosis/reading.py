"""A way to read a failed answer: as the solution of some problem, perhaps once it is mended."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tubefit.problems import Certificate, Problem
from tubefit.problems.arrays import Floats
from tubefit.problems.certificate import certificate_from
from tubefit.validation.answer import Answer
from tubefit.validation.diagnosis.suspects import Suspect
from tubefit.validation.kkt import Conditions, admissible, conditions

# A coefficient at its bound may have been through single precision.
_AT_BOUND = 1e-7


@dataclass(frozen=True, eq=False)
class Reading:
    """The claim that `answer`, with `fitted` for K coef, solves `problem`."""

    problem: Problem
    answer: Answer
    fitted: Floats
    mistake: str = ""
    message: str = ""
    values: dict[str, float] = field(default_factory=dict)

    @cached_property
    def certificate(self) -> Certificate:
        problem, coef = self.problem, self.answer.coef
        offsets, feasible = admissible(problem, self.answer), problem.dual.repair(coef)
        exact = np.zeros(len(coef))
        return certificate_from(problem, coef, self.fitted, exact, *offsets, feasible=feasible)

    @cached_property
    def conditions(self) -> Conditions:
        return conditions(self.problem, self.answer, self.certificate)

    @cached_property
    def misfit(self) -> float:
        """The worst optimality condition. Unlike the gap, it does not grow with C."""
        found = self.conditions
        # Solvers keep sum u = 0 far more closely than (17), so even a slight excess tells.
        worst = np.max([found.kkt, found.infeasibility, 100 * found.violations.get("sum", 0.0)])
        return float(worst) if np.isfinite(worst) else np.inf

    @cached_property
    def free(self) -> NDArray[np.bool_]:
        """Which coefficients are neither 0 nor at their bound."""
        size = np.abs(self.answer.coef)
        return (size > 0) & (np.abs(size - self.problem.dual.bound) > _AT_BOUND * size)

    @cached_property
    def wrong(self) -> NDArray[np.bool_]:
        """Which rows break condition (17) by at least a tenth as much as the worst one does."""
        return self.certificate.violations > self.certificate.violation / 10

    @cached_property
    def is_unsettled(self) -> bool:
        """Whether many coefficients are near 0 or their bound and none is at 0, as in ADMM."""
        size, dual = np.abs(self.answer.coef), self.problem.dual
        near = np.minimum(size, dual.bound - size) < 0.01 * size.max()
        return bool(dual.has_tube and size.all() and near.mean() > 0.1)

    @cached_property
    def edges(self) -> Floats:
        """Where each row would put the intercept, or a nu model's edge, if it were free."""
        dual, coef = self.problem.dual, self.answer.coef
        return self.problem.y - self.fitted - dual.ridge * coef - dual.epsilon * np.sign(coef)

    @cached_property
    def sides(self) -> list[Floats]:
        """The free rows' `edges`, in groups that are level at the optimum."""
        problem, coef, edges = self.problem, self.answer.coef, self.edges
        if problem.nu is None:
            # With no intercept a pair may move either way, and then ends at opposite levels.
            return [edges[self.free] if problem.has_intercept else np.abs(edges[self.free])]
        if problem.has_intercept:
            return [edges[self.free & (coef > 0)], edges[self.free & (coef < 0)]]
        return [(edges * np.sign(coef))[self.free]]

    @cached_property
    def steps(self) -> Floats:
        """The differences in level between neighbours within those groups."""
        return np.concatenate([np.diff(np.sort(side)) for side in self.sides])

    @property
    def spread(self) -> float:
        """The worst row's violation of condition (17), in the units of y."""
        return self.certificate.violation * self.certificate.unit

    def named(self, mistake: str, message: str, **values: float) -> Reading:
        return replace(self, mistake=mistake, message=message, values=values)

    def with_answer(self, **changes: Any) -> Reading:
        return replace(self, answer=replace(self.answer, **changes))

    def under(self, suspect: Suspect, fitted: Floats | None = None) -> Iterator[Reading]:
        """The answer read on another problem: as it is, and converted to that one's units.

        `fitted` is K coef for that problem's kernel, if that is not this one's.
        """
        answer, fitted = self.answer, self.fitted if fitted is None else fitted
        if suspect.problem.epsilon != self.problem.epsilon:
            answer = replace(answer, epsilon=None)
        names = suspect.mistake, suspect.message, suspect.values
        yield Reading(suspect.problem, answer, fitted, *names)
        if suspect.spread != 1 or suspect.centre != 0:
            centre, spread = suspect.centre, suspect.spread
            intercept = None if answer.intercept is None else (answer.intercept - centre) / spread
            converted = Answer(answer.coef / spread, intercept)
            yield Reading(suspect.problem, converted, fitted / spread, *names)
