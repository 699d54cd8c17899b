"""From an answer and its certificate to a verdict, and to what a report says of them."""

import numpy as np

from tubefit.problems import Certificate, Problem
from tubefit.problems.arrays import EPS, Floats
from tubefit.problems.certificate import certificate_from
from tubefit.problems.offsets import intercept_interval, tube_edges
from tubefit.validation.answer import Answer
from tubefit.validation.kkt import conditions, fitted_values
from tubefit.validation.report import Report, Row, Verdict

_WORST_ROWS = 5


def report_on(problem: Problem, answer: Answer, certificate: Certificate, tol: float) -> Report:
    """The report, short of a diagnosis, on an answer whose bounds are known."""
    found = conditions(problem, answer, certificate)
    verdict: Verdict = "not optimal"
    if found.infeasibility <= tol:
        if certificate.meets(tol):
            verdict = "optimal"
        elif certificate.least_shortfall <= tol or _beyond_rounding(problem, certificate) <= tol:
            verdict = "undecided"
    return Report(
        problem=problem,
        verdict=verdict,
        tol=tol,
        lower=certificate.lower,
        upper=certificate.upper,
        gap=certificate.gap,
        trimmed_gap=certificate.trimmed_gap,
        shortfall=max(certificate.shortfall, found.infeasibility),
        kkt=found.kkt,
        violations=found.violations,
        broken=tuple(
            _broken(name, problem, answer, certificate)
            for name, size in found.violations.items()
            if size > tol
        ),
        worst_rows=_worst_rows(problem, answer.coef, certificate),
        intercept=certificate.intercept if answer.intercept is None else answer.intercept,
        epsilon=certificate.epsilon,
        prediction_error=_prediction_error(problem, answer, certificate),
        notes=(problem.gram.note,) if problem.gram.note else (),
    )


def _beyond_rounding(problem: Problem, certificate: Certificate) -> float:
    """The part of the shortfall that the exact optimum would not show too, once in doubles."""
    norms, coef = problem.gram.norms, certificate.feasible
    error = EPS * (norms * np.linalg.norm(norms * coef) + abs(certificate.intercept))
    offsets = certificate.intercept, certificate.epsilon
    fitted = fitted_values(problem, coef, certificate)
    sharp, blurred = (
        certificate_from(problem, coef, fitted, e, *offsets) for e in (0 * error, error)
    )
    excused = (sharp.least_shortfall - blurred.least_shortfall) * sharp.scale
    return certificate.least_shortfall - excused / (certificate.scale or 1.0)


def _broken(name: str, problem: Problem, answer: Answer, certificate: Certificate) -> str:
    """The constraint called `name`, and what the answer has in its place."""
    dual, multipliers = problem.dual, answer.multipliers
    match name:
        case "box":
            outside = np.maximum(-multipliers, multipliers - dual.bound)
            side, row = np.unravel_index(outside.argmax(), outside.shape)
            others = np.count_nonzero((outside > 0).any(axis=0)) - 1
            return (
                f"{('alpha', 'alpha*')[side]} of row {row} is {multipliers[side, row]:.9g}, "
                f"outside its box [0, {dual.bound[row]:.9g}]"
                + f", as are {others} more"
                * bool(others)
            )
        case "sum":
            return f"the sum of coef is {answer.coef.sum():.7g}, not 0"
        case "budget":
            spent = multipliers.sum()
            return f"the sum of alpha + alpha* is {spent:.9g}, above C N nu = {dual.budget:.9g}"
        case "intercept":
            return f"the intercept is {answer.intercept:.7g}, but this model has none"
        case "epsilon":
            return f"epsilon is {answer.epsilon:.7g}, not {certificate.epsilon:.7g}"
    both = multipliers.min(axis=0)
    return f"alpha and alpha* of row {both.argmax()} are both at least {both.max():.7g}"


def _worst_rows(problem: Problem, coef: Floats, certificate: Certificate) -> tuple[Row, ...]:
    residuals, violations = certificate.residuals, certificate.violations
    whole = certificate.gap * certificate.scale
    return tuple(
        Row(
            row=int(i),
            multiplier="alpha*" if (coef[i] or residuals[i]) > 0 else "alpha",
            coef=float(coef[i]),
            residual=float(residuals[i]),
            expected=_expected(problem, int(i), float(coef[i]), certificate.epsilon),
            kkt=float(violations[i]),
            share=float(certificate.terms[i] / whole) if whole > 0 else 0.0,
        )
        for i in np.argsort(-violations)[:_WORST_ROWS]
        if violations[i] > 0
    )


def _expected(problem: Problem, row: int, coef: float, epsilon: float) -> str:
    """What condition (17) asks of y - f in a row with this coefficient."""
    if coef == 0:
        return f"within {epsilon:.6g} of 0"
    edge = f"{np.sign(coef) * epsilon + problem.dual.ridge[row] * coef + 0.0:.6g}"
    if abs(coef) < problem.dual.bound[row]:
        return edge
    return f"{'at least' if coef > 0 else 'at most'} {edge}"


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
