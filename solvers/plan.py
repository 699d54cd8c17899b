"""Which stages each method runs, and in what order."""

from collections.abc import Callable
from contextlib import suppress

from tubefit.solvers import last_digits, newton, pivoting, primal, smo, storing, textbook
from tubefit.solvers.point import Point
from tubefit.solvers.repeats import Merger
from tubefit.solvers.run import LimitReached, Outcome, Run

# Where rounding u may cost this many times the tolerance, the dual engines would only waste time.
_HOPELESS = 1e3
_STEPS_PER_OFFER = 10  # For the textbook method. A certificate takes about as long as a step.


def auto(run: Run) -> Outcome:
    """Come near the optimum's face by whichever engine suits the kernel, then solve it exactly."""
    if _with_repeats_merged(run) is Outcome.OPTIMAL:
        return Outcome.OPTIMAL
    if _is_beyond_the_dual(run) and _in_the_primal(run) is Outcome.OPTIMAL:
        return Outcome.OPTIMAL

    start = newton.Start(run)
    if pivoting.suits_alone(run):
        outcome = Outcome.UNFINISHED
    elif start.suits_kernel():
        outcome = newton.approach(start)
    else:
        storing.store_if_it_pays(run)
        outcome = smo.approach(run)
    return _finish(run, outcome)


def active_set(run: Run) -> Outcome:
    """`auto` without SMO: Newton's method changes many rows at once, and then pivots one by one."""
    storing.store_if_it_pays(run)
    return _finish(run, newton.approach(newton.Start(run)))


def _finish(run: Run, outcome: Outcome) -> Outcome:
    if outcome is Outcome.UNFINISHED and pivoting.suits(run):
        outcome = pivoting.finish(run)
    if outcome is Outcome.UNFINISHED:
        outcome = newton.finish(newton.Start(run))
    if outcome is Outcome.STALLED:
        outcome = last_digits.refine(run)
    if outcome is Outcome.STALLED and primal.applies(run.problem):
        outcome = _in_the_primal(run)
    return outcome


def smo_alone(run: Run) -> Outcome:
    storing.store_if_it_pays(run)
    return smo.solve(run)


def textbook_alone(run: Run) -> Outcome:
    if run.problem.n_samples > textbook.MAX_ROWS:
        raise ValueError(
            f'method="textbook" takes at most {textbook.MAX_ROWS:,} rows, as it moves one at a '
            f'time; use "active-set" for {run.problem.n_samples:,}'
        )
    for move in textbook.iterate(run.problem, run.point.coef):
        run.point.move_to(move.coef)
        run.record("textbook", move.reason, move.entering, move.leaving, move)
        run.spend(1)
        if run.iterations % _STEPS_PER_OFFER == 0 and run.offer():
            return Outcome.OPTIMAL
    return Outcome.OPTIMAL if run.certify() else Outcome.STALLED


def _with_repeats_merged(run: Run) -> Outcome:
    """If many rows repeat, solve the smaller problem, and certify its answer on the whole one."""
    is_small = run.problem.n_samples <= storing.FEW_ROWS
    if is_small or run.options.trace or (merger := Merger.of(run.problem)) is None:
        return Outcome.UNFINISHED
    point = Point(storing.at_the_start(merger.merged.gram, run.options.memory))
    point.move_to(merger.gather(run.point.coef))
    inner = run.part(merger.merged, point)
    with suppress(LimitReached):  # It is raised again below, once the point is carried back.
        auto(inner)
    inner.certify_closest()
    coef, w = merger.share_out(inner.best[0]), inner.best[1].w
    run.iterations = inner.iterations
    if run.certify_coef(coef, w) or run.best[1].meets(run.options.tol):
        return Outcome.OPTIMAL
    run.jump_to(coef)
    run.spend(0)
    return Outcome.UNFINISHED


def _is_beyond_the_dual(run: Run) -> bool:
    return primal.applies(run.problem) and primal.is_stiff(run.problem, _HOPELESS * run.options.tol)


def _in_the_primal(run: Run) -> Outcome:
    """Solve for w itself, and certify the pair (u, w)."""
    for coef, w in primal.candidates(run.problem, keep_going=run.count_step):
        run.record("primal", "Solve for w itself, as u cannot carry its digits.", coef=coef)
        if run.certify_coef(coef, w):
            return Outcome.OPTIMAL
        run.spend(0)
    return Outcome.STALLED


METHODS: dict[str, Callable[[Run], Outcome]] = {
    "auto": auto,
    "active-set": active_set,
    "smo": smo_alone,
    "textbook": textbook_alone,
}
