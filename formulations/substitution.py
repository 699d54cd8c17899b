"""Puts given numbers into a declaration, and evaluates CVXPY's own expression trees at them."""

import math
from dataclasses import dataclass

import numpy as np

from tubefit.formulations.declaration import Declaration, Values


@dataclass(frozen=True, eq=False)
class Substitution:
    """The objective's `value`, and each constraint's `excess`: its left side less its right.

    `violations` are relative to the larger side, or to the form's unit. If a variable was given no
    number, its constraints are left out and the value is NaN.
    """

    value: float
    excess: Values
    violations: dict[str, float]


def substitute(declaration: Declaration, values: Values, unit: float) -> Substitution:
    """Each variable takes the value of its name. `unit` is the usual size of those values."""
    for name, variable in declaration.variables.items():
        fits = name in values and values[name].shape == variable.shape
        variable.value = variable.project(values[name]) if fits else None

    excess, violations = {}, {}
    for name, constraint in declaration.constraints.items():
        if all(variable.value is not None for variable in constraint.variables()):
            left, right = (np.asarray(side.value, dtype=float) for side in constraint.args)
            size = np.maximum(np.maximum(abs(left), abs(right)), unit or 1.0)
            excess[name] = left - right
            violations[name] = float(np.max(constraint.violation() / size))
    complete = all(variable.value is not None for variable in declaration.variables.values())
    value = declaration.objective_value() if complete else math.nan
    return Substitution(value, excess, violations)
