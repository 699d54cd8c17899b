"""The two methods that end in the block active set, and when "auto" leaves SMO for it."""

import math

from tubefit.problems.gram import FeatureGram
from tubefit.solvers.active_set import ActiveSet
from tubefit.solvers.finish import finish
from tubefit.solvers.run import Run
from tubefit.solvers.smo import Smo
from tubefit.solvers.start import ColdStart

_MANY_ROWS = 1500
# Violations of (17), relative to the targets' spread.
_FAR, _NEAR = 0.3, 2e-4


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
    if isinstance(point.gram, FeatureGram) or (dual.squared and dual.epsilon == 0):
        return active_set(run)
    cold = None
    if run.problem.n_samples > _MANY_ROWS and not point.coef.any() and not _constant_may_fit(run):
        cold = ColdStart(run)
        if cold.is_cheap():
            return finish(run, cold.begin())
    smo = Smo(run)
    _smo_while_it_pays(run, smo)
    if cold and smo.descent > _FAR * run.spread:
        return finish(run, cold.begin())
    return active_set(run)


def _constant_may_fit(run: Run) -> bool:
    return run.spread <= 2 * run.problem.dual.epsilon


def _smo_while_it_pays(run: Run, smo: Smo) -> None:
    """Costs are rough nanoseconds, from counts and never from a clock, so runs repeat exactly."""
    n = run.problem.n_samples
    while True:
        free = smo.n_free
        face_cost = 4e4 + free * (free * (free * 7e-3 + 1) + 0.2 * n)
        # A few steps for each support vector, and once near, the price of a few faces.
        allowed = 3.0 * (smo.n_support + 100)
        if smo.left < _FAR * run.spread:
            allowed += 4 * face_cost / smo.step_cost
        if run.iterations >= allowed and smo.left >= _NEAR * run.spread:
            return
        cost, left = smo.cost, min(smo.left, run.spread)
        if smo.round(run.settled, max(allowed - run.iterations, 0) + 400):
            run.offer()
            return
        if smo.left < _NEAR * run.spread:
            digits_left = math.log10(max(smo.left / run.settled, 1.0))
            digits_gained = math.log10(left / max(smo.left, run.settled))
            if (smo.cost - cost) * digits_left > (2.5 * face_cost + 6e4) * digits_gained:
                return
