"""Judges a model that is given by its weights w alone, as primal solvers give it.

It brings no dual point, so the lower bound comes from solving the problem.
"""

import warnings
from dataclasses import replace

import numpy as np

from tubefit.problems import ConvergenceWarning, Problem
from tubefit.problems.arrays import EPS, Floats, as_number, as_vector
from tubefit.problems.certificate import certificate_from
from tubefit.problems.kernels.gram import FeatureGram
from tubefit.solvers import solve
from tubefit.support.threads import one_blas_thread
from tubefit.validation.answer import Answer
from tubefit.validation.judge import report_on
from tubefit.validation.report import Diagnosis, Report


def check_weights(problem: Problem, w: Floats, *, tol: float, diagnose: bool) -> Report:
    """Judge f(x) = w . h(x), for a model with explicit features h."""
    gram = problem.gram
    assert isinstance(gram, FeatureGram)
    tol, w = as_number("tol", tol, high=1.0), as_vector("w", w, gram.H.shape[1])
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        best = solve(problem, tol=min(1e-9, tol / 10))
    coef = best.certificate.feasible
    with one_blas_thread:
        optimal_w, w_error = gram.output_weights(coef)
        distance = float(np.linalg.norm(w - optimal_w) + np.linalg.norm(w_error)) ** 2
        fitted, error = gram.H @ w, EPS * np.linalg.norm(w) * gram.norms
    # With no coefficients of its own the certificate leaves out |w|^2 / 2, which is added below.
    loss = certificate_from(
        problem, np.zeros(len(coef)), fitted, error, feasible=coef, distance=distance
    )
    penalty, whole = float(w @ w) / 2, loss.upper - loss.lower
    scale = max(loss.scale, loss.upper + penalty)
    gap = whole / scale if scale else 0.0
    rounding = loss.gap - loss.least_gap if loss.scale else 0.0
    certificate = replace(
        loss,
        upper=loss.upper + penalty,
        lower=loss.lower + penalty,
        scale=scale,
        gap=gap,
        # What the solver left of the gap is not the model's fault.
        least_gap=gap
        - (rounding * loss.scale + best.gap * best.certificate.scale) / (scale or 1.0),
    )
    report = report_on(problem, Answer(coef), certificate, tol)
    note = "the model has only w, so the lower bound and the coefficients are tubefit's own"
    return replace(report, diagnosis=_cause(report) if diagnose else None, notes=(note,))


def _cause(report: Report) -> Diagnosis | None:
    if report.passed:
        return None
    if report.verdict == "undecided":
        return Diagnosis("precision", "the optimum itself could not be bounded tightly enough")
    return Diagnosis(
        "stopped-early",
        "if these are the data and weights that it was fitted on, the solver stopped early; "
        "tighten its tolerance, allow more iterations, or scale X",
    )
