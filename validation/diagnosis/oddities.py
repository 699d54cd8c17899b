"""What a correct solver would not do at any stage, however early it was stopped."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from tubefit.validation.diagnosis.reading import Reading
from tubefit.validation.diagnosis.stopping import USUAL_TOLERANCE
from tubefit.validation.report import Diagnosis

# Methods that reach the constraints only in the limit, such as ADMM, get this near at once.
_INFEASIBLE = 0.05
# An SMO step moves two coefficients by the same amount, so a few equal ones mean nothing.
_PILE = 5
# The free rows have been solved for if their median is this much nearer to (17) than the worst row.
_SETTLED = 0.03
# More free rows than a few steps of SMO could leave level.
_FACE = 6
# No usual tolerance leaves a violation this large.
_GROSS = 0.02


def oddities(stated: Reading) -> list[str]:
    kinds = (_infeasible, _solved_but_for_some, _partly_solved, _diagonal, _other_targets)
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


def _solved_but_for_some(stated: Reading) -> Iterator[str]:
    """Solvers take the worst rows first, and do not finish all others while a few are far off.

    That is what other data in those rows leaves, or a solver that has lost sight of them.
    """
    coef, found = stated.answer.coef, stated.certificate
    wrong = np.flatnonzero(stated.wrong)
    free = found.violations[stated.free]
    is_settled = not len(free) or np.median(free) < _SETTLED * found.violation
    # However many they are, rows at 0 are not left alone until a whole face has been solved.
    is_skipped = len(free) >= _FACE and not coef[wrong].any()
    is_few = len(wrong) < np.count_nonzero(coef) / 2
    if found.violation > _GROSS and is_settled and (is_few or is_skipped):
        named = ", ".join(map(str, wrong[:8])) + f" and {len(wrong) - 8} more" * (len(wrong) > 8)
        untouched = ", whose coefficients are 0" * (not coef[wrong].any())
        yield f"every row is solved for but {named}{untouched}"


def _partly_solved(stated: Reading) -> Iterator[str]:
    """A step of SMO levels two free rows, and only convergence levels more.

    An active set does so at every step, but its answer cannot be told from a converged one.
    """
    steps, found = stated.steps, stated.certificate
    level = np.count_nonzero(steps * len(steps) < 1e-4 * stated.spread)
    if stated.answer.intercept is not None:  # Then the solver takes those rows to be on the edge.
        level = min(level, np.count_nonzero(found.violations[stated.free] < 1e-4 * found.violation))
    if level >= 2 and not stated.is_unsettled and found.violation > USUAL_TOLERANCE:
        yield (
            f"{level + 1} or more free rows are exactly on the tube's edge, while other rows are "
            f"up to {stated.spread:.2g} from where they should be"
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


def _other_targets(stated: Reading) -> Iterator[str]:
    """A free row shows the target that it was fitted to, which a transform of y keeps in order."""
    y, off = stated.problem.y[stated.free], stated.edges[stated.free]
    if len(y) < 2 * _FACE or stated.problem.nu is not None or stated.misfit < _GROSS:
        return
    implied = (y - off)[np.argsort(y)]
    # Errors that are less than the steps between the targets could not put them out of order.
    if np.std(off) > np.ptp(y) / len(y) and -np.diff(implied).min() < np.std(off) / 10:
        yield "the free rows are fitted to some rising function of y, not to y itself"
