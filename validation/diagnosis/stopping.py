"""Signs that a solver was at work on the stated problem, and had not finished.

Failing to fit anything else is no such sign: the solution of a problem that nobody thought of fails
condition (17) just as an unfinished answer does.
"""

from collections.abc import Iterator

import numpy as np

from tubefit.problems.arrays import Floats
from tubefit.validation.diagnosis.reading import Reading
from tubefit.validation.report import Diagnosis

USUAL_TOLERANCE = 3e-3
"""The KKT residual that solvers leave by default. LIBSVM's 1e-3 is in the target's own units."""

# A coincidence counts as a sign if its chance is below this.
_CHANCE = 1e-3
_ALONG = 0.5


def stopped_early(sign: str) -> Diagnosis:
    return Diagnosis("stopped-early", f"{sign}. Tighten the tolerance or allow more iterations")


def evidence(stated: Reading, *rounded: Reading) -> str | None:
    """The first sign there is. `rounded` is the reading with K as LIBSVM keeps it."""
    for reading in (stated, *rounded):
        for test in (_intercept_rule, _line_search):
            if sign := next(test(reading), None):
                return sign
    tests = (_nearly_there, _barely_begun, _unspent, _interior, _flat_remainder)
    return next((sign for test in tests for sign in test(stated)), None)


def _line_search(reading: Reading) -> Iterator[str]:
    """SMO's last step levels its pair of rows; one of an active set levels all that are free."""
    problem, steps = reading.problem, reading.steps
    nearest = steps.min(initial=np.inf) * max(len(steps), 1) ** 2
    if problem.nu is None and not problem.has_intercept:  # A step may also put one row on its edge.
        off = np.abs(reading.edges[reading.free])
        nearest = min(nearest, off.min(initial=np.inf) * max(len(off), 1))
    if nearest < _CHANCE * reading.spread:
        yield "the solver's last step is exact for this kernel and these targets, but more are due"


def _intercept_rule(reading: Reading) -> Iterator[str]:
    """A solver takes its intercept from its own residuals, so that shows whether they are these."""
    problem, given = reading.problem, reading.answer.intercept
    if given is None or not problem.has_intercept:
        return
    sides, dual, coef = reading.sides, problem.dual, reading.answer.coef
    rules = [reading.with_answer(intercept=None).certificate.intercept]
    if all(map(len, sides)):
        rules.append(float(np.mean([side.mean() for side in sides])))
    if problem.nu is None:  # The middle of the worst pair, as LIBSVM takes it with no free row.
        rising = reading.edges - dual.epsilon * (coef == 0)
        falling = reading.edges + dual.epsilon * (coef == 0)
        highest = rising.max(where=coef < dual.bound, initial=-np.inf)
        rules.append((highest + falling.min(where=coef > -dual.bound, initial=np.inf)) / 2)
    if min(abs(rule - given) for rule in rules) < _CHANCE / 10 * reading.spread:
        yield "its intercept was worked out from the right residuals, before they had settled"


def _nearly_there(reading: Reading) -> Iterator[str]:
    left = max(reading.conditions.kkt, reading.conditions.infeasibility)
    # A method that sets no coefficient to exactly 0 is not of the kind that ends exactly.
    unsettled = reading.answer.coef.all() and not reading.problem.squared_loss
    if left <= USUAL_TOLERANCE * (10 if unsettled else 1):
        yield f"every condition holds to {left:.0e}, as a solver's tolerance would leave it"


def _barely_begun(reading: Reading) -> Iterator[str]:
    """A dual method starts from 0, and at first its coefficients only grow."""
    dual, coef, found = reading.problem.dual, reading.answer.coef, reading.certificate
    if not coef.any():
        yield "every coefficient is still 0, unless the solver's tube was wide enough to hold all"
    slope = _descent(reading)
    waiting, support = np.count_nonzero(slope[coef == 0]), np.count_nonzero(coef)
    # The dual falls at the rate `gain` along the coefficients, and curves by `curvature`.
    curvature = float(coef @ (reading.fitted + dual.ridge * coef))
    gain = float(coef @ dual.target - found.epsilon * np.abs(coef).sum()) - curvature
    if gain > 0 and waiting > 2 * support and not reading.free.any():
        yield f"only {support} coefficients have left 0, and {waiting} more have yet to"
    if gain > curvature and np.abs(coef).max() < dual.bound.max() and _cosine(slope, coef) > _ALONG:
        yield "its coefficients point the right way, but have under half the size that is best"


def _descent(reading: Reading) -> Floats:
    """Each row's violation, with the sign of the change that would lessen it."""
    dual, coef, found = reading.problem.dual, reading.answer.coef, reading.certificate
    wanted = dual.ridge * coef + found.epsilon * np.sign(coef)
    return found.violations * np.sign(found.residuals - wanted)


def _cosine(first: Floats, second: Floats) -> float:
    return float(first @ second / (np.linalg.norm(first) * np.linalg.norm(second)))


def _unspent(reading: Reading) -> Iterator[str]:
    """Whatever the kernel and targets, a nu model with a row inside its tube spends its budget."""
    dual, coef = reading.problem.dual, reading.answer.coef
    spent = np.abs(coef).sum() / dual.budget if dual.budget else 1.0
    if spent < 0.95 and (coef[dual.cost > 0] == 0).mean() > 0.1:
        yield f"it has spent only {spent:.0%} of its budget C N nu"


def _interior(reading: Reading) -> Iterator[str]:
    """Interior-point and splitting methods bring coefficients to their bounds only in the limit."""
    dual, coef, found = reading.problem.dual, reading.answer.coef, reading.certificate
    counted = dual.cost > 0
    if not reading.free[counted].mean() > 0.9 or (dual.squared and not dual.epsilon):
        return
    order = np.corrcoef(
        coef[counted].argsort().argsort(), found.residuals[counted].argsort().argsort()
    )
    if order[0, 1] > (0.9 if dual.squared else 0.7):
        yield "its coefficients rise with their residuals, but have yet to reach their bounds"


def _flat_remainder(reading: Reading) -> Iterator[str]:
    """Gradient methods are quick along K's large eigenvalues, and leave the error in the rest."""
    problem, slope = reading.problem, _descent(reading)
    rows = np.flatnonzero(slope)
    if len(rows) < 10 or not _cosine(slope, reading.answer.coef) > 0.2:
        return
    curvature = slope @ problem.gram.dot(rows, slope[rows])
    if curvature < 1.0 * np.square(slope * problem.gram.norms).sum():
        yield "the error that is left lies where K is flattest, as a gradient method leaves it"
