"""What is left to try when rounding keeps the active set from a certificate."""

from typing import NoReturn

import numpy as np

from tubefit.problems.arrays import EPS, Floats
from tubefit.problems.certificate import certificate_from, certify
from tubefit.solvers.descent import Descent
from tubefit.solvers.polish import polish
from tubefit.solvers.run import Run, Stop

_MAX_THOROUGH_ROWS = 2000  # Passes in long doubles are slow, so larger problems get few of them.
_MAX_CHEAP_FACE = 500
_FAR = 0.1  # With such a gap, a point may be on a face quite unlike the optimum's.


def seek_last_digits(run: Run) -> NoReturn:
    """Ends at a certificate, at a limit, or where no more progress can be made."""
    run.offer(careful=True)
    thorough = run.problem.n_samples <= _MAX_THOROUGH_ROWS
    polish(run, run.best[0], thorough)
    (coef, found), settled = run.best, True
    cheap = thorough and len(run.problem.dual.free_rows(coef)) <= _MAX_CHEAP_FACE
    far = found.gap > _FAR and not run.problem.dual.squared
    if found.gap > run.tol and (cheap or far or not _rounding_explains_gap(run, coef)):
        descent = Descent(run.problem, coef, extended=thorough)
        settled = descent.solve(lambda: _count_step(run, descent))
        run.point.move_to(coef := descent.coef.astype(np.float64))
        run.offer(careful=True)
        polish(run, descent.coef, thorough)
    _prefer_a_constant(run)
    raise Stop("precision" if settled and _rounding_explains_gap(run, coef) else "stalled")


def _count_step(run: Run, descent: Descent) -> bool:
    reason = f"Rounding misleads the pivots, so move one row at a time; {len(descent.free)} free."
    run.record("active-set", reason, coef=descent.coef.astype(np.float64))
    run.spend(1)
    return True


def _prefer_a_constant(run: Run) -> None:
    """Beyond all precision, u = 0 can have both the lower gap and the lower objective."""
    found, zero = run.best[1], np.zeros(run.problem.n_samples)
    if found.gap > 1 and certify(run.problem, zero).upper < found.upper:
        run.point.move_to(zero)
        run.offer(careful=True)


def _rounding_explains_gap(run: Run, coef: Floats) -> bool:
    """Whether rounding `coef` could well give it a gap as wide as the best point's."""
    found, point = run.best[1], run.point
    point.move_to(coef)
    point.remeasure()
    rounding = point.granularity + EPS * (abs(found.intercept) + run.spread)
    blurred = certificate_from(run.problem, coef, point.fitted, 4 * rounding)
    return blurred.gap >= 1.5 * found.least_gap
