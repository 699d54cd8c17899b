"""The active set's block steps: system (22) on a face, with many rows changing status at once.

Faces of a semidefinite kernel are singular, so the dual gets a proximal term
damping / 2 |u - centre|^2. That smooths the primal: the tube's edge becomes a band of width
damping * C, whose rows are the free ones. Each step

1. solves (22), with K_FF + damping I, for the free rows, the intercept and epsilon;
2. pivots in bulk: fixes the free rows that left the box, and frees the fixed ones against (17);
3. moves a primal `model` towards that solution by an exact line search.

That is fast but can cycle. When it stops helping, the next face is read from the model, which makes
the step a Newton step on the smoothed primal, and that always descends. After a good step the
centre moves to the model and the damping falls, until the faces solved are the problem's own.
If poor steps pile up, that haste ends: each damped problem is solved exactly before the next, which
is the proximal point method, and converges.
"""

import math

import numpy as np

from tubefit.problems.arrays import EPS, Floats, Rows
from tubefit.problems.dual import Dual
from tubefit.problems.kernels.gram import FeatureGram
from tubefit.problems.offsets import Offsets, best_offsets
from tubefit.solvers import block_loops as loops
from tubefit.solvers.face import FaceSolver
from tubefit.solvers.point import Point
from tubefit.solvers.run import Run

_PATIENCE = 2  # Pivots in a row that may fail to change fewer rows than before.
_POOR_STEPS = 14  # Before caution; most solves take a few.
_STEPS_PER_CENTRE = 20
_MAX_TIMES_LOST = 12


