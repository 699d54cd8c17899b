"""Problems at the limit of doubles: iterative refinement, and whether rounding is to blame.

Each free row adds its distance from the tube's edge, times about C, to the gap. Once C K(x, x) is
large, the rounding in the engines' own products is enough to miss the tolerance.
"""

import numpy as np

from tubefit.problems import extended
from tubefit.problems.arrays import EPS, Floats, Rows
from tubefit.problems.certificate import Certificate, certificate_from
from tubefit.problems.double_double import DoubleDouble
from tubefit.solvers.newton.face import solve_constraints
from tubefit.solvers.run import Outcome, Run
from tubefit.support.linear_algebra import factorise, substitute

_REFINEMENTS = 2  # Each gains many digits, unless the face is so ill-conditioned that none will.
_RIDGE = 4 * EPS  # Of the diagonal, for each free row: it keeps a singular face's moves small.
_WORST_ROUNDING = 4  # Times the typical size of a rounding error.
_MARGINS = 0, 1, _WORST_ROUNDING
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
        face = _Face(run, free)
    except np.linalg.LinAlgError:
        return Outcome.STALLED
    for margin in _MARGINS:
        exact = face.minimum(margin)
        rounded = exact.high.clip(-dual.bound, dual.bound)
        run.record("active-set", "Solve (22) again, with residuals to 30 digits.", coef=rounded)
        run.spend(1)
        run.certify_coef(rounded)
        if gram.features is not None and not run.best[1].meets(run.options.tol):
            run.certify_coef(rounded, extended.output_weights(gram, exact)[0].high)
        if run.best[1].meets(run.options.tol):
            return Outcome.OPTIMAL
        if dual.squared or found.epsilon == 0:  # Then no side of the edge is cheaper.
            break
    return Outcome.STALLED


class _Face:
    """That of the best point, with its system factorised."""

    def __init__(self, run: Run, free: Rows) -> None:
        self.run, self.free, (coef, self.found) = run, free, run.best
        dual, self.K = run.problem.dual, run.problem.gram.block(free, free)
        ridge = dual.ridge[free] + _RIDGE * len(free) * self.K.diagonal()
        self.factor, self.signs = factorise(self.K.copy(), ridge), np.sign(coef)
        self.exact = DoubleDouble.of(coef.copy())
        self.intercept = self.found.intercept
        self.epsilon = self.found.epsilon if dual.slack(coef) == 0 else dual.epsilon

    def minimum(self, margin: float) -> DoubleDouble:
        """With each free row `margin` rounding errors from the edge, on its cheaper side.

        A row pays |u| for each unit that it is inside the tube, and C - |u| outside.
        """
        problem, free, exact = self.run.problem, self.free, self.exact
        dual, signs = problem.dual, self.signs[free]
        lean = 1 - 2 * abs(exact.high[free]) / dual.cost[free]
        aside = margin * lean * _rounding(self.run, exact.high, self.found)[free] if margin else 0.0
        right = np.array([signs, np.ones(len(free)), signs])
        for _ in range(_REFINEMENTS):
            self.run.check_clock()
            fitted = extended.measure(problem.gram, exact.high, free)[0] + self.K @ exact.low[free]
            residuals = -fitted + problem.y[free] - self.intercept - self.epsilon * signs
            right[0] = residuals.high + aside * signs - dual.ridge[free] * exact.high[free]
            solved, offsets = substitute(self.factor, right), (0.0, self.epsilon)
            change, (b, widening), _ = solve_constraints(
                dual, exact.high, self.signs, right, solved, offsets
            )
            exact[free] += change
            self.intercept, self.epsilon = self.intercept + b, self.epsilon + widening
        return exact


def _rounding(run: Run, coef: Floats, found: Certificate) -> Floats:
    """About how far each fitted value moves when the model is rounded to doubles."""
    norms = run.problem.gram.norms
    size = float(np.linalg.norm(norms * coef)) if found.w is None else found.flatness
    return np.asarray(EPS * (norms * size + abs(found.intercept) + run.problem.dual.spread))


def rounding_explains_gap(run: Run) -> bool:
    """Whether rounding the best point's coefficients could well give it the gap that it has."""
    problem, (coef, found) = run.problem, run.best
    fitted, error = run.fitted_of(found, coef), _WORST_ROUNDING * _rounding(run, coef, found)
    blurred = certificate_from(problem, coef, fitted, error)
    return blurred.shortfall >= _EXPLAINED * found.least_shortfall
