"""One step on the damped problem, and the move to the next damped problem.

Beside the dual `point` there is a primal `model`, with its intercept and epsilon. Each step

1. solves (22) on a face, which puts `point` at that face's minimum, inside the box or not;
2. fixes the free rows that left the box, and frees the fixed ones that violate (17);
3. moves the model towards `point`, by a line search on the smoothed primal.

Taking the next face from 2 is the primal-dual active-set rule, which is quick but can cycle. So
after a poor step the face is read from the model instead. That is Newton's step, and it descends.
After any good step the damping may fall. Once poor steps pile up, each damped problem is solved
before the next: that is the proximal point method, which converges.
"""

import math
from collections.abc import Callable

import numpy as np

from tubefit.problems.arrays import EPS, Floats, Rows, greatest, least
from tubefit.problems.dual import Dual
from tubefit.problems.offsets import Offsets, best_offsets
from tubefit.solvers.newton.face import FaceSolver, solve_constraints
from tubefit.solvers.newton.loops import AT_BOUND, FREE, responses, update_status
from tubefit.solvers.point import Point
from tubefit.solvers.run import Run

_GOOD_SHARE = 0.5  # A step is good if the line search keeps this much of it.
_POOR_STEPS = 30  # Before caution; most solves take a few.
_STEPS_PER_CENTRE = 20  # A damped problem that needs more is too far from its centre.
_MOST_TIMES_LOST = 12  # By then the damping has been raised across a double's whole range.
_DAMP_MORE = 10
# After a good step the damping falls by this times the free rows for each row that changed, or at
# least by the next. After a solved problem it falls by between the last two.
_FALL_PER_STEADY_ROW, _LEAST_FALL, _SOLVED_FALL, _MOST_FALL = 0.25, 1.5, 10, 1e3
_STEADY_ROWS = 5  # Counted beside the free rows, so that a tiny face is not read as turmoil.
_NEARLY_UNBIASED = 100  # Times the allowed violation: a point this near is worth offering.
_STIFF = 1e6  # Within this factor of the least damping, dividing by it magnifies rounding too much.
_LEAST_RIDGE = 16 * EPS  # Of a diagonal entry, so that a factorisation succeeds.
_IDLE_DAMPING = 1 / 3  # Of a squared loss's own ridge, beside which it does nothing.
# A face that is still changing needs only a rough solution.
_ROUGH_ACCURACY, _FINE_ACCURACY = 1e-2, 1e-6
_SEARCH_ACCURACY, _SEARCH_TRIALS = 1e-3, 60  # Of the first slope; a bound that is never met.


