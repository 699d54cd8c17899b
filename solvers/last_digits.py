"""What is left to try when rounding keeps the block active set from a certificate."""

from typing import NoReturn

from tubefit.problems.arrays import EPS
from tubefit.problems.certificate import certificate_from
from tubefit.solvers.polish import polish
from tubefit.solvers.run import Run, Stop
from tubefit.solvers.textbook import MAX_ROWS, Textbook

_MAX_SINGLE_STEP_FACE = 500


def seek_last_digits(run: Run) -> NoReturn:
    """Ends at a certificate, at a limit, or where no more progress can be made."""
    run.offer(careful=True)
    # Passes in long doubles are slow, so large problems get few of them.
    thorough = run.problem.n_samples <= MAX_ROWS
    polish(run, thorough)
    coef = run.best[0]
    small_face = len(run.problem.dual.free_rows(coef)) <= _MAX_SINGLE_STEP_FACE
    if small_face and (thorough or not _rounding_explains_gap(run)):
        # Where rounding misleads block pivots, single steps still descend.
        run.point.move_to(coef)
        Textbook(run).solve(max_steps=2000)
        run.offer(careful=True)
        polish(run, thorough)
    raise Stop("precision" if _rounding_explains_gap(run) else "stalled")


def _rounding_explains_gap(run: Run) -> bool:
    """Whether rounding the best point to doubles could add half as much again to its gap."""
    (coef, found), point = run.best, run.point
    point.move_to(coef)
    point.remeasure()
    rounding = point.granularity + EPS * (abs(found.intercept) + run.spread)
    blurred = certificate_from(run.problem, coef, point.fitted, 4 * rounding)
    return blurred.gap >= 1.5 * found.least_gap
