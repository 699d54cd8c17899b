"""Diagnoses an answer that has coefficients, by the reading under which it is nearest optimal.

Real solvers stop short even of the problem that they do solve, so no reading need pass the check.
It must fit several times better than the stated problem does, and leave nothing unexplained.
"""

from decimal import Decimal

import numpy as np

from tubefit.problems import Certificate
from tubefit.validation.answer import Answer
from tubefit.validation.diagnosis import kernels, stopping
from tubefit.validation.diagnosis.neighbours import neighbours
from tubefit.validation.diagnosis.oddities import held_back, oddities, piled_up
from tubefit.validation.diagnosis.reading import Reading
from tubefit.validation.diagnosis.suspects import settings
from tubefit.validation.kkt import fitted_values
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
    stated = Reading(problem, answer, fitted_values(problem, answer.coef, certificate))
    readings, rounded = list(neighbours(stated)), list[Reading]()
    noise = kernels.single_precision_noise(stated)
    if answer.coef.any() and not any(r.misfit <= stated.misfit / _DECISIVE for r in readings):
        rounded = list(kernels.single_precision_kernel(stated))
        readings += rounded if stated.misfit < 30 * noise else []
        readings += [*kernels.single_precision_inputs(stated), *kernels.other_kernels(stated)]
    if not (readings := _convincing(stated, readings)):
        return _unexplained(stated, rounded, noise)
    first = readings[0]
    message = first.message
    # With no coefficient at its bound, a nu model depends on C and nu through their product alone.
    if first.values.keys() == {"C"}:
        message += "".join(f". Equally, {r.message}" for r in readings if r.values.keys() == {"nu"})
    if not answer.coef.any() and first.mistake == "swapped-parameters":
        message += ". Equally, the solver may have stopped before its first step"
    return Diagnosis(first.mistake, message, first.certificate.gap, first.values)


def _convincing(stated: Reading, readings: list[Reading]) -> list[Reading]:
    """The readings that fit best, if that is far better than `stated`, the most specific first."""
    readings = [
        reading
        for reading in readings
        if reading.misfit <= min(stated.misfit / 2, _TIE * _NEARLY_OPTIMAL)
        and not _mere_tuning(stated, reading)
        and (reading.misfit <= stopping.USUAL_TOLERANCE or any(stopping.signs(reading)))
    ]
    best = min((reading.misfit for reading in readings), default=np.inf)
    if best > min(stated.misfit / _CONVINCING, _NEARLY_OPTIMAL):
        return []
    return [reading for reading in readings if reading.misfit <= max(_TIE * best, _EXACT)]


def _mere_tuning(stated: Reading, reading: Reading) -> bool:
    """Whether a changed hyperparameter may just happen to absorb a solver's leftover error.

    That is the likelier story if the change is slight or the error was, unless the fit is exact.
    """
    given = settings(stated.problem) | {"box": stated.problem.C}
    return reading.misfit > stated.misfit / _DECISIVE and any(
        abs(value - given[name]) < 0.02 * given[name] or stated.misfit < 1e-3
        for name, value in reading.values.items()
        if name in given
    )


def _unexplained(stated: Reading, rounded: list[Reading], noise: float) -> Diagnosis:
    """No other problem fits better, so look at how the answer fails this one."""
    if found := _too_few_digits(stated, noise) or held_back(stated):
        return found
    odd = oddities(stated)
    # Only an unfinished active set accounts for solved rows beside others that are far off.
    signs = stopping.between_pivots(stated) if odd else stopping.signs(stated, *rounded)
    sign = stated.answer.admission or next(signs, None)
    if sign:
        doubt = ". Single-precision arithmetic would also leave this much"
        return stopping.stopped_early(sign + doubt * (stated.misfit < 3 * noise))
    findings = [*piled_up(stated), *odd] or [_extent(stated)]
    lead = "it fits no other problem that was tried, and shows no sign of an early stop"
    return Diagnosis("unknown", f"{lead}. What is odd: {'; '.join(findings)}")


def _extent(stated: Reading) -> str:
    """Which kinds of row break condition (17)."""
    coef, violations = stated.answer.coef, stated.certificate.violations
    wrong = violations > violations.max() / 100
    kinds = {"free": stated.free, "at 0": coef == 0, "at the bound": (coef != 0) & ~stated.free}
    counts = [
        f"{np.count_nonzero(wrong & rows)} of {np.count_nonzero(rows)} {kind}"
        for kind, rows in kinds.items()
        if rows.any()
    ]
    return f"of its coefficients, {', '.join(counts)} break condition (17)"


def _too_few_digits(stated: Reading, noise: float) -> Diagnosis | None:
    problem, coef = stated.problem, stated.answer.coef
    # A coefficient at its bound is as short as C is, however it was computed and written.
    free = (coef != 0) & (np.abs(np.abs(coef) - problem.dual.bound) > 1e-4 * np.abs(coef))
    if not free.any():
        return None
    size, left = np.abs(coef[free]), max(stated.conditions.kkt, stated.conditions.infeasibility)
    written = [Decimal(repr(value)).normalize().as_tuple() for value in size[:200].tolist()]
    digits = max(len(number.digits) for number in written)
    decimals = max(-int(number.exponent) for number in written)
    step = np.maximum(size * 10.0 ** (1 - digits), 10.0**-decimals)
    moved = problem.gram.largest * np.linalg.norm(step) + (problem.dual.ridge[free] * step).max()
    rounding = moved / stated.certificate.unit + step.sum() / np.abs(coef).sum()
    if digits < 13 and left <= min(rounding, _NEARLY_OPTIMAL):
        return Diagnosis(
            "rounded-answer",
            f"the coefficients have only {digits} significant digits, which is enough to "
            "explain the gap; write them with 17",
        )
    if left < 30 * noise and (size == size.astype(np.float32)).all():
        return Diagnosis(
            "single-precision",
            "the coefficients are single-precision numbers, and the KKT residual is of the "
            "size that such arithmetic leaves here",
        )
    return None
