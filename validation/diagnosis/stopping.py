"""Signs that a solver was at work on the stated problem, and had not finished.

Failing to fit anything else is no such sign: the solution of a problem that nobody thought of fails
condition (17) just as an unfinished answer does. The thresholds are those that best told the two
apart in benchmarks/diagnosis.py.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from tubefit.problems.arrays import Floats
from tubefit.validation.diagnosis.reading import Reading
from tubefit.validation.report import Diagnosis

USUAL_TOLERANCE = 3e-3
"""The KKT residual that solvers leave by default. LIBSVM's 1e-3 is in the target's own units."""

# A coincidence counts as a sign if its chance is below this.
_CHANCE = 1e-3
# The least cosine between the coefficients and the way that they have yet to go: near the start,
# late in a gradient method, and where K is flat.
_ALONG, _LEANING, _PARALLEL = 0.5, 0.2, 0.9
# The least rank correlation of coefficients with residuals inside the box. Under squared loss any
# fit has much of it.
_IN_ORDER, _IN_ORDER_IF_SQUARED = 0.8, 0.97
# An active set's wrong rows are on the other edge, but for a few that have yet to enter.
_MOST = 0.5
# Free rows are crowded if this share of their K's eigenvalues is below that share of the mean.
# Merely small ones will not do: a Laplacian kernel's solution is crowded for a Gaussian's.
_CROWDED, _FLAT = 0.5, 1e-9
_MOST_FACTORISED = 500  # Rows. Their eigenvalues take a few hundredths of a second.


def stopped_early(sign: str) -> Diagnosis:
    return Diagnosis("stopped-early", f"{sign}. Tighten the tolerance or allow more iterations")


def signs(stated: Reading, *rounded: Reading) -> Iterator[str]:
    """The strongest come first. `rounded` is the reading with K as LIBSVM keeps it."""
    yield from _fresh_intercept(stated, [stated.with_answer(intercept=None).certificate.intercept])
    yield from between_pivots(stated)
    yield from _nearly_there(stated)
    yield from _interior(stated)
    # The other signs are those of a method that starts from 0 and only improves on it.
    if stated.problem.dual.objective(stated.answer.coef, stated.fitted) > 0:
        return
    for reading in (stated, *rounded):
        yield from _fresh_intercept(reading, _smo_intercepts(reading))
        yield from _line_search(reading)
    for test in (_barely_begun, _unspent, _flat_remainder, _crowded):
        yield from test(stated)


def _fresh_intercept(reading: Reading, by_rule: Iterable[float]) -> Iterator[str]:
    """A solver takes its intercept from its own residuals, so that shows whether they are these."""
    given, near = reading.answer.intercept, _CHANCE / 10 * reading.spread
    if (
        given is not None
        and reading.problem.has_intercept
        and any(abs(b - given) < near for b in by_rule)
    ):
        yield "its intercept was worked out from the right residuals, before they had settled"


def _smo_intercepts(reading: Reading) -> Iterator[float]:
    """The mean over the free rows, as in LIBSVM; and the middle of the worst pair."""
    dual, coef = reading.problem.dual, reading.answer.coef
    if all(map(len, reading.sides)):
        yield float(np.mean([side.mean() for side in reading.sides]))
    if dual.budget is None:
        rising = reading.edges - dual.epsilon * (coef == 0)
        falling = reading.edges + dual.epsilon * (coef == 0)
        highest = rising.max(where=coef < dual.bound, initial=-np.inf)
        yield float(highest + falling.min(where=coef > -dual.bound, initial=np.inf)) / 2


def _line_search(reading: Reading) -> Iterator[str]:
    """SMO's last step levels its pair of rows; one of an active set levels all that are free."""
    problem, steps, found = reading.problem, reading.steps, reading.certificate
    # The solver's own intercept is on a pair's level only if it took those rows to be finished.
    is_finished = np.count_nonzero(found.violations[reading.free] < 1e-6 * found.violation) >= 2
    if is_finished and problem.has_intercept and reading.answer.intercept is not None:
        return
    nearest = steps.min(initial=np.inf) * max(len(steps), 1) ** 2
    if problem.nu is None and not problem.has_intercept:  # A step may also put one row on its edge.
        off = np.abs(reading.edges[reading.free])
        nearest = min(nearest, off.min(initial=np.inf) * max(len(off), 1))
    if nearest < _CHANCE * reading.spread:
        yield "the solver's last step is exact for this kernel and these targets, but more are due"


def between_pivots(reading: Reading) -> Iterator[str]:
    """An active set puts each row on one edge, and only then drops those whose sign turned."""
    coef, found = reading.answer.coef, reading.certificate
    errors = found.residuals - reading.problem.dual.ridge * coef
    turned = np.abs(errors + found.epsilon * np.sign(coef)) < 0.1 * found.epsilon
    count = np.count_nonzero(turned & reading.free & reading.wrong)
    if count >= max(2, _MOST * np.count_nonzero(reading.wrong)):
        yield f"{count} rows are on the edge opposite to their sign, as between active-set steps"


