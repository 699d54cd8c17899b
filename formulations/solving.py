"""`reference`: a declaration solved, refined and certified."""

import math
import warnings
from dataclasses import dataclass
from time import perf_counter
from typing import Any

import numpy as np

from tubefit.formulations import backends
from tubefit.formulations.catalogue import formulation
from tubefit.formulations.refinement import Point, refined
from tubefit.formulations.symbols import Symbols
from tubefit.problems import ConvergenceWarning, Problem, Solution
from tubefit.problems.arrays import Floats, as_number
from tubefit.problems.kernels.gram import FeatureGram
from tubefit.problems.solution import Status
from tubefit.support.threads import one_blas_thread

_WIDE = 500  # Columns of H, beyond which factoring is most of OSQP's work.


@dataclass(frozen=True, repr=False, eq=False)
class Reference(Solution):
    """A Solution, with the backend's own status and the true gap of its answer before refining."""

    backend_status: str
    raw_gap: float

    def values(self) -> dict[str, Floats]:
        """The variables of both forms, by the names that they have in the declarations.

        `w` is there if the kernel has explicit features. alpha and alpha* are never both positive.
        """
        u, r, gram = self.coef, self.residuals, self.problem.gram
        values = {
            "u": u,
            "alpha": np.maximum(-u, 0.0),
            "alpha_star": np.maximum(u, 0.0),
            "r": r,
            "xi": np.maximum(-r - self.epsilon, 0.0),
            "xi_star": np.maximum(r - self.epsilon, 0.0),
            "b": np.asarray(self.intercept),
            "epsilon": np.asarray(self.epsilon),
        }
        return values | ({"w": self.predictor.weights} if isinstance(gram, FeatureGram) else {})

    def _facts(self) -> dict[str, Any]:
        return super()._facts() | {"raw gap": f"{self.raw_gap:.1e}"}


def reference(
    problem: Problem,
    form: str = "dual",
    backend: str = "clarabel",
    *,
    tol: float = 1e-9,
    time_limit: float | None = None,
    refine: bool = True,
) -> Reference:
    """Solve the problem's "primal" or "dual" in CVXPY, with "clarabel" or "osqp".

    The status comes from the relative gap recomputed from the data, never from the backend; a gap
    above `tol` brings a ConvergenceWarning. `time_limit`, in seconds, is heeded between iterations.
    With `refine=False`, the coefficients are the backend's own.
    """
    declaration_of = formulation(problem, form)
    if backend not in backends.BACKENDS:
        raise ValueError(f"backend must be one of {backends.BACKENDS}, got {backend!r}")
    tol = as_number("tol", tol, high=1.0)
    started = perf_counter()
    deadline = math.inf if time_limit is None else started + as_number("time_limit", time_limit)

    with one_blas_thread:
        symbols = Symbols.of(problem, compact=True)
        if problem.has_intercept:
            symbols = symbols.centred()
        target_unit = float(np.abs(symbols.t).max()) or 1.0
        plans = [(unit, False) for unit in _coef_units(symbols, target_unit, problem.squared_loss)]
        if backend == "osqp" and refine and symbols.H.shape[1] > _WIDE:
            plans.insert(0, (plans[0][0], True))
        attempts, iterations = [], 0
        for coef_unit, brief in plans:
            rescaled = symbols.rescaled(target_unit, coef_unit, problem.squared_loss)
            seconds = deadline - perf_counter()
            answer = backends.run(declaration_of(rescaled), backend, seconds, brief)
            iterations += answer.iterations
            if answer.coef is None:
                point = raw = Point.of(problem, np.zeros(problem.n_samples), tol)
            else:
                raw = Point.of(problem, answer.coef * coef_unit, tol)
                point = refined(problem, raw, tol, deadline) if refine else raw
            attempts.append((point, answer.status, raw.gap))
            if point.gap <= tol or point.settled or perf_counter() > deadline:
                break

    best, backend_status, raw_gap = min(attempts, key=lambda attempt: attempt[0].gap)
    status: Status = "stalled"
    if best.gap <= tol:
        status = "optimal"
    elif point.settled:
        status = "precision"
    elif perf_counter() > deadline:
        status = "time_limit"
    elif backend_status == "user_limit":
        status = "max_iter"
    solution = Reference(
        problem=problem,
        coef=best.coef,
        certificate=best.certificate,
        status=status,
        method=f"{form}/{backend}",
        iterations=iterations,
        seconds=perf_counter() - started,
        backend_status=backend_status,
        raw_gap=raw_gap,
    )
    if not solution.converged:
        warnings.warn(solution.message, ConvergenceWarning, stacklevel=2)
    return solution


def _coef_units(symbols: Symbols, target_unit: float, squared_loss: bool) -> list[float]:
    """Guesses at the size of u, likeliest first. A backend is accurate only near the right one.

    u is as large as the loss lets it be, unless the kernel can fit the targets with less.
    """
    by_loss = float(np.mean(symbols.c * symbols.v)) * (target_unit if squared_loss else 1.0)
    largest = float(np.vecdot(symbols.H, symbols.H).max())
    by_kernel = min(target_unit / largest, by_loss / 1e3) if largest else by_loss / 1e3
    return [by_loss, math.sqrt(by_loss * by_kernel), by_kernel]
