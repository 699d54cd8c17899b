"""`prove`: refine a solution, bound the optimum from it, and add precision as needed."""

# Some annotations here make sense only to a type checker, and would break `inspect.signature`.
from __future__ import annotations

import math
import time
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from tubefit.problems import Problem, Solution, certify
from tubefit.problems.arrays import EPS, Floats, as_number, as_vector
from tubefit.problems.models import require_problem
from tubefit.support.display import Displayed
from tubefit.support.extras import require_extra
from tubefit.validation.proof.inputs import has_formula, stored_matrix, used_inputs
from tubefit.validation.proof.start import best_in_doubles

if TYPE_CHECKING:
    from tubefit.validation.proof.bounds import ExactModel, ExactProblem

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
    w: Floats | None
    """A linear or ELM kernel's weights, rounded once. H' of the rounded `coef` may be far off."""
    _exact: ExactProblem

    @property
    def problem(self) -> Problem:
        return self._exact.problem

    @property
    def width(self) -> float:
        """How far apart the bounds are, relative to `upper`."""
        return float((self.upper - self.lower) / self.upper) if self.upper else 0.0

    def true_gap(
        self,
        coef: ArrayLike,
        intercept: float = 0.0,
        epsilon: float | None = None,
        *,
        w: ArrayLike | None = None,
    ) -> tuple[float, float]:
        """Bounds on (objective - optimum) / objective for a model, with no rounding in between.

        Only a nu model takes `epsilon`. If the optimum is 0, the divisor is that of `Solution.gap`.
        With `w`, the model is h(x) . w + intercept.
        """
        from tubefit.validation.proof.balls import fraction, precision

        problem, exact = self.problem, self._exact
        coef = as_vector("coef", coef, problem.n_samples)
        if as_number("intercept", intercept, low=-np.inf) and not problem.has_intercept:
            raise ValueError(f"{problem.name} has no intercept, got intercept={intercept}")
        width = as_number("epsilon", epsilon if problem.nu else problem.epsilon, closed=True)
        found = certify(problem, coef, intercept, width, w=w)
        floor = Fraction(0 if self.upper else found.scale)
        with precision(exact.bits):
            model = exact.model(coef, float(intercept), width)
            objective = (
                exact.primal(model) if found.w is None else exact.primal_of_weights(model, found.w)
            )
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

    `start` is a solution or its coefficients, by default `solve`'s. A poor start costs time.
    After `time_limit` seconds of refining, the bounds are wider, but still a proof.
    """
    require_extra("proofs", "flint")
    require_problem(problem)
    if not is_provable(problem):
        raise ValueError(
            f"a proof takes at most {MAX_ROWS:,} rows, and {MAX_FEATURE_ENTRIES:,} inputs or "
            f"hidden nodes over all rows, got {problem!r}"
        )
    as_number("time_limit", time_limit, high=np.inf, closed=True)
    if start is None:
        first = best_in_doubles(problem, np.inf)
    elif isinstance(start, Solution) and start.problem is problem:
        first = start.certificate
    else:
        coef = start.coef if isinstance(start, Solution) else start
        first = certify(problem, problem.dual.repair(as_vector("start", coef, problem.n_samples)))
    model = first.feasible, first.intercept, first.epsilon
    return _enclose(problem, model, time.monotonic() + time_limit)


def _proof(lower: Fraction, upper: Fraction, model: ExactModel, exact: ExactProblem) -> Proof:
    return Proof(lower, upper, *model.rounded(), exact.kernel.output_weights(model.coef), exact)


def _enclose(problem: Problem, model: tuple[Any, Any, Any], deadline: float) -> Proof:
    from tubefit.validation.proof.balls import fraction, precision
    from tubefit.validation.proof.bounds import ExactProblem
    from tubefit.validation.proof.refinement import Refinement

    lower, best = Fraction(0), None
    for bits, convexity in _attempts(problem):
        with precision(bits):
            exact = ExactProblem(problem)
            if constant := exact.constant_fit():
                return _proof(lower, lower, constant, exact)
            start = exact.model(*model)
            # A search that was cut short may have stopped somewhere worse than its start.
            for point in (Refinement(exact, start, convexity).run(deadline), start):
                lower = max(lower, fraction(exact.lower(point).lower()))
                upper = fraction(exact.upper(point).upper())
                if best is None or upper < best.upper:
                    best = _proof(lower, upper, point, exact)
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
    inputs = len(used_inputs(problem.gram.X)) if has_formula(problem.gram) else 0
    width = max(inputs, getattr(problem.kernel, "n_hidden", 0))
    return problem.n_samples <= MAX_ROWS and problem.n_samples * width <= MAX_FEATURE_ENTRIES


def _attempts(problem: Problem) -> list[tuple[int, float]]:
    """Precisions to try, each with what the search adds to the diagonal of K."""
    attempts = [(bits, 0.0) for bits in _PRECISIONS]
    if not problem.squared_loss and (K := stored_matrix(problem.gram)) is not None:
        lowest = float(np.linalg.eigvalsh(K)[0])
        noise = EPS * problem.n_samples * problem.gram.largest
        if lowest < noise:
            attempts.insert(1, (_PRECISIONS[0], 2 * (noise - lowest)))
    return attempts
