"""`prove`: refine a solution, bound the optimum from it, and add precision as needed."""

from __future__ import annotations

import math
import time
import warnings
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from tubefit.problems import ConvergenceWarning, Precomputed, Problem, Solution, certify
from tubefit.problems.arrays import EPS, Floats, as_number, as_vector
from tubefit.problems.models import require_problem
from tubefit.support.display import Displayed
from tubefit.support.extras import require_extra

if TYPE_CHECKING:
    from tubefit.validation.proof.bounds import ExactProblem

MAX_ROWS = 1000
MAX_FEATURE_ENTRIES = 5_000_000
_AIM = 1e-30
_PRECISIONS = (320, 640, 1280)


@dataclass(frozen=True, repr=False, eq=False)
class Proof(Displayed):
    """lower <= optimum <= upper, with the model behind `upper` rounded to doubles."""

    lower: Fraction
    upper: Fraction
    coef: Floats
    intercept: float
    epsilon: float
    _exact: ExactProblem

    @property
    def problem(self) -> Problem:
        return self._exact.problem

    @property
    def width(self) -> float:
        """How far apart the bounds are, relative to `upper`."""
        return float((self.upper - self.lower) / self.upper) if self.upper else 0.0

    def true_gap(
        self, coef: ArrayLike, intercept: float = 0.0, epsilon: float | None = None
    ) -> tuple[float, float]:
        """Bounds on (objective - optimum) / objective for a model, with no rounding in between.

        Only a nu model takes `epsilon`. If the optimum is 0, the divisor is that of `Solution.gap`.
        """
        from tubefit.validation.proof.balls import fraction, precision

        problem, exact = self.problem, self._exact
        coef = as_vector("coef", coef, problem.n_samples)
        if as_number("intercept", intercept, low=-np.inf) and not problem.has_intercept:
            raise ValueError(f"{problem.name} has no intercept, got intercept={intercept}")
        width = as_number("epsilon", epsilon if problem.nu else problem.epsilon, closed=True)
        floor = Fraction(0 if self.upper else certify(problem, coef, intercept, width).scale)
        with precision(exact.bits):
            objective = exact.primal(exact.point(coef, float(intercept), width))
            low, high = fraction(objective.lower()), fraction(objective.upper())
        least, most = (
            float(max(value - optimum, Fraction(0)) / (max(value, floor) or Fraction(1)))
            for value, optimum in ((low, self.upper), (high, self.lower))
        )
        return math.nextafter(least, 0.0), most and math.nextafter(most, math.inf)

    def _facts(self) -> dict[str, Any]:
        return {
            "model": self.problem.name,
            "optimum": f"{float(self.upper):.17g}",
            "width": f"{self.width:.1e}",
        }


def prove(
    problem: Problem, start: Solution | ArrayLike | None = None, *, time_limit: float = 60.0
) -> Proof:
    """Enclose the optimum, normally to 30 digits, by ball arithmetic on the raw data.

    `start` is a solution or its coefficients, by default the CVXPY reference. A poor start costs
    time. After `time_limit` seconds of refining, the bounds are wider, but still a proof.
    """
    require_extra("proofs", "flint")
    require_problem(problem)
    if not is_provable(problem):
        raise ValueError(
            f"a proof takes at most {MAX_ROWS:,} rows, and {MAX_FEATURE_ENTRIES:,} inputs or "
            f"hidden nodes over all rows, got {problem!r}"
        )
    as_number("time_limit", time_limit, high=np.inf, closed=True)
    start = _best_start(problem) if start is None else start
    coef = start.coef if isinstance(start, Solution) else start
    coef = problem.dual.repair(as_vector("start", coef, problem.n_samples))
    first = certify(problem, coef)
    return _enclose(problem, (coef, first.intercept, first.epsilon), time.monotonic() + time_limit)


def _enclose(problem: Problem, model: tuple[Any, Any, Any], deadline: float) -> Proof:
    from tubefit.validation.proof.balls import fraction, precision
    from tubefit.validation.proof.bounds import ExactProblem
    from tubefit.validation.proof.refinement import Refinement

    lower, best = Fraction(0), None
    for bits, convexity in _attempts(problem):
        with precision(bits):
            exact = ExactProblem(problem)
            if constant := exact.constant_fit():
                return Proof(lower, lower, *constant.rounded(), exact)
            start = exact.point(*model)
            # A search that was cut short may have stopped somewhere worse than its start.
            for point in (Refinement(exact, start, convexity).run(deadline), start):
                lower = max(lower, fraction(exact.lower(point).lower()))
                upper = fraction(exact.upper(point).upper())
                if best is None or upper < best.upper:
                    best = Proof(lower, upper, *point.rounded(), exact)
                    model = point.coef, point.intercept, point.epsilon
                best = replace(best, lower=lower)
                if best.width <= _AIM:
                    return best
        if time.monotonic() >= deadline:
            break
    assert best is not None
    return best


def is_provable(problem: Problem) -> bool:
    """Whether a proof would take minutes and a gigabyte at most."""
    width = max(problem.X.shape[1], getattr(problem.kernel, "n_hidden", 0))
    return problem.n_samples <= MAX_ROWS and problem.n_samples * width <= MAX_FEATURE_ENTRIES


def _best_start(problem: Problem) -> Solution:
    """The CVXPY reference, unless that falls short and the hand-written solver does better."""
    from tubefit.formulations import reference
    from tubefit.solvers import solve

    # Refining makes up for a start that falls short.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        found = reference(problem)
        if found.converged:
            return found
        return min(found, solve(problem, time_limit=10.0), key=lambda solution: solution.objective)


def _attempts(problem: Problem) -> list[tuple[int, float]]:
    """Precisions to try, each with what the search adds to the diagonal of K."""
    attempts = [(bits, 0.0) for bits in _PRECISIONS]
    if isinstance(problem.kernel, Precomputed) and not problem.squared_loss:
        lowest = float(np.linalg.eigvalsh(problem.X)[0])
        noise = EPS * problem.n_samples * problem.gram.largest
        if lowest < noise:
            attempts.insert(1, (_PRECISIONS[0], 2 * (noise - lowest)))
    return attempts
