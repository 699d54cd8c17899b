"""Is this answer optimal? Everything is recomputed from the data; no solver's status is trusted."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tubefit.problems import Certificate, Problem, certify
from tubefit.problems.arrays import EPS, as_number
from tubefit.problems.certificate import certificate_from
from tubefit.problems.models import require_problem
from tubefit.problems.offsets import intercept_interval, tube_edges
from tubefit.support.threads import one_blas_thread
from tubefit.validation.answer import Answer, as_answer
from tubefit.validation.diagnosis import explain
from tubefit.validation.kkt import Conditions, admissible, conditions, fitted_values, target_unit
from tubefit.validation.report import Report, Row, Verdict

_WORST_ROWS = 5


def check(
    problem: Problem,
    coef: Any = None,
    intercept: float | None = None,
    epsilon: float | None = None,
    *,
    alpha: ArrayLike | None = None,
    alpha_star: ArrayLike | None = None,
    tol: float = 1e-6,
    diagnose: bool = True,
) -> Report:
    """Judge a Solution, or `coef` = alpha* - alpha, or `alpha` and `alpha_star` apart.

    `coef` may also be a tuple (coef, intercept[, epsilon]), or a dict or object with those names.
    The answer is optimal if its relative duality gap and its violation of every constraint are at
    most `tol`. An intercept or epsilon that is given is judged too; one that is not is recovered.
    Unless `diagnose` is false, a report that does not pass names the likely mistake.
    """
    require_problem(problem)
    tol = as_number("tol", tol, high=1.0)
    answer = as_answer(
        problem, coef, intercept=intercept, epsilon=epsilon, alpha=alpha, alpha_star=alpha_star
    )
    # A wild answer may overflow, and then has an infinite gap and fits no other problem.
    with one_blas_thread, np.errstate(all="ignore"):
        certificate = certify(problem, answer.coef, *admissible(problem, answer), tol=tol)
        report = report_on(problem, answer, certificate, tol)
        if diagnose and not report.passed:
            report = replace(report, diagnosis=explain(report, answer, certificate))
    return report


def report_on(problem: Problem, answer: Answer, certificate: Certificate, tol: float) -> Report:
    """The report, short of a diagnosis, on an answer whose bounds are known."""
    found = conditions(problem, answer, certificate, target_unit(problem))
    verdict: Verdict = "not optimal"
    if found.infeasibility <= tol:
        if certificate.gap <= tol:
            verdict = "optimal"
        elif certificate.least_gap <= tol or _gap_beyond_rounding(problem, certificate) <= tol:
            verdict = "undecided"
    return Report(
        problem=problem,
        verdict=verdict,
        tol=tol,
        lower=certificate.lower,
        upper=certificate.upper,
        gap=certificate.gap,
        kkt=found.kkt,
        violations=found.violations,
        worst_rows=_worst_rows(answer, certificate, found),
        intercept=certificate.intercept if answer.intercept is None else answer.intercept,
        epsilon=certificate.epsilon,
        prediction_error=_prediction_error(problem, answer, certificate),
    )


def _gap_beyond_rounding(problem: Problem, certificate: Certificate) -> float:
    """The part of the gap that the exact optimum would not show too, once written in doubles."""
    norms, coef = problem.gram.norms, certificate.feasible
    error = EPS * (norms * np.linalg.norm(norms * coef) + abs(certificate.intercept))
    offsets = certificate.intercept, certificate.epsilon
    fitted = fitted_values(problem, certificate)
    sharp, blurred = (
        certificate_from(problem, coef, fitted, e, *offsets) for e in (0 * error, error)
    )
    excused = (sharp.least_gap - blurred.least_gap) * sharp.scale
    return certificate.least_gap - excused / (certificate.scale or 1.0)


def _worst_rows(answer: Answer, certificate: Certificate, found: Conditions) -> tuple[Row, ...]:
    worst = found.residuals.max(axis=0)
    whole = certificate.gap * certificate.scale
    return tuple(
        Row(
            row=int(i),
            multiplier=("alpha", "alpha*")[found.residuals[:, i].argmax()],
            coef=float(answer.coef[i]),
            residual=float(certificate.residuals[i]),
            kkt=float(worst[i]),
            share=float(certificate.terms[i] / whole) if whole > 0 else 0.0,
        )
        for i in np.argsort(-worst)[:_WORST_ROWS]
        if worst[i] > 0
    )


def _prediction_error(problem: Problem, answer: Answer, certificate: Certificate) -> float:
    """The primal is 1-strongly convex in w, so |w - w*|^2 <= 2 (upper - lower).

    That moves no prediction by more than |w - w*| sqrt(K(x, x)), and the best intercepts, being
    quantiles or means of the residuals, move by no more than the predictions do.
    """
    dual = problem.dual
    whole = certificate.gap * certificate.scale if certificate.scale else 0.0
    moved = float(np.sqrt(2 * whole * problem.gram.largest))
    if not dual.has_intercept:
        return moved + abs(answer.intercept or 0.0)
    if dual.budget is None:
        low, high = intercept_interval(dual, certificate.residuals, dual.epsilon)
    else:
        low, high = np.mean(tube_edges(dual, certificate.residuals), axis=0).tolist()
    return 2 * moved + max(low, -high, 0.0)
