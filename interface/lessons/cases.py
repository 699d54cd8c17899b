"""Which of the three cases of (17) each row is in, and how the pictures mark them."""

from typing import NamedTuple

import numpy as np

from tubefit.problems import Problem, Solution
from tubefit.problems.arrays import Floats, Rows

# An interior-point answer only comes near its bounds.
_NEAR = 1e-7


class Mark(NamedTuple):
    label: str
    colour: str
    marker: str


_INSIDE = Mark("u = 0: inside", "#8a939c", "o")
_BOXED = (
    _INSIDE,
    Mark("0 < |u| < C: on the edge", "#0072b2", "D"),
    Mark("|u| = C: outside", "#d55e00", "s"),
)
_SQUARED = _INSIDE, Mark("u > 0: above", "#d55e00", "^"), Mark("u < 0: below", "#0072b2", "v")


def marks(problem: Problem) -> tuple[Mark, Mark, Mark]:
    return _SQUARED if problem.squared_loss else _BOXED


def cases_of(problem: Problem, coef: Floats) -> Rows:
    size = np.abs(coef)
    last = coef < 0 if problem.squared_loss else size >= problem.cost * (1 - _NEAR)
    return np.where(size <= _NEAR * np.minimum(size.max(), problem.dual.bound), 0, 1 + last)


def row_cases(solution: Solution) -> Rows:
    """For each row, 0 if u = 0, 1 if u is free and 2 if it is at its bound.

    A squared loss has no bound: there, 1 is u > 0 and 2 is u < 0.
    """
    return cases_of(solution.problem, solution.coef)


def shares(solution: Solution) -> tuple[float, float]:
    """The shares of the rows, by weight, that are support vectors and that are outside the tube."""
    problem = solution.problem
    support = row_cases(solution) > 0
    margin = _NEAR * np.abs(problem.dual.target).max()
    outside = np.abs(solution.residuals) > solution.epsilon + margin
    weights = problem.sample_weight / problem.sample_weight.sum()
    return float(weights @ support), float(weights @ outside)
