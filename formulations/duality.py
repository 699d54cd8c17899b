"""Is one declaration the dual of another? If not, which part is at fault?"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from html import escape
from textwrap import fill

import cvxpy as cp
import numpy as np
from cvxpy.constraints import Equality

from tubefit.formulations import backends, fitting
from tubefit.formulations.backends import BackendOutcome
from tubefit.formulations.catalogue import FORMS, Formulation
from tubefit.formulations.declaration import Declaration
from tubefit.formulations.substitution import substitute
from tubefit.formulations.symbols import Symbols
from tubefit.formulations.units import objective_scale
from tubefit.problems import Problem
from tubefit.problems.arrays import as_number
from tubefit.problems.models import require_problem
from tubefit.support.threads import one_blas_thread


@dataclass(frozen=True)
class _Finding:
    sentence: str
    faults: Sequence[str] = ()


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
        first, second = (
            _Solved.of(form, fitting.declared(formulation, symbols), backend)
            for form, formulation in zip(FORMS, (primal, dual), strict=True)
        )
        findings, passed = [each.trouble for each in (first, second) if each.trouble], False
        if not first.trouble and not math.isnan(second.outcome.value):
            pair = _Pair(first, second, backend, tol, objective_scale(problem, first.outcome.value))
            faults = list(pair.faults())
            passed = pair.is_optimum(second.outcome.value) and not faults and not findings
            findings += [*pair.summary(), *faults, *(pair.remarks() if passed else [])]
    return DualityReport(
        passed,
        first.outcome.value,
        second.outcome.value,
        tuple(dict.fromkeys(name for each in findings for name in each.faults)),
        " ".join(each.sentence for each in findings),
        *(None if each.trouble else fitting.Fit(problem, each.outcome) for each in (first, second)),
    )


@dataclass(frozen=True)
class _Solved:
    """A declaration, what the backend made of it, and why that is not an optimum, if it is not."""

    declaration: Declaration
    outcome: BackendOutcome
    trouble: _Finding | None

    @classmethod
    def of(cls, form: str, declaration: Declaration, backend: str) -> _Solved:
        outcome, why = fitting.attempt(form, declaration, backend)
        trouble = _Finding(why, fitting.nonconvex_parts(declaration)) if why else None
        return cls(declaration, outcome, trouble)


class _Pair:
    """A solved primal, and a dual into which its variables and multipliers are substituted."""

    def __init__(
        self, primal: _Solved, dual: _Solved, backend: str, tol: float, scale: float
    ) -> None:
        self.primal, self.dual = primal.declaration, dual.declaration
        self.values, self.dual_values = primal.outcome.values, dual.outcome.values
        self.optimum, self.dual_value = primal.outcome.value, dual.outcome.value
        self.backend, self.tol, self.scale = backend, tol, scale
        self.constraint_of = {each: name for name, each in self.primal.multipliers.items()}
        self.shared = [name for name in self.dual.variables if name in self.constraint_of]
        largest = max((float(np.abs(self.values[name]).max()) for name in self.shared), default=0)
        # Where the optimal multipliers are all 0, their noise must not be measured against itself.
        unit = max(largest, scale / (float(np.abs(self.primal.symbols.t).sum()) or 1.0))
        self.found = substitute(self.dual, self.values, unit)

    def is_optimum(self, dual_value: float) -> bool:
        return abs(self.optimum + dual_value) <= self.tol * self.scale

    def summary(self) -> Iterator[_Finding]:
        gap = abs(self.optimum + self.dual_value) / self.scale
        if self.is_optimum(self.dual_value):
            yield _Finding(f"The minima sum to zero, to within {gap:.0e}.")
        elif math.isfinite(gap):
            advice = fitting.scale_advice(self.primal.symbols)
            yield _Finding(f"The minima should sum to zero, but are off by {gap:.1e}.{advice}")

    def faults(self) -> Iterator[_Finding]:
        """The optimal multipliers of a primal are an optimum of its dual. Where does that fail?"""
        if broken := list(self._broken_constraints()):
            yield from broken
        elif not (math.isnan(self.found.value) or self.is_optimum(self.found.value)):
            yield from self._wrong_objective()
        elif not self.is_optimum(self.dual_value):
            yield from [*self._slack_constraints()] or [*self._omissions(), *self._missing_signs()]
            if math.isnan(self.found.value):
                names = ", ".join(name for name in self.dual.variables if name not in self.shared)
                yield _Finding(f"To learn more, name {names} after the primal's multipliers.")

    def remarks(self) -> Iterator[_Finding]:
        """The dual is right, but its own multipliers may not be what they are named."""
        for name, multiplier in self.dual.multipliers.items():
            if multiplier in self.primal.variables and self._is_negated(multiplier):
                yield _Finding(
                    f"The multiplier of the dual's {name} is minus the primal's {multiplier}: swap "
                    "the constraint's sides before you predict from the dual."
                )

    def _broken_constraints(self) -> Iterator[_Finding]:
        for name, violation in self.found.violations.items():
            if violation > self.tol:
                yield _Finding(
                    f"The primal's optimal multipliers break the dual's constraint {name}, "
                    f"by {violation:.1e}.",
                    [name],
                )

    def _wrong_objective(self) -> Iterator[_Finding]:
        yield _Finding(
            f"At the primal's optimal multipliers, the dual's objective is {self.found.value:.9g} "
            f"and should be {-self.optimum:.9g}.",
            ["objective"],
        )
        for name in filter(self._is_negated, self.shared):
            source = f"the multiplier of the primal's {self.constraint_of[name]}"
            yield _Finding(f"The dual's {name} is minus {source}.", [name])

    def _slack_constraints(self) -> Iterator[_Finding]:
        """Complementary slackness: a constraint is tight wherever its multiplier is positive."""
        for name, excess in self.found.excess.items():
            multiplier = self.dual.multipliers[name]
            price = self.values.get(multiplier)
            if price is None or price.shape != excess.shape:
                continue
            if abs(np.sum(price * excess)) > self.tol * self.scale:
                yield _Finding(
                    f"The dual's constraint {name} is too loose: it must be tight wherever the "
                    f"primal's {multiplier} is positive.",
                    [name],
                )

    def _omissions(self) -> Iterator[_Finding]:
        """A primal variable that the derivation forgot is one that it held at 0."""
        for name, variable in self.primal.variables.items():
            if name not in self.dual.multipliers.values():
                pinned = self._minimum(self.primal, [variable == 0])
                if math.isclose(pinned, -self.dual_value, abs_tol=self.tol * self.scale):
                    yield _Finding(
                        f"This is the dual of the primal with {name} held at 0: it lacks the "
                        f"constraint that comes from minimising the Lagrangian over {name}.",
                        [name],
                    )

    def _missing_signs(self) -> Iterator[_Finding]:
        """If adding every multiplier's sign mends the dual, which of them does it need?"""
        signs = {
            name: self.dual.variables[name] >= 0
            for name in self.shared
            if not isinstance(self.primal.constraints[self.constraint_of[name]], Equality)
        }
        if signs and self.is_optimum(self._minimum(self.dual, list(signs.values()))):
            for name in signs:
                others = [sign for other, sign in signs.items() if other != name]
                if not self.is_optimum(self._minimum(self.dual, others)):
                    yield _Finding(
                        f"The dual lacks {name} >= 0, which holds since {name} is the multiplier "
                        f"of an inequality, {self.constraint_of[name]}.",
                        [name],
                    )

    def _minimum(self, declaration: Declaration, extra: list[cp.Constraint]) -> float:
        """The minimum under further constraints."""
        problem = declaration.problem
        parts = [(f"#{i}", each, f"#{i}") for i, each in enumerate([*problem.constraints, *extra])]
        changed = Declaration(declaration.symbols, problem.objective.expr, *parts)
        return backends.run(changed, self.backend).value

    def _is_negated(self, name: str) -> bool:
        ours, theirs = self.values[name], self.dual_values.get(name)
        if theirs is None or ours.shape != theirs.shape:
            return False
        return bool(np.linalg.norm(ours + theirs) < self.tol**0.5 * np.linalg.norm(ours))