class BlockSteps:
    """`point` is the solution on the latest face, which need not lie in the box."""

    model: Floats
    model_fitted: Floats
    _fewest_changes: int
    _patience: int

    def __init__(self, run: Run, dual: Dual, point: Point) -> None:
        self.run, self.dual, self.point = run, dual, point
        gram, n = point.gram, len(dual.target)
        self.faces = FaceSolver(run, gram)
        self.signed = dual.epsilon > 0 or dual.budget is not None
        self.status: Rows = np.empty(n, np.intp)
        self.n_free = self.changes = self._poor_steps = self._steps_here = self._times_lost = 0
        self._constraints_met, self._held_by_damping = True, 0.0
        self._rows: Rows = np.empty(n, np.intp)
        self._values: Floats = np.empty(n)
        self._rank = gram.H.shape[1] if isinstance(gram, FeatureGram) else n
        # Less than this on the diagonal is lost in the kernel's rounding.
        self.least_damping = EPS * (gram.largest or (run.spread or 1.0) / float(dual.cost.max()))
        self._least_ridge = (16 * EPS) * gram.norms**2
        # Beside a squared loss's own ridge, this much damping does nothing.
        self._idle_damping = float(dual.ridge.min()) / 3

    def start_at_zero(self, damping: float) -> None:
        n = len(self.status)
        self.model, self.model_fitted = np.zeros(n), np.zeros(n)
        self.offsets = best_offsets(self.dual, self.dual.target)
        self._recentre(np.zeros(n), damping)
        self._read_face_from_model()

    def start_at_point(self) -> None:
        """Start on the face of the current point, damped by how far that is from optimal."""
        dual, u = self.dual, self.point.coef
        errors = dual.target - self.point.fitted
        offsets = best_offsets(dual, errors)
        violations = dual.violations(u, errors - offsets[0], offsets[1])
        typical = math.sqrt(violations @ violations / (np.count_nonzero(violations) or 1))
        self.start_on_own_face(offsets, typical / 2 / float(abs(u).max()))

    def start_on_own_face(self, offsets: Offsets, damping: float) -> None:
        loops.read_status(self.point.coef, self.dual.bound, self.signed, self.status)
        self.start_on_face(self.status, offsets, damping)

    def start_on_face(self, status: Rows, offsets: Offsets, damping: float) -> None:
        self.model, self.model_fitted = self.point.coef.copy(), self.point.fitted.copy()
        self.status, self.offsets = status, offsets
        self._recentre(self.model.copy(), damping)

    @property
    def is_settled(self) -> bool:
        """Whether the last step solved the damped problem."""
        return self.changes == 0 and self._constraints_met

    @property
    def unsettled(self) -> float:
        """About how many rows have yet to change: now, or once the damping lets go of them."""
        return self.changes + self._held_by_damping / 2

    @property
    def is_cautious(self) -> bool:
        """Whether each damped problem must now be solved before the damping falls."""
        return self._poor_steps > _POOR_STEPS

    @property
    def is_stiff(self) -> bool:
        """Whether dividing by the damping would magnify rounding too much."""
        return self.damping < 1e6 * self.least_damping

    def solve_and_pivot(self) -> Offsets:
        """A step with no line search to guard it. Returns the offsets on the face it solved."""
        offsets = self._solve_face()
        state = self.point.coef, self.point.fitted, self.target, self.stiffness, self.dual.bound
        self.changes = loops.pivot(*state, *offsets, self.signed, self.status)
        if self.changes > (quota := self.n_free // 2 + 32):
            self._admit_only_the_worst(quota, offsets)
        if self.run.trace is not None:
            self._record()
        self.run.spend(1)
        return offsets

    def step(self) -> bool:
        """Take one step. Returns whether it went well enough to `tighten`."""
        dual, point = self.dual, self.point
        offsets = self.solve_and_pivot()
        damped = self.target, self.stiffness, dual.bound
        if self.is_settled:
            self.model, self.model_fitted = point.coef.copy(), point.fitted.copy()
            self.offsets = offsets
            return True
        ends = self.model, self.model_fitted, self.offsets, point.coef, point.fitted, offsets
        share, self.offsets = loops.line_search(*ends, *damped, dual.budget or 0.0)
        if share > 0.5 and not self.is_cautious:
            return True
        self._poor_steps += 1
        self._steps_here += 1
        # Only rounding can keep a Newton step from descending, and more damping makes it smaller.
        lost = share == 0 and self._patience <= 0
        self._times_lost += lost
        if lost and self._times_lost > _MAX_TIMES_LOST:
            return True
        if lost or (self.is_cautious and self._steps_here > _STEPS_PER_CENTRE):
            self._recentre(self.centre, 10 * self.damping)
            self._patience = 0
        if not self._keep_pivoting():
            self._read_face_from_model()
        return False

    def tighten(self) -> None:
        """Move the centre to the model, and damp less, the more so the fewer rows changed."""
        bound, u = self.dual.bound, self.point.coef
        if self.is_settled:
            # Along flat directions u moves as 1 / damping, and must not rush past many bounds.
            centre, factor = u.copy(), min(10 + 10 * loops.headroom(self.centre, u, bound), 1e3)
        else:
            centre = u.clip(-bound, bound) if self.is_stiff else self._response()
            factor = max(0.15 * (self.n_free + 5) / max(self.changes, 1), 1.5)
        damping = self.damping / factor
        self._recentre(centre, damping if damping > self._idle_damping else 0.0)

    def _admit_only_the_worst(self, quota: int, offsets: Offsets) -> None:
        """A face that is far off violates a crowd of rows, and a few of them will mend it."""
        dual, u = self.dual, self.point.coef
        entering = abs(self.status) == 1
        entering[self._rows[: self.n_free]] = False
        rows = entering.nonzero()[0]
        if len(rows) > quota:
            residuals = dual.target - self.point.fitted - offsets[0]
            violations = dual.violations(u, residuals, offsets[1])[rows]
            refused = rows[np.argpartition(-violations, quota)[quota:]]
            self.status[refused] = 2 * np.sign(u[refused])

    def _keep_pivoting(self) -> bool:
        """After a poor step: whether to trust its pivots. If they have run wild, damp more."""
        if self.n_free > self._rank or not self._constraints_met:
            self._patience = 0  # So many free rows make the primal smooth, and Newton is better.
            return False
        self._patience -= self.changes >= self._fewest_changes
        if self.changes > 4 * (self._fewest_changes + 2):
            self._patience = 0
        self._fewest_changes = min(self._fewest_changes, self.changes)
        if self._patience > 0:
            return True
        if not self.is_cautious:
            self._recentre(self.centre, 10 * self.damping)
        return False

    def _recentre(self, centre: Floats, damping: float) -> None:
        self.centre, self.damping = centre, max(damping, self.least_damping)
        proximal = np.maximum(self._least_ridge - self.dual.ridge, self.damping)
        self.stiffness = self.dual.ridge + proximal
        self.target = self.dual.target + proximal * centre
        self._fewest_changes, self._patience = len(centre) + 1, _PATIENCE
        self._steps_here = 0

    def _response(self) -> Floats:
        """The coefficients that the model's residuals ask for."""
        intercept, epsilon = self.offsets
        u: Floats = self.target - self.model_fitted - intercept
        loops.respond(u, epsilon, self.stiffness, self.dual.bound)
        return u

    def _read_face_from_model(self) -> None:
        loops.read_status(self._response(), self.dual.bound, self.signed, self.status)

    def _solve_face(self) -> Offsets:
        """Move `point` to the minimum on the face, and return the offsets there."""
        point, rows, values = self.point, self._rows, self._values
        self.n_free, moved = loops.split(self.status, self.dual.bound, point.coef, rows, values)
        if moved < len(rows):
            point.assign(rows[moved:], values[moved:])
        point.limit_drift(self.run.settled / 100)
        # Solving for the change in u makes every step refine the last one's rounding.
        free, right = rows[: self.n_free], np.empty((3, self.n_free))
        while True:
            state = point.coef, point.fitted, self.target, self.stiffness, *self.offsets
            sums = loops.face_system(free, self.status, *state, right)
            try:
                solved = self.faces.solve(free, self.stiffness[free], right) if len(free) else right
                break
            except np.linalg.LinAlgError:
                self._least_ridge = 16 * self._least_ridge + self.least_damping
                self._recentre(self.centre, self.damping)
        schur = right[1:] @ solved.T
        b, epsilon = self._offset_changes(schur, *sums)
        # The rows' signs are as good as a random probe of how much of the face the kernel holds.
        self._held_by_damping = self.damping * float(schur[1, 2])
        point.assign(free, point.coef[free] + np.dot((1.0, -b, -epsilon), solved))
        return self.offsets[0] + b, self.offsets[1] + epsilon

    def _offset_changes(
        self, schur: Floats, total: float, size: float, both_signs: bool
    ) -> Offsets:
        """Solve the 2 x 2 Schur complement of (22), so that sum u = 0 and the budget holds."""
        dual, epsilon = self.dual, 0.0
        (sum_excess, bb, be), (size_excess, eb, ee) = schur.tolist()
        self._constraints_met = True

        def change(excess: float, curvature: float, least: float) -> float:
            if curvature > 0:
                return max(excess / curvature, least)
            if abs(excess) <= 16 * EPS * size or (excess < 0 and least == 0):
                return 0.0
            # No free row can meet the constraint: aim far, and the line search stops at a kink.
            self._constraints_met = False
            return max(math.copysign(1e3 * (self.run.spread + abs(self.offsets[0])), excess), least)

        if dual.budget is not None:
            if dual.has_intercept and bb > 0:
                # Free rows of one sign see only one edge of the tube, and cannot tell its width.
                size_excess = both_signs * (size_excess - eb / bb * sum_excess) - eb / bb * total
                ee = both_signs * (ee - eb / bb * be)
            epsilon = change(size_excess + (size - dual.budget), ee, -self.offsets[1])
        if not dual.has_intercept:
            return 0.0, epsilon
        return change(sum_excess + total - be * epsilon, bb, -np.inf), epsilon

    def _record(self) -> None:
        was_free, is_free = self._rows[: self.n_free], np.flatnonzero(abs(self.status) == 1)
        entering, leaving = np.setdiff1d(is_free, was_free), np.setdiff1d(was_free, is_free)
        reason = (
            f"Solve (22) for {self.n_free} free rows, damped by {self.damping:.1g}; "
            f"then fix {len(leaving)} that left the box and free {len(entering)} against (17)."
        )
        self.run.record("active-set", reason, entering, leaving, self.point.coef)