def _nearly_there(reading: Reading) -> Iterator[str]:
    left = max(reading.conditions.kkt, reading.conditions.infeasibility)
    # Methods that set no coefficient to exactly 0, such as ADMM, usually stop further off.
    if left <= USUAL_TOLERANCE * (10 if reading.is_unsettled else 1):
        yield f"every condition holds to {left:.0e}, as a solver's tolerance would leave it"


def _interior(reading: Reading) -> Iterator[str]:
    """Interior-point and splitting methods bring coefficients to their bounds only in the limit."""
    dual, counted = reading.problem.dual, reading.problem.cost > 0
    if not reading.free[counted].all() or (dual.squared and not dual.epsilon):
        return
    pairs = np.array([reading.answer.coef, reading.certificate.residuals])[:, counted]
    order = (
        _cosine(*(pairs.argsort().argsort() - (counted.sum() - 1) / 2)) if counted.sum() > 2 else 0
    )
    if order > (_IN_ORDER_IF_SQUARED if dual.squared else _IN_ORDER):
        yield "its coefficients rise with their residuals, but have yet to reach their bounds"


def _barely_begun(reading: Reading) -> Iterator[str]:
    """At first the coefficients only grow."""
    dual, coef, slope = reading.problem.dual, reading.answer.coef, _descent(reading)
    if not coef.any():
        yield "every coefficient is still 0, unless the solver's tube was wide enough to hold all"
    waiting, support = np.count_nonzero(slope[coef == 0]), np.count_nonzero(coef)
    # The dual falls at the rate `gain` along the coefficients, and curves by `curvature`.
    curvature = float(coef @ (reading.fitted + dual.ridge * coef))
    gain = float(coef @ dual.target - reading.certificate.epsilon * np.abs(coef).sum()) - curvature
    if gain > 0 and waiting > 2 * support and not reading.free.any():
        yield f"only {support} coefficients have left 0, and {waiting} more have yet to"
    is_short = gain > curvature and np.abs(coef).max() < dual.bound.max()
    if is_short and not dual.has_intercept and _cosine(slope, coef) > _ALONG:
        yield "its coefficients point the right way, but have under half the size that is best"


def _unspent(reading: Reading) -> Iterator[str]:
    """Whatever the kernel and targets, a nu model with rows inside its tube spends its budget."""
    dual, coef = reading.problem.dual, reading.answer.coef
    spent = np.abs(coef).sum() / dual.budget if dual.budget else 1.0
    if spent < 0.95 and (coef[dual.cost > 0] == 0).mean() > 0.1:
        yield f"it has spent only {spent:.0%} of its budget C N nu"


def _flat_remainder(reading: Reading) -> Iterator[str]:
    """Gradient methods are quick along K's large eigenvalues, and leave the error in the rest."""
    gram, slope = reading.problem.gram, _descent(reading)
    rows = np.flatnonzero(slope)
    if reading.problem.has_intercept:  # Its constraint rules those methods out.
        return
    if len(rows) < 10 or not _cosine(slope, reading.answer.coef) > _LEANING:
        return
    # Along a random direction, K's curvature would be that of its diagonal.
    if slope @ gram.dot(rows, slope[rows]) < np.square(slope * gram.norms).sum():
        yield "the error that is left lies where K is flattest, as a gradient method leaves it"


def _crowded(reading: Reading) -> Iterator[str]:
    """Far more rows are free than K's rank can hold on the edge, so K is flat in many directions.

    Along those the slope never changes, and a gradient method's coefficients are a multiple of it.
    A richer kernel frees many rows too, but leaves an error that merely leans their way.
    """
    rows = np.flatnonzero(reading.free)[:_MOST_FACTORISED]
    if len(rows) < 10:
        return
    values, directions = np.linalg.eigh(reading.problem.gram.block(rows, rows))
    flat = directions[:, values <= _FLAT * values.mean()]
    if flat.shape[1] <= _CROWDED * len(rows):
        return
    coef, slope = reading.answer.coef, _descent(reading)
    if _cosine(slope[rows] @ flat, coef[rows] @ flat) > _PARALLEL:
        yield "where K is flat, its coefficients point the right way but have further to go"
    # A quasi-Newton method gets their overall size right first. Under squared loss all are free.
    if abs(_cosine(slope, coef)) < _LEANING and not reading.problem.squared_loss:
        yield f"{reading.free.sum()} coefficients are still free, far more than K's rank allows"


def _descent(reading: Reading) -> Floats:
    """Each row's violation, with the sign of the change that would lessen it."""
    dual, coef, found = reading.problem.dual, reading.answer.coef, reading.certificate
    wanted = dual.ridge * coef + found.epsilon * np.sign(coef)
    return found.violations * np.sign(found.residuals - wanted)


def _cosine(first: Floats, second: Floats) -> float:
    return float(first @ second / (np.linalg.norm(first) * np.linalg.norm(second)))
