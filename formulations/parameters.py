"""Lets a declaration multiply and divide C, nu and epsilon as the papers do.

CVXPY compiles a problem once for all values of its Parameters only if it is affine in them (DPP),
which C nu and 1 / C are not. Each such term becomes a Parameter of its own that follows the others.
"""

from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.binary_operators import DivExpression


class Derived(cp.CallbackParam):
    """The current value of an expression in Parameters."""

    def __init__(self, expression: cp.Expression) -> None:
        self.expression = expression
        super().__init__(self._current, expression.shape, nonneg=expression.is_nonneg())

    def _current(self) -> Any:
        return np.asarray(self.expression.value).reshape(self.shape)

    def parameters(self) -> list[Any]:
        """With its sources, so that a problem lists C even if it holds only 1 / C."""
        return [self, *self.expression.parameters()]


def affine_in_parameters(part: Any) -> Any:
    """An expression or constraint, with each term that is not affine in Parameters `Derived`."""
    if part.is_dpp() and part.variables():
        return part
    if isinstance(part, cp.Expression) and not part.variables():
        return part if (part == 0).is_dpp() else Derived(part)
    arguments = [affine_in_parameters(argument) for argument in part.args]
    if isinstance(part, DivExpression) and part.args[1].parameters() and part.args[1].is_constant():
        return cp.multiply(Derived(1 / part.args[1]), arguments[0])
    return part.copy(arguments)
