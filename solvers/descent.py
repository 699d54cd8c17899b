"""An active set that frees one row at a time, in long doubles, for faces that doubles cannot see.

It stays feasible and always descends. No system is solved: the directions within the face are kept
conjugate, so the face's minimum is two products away, and a row comes or goes for a few more. A row
is freed only if it violates (17), even if it starts between its bounds, so the face stays near the
kernel's rank whatever the start.
"""

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from tubefit.problems.arrays import Floats, Rows
from tubefit.problems.kernels import Gram
from tubefit.problems.kernels.gram import FeatureGram, PairwiseGram
from tubefit.problems.models import Problem

_MAX_STEPS = 10_000
_MAX_WORK = 1e8  # About the square of the face, summed over the steps: a few seconds.
_ROUNDS = 3  # Each starts from a fresh measure of the slopes.


class Descent:
    """`coef` starts feasible, and is held in doubles unless `extended`.

    `free` lists the rows that may move, and `signs` the side of zero that each row is on. The rows
    of `axes` span the moves that keep the constraints, and are orthonormal under the curvature.
    """

    def __init__(self, problem: Problem, coef: Floats, extended: bool = True) -> None:
        self.problem, self.dual, self.extended = problem, problem.dual, extended
        self.coef: Floats = coef.astype(np.longdouble if extended else np.float64)
        self.signs: Floats = np.sign(self.coef)
        self.free: Rows = np.empty(0, np.intp)
        self.axes = np.empty((0, 0), self.coef.dtype)
        self.offsets = np.array([0.0, self.dual.epsilon])  # The intercept less its shift; epsilon.
        self.budget = self.dual.budget or np.inf
        self.budget_binds = bool(abs(coef).sum() >= self.budget * (1 - 1e-14))
        gram = problem.gram
        self._K = np.empty((0, len(coef)), self.coef.dtype)  # The free rows of the kernel.
        self._kernel_row = lru_cache(2**22 // len(coef))(_kernel_rows(gram, extended))
        self._spread = float(abs(self.dual.target).max())
        self._ulps = 4 * gram.rounding * float(np.finfo(self.coef.dtype).eps)
        # So much on the diagonal outweighs the kernel's rounding, and keeps flat moves finite.
        unit = gram.largest or self._spread / float(self.dual.cost.max())
        self._ridge = self.dual.ridge + self._ulps * (gram.norms**2 + self._ulps * unit)

    def solve(self, go_on: Callable[[], bool]) -> bool:
        """Step while `go_on()`. Returns whether (17) holds, as far as rounding lets anyone tell."""
        rounds, work, dual = 0, 0, self.dual
        # Under squared loss, only a kernel that rounding left indefinite leads u beyond this.
        ceiling = 16 * (dual.cost @ dual.target**2 + dual.ridge @ self.coef**2)
        self._remeasure()
        for _ in range(_MAX_STEPS):
            work += self.axes.size + self._K.size // 50
            if work > _MAX_WORK or dual.ridge @ self.coef**2 > ceiling or not go_on():
                break
            if self._descend() and not self._release():
                if (rounds := rounds + 1) == _ROUNDS:
                    return True
                self._remeasure()
        return False

    def _remeasure(self) -> None:
        """Shed the rounding that steps have left in the constraints and in the slopes."""
        dual, u = self.dual, self.coef
        groups, mixes = self._groups()
        excesses = mixes @ np.array([u.sum(), abs(u).sum() - (dual.budget or 0.0)])
        room = np.minimum(abs(u), dual.bound - abs(u))
        for group, excess in zip(groups, excesses, strict=True):
            row = (room * abs(group)).argmax()
            if room[row] > abs(excess):
                u[row] -= group[row] * excess
        fitted = self.problem.gram.measure(u, self.extended)[0]
        self._errors: Floats = (
            (self.problem.y.astype(u.dtype) - dual.shift) - fitted - dual.ridge * u
        )

    def _groups(self) -> tuple[Floats, Floats]:
        """The constraints as sums over disjoint rows, and each as a mix of sum u and |u|_1."""
        if self.dual.has_intercept and self.budget_binds:
            mixes = np.array([[0.5, 0.5], [0.5, -0.5]])
        else:
            mixes = np.eye(2)[[self.dual.has_intercept, self.budget_binds]]
        return mixes[:, :1] + mixes[:, 1:] * self.signs, mixes

    def _means(self, values: Floats) -> tuple[Floats, Floats]:
        """Each group's mean of `values`, which belong to the free rows, and those rows' groups."""
        groups = self._groups()[0][:, self.free]
        return groups @ values / np.maximum(abs(groups).sum(axis=1), 1), groups

    def _project(self, move: Floats) -> Floats:
        """`move` less what would break a constraint. A group's only free row gets exactly 0."""
        means, groups = self._means(move)
        return move - means @ groups

    def _slope(self) -> Floats:
        return self._errors[self.free] - self.dual.epsilon * self.signs[self.free]

    def _minimiser(self, slope: Floats) -> Floats:
        """The best move within the face for this downhill slope. Unlike @, dot is quick here."""
        return np.asarray(np.dot(np.dot(self.axes, slope), self.axes))

    def _descend(self) -> bool:
        """Move towards the face's minimum. Returns whether it was reached."""
        dual, u, free = self.dual, self.coef, self.free
        move = self._project(self._minimiser(self._project(self._slope())))
        if not move.any():
            return True
        start, signs = u[free], self.signs[free]
        walls = np.copysign(dual.bound[free], move)
        limits, affordable = _ratios(walls - start, move), np.inf
        unspent = self.budget - abs(u).sum()
        spending = abs(start + min(1.0, limits.min()) * move).sum() - abs(start).sum()
        # Rows pass through zero, unless it is a kink or the budget is at stake.
        if dual.epsilon or self.budget_binds or spending > unspent:
            walls[signs * move < 0] = 0
            limits = _ratios(walls - start, move)
            if not self.budget_binds and signs @ move > 0:
                affordable = max(unspent, 0.0) / np.dot(signs, move)
        first = limits.argmin()
        reach = min(1.0, limits[first], affordable)
        u[free] = end = np.where(limits <= reach, walls, start + reach * move)
        self.signs[free] = np.where(end, np.sign(end), signs)
        # By the move as meant: its rounding would be a new error to chase at every step.
        self._errors -= reach * np.dot(move, self._K)
        self._errors[free] -= reach * dual.ridge[free] * move
        if reach == limits[first]:
            self._forbid(self.axes[:, first])
            self.free, self._K = np.delete(free, first), np.delete(self._K, first, axis=0)
            self.axes = np.delete(self.axes, first, axis=1)
            return False
        if reach == affordable:
            self._forbid(self.axes @ signs)
            self.budget_binds = True
            return False
        return True

    def _release(self) -> bool:
        """Free whatever most violates (17). Returns whether there is more than rounding to mend."""
        dual, u, gram = self.dual, self.coef, self.problem.gram
        means, groups = self._means(self._slope())
        self.offsets = intercept, epsilon = means @ self._groups()[1] + (0.0, dual.epsilon)
        # Updates share the rounding of the last measure, so steps can go well below its size.
        terms = gram.largest**0.5 * np.linalg.norm(gram.norms * u) / 32
        noise = self._ulps * (terms + abs(intercept) + self._spread)
        if epsilon < -noise:
            self.budget_binds = False
            if groups.any(axis=1).all():
                self._allow(self.signs[self.free])
            return True
        residuals = self._errors - intercept
        violations = dual.violations(u, residuals + dual.ridge * u, epsilon)
        violations[self.free] = 0
        row = violations.argmax()
        # The ridge cuts a flat move short, so the free rows may need more steps first.
        unsettled = abs(self._project(self._slope())).max(initial=0.0)
        if violations[row] <= max(noise, unsettled):
            return bool(unsettled > noise)
        self.signs[row] = np.sign(u[row] or residuals[row])
        self.free, self._K = np.append(self.free, row), np.vstack([self._K, self._kernel_row(row)])
        self.axes = np.column_stack([self.axes, np.zeros(len(self.axes))])
        self._allow((self.free == row).astype(u.dtype))
        return True

    def _allow(self, move: Floats) -> None:
        """Add an axis, if the constraints leave any of `move`."""
        if not (move := self._project(move)).any():
            return
        ridge, curvature = self._ridge[self.free], self._K.take(self.free, axis=1)
        curvature[np.diag_indices(len(move))] += ridge
        for _ in range(2):  # The second time removes the rounding of the first.
            move = self._project(move - self._minimiser(np.dot(curvature, move)))
        square = max(move @ np.dot(curvature, move), ridge @ move**2 / 4)
        self.axes = np.vstack([self.axes, move / np.sqrt(square)])

    def _forbid(self, effects: Floats) -> None:
        """Reflect the axes so that only the one with the largest effect has any, and drop it."""
        k, mirror = abs(effects).argmax(), effects.copy()
        mirror[k] += np.copysign(np.linalg.norm(effects), effects[k])
        self.axes -= np.outer(2 * mirror / (mirror @ mirror), np.dot(mirror, self.axes))
        self.axes = np.delete(self.axes, k, axis=0)


def _ratios(room: Floats, move: Floats) -> Floats:
    return np.divide(room, move, out=np.full_like(move, np.inf), where=move != 0)


def _kernel_rows(gram: Gram, extended: bool) -> Callable[[int], Floats]:
    """row -> K[row], computed from the data in long doubles if `extended`."""
    if extended and isinstance(gram, FeatureGram):
        H = gram.kernel.features(gram.X.astype(np.longdouble))
        return lambda row: np.dot(H, H[row])
    if extended and isinstance(gram, PairwiseGram):
        X = gram.X.astype(np.longdouble)
        return lambda row: gram.kernel.matrix(X[[row]], X)[0]
    return lambda row: gram.block(np.array([row]), np.arange(len(gram)))[0]
