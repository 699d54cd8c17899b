"""`reference`: a declaration solved by a backend, and then certified."""

import math
import warnings
from dataclasses import dataclass
from time import perf_counter
from typing import Any

import numpy as np

from tubefit.formulations.backends import BackendOutcome, backend_named
from tubefit.formulations.catalogue import SIGNS, formulation
from tubefit.formulations.declaration import Values
from tubefit.formulations.units import objective_scale, outcomes
from tubefit.problems import Certificate, ConvergenceWarning, Problem, Solution, certify
from tubefit.problems.arrays import Floats, as_number
from tubefit.problems.solution import Status
from tubefit.support.threads import one_blas_thread
from tubefit.validation.sharpening import sharpened


@dataclass(frozen=True, repr=False, eq=False)
class Reference(Solution):
    """A Solution, with the backend's own `outcome`, and the true gap of that before refining."""

    outcome: BackendOutcome
    raw_gap: float

    @property
    def backend_status(self) -> str:
        return self.outcome.status

    @property
    def message(self) -> str:
        return f"{super().message} (the backend says: {self.backend_status})"

    def values(self) -> Values:
        """The variables of both forms, by the names that they have in the declarations."""
        return variables_of(self)

    def _facts(self) -> dict[str, Any]:
        return super()._facts() | {"raw gap": f"{self.raw_gap:.1e}"}


def variables_of(solution: Solution) -> Values:
    """`w` is there if the kernel has features. alpha and alpha* are never both positive."""
    u, r, epsilon = solution.coef, solution.residuals, solution.epsilon
    values = {
        "u": u,
        "alpha": np.maximum(-u, 0.0),
        "alpha_star": np.maximum(u, 0.0),
        "r": r,
        "xi": np.maximum(-r - epsilon, 0.0),
        "xi_star": np.maximum(r - epsilon, 0.0),
        "b": np.asarray(solution.intercept),
        "epsilon": np.asarray(epsilon),
    }
    explicit = solution.problem.gram.features is not None
    return values | ({"w": solution.predictor.weights} if explicit else {})


@dataclass(frozen=True)
class _Attempt:
    """A backend's `outcome`, and the coefficients that come of it."""

    outcome: BackendOutcome
    raw_gap: float
    coef: Floats
    certificate: Certificate


def reference(
    problem: Problem,
    form: str = "dual",
    backend: str = "clarabel",
    *,
    tol: float = 1e-9,
    time_limit: float | None = None,
    refine: bool = True,
) -> Reference:
    """Solve the problem's "primal" or "dual" in CVXPY, with any installed solver as the backend.

    The status comes from the certificate, never from the backend; one that does not meet `tol`
    brings a ConvergenceWarning. `time_limit`, in seconds, is heeded between iterations. With
    `refine=False`, the coefficients, intercept and tube width are the backend's own. Otherwise they
    are sharpened, unless that would move the objective beyond the backend's tolerance.
    """
    formulation(problem, form)
    tolerance = backend_named(backend).tolerance
    tol = as_number("tol", tol, high=1.0)
    started = perf_counter()
    deadline = math.inf if time_limit is None else started + as_number("time_limit", time_limit)

    attempts = []
    with one_blas_thread:
        for outcome in outcomes(problem, form, backend, deadline):
            attempt = _untouched(problem, outcome, tol)
            if refine and outcome.values:
                attempt = _refined(problem, attempt, SIGNS[form] * outcome.value, tol, tolerance)
            attempts.append(attempt)
            if (outcome.values and attempt.certificate.meets(tol)) or perf_counter() > deadline:
                break

    best = min(attempts, key=lambda each: (not each.outcome.values, each.certificate.shortfall))
    status: Status = "stalled"
    if best.outcome.values and best.certificate.least_shortfall <= tol:
        status = "optimal" if best.certificate.meets(tol) else "precision"
    elif perf_counter() > deadline:
        status = "time_limit"
    elif best.outcome.status == "user_limit":
        status = "max_iter"
    solution = Reference(
        problem=problem,
        coef=best.coef,
        certificate=best.certificate,
        status=status,
        method=f"{form}/{backend.lower()}",
        iterations=sum(each.outcome.iterations for each in attempts),
        seconds=perf_counter() - started,
        outcome=best.outcome,
        raw_gap=best.raw_gap,
    )
    if not solution.converged:
        warnings.warn(solution.message, ConvergenceWarning, stacklevel=2)
    return solution


def _untouched(problem: Problem, outcome: BackendOutcome, tol: float) -> _Attempt:
    """The backend's own u, b and epsilon; u = 0 if it gave no point."""
    values = outcome.values
    coef = outcome.symbols.on_every_row(values.get("u", np.zeros(1)))
    intercept = float(values["b"]) if "b" in values else None
    # Only a width that the primal allows gives a bound on the optimum.
    epsilon = max(float(values["epsilon"]), 0.0) if "epsilon" in values else None
    certificate = certify(problem, coef, intercept, epsilon, tol=tol)
    return _Attempt(outcome, certificate.gap, coef, certificate)


def _refined(
    problem: Problem, raw: _Attempt, objective: float, tol: float, tolerance: float
) -> _Attempt:
    """`raw` sharpened, if that improves it and stays within `tolerance` of its own `objective`."""
    coef = sharpened(problem, raw.coef, raw.certificate)
    certificate = certify(problem, coef, tol=tol)
    allowed = (tolerance + tol) * objective_scale(problem, objective)
    near = abs(certificate.upper - objective) <= allowed
    better = certificate.shortfall <= max(tol, raw.certificate.shortfall)
    return _Attempt(raw.outcome, raw.raw_gap, coef, certificate) if near and better else raw
