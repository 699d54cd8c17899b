"""Readings of a failed answer that need no other kernel matrix. Each undoes one mistake."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from tubefit.problems.arrays import Floats
from tubefit.problems.offsets import best_offsets
from tubefit.validation.diagnosis import suspects
from tubefit.validation.diagnosis.reading import Reading
from tubefit.validation.diagnosis.suspects import Suspect
from tubefit.validation.kkt import admissible

_NO_PART = 1e-3  # An answer that fits this well even with K = 0 owes nothing to the kernel.


def neighbours(stated: Reading) -> Iterator[Reading]:
    """The more specific readings come first."""
    problem = stated.problem
    swaps = (found for found in suspects.swapped(problem) if "gamma" not in found.values)
    if not stated.answer.coef.any():
        yield from (*_offsets(stated), *_under(stated, swaps))
        return
    yield from _flipped(stated)
    yield from _offsets(stated)
    yield from _other_intercept(stated)
    yield from _under(stated, suspects.ignored_weights(problem))
    yield from _under(stated, swaps)
    yield from _under(stated, suspects.scaled(problem, inputs=False))
    for family in (_kernel_scale, _other_C, _epsilon_sign, _other_tube, _other_box):
        yield from family(stated)


def _under(stated: Reading, found: Iterable[Suspect]) -> Iterator[Reading]:
    for suspect in found:
        yield from stated.under(suspect)


def _flipped(stated: Reading) -> Iterator[Reading]:
    answer = stated.answer
    flipped = replace(stated, fitted=-stated.fitted).with_answer(coef=-answer.coef)
    # The intercept may be right, flipped too, or computed from the flipped coefficients.
    for intercept in (answer.intercept, None):
        yield flipped.with_answer(intercept=intercept).named(
            "flipped-sign",
            "the coefficients have the wrong sign. They must be alpha* - alpha, positive where y "
            "is above the tube; equation (11) of the nu-ELR paper prints alpha - alpha*",
        )


def _offsets(stated: Reading) -> Iterator[Reading]:
    """The coefficients are right, and something that came with them is not."""
    answer = stated.answer
    if answer.intercept is not None:
        mended = stated.with_answer(intercept=None)
        best = mended.certificate.intercept
        right = f"the coefficients are right, but the intercept should be {best:.7g}"
        if not stated.problem.has_intercept:
            yield mended.named("unwanted-intercept", f"{right}: this model has none")
        elif answer.intercept == 0:
            yield mended.named("missing-intercept", f"{right}, not 0", intercept=best)
        else:
            # A solver that stops early leaves a small error in the intercept as well.
            mirrored = abs(answer.intercept + best) <= 0.01 * abs(best)
            yield (mended if mirrored else stated.with_answer(intercept=-answer.intercept)).named(
                "intercept-sign",
                "the intercept has the wrong sign; LIBSVM's rho, for one, is minus the intercept",
                intercept=-answer.intercept,
            )
            yield mended.named("wrong-intercept", right, intercept=best)
    if answer.epsilon is not None:
        mended = stated.with_answer(epsilon=None)
        best = mended.certificate.epsilon
        right = f"the coefficients are right, but epsilon should be {best:.7g}"
        yield mended.named("wrong-epsilon", right, epsilon=best)
    if answer.overlap is not None:
        yield stated.with_answer(overlap=None).named(
            "wrong-split",
            "alpha* - alpha is right, but alpha and alpha* themselves are not: both must be "
            "non-negative, and in each row one must be 0 unless epsilon is",
        )


def _other_intercept(stated: Reading) -> Iterator[Reading]:
    (other,) = stated.with_answer(intercept=None).under(suspects.other_intercept(stated.problem))
    # One step of a gradient method from 0 makes the coefficients a multiple of y, and b almost 0.
    if stated.problem.has_intercept and replace(other, fitted=0 * other.fitted).misfit < _NO_PART:
        doubt = "At so small a C, though, a solver that stopped after one step gives the same"
        other = replace(other, message=f"{other.message}. {doubt}")
    yield other
    if stated.problem.has_intercept:
        yield replace(other, fitted=stated.fitted + stated.answer.coef.sum()).named(
            "penalised-intercept", suspects.PENALISED
        )


def _kernel_scale(stated: Reading) -> Iterator[Reading]:
    if nodes := getattr(stated.problem.kernel, "n_hidden", 0):
        yield replace(stated, fitted=stated.fitted / nodes).named(
            "kernel-scale", f"it was computed with K = H H' / {nodes}; here K is H H' undivided"
        )


def _box_factor(stated: Reading) -> float:
    """The least multiple of the stated box that holds the coefficients."""
    cost = stated.problem.dual.cost
    return float((np.abs(stated.answer.coef[cost > 0]) / cost[cost > 0]).max())


def _other_C(stated: Reading) -> Iterator[Reading]:
    problem, coef, dual = stated.problem, stated.answer.coef, stated.problem.dual
    if dual.squared:
        slope = _slope(stated, dual.ridge * coef, known=dual.epsilon * np.sign(coef))
        factors = [1 / slope] if slope > 0 else []
    else:
        factors = [float(np.abs(coef).sum()) / dual.budget] if dual.budget else []
        factors.append(_box_factor(stated))

    def at(factor: float) -> Iterator[Reading]:
        return _under(stated, suspects.other_value(problem, "C", problem.C * factor))

    for factor in factors:
        for reading in at(factor):
            if not dual.squared and any(r.misfit <= 2 * reading.misfit for r in at(2 * factor)):
                message = f"{reading.message}, or for any larger C: no bound holds it back"
                reading = replace(reading, message=message)
            yield reading


def _epsilon_sign(stated: Reading) -> Iterator[Reading]:
    """If one edge of the tube is put on the other, the tube has no width and is off centre."""
    problem, epsilon = stated.problem, stated.problem.dual.epsilon
    # Unless an intercept shows the shift, this is no more than an epsilon of 0.
    if not epsilon or (problem.has_intercept and stated.answer.intercept is None):
        return
    for side, shift in (("alpha", -epsilon), ("alpha*", epsilon)):
        message = f"it solves the problem in which epsilon has the wrong sign for {side}"
        for other in suspects.changed(problem, epsilon=0, y=problem.y + shift):
            yield from stated.under(Suspect(other, "epsilon-sign", message))


def _other_tube(stated: Reading) -> Iterator[Reading]:
    problem = stated.problem
    if problem.nu is None:
        return _under(stated, suspects.other_value(problem, "epsilon", implied_epsilon(stated)))
    nu = min(float(np.abs(stated.answer.coef).sum()) / problem.dual.total_cost, 1.0)
    return _under(stated, suspects.other_value(problem, "nu", nu))


def _other_box(stated: Reading) -> Iterator[Reading]:
    """A nu model has C in its box and in its budget, and may have it right in the second alone."""
    problem, factor = stated.problem, _box_factor(stated)
    if problem.nu is None or not factor:
        return
    box = problem.C * factor
    message = f"it keeps the coefficients within {box:.6g}, not C = {problem.C:g}"
    for other in suspects.changed(problem, C=box, nu=min(problem.nu / factor, 1.0)):
        message += ", though their budget C N nu is as stated"
        yield from stated.under(Suspect(other, "wrong-box", message, {"box": box}))


def implied_epsilon(reading: Reading) -> float:
    """The tube width that suits the coefficients best, whatever the problem states."""
    dual, answer = reading.problem.dual, reading.answer
    if dual.squared:
        return max(_slope(reading, np.sign(answer.coef), known=dual.ridge * answer.coef), 0.0)
    # They also solve the nu model whose budget is their own total, and that finds its epsilon.
    intercept = admissible(reading.problem, answer)[0]
    offset = None if intercept is None else intercept - dual.shift
    budgeted = replace(dual, budget=float(np.abs(answer.coef).sum()))
    return best_offsets(budgeted, dual.target - reading.fitted, offset)[1]


def _slope(reading: Reading, term: Floats, known: Floats) -> float:
    """The best m in the least-squares family's y - K u = b + known + m term, on the support."""
    dual, weight = reading.problem.dual, np.abs(reading.answer.coef)
    errors = dual.target - reading.fitted - known
    if dual.has_intercept:
        term = term - np.average(term, weights=weight)
    size = float(weight @ np.square(term))
    return float(weight @ (term * errors)) / size if size > 0 else 0.0
