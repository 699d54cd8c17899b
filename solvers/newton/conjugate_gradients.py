"""Preconditioned conjugate gradients, on several right-hand sides at once."""

import math
from collections.abc import Callable

import numpy as np

from tubefit.problems.arrays import EPS, Floats, greatest
from tubefit.solvers.run import Run

Operator = Callable[[Floats], Floats]

FEWEST_ITERATIONS = 4  # Before their pace can be judged.
_TRIAL_SHARE = 0.4  # Of those allowed, likewise: a residual may rise for a while before it falls.


class System:
    """(K_FF + diag(ridge)) solved = right, row by row, under preconditioned conjugate gradients."""

    def __init__(
        self, run: Run, multiply: Operator, ridge: Floats, right: Floats, accuracy: float
    ) -> None:
        self.run, self.multiply, self.ridge = run, multiply, ridge
        self.solved, self.residual = np.zeros_like(right), right.copy()
        self.iterations = 0
        self._goal = accuracy**2 * np.vecdot(right, right)

    def iterate(self, inverse: Operator, count: int, within: float = np.inf) -> bool:
        """Go on for at most `count` iterations. Returns whether the accuracy is reached.

        It gives up sooner if at its pace that would take more than `within` of them.
        """
        direction, previous = np.zeros_like(self.solved), np.ones(len(self.solved))
        first = self._distance()
        for self.iterations in range(1, count + 1):
            self.run.check_clock()
            smoothed = inverse(self.residual)
            current = np.vecdot(self.residual, smoothed)
            direction = smoothed + _ratio(current, previous) * direction
            image = self.multiply(direction) + self.ridge * direction
            length = _ratio(current, np.vecdot(direction, image))
            self.solved += length * direction
            self.residual -= length * image
            previous = current
            if (left := self._distance()) <= 0:
                return True
            is_behind = (first - left) * within < first * self.iterations
            if is_behind and self.iterations >= max(FEWEST_ITERATIONS, _TRIAL_SHARE * within):
                break
        return False

    def _distance(self) -> float:
        """The logarithm of the factor by which the worst residual is too large."""
        excess = _ratio(np.vecdot(self.residual, self.residual), self._goal)
        return math.log(max(greatest(excess), EPS))


def _ratio(top: Floats, bottom: Floats) -> Floats:
    """A column of top / bottom, with 0 where a system is already solved exactly."""
    return np.divide(top, bottom, out=np.zeros_like(top), where=bottom != 0)[:, None]
