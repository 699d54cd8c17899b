"""Robust weights: fit, weigh each row by its residual, and fit once more."""

import warnings
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from tubefit import solvers
from tubefit.problems import EpsilonLSSVR, EpsilonWLSSVR, Problem, Solution
from tubefit.problems.arrays import Floats

FULL_WEIGHT_UP_TO, LEAST_WEIGHT_FROM = 2.5, 3.0  # In robust standard deviations.
LEAST_WEIGHT = 1e-4
_NORMAL_IQR = 2 * 0.6745
_ROUNDING = 1e-12  # Of the targets' range.


class Round(NamedTuple):
    """One fit of a procedure: `check(*round)` and `cross_check(round.problem)` verify it."""

    problem: Problem
    solution: Solution

    @classmethod
    def of(cls, solution: Solution) -> Round:
        return cls(solution.problem, solution)


@dataclass(frozen=True, eq=False)
class Reweighting:
    """The unweighted and the weighted round, and the `weights` that the first gave the second."""

    rounds: tuple[Round, Round]
    weights: Floats

    @property
    def solution(self) -> Solution:
        return self.rounds[-1].solution


def reweight(problem: Problem, **options: Any) -> Reweighting:
    """Fit epsilon-WLSSVR, given the EpsilonLSSVR problem. `options` go to `solve`."""
    if not isinstance(problem, EpsilonLSSVR):
        raise TypeError(f"problem must be an EpsilonLSSVR, got {problem!r}")
    return refit(solvers.solve(problem, **options), **options)


def refit(first: Solution, **options: Any) -> Reweighting:
    """Like `reweight`, given the solution of the unweighted round."""
    problem = weighted_problem(first)
    options["warm_start"] = first
    second = solvers.solve(problem, **options)
    return Reweighting((Round.of(first), Round.of(second)), problem.weights)


def weighted_problem(first: Solution) -> EpsilonWLSSVR:
    """The problem that `first` solves, with each row weighted by its residual there."""
    problem = first.problem
    counted = problem.sample_weight > 0
    weights = np.ones(problem.n_samples)
    residuals = first.residuals[counted]
    low, high = quartiles(residuals, problem.sample_weight[counted])
    scale = (high - low) / _NORMAL_IQR
    if scale > _ROUNDING * np.ptp(problem.y[counted]):
        ramp = (LEAST_WEIGHT_FROM - abs(residuals) / scale) / (
            LEAST_WEIGHT_FROM - FULL_WEIGHT_UP_TO
        )
        weights[counted] = ramp.clip(LEAST_WEIGHT, 1.0)
    else:
        warnings.warn(
            "the residuals' interquartile range is zero, so every robust weight stays 1",
            stacklevel=2,
        )
    return EpsilonWLSSVR(
        problem.gram,
        problem.y,
        weights=weights,
        sample_weight=problem.sample_weight,
        **problem.hyperparameters,
    )


def quartiles(values: Floats, sample_weight: Floats) -> tuple[float, float]:
    """The lower and upper quartile by Hazen's rule, each value repeated by its weight.

    Lay the sorted values end to end, each as long as its weight. Hazen's quantile is their mean
    over a window one sample wide, which has a meaning for fractional weights too.
    """
    order = values.argsort()
    edges = np.append(0.0, sample_weight[order].cumsum())
    half = sample_size(sample_weight) / 2

    def quantile(share: float) -> float:
        inside = np.diff((edges - share * edges[-1]).clip(-half, half))
        return float(np.average(values[order], weights=inside))

    return quantile(0.25), quantile(0.75)


def sample_size(sample_weight: Floats) -> float:
    """The weight that counts as one sample: 1, or the mean positive weight if that is less.

    So integer weights count repetitions, and weights that sum to 1 still count every row.
    """
    return min(1.0, float(sample_weight[sample_weight > 0].mean()))
