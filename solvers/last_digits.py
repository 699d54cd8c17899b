"""Problems at the limit of doubles: iterative refinement, and whether rounding is to blame.

Each free row adds its distance from the tube's edge, times about C, to the gap. Once C K(x, x) is
large, the rounding in the engines' own products is enough to miss the tolerance.
"""

import numpy as np

from tubefit.problems import extended
from tubefit.problems.arrays import EPS, Floats, Rows
from tubefit.problems.certificate import certificate_from
from tubefit.problems.double_double import DoubleDouble
from tubefit.solvers.newton.face import solve_constraints
from tubefit.solvers.run import Outcome, Run
from tubefit.support.linear_algebra import factorise, substitute

_REFINEMENTS = 3  # Each gains many digits, unless the face is so ill-conditioned that none will.
_RIDGE = 4 * EPS  # Of the diagonal, for each free row: it keeps a singular face's moves small.
_WORST_ROUNDING = 4  # Times the typical size of a rounding error.
_EXPLAINED = 1.5  # Rounding is blamed if allowing for it widens a gap by this factor.


def refine(run: Run) -> Outcome:
    """Solve the best point's face again from residuals in double-doubles, and round the result.

    If that misses too and the kernel has features, w is kept from before the rounding.
    """
    run.certify_closest()
    dual, gram, (coef, found) = run.problem.dual, run.problem.gram, run.best
    free = dual.free_rows(coef)
    if found.w is not None or not 0 < 8 * len(free) ** 2 <= run.options.memory:
        return Outcome.STALLED
    try:
        exact = _minimum_on_face(run, free)
    except np.linalg.LinAlgError:
        return Outcome.STALLED
    rounded = exact.high.clip(-dual.bound, dual.bound)
    run.record("active-set", "Solve (22) again, with residuals to 30 digits.", coef=rounded)
    run.spend(1)
    if run.certify_coef(rounded):
        return Outcome.OPTIMAL
    if gram.features is not None and not run.best[1].meets(run.options.tol):
        run.certify_coef(rounded, extended.output_weights(gram, exact)[0].high)
    return Outcome.OPTIMAL if run.best[1].meets(run.options.tol) else Outcome.STALLED


def _minimum_on_face(run: Run, free: Rows) -> DoubleDouble:
    problem, dual, gram, (coef, found) = run.problem, run.problem.dual, run.problem.gram, run.best
    K, ridge, signs = gram.block(free, free), dual.ridge[free], np.sign(coef)
    factor = factorise(K.copy(), ridge + _RIDGE * len(free) * K.diagonal())
    exact = DoubleDouble.of(coef.copy())
    epsilon = found.epsilon if dual.slack(coef) == 0 else dual.epsilon
    intercept, right = found.intercept, np.array([signs[free], np.ones(len(free)), signs[free]])
    for _ in range(_REFINEMENTS):
        run.check_clock()
        fitted = extended.measure(gram, exact.high, free)[0] + K @ exact.low[free]
        edges = -fitted + problem.y[free] - intercept - epsilon * signs[free]
        right[0] = edges.high - ridge * exact.high[free]
        offsets = intercept - dual.shift, epsilon
        solved = substitute(factor, right)
        change, (b, widening), _ = solve_constraints(
            dual, exact.high, signs, right, solved, offsets
        )
        exact[free] += change
        intercept, epsilon = intercept + b, epsilon + widening
    return exact


def rounding_explains_gap(run: Run) -> bool:
    """Whether rounding the best point's coefficients could well give it the gap that it has."""
    (coef, found), gram = run.best, run.problem.gram
    size = float(np.linalg.norm(gram.norms * coef)) if found.w is None else found.flatness
    rounding = EPS * (gram.norms * size + abs(found.intercept) + run.problem.dual.spread)
    fitted: Floats = run.problem.y - found.intercept - found.residuals
    fitted = np.where(run.problem.dual.target == run.tame_target, fitted, gram.measure(coef)[0])
    blurred = certificate_from(run.problem, coef, fitted, _WORST_ROUNDING * rounding)
    return blurred.shortfall >= _EXPLAINED * found.least_shortfall
