"""Whether what a case states is true. Each fault starts with the name of its field."""

# Some annotations here make sense only to a type checker, and would break `inspect.signature`.
from __future__ import annotations

import json
from collections.abc import Iterator
from fractions import Fraction
from importlib.util import find_spec
from itertools import chain
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from tubefit.problems import Certificate, Precomputed, Problem
from tubefit.problems.arrays import EPS, greatest
from tubefit.validation import proof as proofs
from tubefit.validation.case_format import CONVENTIONS, VERSION_1_CONVENTIONS, Interval
from tubefit.validation.judge import check

if TYPE_CHECKING:
    from tubefit.validation.case import Case
    from tubefit.validation.case_model import StatedModel

# Rounding errors are estimated, not bounded, and another machine's differ from this one's.
_ROUNDING_MARGIN = 16
# Linear programs give the ranges of coef to about 1e-7 of their size.
_COEF_RANGE_TOL = 1e-6
# What another measurement of the same doubles may add to their gap.
_GAP_NOISE = 64 * EPS
# A proof that ran out of time does not confirm bounds that are this much narrower than its own.
_PROOF_SHARE = Fraction(1, 1000)
_RECOVERABLE = ("w", "intercept", "epsilon")
_RECOMPUTED = "the problem and its solution give"


def can_prove() -> bool:
    return find_spec("flint") is not None


def faults_in(case: Case, tol: float, prove: bool) -> Iterator[str]:
    """Everything but the labels is derived again from the problem and the solution's model."""
    found, (fitted, rounding) = case.model.certify(tol), case.model.fitted()
    size = float(np.abs(fitted - case.problem.dual.shift).max())
    allowed = tol * size + _ROUNDING_MARGIN * rounding
    if suspect := _suspect(case.model, tol):
        yield (
            f"solution.{suspect} is not optimal for the stored problem at {tol:g}; "
            f"the relative gap is {found.gap:.1e}"
        )
    yield from _conventions(case)
    yield from _gap(case, found, tol)
    yield from _compare("solution.fitted", case.solution.fitted, fitted, allowed, _source(case))
    yield from _held_out(case, size, greatest(allowed))
    yield from _bounds(case, found, tol, prove)
    if not suspect:  # The set of optimal models is found from one of them.
        yield from _optimal_set(case, found, allowed.max() + tol * found.epsilon)


def _suspect(model: StatedModel, tol: float) -> str | None:
    """None if the model is optimal. Otherwise the part that it is optimal without, or coef."""

    def passes(without: str | None) -> bool:
        parts = {name: getattr(model, name) for name in ("coef", *_RECOVERABLE) if name != without}
        return check(model.problem, parts, tol=tol, diagnose=False).passed

    return None if passes(None) else next(filter(passes, _RECOVERABLE), "coef")


def _conventions(case: Case) -> Iterator[str]:
    stated = case.document.conventions
    if stated != VERSION_1_CONVENTIONS or case.problem.name == "ridge":
        for key in sorted(stated.keys() | CONVENTIONS.keys()):
            if stated.get(key) != CONVENTIONS.get(key):
                yield f"conventions.{repr(key)[1:-1]:.40} is not the format's convention"


def _gap(case: Case, found: Certificate, tol: float) -> Iterator[str]:
    """A gap includes an allowance for rounding, so two honest measurements need not be equal."""
    stated = case.solution.gap
    if not max(found.least_gap / 2 - _GAP_NOISE, 0) <= stated <= max(2 * found.gap, tol):
        yield f"solution.gap is {stated:.1e}, but the solution's gap is {found.gap:.1e}"


def _source(case: Case) -> str:
    return f"solution.{'coef' if case.solution.w is None else 'w'} and solution.intercept give"


def _held_out(case: Case, size: float, allowed: float) -> Iterator[str]:
    """`allowed` is the error of a fitted value of this `size`; it grows as predictions do."""
    if case.held_out is None:
        return
    X, stated = case.held_out
    try:
        true = case.model.predict(X)
    except ValueError as error:
        yield f"held_out.X has no predictions: {error}"
        return
    growth = np.maximum(np.abs(true - case.problem.dual.shift) / (size or np.inf), 1)
    source = f"held_out.X, {_source(case)}"
    yield from _compare("held_out.predictions", stated, true, allowed * growth, source)


def _compare(
    field: str, stated: ArrayLike, true: ArrayLike, allowed: ArrayLike, source: str
) -> Iterator[str]:
    """A fault for the first entry that is off by more than is allowed, or is not a number."""
    stated, true = np.asarray(stated), np.asarray(true)
    for place in np.argwhere(~(np.abs(stated - true) <= allowed))[:1]:
        index, values = "".join(f"[{i}]" for i in place), (stated[*place], true[*place])
        yield f"{field}{index} is {values[0]:.12g}, but {source} {values[1]:.12g}"


