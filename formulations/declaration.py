"""A CVXPY problem whose parts have names."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.constraints import Equality, Inequality

from tubefit.formulations.parameters import Derived, affine_in_parameters
from tubefit.formulations.symbols import Symbols
from tubefit.problems.arrays import Floats
from tubefit.support.display import Displayed

Values = dict[str, Floats]


class Declaration(Displayed):
    """One form of one model. Every form is a minimisation, so min primal = -min dual.

    `variables`, `parameters` and `constraints` are keyed by name. `multipliers` maps each
    constraint's name to the name of its multiplier, which is a variable of the other form or a
    slack in it.
    """

    def __init__(
        self,
        symbols: Symbols,
        objective: cp.Expression,
        *constraints: tuple[str, cp.Constraint, str],
    ) -> None:
        """Minimise `objective` subject to each (name, constraint, multiplier's name)."""
        _require_parts(objective, constraints)
        self.symbols = symbols
        self.constraints = {name: affine_in_parameters(each) for name, each, _ in constraints}
        self.multipliers = {name: multiplier for name, _, multiplier in constraints}
        self.problem = cp.Problem(
            cp.Minimize(affine_in_parameters(objective)), list(self.constraints.values())
        )
        variables, parameters = self.problem.variables(), self.problem.parameters()
        self.variables = {each.name(): each for each in variables}
        self.parameters = {each.name(): each for each in parameters if type(each) is not Derived}
        _require_distinct("constraints", (name for name, _, _ in constraints))
        names = [*(each.name() for each in variables), *self.multipliers.values()]
        _require_distinct("variables or multipliers", names)

    def values(self) -> Values:
        """Every variable and multiplier by name, once `problem` is solved."""
        found = {name: variable.value for name, variable in self.variables.items()}
        for name, constraint in self.constraints.items():
            found[self.multipliers[name]] = constraint.dual_value
        if any(value is None for value in found.values()):
            raise ValueError(
                f"the problem has no solution yet: its status is {self.problem.status}"
            )
        values = {name: np.asarray(value, dtype=float) for name, value in found.items()}
        if "w" not in values and np.shape(values.get("u", ())) == self.symbols.t.shape:
            values["w"] = self.symbols.H.T @ values["u"]  # (9)
        return values

    def objective_value(self) -> float:
        """The objective at the variables' present values."""
        return float(np.asarray(self.problem.objective.value).item())

    def coef(self) -> Floats:
        """u, with a zero for each row of the data that has no weight."""
        return self.symbols.on_every_row(self.values()["u"])

    def _facts(self) -> dict[str, Any]:
        pairs = (f"{name} ({multiplier})" for name, multiplier in self.multipliers.items())
        return {
            "variables": " ".join(self.variables),
            "parameters": " ".join(self.parameters),
            "constraints": " ".join(pairs),
            "status": self.problem.status or "unsolved",
        }


def _require_parts(objective: object, constraints: Iterable[object]) -> None:
    if not isinstance(objective, cp.Expression):
        raise TypeError(
            f"the objective must be the expression to minimise, got a {type(objective).__name__}"
        )
    for place, each in enumerate(constraints, 1):
        match each:
            case (str(), Equality() | Inequality(), str()):
                continue
        raise TypeError(
            f"constraint {place} must be (its name, an ==, <= or >=, its multiplier's name), "
            'such as ("balance", cp.sum(u) == 0, "b")'
        )


def _require_distinct(kind: str, names: Iterable[str]) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise ValueError(f"{count} {kind} are named {name!r}: give each its own name")
