"""What somebody hands in to be judged."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from tubefit.problems import Problem, Solution
from tubefit.problems.arrays import LARGEST, Floats, as_number, as_vector


@dataclass(frozen=True, eq=False)
class Answer:
    """Coefficients u = alpha* - alpha, and the intercept and tube width where they are given.

    `overlap` is min(alpha, alpha*) if the two were given apart: what merging them would hide.
    """

    coef: Floats
    intercept: float | None = None
    epsilon: float | None = None
    overlap: Floats | None = None

    @property
    def multipliers(self) -> Floats:
        """alpha and alpha*, one above the other."""
        apart = np.maximum([-self.coef, self.coef], 0.0)
        return apart if self.overlap is None else apart + self.overlap


def as_answer(
    problem: Problem,
    given: Solution | ArrayLike | None,
    intercept: float | None = None,
    epsilon: float | None = None,
    alpha: ArrayLike | None = None,
    alpha_star: ArrayLike | None = None,
) -> Answer:
    """The arguments of `check`, validated."""
    rows, overlap = problem.n_samples, None
    if isinstance(given, Solution):
        intercept = given.intercept if intercept is None else intercept
        # A fixed tube's width belongs to the problem that was solved, not to its answer.
        if epsilon is None and problem.nu is not None:
            epsilon = given.epsilon
        given = given.coef
    if given is not None and alpha is None and alpha_star is None:
        coef = as_vector("coef", given, rows)
    elif given is None and alpha is not None and alpha_star is not None:
        below, above = as_vector("alpha", alpha, rows), as_vector("alpha_star", alpha_star, rows)
        coef, overlap = above - below, np.minimum(above, below)
    else:
        raise TypeError("give either a solution or its coef, or both alpha and alpha_star")
    return Answer(coef, _optional("intercept", intercept), _optional("epsilon", epsilon), overlap)


def _optional(name: str, value: object) -> float | None:
    if isinstance(value, np.ndarray) and value.size == 1:  # As scikit-learn and CVXPY give them.
        value = value.item()
    return None if value is None else as_number(name, value, low=-LARGEST, closed=True)
