"""Solves a declaration of the user's own, and predicts with it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import cvxpy as cp
import numpy as np
from numpy.typing import ArrayLike

from tubefit.formulations import backends
from tubefit.formulations.catalogue import Formulation
from tubefit.formulations.declaration import Declaration, Values
from tubefit.formulations.symbols import Symbols
from tubefit.problems import Problem
from tubefit.problems.arrays import Floats
from tubefit.problems.models import require_problem
from tubefit.problems.predictor import Predictor
from tubefit.support.display import Displayed
from tubefit.support.threads import one_blas_thread

# Beyond this factor from 1, targets in their own units can mislead a backend about the status.
_USUAL_TARGETS = 1e4


@dataclass(frozen=True, repr=False, eq=False)
class Fit(Displayed):
    """A backend's own answer: its `status`, the minimum `value`, and `values` by name."""

    problem: Problem
    outcome: backends.BackendOutcome

    @property
    def status(self) -> str:
        return self.outcome.status

    @property
    def value(self) -> float:
        return self.outcome.value

    @property
    def values(self) -> Values:
        return self.outcome.values

    @cached_property
    def predictor(self) -> Predictor:
        """f(x) = h(x) . w + b, where b is 0 unless a variable or a multiplier has that name."""
        gram, symbols = self.problem.gram, self.outcome.symbols
        w, b = self.values.get("w", np.empty(0)), self.values.get("b", np.zeros(()))
        if w.shape != symbols.H.shape[1:] or b.size != 1:
            raise ValueError(
                'to predict, name the weights "w" (or, in a dual, the coefficients "u"), and any '
                f'intercept "b"; this declaration has {", ".join(self.values)}'
            )
        with one_blas_thread:
            coef = symbols.on_every_row(np.linalg.lstsq(symbols.H.T, w)[0])
            # A constraint on w itself may take it out of the span of the training rows.
            explicit = gram.features is not None and gram.features.shape[1] == len(w)
            return Predictor.of(gram, coef, b.item(), w if explicit else None)

    def predict(self, X: ArrayLike) -> Floats:
        return self.predictor.predict(X)

    def _facts(self) -> dict[str, Any]:
        return {"status": self.status, "value": self.value, "values": " ".join(self.values)}


def solve(formulation: Formulation, problem: Problem, backend: str = "clarabel") -> Fit:
    """Solve `formulation`, a function from Symbols to Declaration, on the problem's data.

    A declaration that is not convex, or has no optimum, is a ValueError that says why.
    """
    require_problem(problem)
    with one_blas_thread:
        outcome, why = attempt("declaration", declared(formulation, Symbols.of(problem)), backend)
    if why:
        raise ValueError(why)
    return Fit(problem, outcome)


def declared(formulation: Formulation, symbols: Symbols) -> Declaration:
    found: object = formulation(symbols) if callable(formulation) else None
    if not isinstance(found, Declaration):
        raise TypeError(
            "a formulation must be a function that takes Symbols and returns a Declaration, "
            f"such as formulations.nu_elr.primal; got {formulation!r}"
        )
    return found


def attempt(
    form: str, declaration: Declaration, backend: str
) -> tuple[backends.BackendOutcome, str]:
    """The backend's outcome and, unless that is an optimum, the reason in plain words."""
    if parts := nonconvex_parts(declaration):
        outcome = backends.BackendOutcome(declaration.symbols, "not convex")
        return outcome, _why_not_convex(form, declaration, parts)
    outcome = backends.run(declaration, backend)
    # A backend is asked for more digits than are needed, so "inaccurate" may be enough.
    solved = outcome.values and outcome.status in (cp.OPTIMAL, cp.OPTIMAL_INACCURATE)
    return outcome, "" if solved else _why_unsolved(form, outcome)


def nonconvex_parts(declaration: Declaration) -> list[str]:
    parts = {"objective": declaration.problem.objective, **declaration.constraints}
    whole = [
        name
        for name, variable in declaration.variables.items()
        if variable.attributes["integer"] or variable.attributes["boolean"]
    ]
    return [name for name, part in parts.items() if not part.is_dcp()] + whole


def _why_not_convex(form: str, declaration: Declaration, parts: list[str]) -> str:
    text = f"The {form} is not convex by CVXPY's rules (DCP), because of: {', '.join(parts)}."
    objective = declaration.problem.objective.expr
    if "objective" in parts and objective.is_concave():
        text += " Its objective is concave: every form is minimised, so negate a maximisation."
    return text


def _why_unsolved(form: str, outcome: backends.BackendOutcome) -> str:
    if outcome.status.startswith(cp.UNBOUNDED):
        text = (
            f"The {form} is unbounded: its objective falls without limit, so a constraint is "
            "missing or a sign is wrong."
        )
    elif outcome.status.startswith(cp.INFEASIBLE):
        text = f"The {form} is infeasible: no point meets all of its constraints."
    else:
        text = f"The backend did not solve the {form}: its status is {outcome.status}."
    return text + scale_advice(outcome.symbols)


def scale_advice(symbols: Symbols) -> str:
    """A sentence on the targets' units, if they may be what misled the backend."""
    size = float(np.abs(symbols.t).max())
    if not size or 1 / _USUAL_TARGETS < size < _USUAL_TARGETS:
        return ""
    return f" The targets reach {size:.0e}, which can mislead a backend: try them scaled near 1."
