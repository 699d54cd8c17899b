"""The two methods that end in the block active set, and when "auto" leaves SMO for it."""

import math

from tubefit.problems.gram import FeatureGram
from tubefit.solvers.active_set import ActiveSet
from tubefit.solvers.cache import WholeGram, can_store
from tubefit.solvers.finish import finish
from tubefit.solvers.point import Point
from tubefit.solvers.run import Run
from tubefit.solvers.smo import Smo
from tubefit.solvers.start import ColdStart

_MANY_ROWS = 1500
# Violations of (17), relative to the targets' spread.
_FAR, _NEAR = 0.3, 1e-3


def active_set(run: Run) -> None:
    """The block active set alone."""
    if run.point.coef.any():
        method = ActiveSet(run, run.problem.dual, run.point)
        method.start_at_point()
    else:
        if _constant_may_fit(run):
            run.offer()
        method = ColdStart(run).begin()
    finish(run, method)


def auto(run: Run) -> None:
    """SMO while its cheap steps pay, which is at small C or high rank; then the active set."""
    dual, point = run.problem.dual, run.point
    is_cold = not point.coef.any() and not _constant_may_fit(run)
    if dual.squared and dual.epsilon == 0:
        return active_set(run)
    if isinstance(point.gram, FeatureGram):
        if not is_cold:
            return active_set(run)
        start = ColdStart(run)
        if not (can_store(point.gram, run.memory) and start.has_high_rank()):
            return finish(run, start.begin())
        run.point = Point(WholeGram(point.gram))
    cold = ColdStart(run) if is_cold and run.problem.n_samples > _MANY_ROWS else None
    if cold and not _tube_holds_most_rows(run) and cold.is_cheap():
        return finish(run, cold.begin())
    smo = Smo(run)
    _smo_while_it_pays(run, smo)
    if cold and smo.descent > _FAR * run.spread:
        _smo_while_it_pays(run, smo, alternative=3 * _face_cost(run, cold.expected_face()))
        if smo.descent > _FAR * run.spread:
            return finish(run, cold.begin())
    return active_set(run)


def _constant_may_fit(run: Run) -> bool:
    return run.spread <= 2 * run.problem.dual.epsilon


def _tube_holds_most_rows(run: Run) -> bool:
    """Then support vectors are few, and SMO never touches the other rows of the kernel."""
    dual = run.problem.dual
    return dual.budget is None and float((abs(dual.target) > dual.epsilon).mean()) < 0.25


def _face_cost(run: Run, free: float) -> float:
    """Rough nanoseconds. Costs come from counts and never from a clock, so runs repeat exactly."""
    return 4e4 + free * (free * (free * 7e-3 + 1) + 0.2 * run.problem.n_samples)


def _smo_while_it_pays(run: Run, smo: Smo, alternative: float = 0.0) -> None:
    """Run SMO while it costs less than the faces that it saves the active set.

    Far from the optimum it gets a few steps for each support vector, and the price of the
    `alternative`. Closer, each halving of the violation saves about one face. At the end two or
    three faces finish the job, however many halvings are left.
    """
    debt, level = 0.0, run.spread
    while True:
        face_cost = _face_cost(run, smo.n_free)
        steps = 4.0 * (smo.n_support + 100) - run.iterations
        if level > _FAR * run.spread:
            debt, steps = 0.0, steps + alternative / smo.step_cost
        elif level > _NEAR * run.spread:
            faces = 20 if level > 30 * _NEAR * run.spread else 3
            steps = max(steps, (faces * face_cost - debt) / smo.step_cost)
        else:
            steps = (face_cost / 2 - debt) / smo.step_cost
        if steps <= 0 or level <= run.settled:
            return
        before = smo.cost
        if smo.round(run.settled, steps + 200):
            run.offer()
            return
        left = min(max(smo.left, run.settled), level)
        saved = math.log2(level / left)
        if left <= _NEAR * run.spread:
            saved *= 2.5 / max(math.log2(level / run.settled), 1.0)
        debt, level = max(debt + smo.cost - before - saved * face_cost, 0.0), left
