"""Reduces a problem on which something fails to a smallest one on which it still does.

Parts are only dropped and numbers only rounded, so the result is the same kind of problem.
X must be dense.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from tubefit.problems import Precomputed, Problem, RandomFeatures
from tubefit.problems.arrays import Rows

Changes = dict[str, Any]
_DIGITS = (1, 2, 3, 5, 8)


def shrink(problem: Problem, fails: Callable[[Problem], bool]) -> Problem:
    """A problem that still `fails`, and that no single simplification keeps failing."""
    search = _Search(problem, fails)
    while True:
        before = search.problem
        search.drop(lambda p: p.n_samples, _with_rows)
        if not isinstance(problem.kernel, Precomputed):
            search.drop(lambda p: p.X.shape[1], _with_inputs)
        if isinstance(problem.kernel, RandomFeatures):
            search.drop(lambda p: vars(p.kernel)["n_hidden"], _with_hidden_nodes)
        search.drop_weights()
        search.round_numbers()
        if search.problem is before:
            return before


class _Search:
    """Holds the simplest problem yet that fails."""

    def __init__(self, problem: Problem, fails: Callable[[Problem], bool]) -> None:
        self.problem, self._fails = problem, fails

    def attempt(self, changes: Changes) -> bool:
        try:
            simpler = self.problem.replace(**changes)
        except ValueError:  # Such as no row with any weight left.
            return False
        if self._fails(simpler):
            self.problem = simpler
        return self.problem is simpler

    def drop(
        self, count: Callable[[Problem], int], keeping: Callable[[Problem, Rows], Changes]
    ) -> None:
        """Try without each half of the parts, then each quarter, down to each single part."""
        size = count(self.problem) // 2
        while size:
            start = 0
            while start < count(self.problem):
                kept = np.delete(np.arange(count(self.problem)), slice(start, start + size))
                if not (len(kept) and self.attempt(keeping(self.problem, kept))):
                    start += size
            size //= 2

    def drop_weights(self) -> None:
        for name, values in _per_row(self.problem).items():
            if name != "y" and (values != 1).any():
                self.attempt({name: np.ones(len(values))})

    def round_numbers(self) -> None:
        """Give each array and each setting the fewest digits with which it still fails."""
        problem = self.problem
        numbers = problem.hyperparameters | _per_row(problem)
        if not isinstance(problem.kernel, Precomputed):  # Rounding would make it indefinite.
            numbers["X"] = problem.X
        for name, value in numbers.items():
            any(self.attempt({name: short}) for short in _shorter(value))
        for name, value in vars(problem.kernel).items():
            if isinstance(value, float):
                kernel: Any = self.problem.kernel
                any(self.attempt({"kernel": replace(kernel, **{name: v})}) for v in _shorter(value))


def _per_row(problem: Problem) -> Changes:
    arrays = {name: v for name, v in problem.hyperparameters.items() if isinstance(v, np.ndarray)}
    return {"y": problem.y, "sample_weight": problem.sample_weight, **arrays}


def _with_rows(problem: Problem, kept: Rows) -> Changes:
    X = problem.X[kept]
    inputs = {"X": X[:, kept] if isinstance(problem.kernel, Precomputed) else X}
    return inputs | {name: values[kept] for name, values in _per_row(problem).items()}


def _with_inputs(problem: Problem, kept: Rows) -> Changes:
    kernel = problem.kernel
    if isinstance(kernel, RandomFeatures):
        kernel = replace(kernel, weights=vars(kernel)["weights"][kept])
    return {"X": problem.X[:, kept], "kernel": kernel}


def _with_hidden_nodes(problem: Problem, kept: Rows) -> Changes:
    kernel: Any = problem.kernel
    return {"kernel": replace(kernel, weights=kernel.weights[:, kept], biases=kernel.biases[kept])}


def _shorter(value: Any) -> list[Any]:
    """A number or an array in fewer significant digits than it has, the fewest first."""
    rounded = np.vectorize(lambda number, digits: float(f"{number:.{digits}g}"))
    versions = (rounded(value, digits)[()] for digits in _DIGITS)
    return [short for short in versions if not np.array_equal(short, value)]
