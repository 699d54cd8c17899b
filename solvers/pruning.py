"""PLSSVR and WPLSSVR: fit LSSVR, discard the samples of least |u|, and fit again.

A discarded row keeps its place with a sample weight of 0, so every round shares one kernel and one
numbering of the rows.
"""

import time
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import lapack

from tubefit import solvers
from tubefit.problems import EpsilonLSSVR, Problem, Solution, certify
from tubefit.problems.arrays import Floats, Rows, as_count, as_number, as_vector
from tubefit.solvers import storing
from tubefit.solvers.newton.face import solve_constraints
from tubefit.solvers.reweighting import Round, sample_size, weighted_problem
from tubefit.solvers.run import Progress
from tubefit.support.linear_algebra import factorise, substitute
from tubefit.support.memory import require_memory
from tubefit.support.threads import one_blas_thread

_REFINEMENTS = 3  # Each gains several digits, or none will.
_REFLECTIONS = 32  # LAPACK's usual block.
_ROUNDING = 1e-12  # Of a sum of weights.


@dataclass(frozen=True, eq=False)
class Stage:
    """The fits on one subset: LSSVR, and in WPLSSVR the weighted fit after it."""

    rounds: tuple[Round, ...]

    @property
    def solution(self) -> Solution:
        return self.rounds[-1].solution

    @property
    def kept(self) -> Rows:
        return np.flatnonzero(self.solution.problem.sample_weight)


@dataclass(frozen=True, eq=False)
class Pruning:
    """Every stage that was tried, with its RMSE. `solution` is that of the last one to pass."""

    stages: tuple[Stage, ...]
    rmse: tuple[float, ...]
    solution: Solution

    @property
    def rounds(self) -> tuple[Round, ...]:
        return tuple(fit for stage in self.stages for fit in stage.rounds)


def prune(
    problem: Problem,
    *,
    weighted: bool = False,
    step: float = 0.05,
    max_degradation: float = 0.05,
    min_samples: int = 2,
    validation: tuple[ArrayLike, ArrayLike] | None = None,
    tol: float = 1e-9,
    progress: Progress | None = None,
) -> Pruning:
    """Prune while the RMSE stays within (1 + `max_degradation`) times the unpruned model's.

    The RMSE is taken on the `validation` pair (X, y), or else on all the rows of `problem`,
    discarded ones included. The other arguments are those of `stages`.
    """
    allowed = 1 + as_number("max_degradation", max_degradation, high=np.inf, closed=True)
    X, y = (problem.X, problem.y) if validation is None else validation
    weights = problem.sample_weight if validation is None else None
    tried: list[Stage] = []
    rmse: list[float] = []
    for stage in stages(
        problem, weighted=weighted, step=step, min_samples=min_samples, tol=tol, progress=progress
    ):
        predicted = stage.solution.predict(X)
        errors = as_vector("the validation y", y, len(predicted)) - predicted
        tried.append(stage)
        rmse.append(float(np.sqrt(np.average(errors**2, weights=weights))))
        if rmse[-1] > allowed * rmse[0]:
            break
        solution = stage.solution
    return Pruning(tuple(tried), tuple(rmse), solution)


def stages(
    problem: Problem,
    *,
    weighted: bool = False,
    step: float = 0.05,
    min_samples: int = 2,
    tol: float = 1e-9,
    progress: Progress | None = None,
) -> Iterator[Stage]:
    """Every stage of pruning an LSSVR `problem`, from all its rows down to `min_samples`.

    Each discards the share `step` of the original samples. With `weighted`, it is WPLSSVR.
    """
    if not isinstance(problem, EpsilonLSSVR):
        raise TypeError(f"problem must be an EpsilonLSSVR, got {problem!r}")
    if problem.epsilon != 0:
        raise ValueError(f"pruning starts from LSSVR, so epsilon must be 0, got {problem.epsilon}")
    step, tol = as_number("step", step, high=1.0), as_number("tol", tol)
    unit = sample_size(problem.sample_weight)
    remaining = float(problem.sample_weight.sum()) / unit
    # Rounding first keeps the sum's last bits from deciding a half.
    count = max(1, round(round(step * remaining, 9)))
    fewest = as_count("min_samples", min_samples)
    factor, ranking = None, None
    while True:
        with one_blas_thread:
            first, factor = _fit(problem, factor, ranking, tol, progress)
            fits = [first]
            if weighted:
                fits.append(_fit(weighted_problem(first), factor, ranking, tol, progress)[0])
        yield Stage(tuple(map(Round.of, fits)))
        remaining -= count
        if round(remaining, 9) < fewest:
            return
        ranking = _least_first(fits[-1].coef, problem.sample_weight)
        left = _discard(ranking, problem.sample_weight, count * unit)
        problem = problem.replace(sample_weight=left)


