"""Judges a model that comes without coefficients: by its weights w, or by its predictions alone.

It brings no dual point, so the problem is solved for one, u*. The gap between the model and u* is
then the certificate's own sum, with 1/2 |w - w*|^2 for its first part.
"""

import warnings
from dataclasses import replace

import numpy as np

from tubefit.problems import (
    Certificate,
    ConvergenceWarning,
    EpsilonLSSVR,
    Problem,
    Ridge,
    Solution,
    certify,
)
from tubefit.problems.arrays import EPS, Floats
from tubefit.problems.certificate import certificate_from
from tubefit.solvers import solve
from tubefit.validation.answer import Answer, PrimalAnswer
from tubefit.validation.diagnosis.predictions import explain
from tubefit.validation.kkt import admissible, fitted_values
from tubefit.validation.report import Report
from tubefit.validation.verdict import report_on

# The largest C trace(K) at which a ridge regression still keeps a few digits.
_STIFFEST = 1e13


def judge_primal(problem: Problem, answer: PrimalAnswer, *, tol: float, diagnose: bool) -> Report:
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        best = solve(problem, tol=min(1e-9, tol / 100))
        with np.errstate(all="ignore"):  # A wild answer may overflow.
            report = _report(best, answer, tol)
            if diagnose and not report.passed:
                report = replace(report, diagnosis=explain(report, answer, best))
    return report


def _report(best: Solution, answer: PrimalAnswer, tol: float) -> Report:
    problem, coef, notes = best.problem, best.certificate.feasible, list[str]()
    offsets = admissible(problem, answer)
    if answer.fitted is None:
        certificate = certify(problem, coef, *offsets, w=answer.w, tol=tol)
    else:
        certificate, notes = _of_predictions(best, answer.fitted, *offsets, tol)
    # What the solver left of the gap is not the model's fault.
    ours = best.certificate.shortfall * best.certificate.scale / (certificate.scale or 1.0)
    certificate = replace(certificate, least_shortfall=certificate.least_shortfall - ours)
    report = report_on(problem, Answer(coef, answer.intercept, answer.epsilon), certificate, tol)
    note = "the answer has no coefficients, so those shown, and the lower bound, are tubefit's own"
    return report.noting(*notes, note)


def _of_predictions(
    best: Solution, fitted: Floats, intercept: float | None, epsilon: float | None, tol: float
) -> tuple[Certificate, list[str]]:
    """The certificate of the best model with these predictions: that nearest to the optimal w.

    Interpolating would blow up the predictions' rounding, so w - w* is a ridge regression on their
    difference from the optimal ones. Its misfit counts towards the distance, at a price that makes
    a root mean square of `tol` times the usual target cost a gap of `tol`.
    """
    problem, coef, rows = best.problem, best.certificate.feasible, best.problem.n_samples
    optimal = fitted_values(problem, coef, best.certificate)
    is_free = problem.has_intercept and intercept is None
    intercept = best.intercept if intercept is None else intercept
    difference = (fitted - intercept) - optimal
    if is_free:
        intercept, difference = intercept + difference.mean(), difference - difference.mean()

    unit = best.certificate.unit
    scale = min(best.certificate.scale, unit * best.certificate.coef_unit * rows)
    price = 2 * (scale or best.certificate.scale) / (rows * tol * unit**2)
    price = min(price, _STIFFEST / (rows * problem.gram.largest or 1.0)) or 1.0
    distance, notes = price * float(difference @ difference), list[str]()
    if distance > 1e-3 * tol * scale:  # Otherwise w* itself is near enough.
        size = float(np.abs(difference).max())
        kind = EpsilonLSSVR if is_free else Ridge
        fit = solve(kind(problem.gram, difference / size, C=price, epsilon=0), tol=1e-3)
        distance, intercept = 2 * fit.objective * size**2, intercept + fit.intercept * size
        difference = difference - fit.intercept * size
        if fit.flatness**2 < fit.objective and distance > tol * scale:
            misfit = size * np.abs(fit.residuals).max()
            notes.append(
                f"the nearest model with this kernel misses these predictions by up to "
                f"{misfit:.2g}, and the upper bound counts that against them"
            )
    certificate = certificate_from(
        problem,
        coef,
        optimal + difference,
        EPS * np.abs(fitted),
        intercept,
        epsilon,
        distance=distance,
        squared_norm=best.flatness**2 + 2 * float(coef @ difference) + distance,
    )
    return certificate, notes