def _bounds(case: Case, found: Certificate, tol: float, prove: bool) -> Iterator[str]:
    """The bounds must enclose the optimum, and they and the objective must be close to it."""
    problem, provable = case.problem, proofs.is_provable(case.problem)
    if case.solution.method == "proof" and not case.proved:
        yield "bounds.proved is false, but solution.method says that there was a proof"
    if case.proved and not provable:
        yield "bounds.proved is true, but the problem is too large for a proof"
    if not np.isfinite([found.lower, found.upper]).all():
        return  # A solution this wild bounds nothing, and is a fault already.
    margin = Fraction(tol * found.scale)
    lower, upper, rounding = Fraction(found.lower), Fraction(found.upper), margin
    may_be_wide = case.proved and provable and _may_be_indefinite(problem)
    if prove and case.proved and provable:
        try:
            proof = proofs.prove(problem, case.solution.coef)
        except ValueError as error:
            yield f"bounds.proved is true, but {error}"
        else:
            lower, upper, rounding, may_be_wide = proof.lower, proof.upper, Fraction(0), False
            if proof.width > tol and case.upper - case.lower < (upper - lower) * _PROOF_SHARE:
                yield f"bounds.proved is true, but a new proof reached only {proof.width:.1e}"
    optimum = f"the optimum is from {float(lower):.17g} to {float(upper):.17g}"
    reach = margin + _ROUNDING_MARGIN * (upper - lower)

    def is_far(value: Fraction) -> bool:
        return not (may_be_wide or lower - reach <= value <= upper + reach)

    bounds, objective = case.document.bounds, Fraction(case.solution.objective)
    if case.lower > upper + rounding or is_far(case.lower):
        yield f"bounds.lower is {bounds.lower}, but {optimum}"
    elif case.lower > case.upper:
        yield "bounds.lower is above bounds.upper"
    if case.upper < lower - rounding or is_far(case.upper):
        yield f"bounds.upper is {bounds.upper}, but {optimum}"
    if is_far(objective):
        yield f"solution.objective is {case.solution.objective!r}, but {optimum}"
    elif not case.lower - margin <= objective <= case.upper + margin:
        yield "solution.objective is not between bounds.lower and bounds.upper"


def _may_be_indefinite(problem: Problem) -> bool:
    """Then a proof's bounds can be far wider than any gap in doubles shows."""
    if not isinstance(problem.kernel, Precomputed):
        return False
    lowest = np.linalg.eigvalsh(problem.gram.matrix())[0]
    return bool(lowest < EPS * problem.n_samples * problem.gram.largest)


def _optimal_set(case: Case, found: Certificate, allowed: float) -> Iterator[str]:
    """If an interval's width is within rounding, either flag will do, but it must fit that one."""
    from tubefit.validation.uniqueness import optimal_set

    unique, intervals = optimal_set(case.problem, case.model.coef, found)
    wrong = {}
    for name, stated in case.intervals:
        if name != "coef":
            true = getattr(intervals, name)
            wrong[name] = [*_compare(f"intervals.{name}", stated, true, allowed, _RECOMPUTED)]
    wrong["coef"] = [*_coef_ranges(case, unique.coef, intervals.coef)]
    yield from chain(*wrong.values())

    for name, flag in case.unique:
        source = "intercept" if name == "fitted" else name
        if source in wrong and not wrong[source] and _fits(flag, getattr(case.intervals, source)):
            continue
        if flag != getattr(unique, name):
            stated, true = map(json.dumps, (flag, getattr(unique, name)))
            yield f"unique.{name} is {stated}, but {_RECOMPUTED} {true}"
        elif source in wrong and not wrong[source]:
            yield f"intervals.{source} does not fit unique.{name}"


def _fits(unique: bool | None, ranges: Interval | list[Interval] | None) -> bool:
    """Whether a flag says what its intervals do. None, for undetermined, goes with wide ones."""
    return bool(unique) == (ranges is None or not np.ptp(ranges, axis=-1).any())


def _coef_ranges(case: Case, unique: bool | None, ranges: list[Interval] | None) -> Iterator[str]:
    points = [(value, value) for value in case.solution.coef]
    stated, true = np.array(case.intervals.coef or points), np.array(ranges or points)
    # Undetermined ranges are whole boxes, which need only contain the others.
    if case.unique.coef is None and unique is not None:
        true = np.column_stack([np.minimum(stated, true)[:, 0], np.maximum(stated, true)[:, 1]])
    elif case.unique.coef is not None and unique is None:
        true = stated.clip(true[:, :1], true[:, 1:])
    allowed = _COEF_RANGE_TOL * np.abs(true).max()
    yield from _compare("intervals.coef", stated, true, allowed, _RECOMPUTED)
