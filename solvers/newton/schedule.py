"""Lowers the damping: until pivots can take over, or to the end."""

import numpy as np

from tubefit.solvers.newton.start import Start
from tubefit.solvers.newton.steps import Newton
from tubefit.solvers.run import Outcome, Run
from tubefit.solvers.working_set import most_free_rows

# Pivots are quicker once only so many rows, plus this share of the free ones, have yet to change;
# or once this many steps, plus one for so many free rows, have been poor.
_FEW_UNSETTLED, _UNSETTLED_PER_FREE_ROW = 120, 0.1
_POOR_STEPS, _FREE_ROWS_PER_POOR_STEP = 6, 30
# A tableau costs four factorisations. So a face of this many rows stays with Newton's method if it
# is already right, or if conjugate gradients solve it.
_LARGE_FACE = 800
_DISTURBED_ROWS = 32  # A repair that takes more rows off their bounds is a poor start for pivots.

_MOST_IDLE_STEPS = 200  # At one damping.
_MOST_STEPS = 5000  # Damping that falls and is raised again must not go on for ever.
_MOST_FAILURES = 4  # Certificates in a row that gain nothing, with no damping left to shed.
_STEPS_TO_FEASIBILITY = 20  # At one damping, once its bias no longer matters.


def approach(start: Start) -> Outcome:
    """Step while that beats single pivots, which may be to the end."""
    run, dual = start.run, start.dual
    if _constant_fits(run):
        return Outcome.OPTIMAL
    newton, poor = start.begin(), 0
    for _ in range(0 if dual.squared else _MOST_IDLE_STEPS):
        is_good = newton.step()
        poor, n_free = poor + (not is_good), len(newton.free)
        is_near = newton.unsettled <= _FEW_UNSETTLED + _UNSETTLED_PER_FREE_ROW * n_free
        if (n_free > _LARGE_FACE and newton.is_solved) or (not is_near and newton.is_unbiased):
            break
        is_cheap = n_free > _LARGE_FACE and newton.faces.has_iterated
        if (is_near and not is_cheap) or poor > _POOR_STEPS + n_free / _FREE_ROWS_PER_POOR_STEP:
            if n_free > most_free_rows(run.options.memory):
                break
            coef = dual.repair(run.point.coef)
            if len(dual.free_rows(coef)) <= n_free + _DISTURBED_ROWS:
                run.point.move_to(coef)
                # The repair disturbs the residuals, so the model's choose the first rows.
                run.choose_working_set(newton.offsets, guide=dual.target - newton.model_fitted)
                return Outcome.UNFINISHED
        if is_good:
            newton.lower_damping()
    return _converge(run, newton)


def finish(start: Start) -> Outcome:
    """Step to the end."""
    if not start.dual.squared:  # Otherwise the first step takes a fresh product anyway.
        start.run.sharpen()
    return Outcome.OPTIMAL if _constant_fits(start.run) else _converge(start.run, start.begin())


def _constant_fits(run: Run) -> bool:
    dual = run.problem.dual
    return dual.spread <= 2 * dual.epsilon and run.point.is_zero and run.offer()


def _converge(run: Run, newton: Newton) -> Outcome:
    squared, shortfall = newton.dual.squared, np.inf
    failures = idle = 0
    for _ in range(_MOST_STEPS):
        idle += 1
        if not newton.step() and idle < _MOST_IDLE_STEPS:
            continue
        is_unbiased = newton.is_unbiased
        if is_unbiased and not (newton.is_solved or squared) and idle < _STEPS_TO_FEASIBILITY:
            continue
        is_undamped = newton.damping <= newton.least_damping or newton.bias == 0
        is_exhausted = is_undamped or idle == _MOST_IDLE_STEPS
        if is_exhausted or (newton.is_solved and (is_unbiased or newton.is_stiff)):
            if run.certify() if failures or squared else run.offer():
                return Outcome.OPTIMAL
            # While rows still change status under squared loss, any gain is progress.
            needed = 1.0 if squared and not newton.is_solved else 0.5
            failures += is_exhausted and not run.shortfall < needed * shortfall
            if failures == _MOST_FAILURES:
                break
            shortfall, newton.negligible = min(shortfall, run.shortfall), 0.0
        newton.lower_damping()
        idle = 0
    return Outcome.STALLED
