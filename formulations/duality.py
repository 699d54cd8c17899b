"""Is one declaration the dual of another? If not, which part is at fault?"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from html import escape
from textwrap import fill

import cvxpy as cp
import numpy as np
from cvxpy.constraints import Equality

from tubefit.formulations import backends, fitting
from tubefit.formulations.backends import Outcome
from tubefit.formulations.catalogue import FORMS, Formulation
from tubefit.formulations.declaration import Declaration
from tubefit.formulations.substitution import substitute
from tubefit.formulations.symbols import Symbols
from tubefit.formulations.units import objective_scale
from tubefit.problems import Problem
from tubefit.problems.arrays import as_number
from tubefit.problems.models import require_problem
from tubefit.support.threads import one_blas_thread

Finding = tuple[str | None, str]
"""The name of the part at fault, if there is one, and a sentence about it."""


@dataclass(frozen=True, repr=False, eq=False)
class DualityReport:
    """Both values are minima, so they sum to zero if the dual is right.

    A value is -inf if its form is unbounded, inf if infeasible, and NaN if it was not solved.
    `faults` names the constraints, multipliers or "objective" found at fault. `primal` and `dual`
    are the answers of the forms that have one.
    """

    passed: bool
    primal_value: float
    dual_value: float
    faults: tuple[str, ...]
    explanation: str
    primal: fitting.Fit | None
    dual: fitting.Fit | None

    def __bool__(self) -> bool:
        return self.passed

    def _heading(self) -> str:
        values = f"primal {self.primal_value:.9g}, dual {self.dual_value:.9g}"
        return f"{'passed' if self.passed else 'failed'}: {values}"

    def __repr__(self) -> str:
        return f"{self._heading()}\n{fill(self.explanation, 80)}"

    def _repr_html_(self) -> str:
        return f"<p><b>{self._heading()}</b></p><p>{escape(self.explanation)}</p>"


def check_duality(
    primal: Formulation,
    dual: Formulation,
    problem: Problem,
    *,
    backend: str = "clarabel",
    tol: float = 1e-6,
) -> DualityReport:
    """Whether `dual` is the dual of `primal`, on the problem's data, kernel and settings.

    Both are functions from Symbols to Declaration. Their minima must sum to zero, to within `tol`
    or the backend's tolerance. A dual variable that is named after one of the primal's multipliers
    must also be that multiplier.
    """
    require_problem(problem)
    tol = max(as_number("tol", tol, high=1.0), 2 * backends.backend_named(backend).tolerance)
    with one_blas_thread:
        symbols = Symbols.of(problem)
        forms = fitting.declared(primal, symbols), fitting.declared(dual, symbols)
        outcomes, findings = [], list[Finding]()
        for form, declaration in zip(FORMS, forms, strict=True):
            if parts := fitting.nonconvex_parts(declaration):
                outcomes.append(Outcome(symbols, "not convex"))
                findings.append((None, fitting.why_not_convex(form, declaration, parts)))
                findings += [(part, "") for part in parts]
                continue
            outcomes.append(backends.run(declaration, backend))
            if not fitting.is_solved(outcomes[-1]):
                findings.append((None, fitting.why_unsolved(form, outcomes[-1])))

        fits = [
            fitting.Fit(problem, each) if fitting.is_solved(each) else None for each in outcomes
        ]
        passed = False
        if fits[0] and not math.isnan(outcomes[1].value):
            pair = _Pair(*forms, *outcomes, backend, tol, objective_scale(problem, fits[0].value))
            faults = list(pair.faults())
            passed = pair.is_optimum(outcomes[1].value) and not faults and not findings
            findings += [*pair.summary(), *faults, *(pair.remarks() if passed else [])]
    return DualityReport(
        passed,
        outcomes[0].value,
        outcomes[1].value,
        tuple(dict.fromkeys(name for name, _ in findings if name)),
        " ".join(sentence for _, sentence in findings if sentence),
        *fits,
    )


class _Pair:
    """A solved primal, and a dual into which its variables and multipliers are substituted."""

    def __init__(
        self,
        primal: Declaration,
        dual: Declaration,
        primal_outcome: Outcome,
        dual_outcome: Outcome,
        backend: str,
        tol: float,
        scale: float,
    ) -> None:
        self.primal, self.dual, self.backend = primal, dual, backend
        self.values, self.dual_values = primal_outcome.values, dual_outcome.values
        self.optimum, self.dual_value = primal_outcome.value, dual_outcome.value
        self.tol, self.scale = tol, scale
        self.constraint_of = {multiplier: name for name, multiplier in primal.multipliers.items()}
        self.shared = [name for name in dual.variables if name in self.constraint_of]
        largest = max((float(np.abs(self.values[name]).max()) for name in self.shared), default=0)
        # Where the optimal multipliers are all 0, their noise must not be measured against itself.
        self.unit = max(largest, scale / (float(np.abs(primal.symbols.t).sum()) or 1.0))
        self.found = substitute(dual, self.values, self.unit)

    def is_optimum(self, dual_value: float) -> bool:
        return abs(self.optimum + dual_value) <= self.tol * self.scale

    def summary(self) -> Iterator[Finding]:
        if math.isfinite(self.dual_value):
            gap = (self.optimum + self.dual_value) / self.scale
            if self.is_optimum(self.dual_value):
                yield None, f"The minima sum to zero, to within {abs(gap):.0e}."
            else:
                advice = fitting.scale_advice(self.primal.symbols)
                yield None, f"The minima should sum to zero, but are off by {gap:.1e}.{advice}"

    def faults(self) -> Iterator[Finding]:
        """The optimal multipliers of a primal are an optimum of its dual. Where does that fail?"""
        if broken := list(self._broken_constraints()):
            yield from broken
        elif not (math.isnan(self.found.value) or self.is_optimum(self.found.value)):
            yield from self._wrong_objective()
        elif not self.is_optimum(self.dual_value):
            yield from [*self._slack_constraints()] or self._missing_constraints()
            if math.isnan(self.found.value):
                unnamed = ", ".join(name for name in self.dual.variables if name not in self.shared)
                yield None, f"To learn more, name these after the primal's multipliers: {unnamed}."

    def remarks(self) -> Iterator[Finding]:
        """The dual is right, but its own multipliers may not be what they are named."""
        for name, multiplier in self.dual.multipliers.items():
            if multiplier in self.primal.variables and self._is_negated(multiplier):
                yield (
                    None,
                    (
                        f"The multiplier of the dual's {name} is minus the primal's {multiplier}: swap "
                        "the constraint's sides before you predict from the dual."
                    ),
                )

    def _broken_constraints(self) -> Iterator[Finding]:
        for name, violation in self.found.violations.items():
            if violation > self.tol:
                yield (
                    name,
                    (
                        f"The primal's optimal multipliers break the dual's constraint {name}, "
                        f"by {violation:.1e}."
                    ),
                )

    def _wrong_objective(self) -> Iterator[Finding]:
        yield (
            "objective",
            (
                f"At the primal's optimal multipliers, the dual's objective is {self.found.value:.9g} "
                f"and should be {-self.optimum:.9g}."
            ),
        )
        for name in filter(self._is_negated, self.shared):
            yield (
                name,
                (
                    f"The dual's {name} is minus the multiplier of the primal's "
                    f"{self.constraint_of[name]}."
                ),
            )

    def _slack_constraints(self) -> Iterator[Finding]:
        """Complementary slackness: a constraint is tight wherever its multiplier is positive."""
        for name, excess in self.found.excess.items():
            multiplier = self.dual.multipliers[name]
            price = self.values.get(multiplier)
            if price is None or price.shape != excess.shape:
                continue
            if abs(np.sum(price * excess)) > self.tol * self.scale:
                yield (
                    name,
                    (
                        f"The dual's constraint {name} is too loose: it must be tight wherever the "
                        f"primal's {multiplier} is positive."
                    ),
                )

    def _missing_constraints(self) -> Iterator[Finding]:
        """Try each repair that a slip in the derivation would call for, and see if it works."""
        for name, variable in self.primal.variables.items():
            if name not in self.dual.multipliers.values():
                pinned = self._minimum(self.primal, {name: variable == 0})
                if math.isclose(pinned, -self.dual_value, abs_tol=self.tol * self.scale):
                    yield (
                        name,
                        (
                            f"This is the dual of the primal with {name} held at 0: it lacks the "
                            f"constraint that comes from minimising the Lagrangian over {name}."
                        ),
                    )
        signs = {
            name: self.dual.variables[name] >= 0
            for name in self.shared
            if not isinstance(self.primal.constraints[self.constraint_of[name]], Equality)
        }
        if signs and self.is_optimum(self._minimum(self.dual, signs)):
            for name in signs:
                others = {other: sign for other, sign in signs.items() if other != name}
                if not self.is_optimum(self._minimum(self.dual, others)):
                    yield (
                        name,
                        (
                            f"The dual lacks {name} >= 0, which holds since {name} is the multiplier "
                            f"of an inequality, {self.constraint_of[name]}."
                        ),
                    )

    def _minimum(self, declaration: Declaration, extra: dict[str, cp.Constraint]) -> float:
        """The minimum under further constraints."""
        parts = [
            *((name, each, f"{name} price") for name, each in declaration.constraints.items()),
            *((f"extra {name}", each, f"extra {name} price") for name, each in extra.items()),
        ]
        objective = declaration.problem.objective.expr
        return backends.run(Declaration(declaration.symbols, objective, *parts), self.backend).value

    def _is_negated(self, name: str) -> bool:
        ours, theirs = self.values[name], self.dual_values.get(name)
        if theirs is None or ours.shape != theirs.shape:
            return False
        return bool(np.linalg.norm(ours + theirs) < self.tol**0.5 * np.linalg.norm(ours))
