"""A CVXPY problem whose parts have names."""

from typing import Any

import cvxpy as cp
import numpy as np

from tubefit.formulations.symbols import Symbols
from tubefit.problems.arrays import Floats
from tubefit.support.display import Displayed


class Declaration(Displayed):
    """One form of one model. Every form is a minimisation, so min primal = -min dual.

    `variables` and `constraints` are keyed by name. `multipliers` maps each constraint's name to
    the name of its multiplier, which is a variable of the other form or a slack in it.
    """

    def __init__(
        self,
        symbols: Symbols,
        objective: cp.Expression,
        *constraints: tuple[str, cp.Constraint, str],
    ) -> None:
        """Minimise `objective` subject to each (name, constraint, multiplier's name)."""
        self.symbols = symbols
        self.constraints = {name: constraint for name, constraint, _ in constraints}
        self.multipliers = {name: multiplier for name, _, multiplier in constraints}
        self.problem = cp.Problem(cp.Minimize(objective), list(self.constraints.values()))
        self.variables = {variable.name(): variable for variable in self.problem.variables()}

    def values(self) -> dict[str, Floats]:
        """Every variable and multiplier by name, once `problem` is solved."""
        found = {name: variable.value for name, variable in self.variables.items()}
        for name, constraint in self.constraints.items():
            found[self.multipliers[name]] = constraint.dual_value
        if any(value is None for value in found.values()):
            raise ValueError(
                f"the problem has no solution yet: its status is {self.problem.status}"
            )
        values = {name: np.asarray(value, dtype=float) for name, value in found.items()}
        values.setdefault("w", self.symbols.H.T @ values["u"])  # (9)
        return values

    def coef(self) -> Floats:
        """u, with a zero for each row of the data that has no weight."""
        coef = np.zeros(len(self.symbols.counted))
        coef[self.symbols.counted] = self.values()["u"]
        return coef

    def _facts(self) -> dict[str, Any]:
        pairs = (f"{name} ({multiplier})" for name, multiplier in self.multipliers.items())
        return {
            "variables": " ".join(self.variables),
            "constraints": " ".join(pairs),
            "status": self.problem.status or "unsolved",
        }
