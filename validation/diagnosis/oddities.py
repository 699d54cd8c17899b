"""What a correct solver would not do at any stage, however early it was stopped."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from tubefit.validation.diagnosis.reading import Reading
from tubefit.validation.report import Diagnosis

# Methods that reach the constraints only in the limit, such as ADMM, get this near at once.
_INFEASIBLE = 0.05
# An SMO step moves two coefficients by the same amount, so a few equal ones mean nothing.
_PILE = 5
# Rows that are this much nearer to condition (17) than the worst one is have been solved for.
_SOLVED = 0.1
# No usual tolerance leaves a violation this large.
_GROSS = 0.02


def oddities(stated: Reading) -> list[str]:
    kinds = (_infeasible, _left_out, _partly_solved, _diagonal)
    return [finding for kind in kinds for finding in kind(stated)]


def _infeasible(stated: Reading) -> Iterator[str]:
    found = stated.conditions
    if found.infeasibility > min(_INFEASIBLE, 10 * max(found.kkt, 1e-3)):
        worst = max(found.violations, key=found.violations.__getitem__)
        yield f"it breaks the {worst} constraint by {found.infeasibility:.1%}"


def _pile(stated: Reading) -> NDArray[np.bool_]:
    """The free coefficients that have the commonest size, if they are many."""
    size = np.abs(stated.answer.coef)
    sizes, counts = np.unique(size[stated.free], return_counts=True)
    piled = size == sizes[counts.argmax()] if len(sizes) else stated.free
    # Rows that are alike get equal coefficients from some methods.
    distinct = len(np.unique(stated.certificate.residuals[piled]))
    return piled & bool(distinct >= _PILE and size[piled].max() > 0.01 * size.max())


def piled_up(stated: Reading) -> Iterator[str]:
    if len(piled := stated.answer.coef[_pile(stated)]):
        value = f"{'±' * bool(np.ptp(piled))}{piled.max():.7g}"
        yield f"{len(piled)} coefficients are at exactly {value}, which is not their bound"


def held_back(stated: Reading) -> Diagnosis | None:
    """A second bound inside the box, which coefficients that started beyond it need not obey."""
    coef, piled, found = stated.answer.coef, _pile(stated), stated.certificate
    if not piled.any() or not np.ptp(coef[piled]):
        return None
    box = float(coef[piled].max())
    pressing = np.sign(coef[piled]) * found.residuals[piled] > 0
    if pressing.mean() < 0.9 or not box < np.abs(coef).max() <= stated.problem.dual.bound.max():
        return None
    message = (
        f"{np.count_nonzero(piled)} coefficients are held at exactly ±{box:.7g}, though "
        f"C = {stated.problem.C:g} would let them grow: the solver's box is {box:.7g}, not C"
    )
    return Diagnosis("wrong-box", message, values={"box": box})


def _left_out(stated: Reading) -> Iterator[str]:
    """Solvers take the worst rows first, and do not finish all others while those wait at 0."""
    coef, found = stated.answer.coef, stated.with_answer(intercept=None).certificate
    found = min(found, stated.certificate, key=lambda c: c.violations[coef != 0].max(initial=0.0))
    wrong = found.violations > _SOLVED * found.violation
    if (
        not 0 < wrong.sum() < np.count_nonzero(coef) / 2
        or coef[wrong].any()
        or found.violation < _GROSS
    ):
        return
    distance = np.abs(found.residuals)
    outside = distance[(coef != 0) & (stated.problem.squared_loss | ~stated.free)]
    is_run = wrong.sum() > 1 and not coef[wrong.argmax() : len(wrong) - wrong[::-1].argmax()].any()
    if is_run or (len(outside) and distance[wrong].max() > np.median(outside)):
        rows = np.flatnonzero(wrong)
        named = ", ".join(map(str, rows[:8])) + f" and {len(rows) - 8} more" * (len(rows) > 8)
        yield f"every row is solved for but {named}, outside the tube with a coefficient of 0"


def _partly_solved(stated: Reading) -> Iterator[str]:
    """A step levels two free rows or all of them. Under squared loss, signs may then change."""
    if stated.problem.squared_loss:
        return
    steps, found = stated.steps, stated.certificate
    level = np.count_nonzero(steps * len(steps) < 1e-4 * stated.spread)
    if stated.answer.intercept is not None:  # Then the solver takes those rows to be on the edge.
        level = min(level, np.count_nonzero(found.violations[stated.free] < 1e-4 * found.violation))
    if level >= 2 and steps.max() > _SOLVED * stated.spread and found.violation > _GROSS:
        yield (
            f"{level + 1} or more free rows are exactly on the tube's edge, while others are "
            f"{steps.max():.2g} or more from it"
        )


def _diagonal(stated: Reading) -> Iterator[str]:
    """Jitter on K's diagonal, or another loss, moves a free row off its edge by its coefficient."""
    problem, coef = stated.problem, stated.answer.coef
    terms = np.column_stack([coef, np.sign(coef), np.ones(len(coef))])[stated.free]
    terms = terms[:, [True, problem.nu is not None, problem.has_intercept]]
    if len(terms) < terms.shape[1] + 3 or not np.isfinite(stated.misfit):
        return
    off = stated.edges[stated.free]
    factors = np.linalg.lstsq(terms, off)[0]
    if np.std(off - terms @ factors) < 0.05 * abs(factors[0]) * np.std(terms[:, 0]):
        yield f"the free rows are off their edges as if {factors[0]:.3g} were added to K's diagonal"