def _least_first(coef: Floats, sample_weight: Floats) -> Rows:
    """The rows that are kept, in order of |u| per unit of weight."""
    rows = np.flatnonzero(sample_weight)
    return rows[np.argsort(abs(coef[rows]) / sample_weight[rows], kind="stable")]


def _discard(rows: Rows, sample_weight: Floats, amount: float) -> Floats:
    """The weights left once `amount` is taken from the first of `rows`."""
    beyond = sample_weight[rows].cumsum() - amount
    left = np.zeros(len(sample_weight))
    left[rows] = np.where(beyond > _ROUNDING * amount, np.minimum(beyond, sample_weight[rows]), 0.0)
    return left


@dataclass(frozen=True)
class _Factor:
    """The Cholesky factor R'R = K + diag(ridge) on `rows`, in the upper triangle of R.

    The rows likely to go first stand last, because a change leaves the rows above it as they are.
    """

    R: Floats
    rows: Rows
    ridge: Floats

    @classmethod
    def of(cls, problem: Problem, ranking: Rows) -> _Factor | None:
        """None if the matrix is singular in doubles, or if few features make it the slow way."""
        rows = ranking[problem.cost[ranking] > 0][::-1].copy()
        if storing.is_thin(problem.gram, len(rows)):
            return None
        require_memory(3 * 8 * len(rows) ** 2, f"pruning {len(rows):,} rows")
        ridge = problem.dual.ridge[rows]
        try:
            return cls(factorise(problem.gram.block(rows, rows), ridge), rows, ridge)
        except np.linalg.LinAlgError:
            return None

    def updated(self, problem: Problem) -> _Factor:
        """The factor for a problem in which rows have lost some or all of their cost.

        Without its dropped columns, R is a triangle plus the dropped rows, and a ridge that grew
        by d is one more row, sqrt(d) e_i. Orthogonal reflections fold k such rows into the triangle
        in 2 k n^2 operations, n counting from the first row changed, with no loss of accuracy.
        """
        stays = problem.cost[self.rows] > 0
        rows = self.rows[stays]
        ridge = problem.dual.ridge[rows]
        growth = ridge - self.ridge[stays]
        grown = np.flatnonzero(growth > 0)
        dropped = np.flatnonzero(~stays)
        if len(grown) + len(dropped) == 0:
            return self
        first = min([*grown[:1], *dropped[:1]])
        tail = first + np.flatnonzero(stays[first:])
        R = np.empty((len(rows), len(rows)))
        R[:first, :first], R[:first, first:] = self.R[:first, :first], self.R[:first, tail]
        if len(tail):
            spikes = np.zeros((len(grown), len(tail)))
            spikes[np.arange(len(grown)), grown - first] = np.sqrt(growth[grown])
            lost = np.where(dropped[:, None] < tail, self.R[dropped][:, tail], 0.0)
            corner, extra = self.R[tail].take(tail, axis=1), np.vstack([lost, spikes])
            R[first:, first:] = lapack.dtpqrt(0, min(_REFLECTIONS, len(tail)), corner, extra)[0]
        return _Factor(R, rows, ridge)


def _fit(
    problem: Problem,
    factor: _Factor | None,
    ranking: Rows | None,
    tol: float,
    progress: Progress | None,
) -> tuple[Solution, _Factor | None]:
    """Solve through the updated factor and refine; `solve` finishes what that cannot certify.

    It also does the first stage, which gives the `ranking` that orders the factor.
    """
    start = time.perf_counter()
    if factor is not None:
        factor = factor.updated(problem)
    elif ranking is not None:
        factor = _Factor.of(problem, ranking)
    if factor is None:
        return solvers.solve(problem, tol=tol, progress=progress), None
    coef, rows = np.zeros(problem.n_samples), factor.rows
    errors = problem.dual.target[rows]
    for iteration in range(1, _REFINEMENTS + 1):
        right = np.array([errors - errors.mean(), np.ones(len(rows)), np.zeros(len(rows))])
        solved = substitute(factor.R, right)
        coef[rows] += solve_constraints(problem.dual, coef, np.sign(coef), right, solved, (0, 0))[0]
        certificate = certify(problem, coef, tol=tol)
        if certificate.meets(tol):
            seconds = time.perf_counter() - start
            found = Solution(problem, coef, certificate, "optimal", "cholesky", iteration, seconds)
            return found, factor
        errors = certificate.residuals[rows] - factor.ridge * coef[rows]
    return solvers.solve(problem, tol=tol, progress=progress, warm_start=coef), None
