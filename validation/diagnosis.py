"""Names the likely mistake behind a failed answer: the reading under which it is nearest optimal.

Real solvers stop short even of the problem that they do solve, so no reading need pass the check.
It must only fit several times better than the stated problem does.
"""

from decimal import Decimal

import numpy as np
from numpy.typing import NDArray

from tubefit.problems import Certificate
from tubefit.validation.answer import Answer
from tubefit.validation.kernel_neighbours import (
    other_gamma,
    single_precision,
    single_precision_noise,
)
from tubefit.validation.kkt import fitted_values, target_unit
from tubefit.validation.neighbours import Reading, neighbours
from tubefit.validation.report import Diagnosis, Report

# Fitting one number to a solver's leftover error can roughly halve it; a real mistake gains more.
_CONVINCING = 5.0
_DECISIVE = 1000.0
_TIE = 2.5
_NEARLY_OPTIMAL = 0.03
_EXACT = 1e-12

_BEYOND_PRECISION = Diagnosis(
    "precision",
    "at this scale of C, kernel and target, rounding in double precision could explain the gap. "
    "Centre and scale the data, lower C, or ask for a looser tolerance",
)


def explain(report: Report, answer: Answer, certificate: Certificate) -> Diagnosis:
    problem = report.problem
    if report.verdict == "undecided":
        return _BEYOND_PRECISION
    stated = Reading(
        problem, answer, fitted_values(problem, answer.coef, certificate), target_unit(problem)
    )
    noise = single_precision_noise(stated)
    readings = _convincing(stated, noise)
    if not readings:
        return _unexplained(report, stated, noise)
    first = readings[0]
    message = first.message
    # With no coefficient at its bound, a nu model depends on C and nu through their product alone.
    if "C" in first.values and (twin := next((r for r in readings if "nu" in r.values), None)):
        message += f". Equally, {twin.message}"
    return Diagnosis(first.mistake, message, first.certificate.gap, first.values)


def _convincing(stated: Reading, noise: float) -> list[Reading]:
    """The readings that fit best, if that is far better than `stated`, the most specific first."""
    readings = list(neighbours(stated))

    def best() -> float:
        return min([stated.misfit, *(reading.misfit for reading in readings)])

    if best() > stated.misfit / _DECISIVE and stated.answer.coef.any():
        readings += [*single_precision(stated, noise), *other_gamma(stated)]
    readings = [reading for reading in readings if not _mere_tuning(stated, reading)]
    if best() > min(stated.misfit / _CONVINCING, _NEARLY_OPTIMAL):
        return []
    bar = min(max(_TIE * best(), _EXACT), stated.misfit / 2)
    return [reading for reading in readings if reading.misfit <= bar]


def _mere_tuning(stated: Reading, reading: Reading) -> bool:
    """Whether a changed hyperparameter may just happen to absorb a solver's leftover error.

    That is the likelier story if the change is slight or the error was, unless the fit is exact.
    """
    settings = stated.problem.hyperparameters | vars(stated.problem.kernel)
    return reading.misfit > stated.misfit / _DECISIVE and any(
        abs(value - settings[name]) < 0.02 * settings[name] or stated.misfit < 1e-3
        for name, value in reading.values.items()
        if name in settings
    )


def _unexplained(report: Report, stated: Reading, noise: float) -> Diagnosis:
    """No neighbour fits better, so go by the size of what is left."""
    coef, left = stated.answer.coef, max(report.kkt, report.infeasibility)
    if not coef.any():
        return Diagnosis(
            "stopped-early",
            "every coefficient is 0: the solver never left its starting point, or its tube was "
            "wide enough to hold every row",
        )
    # A coefficient at its bound is as short as C is, however it was computed and written.
    free = (coef != 0) & (np.abs(np.abs(coef) - stated.problem.dual.bound) > 1e-4 * np.abs(coef))
    if free.any():
        digits, rounding = _written_precision(stated, free)
        if digits < 13 and left <= min(rounding, _NEARLY_OPTIMAL):
            return Diagnosis(
                "rounded-answer",
                f"the coefficients have only {digits} significant digits, which is enough to "
                "explain the gap; write them with 17",
            )
        if left < 30 * noise and (coef[free] == coef[free].astype(np.float32)).all():
            return Diagnosis(
                "single-precision",
                "the coefficients are single-precision numbers, and the KKT residual is of the "
                "size that such arithmetic leaves here",
            )
    # A dual method starts from the value 0 and only improves on it.
    if left <= _NEARLY_OPTIMAL or (report.lower > 0 and report.infeasibility <= _NEARLY_OPTIMAL):
        doubt = ". Single-precision arithmetic would also leave this much" * (left < 3 * noise)
        return Diagnosis(
            "stopped-early",
            "no neighbouring problem fits it better, so the solver probably stopped early; "
            f"tighten its tolerance or allow more iterations{doubt}",
        )
    return Diagnosis(
        "unknown",
        "it is far from optimal for this problem and for every neighbour tried. Is it for the "
        "same data, with the same scaling, weights and order of rows, and the same kernel?",
    )


def _written_precision(stated: Reading, free: NDArray[np.bool_]) -> tuple[int, float]:
    """The most digits that a coefficient has, and the residual that rounding to them can cause."""
    problem, size = stated.problem, np.abs(stated.answer.coef)
    written = [Decimal(repr(value)).normalize().as_tuple() for value in size[free][:200].tolist()]
    digits = max(len(number.digits) for number in written)
    decimals = max(-int(number.exponent) for number in written)
    step = np.maximum(size[free] * 10.0 ** (1 - digits), 10.0**-decimals)
    moved = problem.gram.largest * np.linalg.norm(step) + (problem.dual.ridge[free] * step).max()
    return digits, float(moved / stated.unit + step.sum() / size.sum())