class Newton:
    model: Floats
    model_fitted: Floats
    status: Floats

    def __init__(self, run: Run, dual: Dual, point: Point) -> None:
        self.run, self.dual, self.point = run, dual, point
        gram = point.gram
        self.faces = FaceSolver(run, gram)
        self.free: Rows = np.empty(0, np.intp)
        self.changes = self._poor_steps = self._steps_here = self._times_lost = 0
        self._constraints_met, self._held_by_damping = False, 0.0
        self._is_from_model, self.negligible = False, run.negligible
        # Less than this on the diagonal is lost in the kernel's rounding.
        self.least_damping = EPS * (gram.largest or (dual.spread or 1.0) / greatest(dual.cost))
        self._least_ridge = _LEAST_RIDGE * gram.norms**2
        self._idle_damping = _IDLE_DAMPING * least(dual.ridge)

    def start_at_zero(self, damping: float) -> None:
        offsets = best_offsets(self.dual, self.dual.target)
        self.start_on_face(self._status_of(self.point.coef), offsets, damping)
        self._read_face_from_model()

    def start_at_point(self) -> None:
        """Start on the face of the current point, damped by how far that is from optimal."""
        dual, u = self.dual, self.point.coef
        errors = dual.target - self.point.fitted
        offsets = best_offsets(dual, errors)
        violations = dual.violations(u, errors - offsets[0], offsets[1]).clip(max=dual.spread)
        typical = math.sqrt(violations @ violations / (np.count_nonzero(violations) or 1))
        self.start_on_face(self._status_of(u), offsets, typical / 2 / float(abs(u).max()))

    def start_on_face(self, status: Floats, offsets: Offsets, damping: float) -> None:
        self.model, self.model_fitted = self.point.coef.copy(), self.point.fitted.copy()
        self.status, self.offsets = status, offsets
        self._recentre(self.model.copy(), damping)

    @property
    def is_solved(self) -> bool:
        """Whether the last step solved the damped problem."""
        return self.changes == 0 and self._constraints_met

    @property
    def unsettled(self) -> float:
        """About how many rows have yet to change: now, or once the damping lets go of them."""
        return self.changes + self._held_by_damping / 2

    @property
    def bias(self) -> float:
        """How far the proximal term holds a free row off the tube's edge, at most."""
        return self.damping * greatest(abs(self.point.coef - self.centre))

    @property
    def is_unbiased(self) -> bool:
        """Whether less damping has nothing to gain, however many rows it holds: they are ties."""
        return self.bias < _NEARLY_UNBIASED * self.run.allowed_violation

    @property
    def is_stiff(self) -> bool:
        return self.damping < _STIFF * self.least_damping

    def step(self) -> bool:
        """Take one step. Returns whether it went well enough to `lower_damping`."""
        point, was_newton = self.point, self._is_from_model
        offsets = self._solve_face()
        state = point.coef, point.fitted, self.target, self.stiffness, self.dual.bound
        self.changes = update_status(
            *state, *offsets, self.negligible, self.dual.has_tube, self.status
        )
        self._is_from_model, self.run.violating = False, self.changes
        if self.run.options.trace:
            self._record()
        self.run.spend(1)
        if self.is_solved:
            self.model, self.model_fitted = point.coef.copy(), point.fitted.copy()
            self.offsets = offsets
            return True

        share, is_cautious = self._move_model(offsets), self._poor_steps > _POOR_STEPS
        if share > _GOOD_SHARE and not is_cautious:
            return True
        self._poor_steps += 1
        self._steps_here += 1
        # Only rounding can keep a Newton step from descending, and more damping makes it smaller.
        is_lost = share == 0 and was_newton
        self._times_lost += is_lost
        if is_lost and self._times_lost > _MOST_TIMES_LOST:
            return True
        if is_lost or self._steps_here > _STEPS_PER_CENTRE:
            self._recentre(self.centre, _DAMP_MORE * self.damping)
        self._read_face_from_model()
        return False

    def lower_damping(self) -> None:
        """Move the centre to the model, and damp less, the more so the fewer rows changed."""
        bound, u = self.dual.bound, self.point.coef
        if self.is_solved:
            # Along flat directions u moves as 1 / damping, and must not rush past many bounds.
            repeats = room_to_move(u[self.free], (u - self.centre)[self.free], bound[self.free])
            centre, fall = u.copy(), min(_SOLVED_FALL * (1 + repeats), _MOST_FALL)
        else:
            centre = u.clip(-bound, bound) if self.is_stiff else self._response()
            steadiness = (len(self.free) + _STEADY_ROWS) / max(self.changes, 1)
            fall = max(_FALL_PER_STEADY_ROW * steadiness, _LEAST_FALL)
        damping = self.damping / fall
        self._recentre(centre, damping if damping > self._idle_damping else 0.0)

    def _recentre(self, centre: Floats, damping: float) -> None:
        self.centre, self.damping = centre, max(damping, self.least_damping)
        proximal = np.maximum(self._least_ridge - self.dual.ridge, self.damping)
        self.stiffness = self.dual.ridge + proximal
        self.target = self.dual.target + proximal * centre
        self._steps_here = 0

    def _response(self) -> Floats:
        """The coefficients that the model's residuals ask for."""
        (intercept, epsilon), u = self.offsets, np.empty(len(self.target))
        pull = self.target - self.model_fitted - intercept
        responses(pull, pull, 0.0, epsilon, self.stiffness, self.dual.bound, u)
        return u

    def _read_face_from_model(self) -> None:
        self.status, self._is_from_model = self._status_of(self._response()), True

    def _status_of(self, u: Floats) -> Floats:
        signs = np.sign(u)
        is_fixed = abs(u) >= self.dual.bound
        return np.where(is_fixed, AT_BOUND * signs, signs if self.dual.has_tube else FREE)

    def _solve_face(self) -> Offsets:
        """Move `point` to the minimum on the face, and return the offsets there."""
        point, dual, status = self.point, self.dual, self.status
        self.free = free = (abs(status) == FREE).nonzero()[0]
        signs = np.sign(status)
        u = signs * dual.cost  # A squared loss has no bound, and so no row at it.
        u[free] = u_free = point.coef[free]
        # Through dense features, the fixed rows' moves need reach only the free rows for now.
        shift = point.shift_to(u)
        if shift is None:
            point.move_to(u)
        point.limit_drift(self.run.negligible)

        # Solving for the change in u makes every step refine the last one's rounding.
        intercept, epsilon = self.offsets
        right, solved = np.empty((3, len(free))), np.zeros((3, len(free)))
        needed = 1 + dual.has_intercept if dual.squared else 3  # A squared loss has no budget.
        right[1], right[2] = 1.0, signs[free]
        accuracy = _FINE_ACCURACY if self.is_solved or dual.is_smooth else _ROUGH_ACCURACY
        while True:
            ridge, edges = self.stiffness[free], intercept + epsilon * right[2]
            right[0] = (self.target[free] - point.fitted[free] - edges) - ridge * u_free
            try:
                solved[:needed] = self.faces.solve(free, ridge, right[:needed], accuracy, shift)
                break
            except np.linalg.LinAlgError:
                self._least_ridge = _DAMP_MORE * self._least_ridge + self.least_damping
                self._recentre(self.centre, self.damping)
        change, (b, widening), self._constraints_met = solve_constraints(
            dual, u, signs, right, solved, self.offsets
        )
        # The rows' signs are as good as a random probe of how much of the face the kernel holds.
        self._held_by_damping = self.damping * float(right[2].dot(solved[2]))
        u[free] = u_free + change
        if dual.squared and point is self.run.point and not point.gram.is_stored:
            self.run.jump_to(u)  # Every support vector moves, and this step may be the last.
        else:
            point.move_to(u)
        return intercept + b, epsilon + widening

    def _move_model(self, offsets: Offsets) -> float:
        """Move it towards `point` while the smoothed primal falls. Returns the share of the way."""
        (intercept, epsilon), point = self.offsets, self.point
        b, widening = offsets[0] - intercept, offsets[1] - epsilon
        change, fitted_change = point.coef - self.model, point.fitted - self.model_fitted
        pull, rise = self.target - self.model_fitted - intercept, fitted_change + b
        at_model = float(fitted_change.dot(self.model)) + (self.dual.budget or 0.0) * widening
        curvature, scratch = float(fitted_change.dot(change)), np.empty(len(pull))

        def slope(step: float) -> float:
            width = epsilon + step * widening
            along, size = responses(
                pull, rise, step, width, self.stiffness, self.dual.bound, scratch
            )
            return at_model + step * curvature - along - widening * size

        share = _root(slope)
        self.model += share * change
        self.model_fitted += share * fitted_change
        self.offsets = intercept + share * b, epsilon + share * widening
        return share

    def _record(self) -> None:
        is_free = np.flatnonzero(abs(self.status) == FREE)
        entering, leaving = np.setdiff1d(is_free, self.free), np.setdiff1d(self.free, is_free)
        reason = (
            f"Solve (22) for {len(self.free)} free rows, damped by {self.damping:.1g}; "
            f"then fix {len(leaving)} that left the box and free {len(entering)} against (17)."
        )
        self.run.record("active-set", reason, entering, leaving, coef=self.point.coef)


def room_to_move(u: Floats, change: Floats, bound: Floats) -> float:
    """How many times `change` fits before some row of u reaches zero or its bound."""
    room = np.where(u * change > 0, bound - abs(u), abs(u))
    with np.errstate(over="ignore"):
        return float((room[change != 0] / abs(change[change != 0])).min(initial=np.inf))


def _root(slope: Callable[[float], float]) -> float:
    """Where in [0, 1] a rising, piecewise linear slope is 0, by false position (Illinois)."""
    if (at_high := slope(1.0)) <= 0:
        return 1.0
    if (at_low := slope(0.0)) >= 0:
        return 0.0
    low, high, enough, last = 0.0, 1.0, -_SEARCH_ACCURACY * at_low, 0.0
    for _ in range(_SEARCH_TRIALS):
        step = low - at_low * (high - low) / (at_high - at_low)
        if abs(value := slope(step)) <= enough:
            break
        if value < 0:
            low, at_low, at_high = step, value, at_high / 2 if last < 0 else at_high
        else:
            high, at_high, at_low = step, value, at_low / 2 if last > 0 else at_low
        last = value
    return step
