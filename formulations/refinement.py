"""Turns a backend's approximate answer into an exact one.

A backend ends near the optimum, with no coefficient exactly at zero or at its bound. Its answer
shows which rows belong there; the others lie on the tube's edges, which is a linear system. A row
that was placed wrongly is moved, one at a time, for a limited number of steps.
"""

from dataclasses import dataclass, replace
from itertools import product
from time import perf_counter

import numpy as np
from scipy import linalg

from tubefit.problems import Certificate, Problem, certify
from tubefit.problems.arrays import EPS, Floats, Rows

_MAX_STEPS = 200
_POLISHING_STEPS = 4
_LARGEST_FACE = 6000
_LARGEST_NUDGED_FACE = 8
_NUDGES = 4


@dataclass(frozen=True)
class Point:
    """Certified coefficients. `settled` means that only rounding keeps them from the optimum."""

    coef: Floats
    certificate: Certificate
    settled: bool = False

    @classmethod
    def of(cls, problem: Problem, coef: Floats, tol: float, settled: bool = False) -> "Point":
        return cls(coef.copy(), certify(problem, coef, tol=tol), settled)

    @property
    def gap(self) -> float:
        return self.certificate.gap


def refined(problem: Problem, raw: Point, tol: float, deadline: float) -> Point:
    """The best point found on the face that `raw` suggests, and on its neighbours."""
    zero = Point.of(problem, np.zeros(problem.n_samples), tol)
    if zero.gap <= tol and not zero.certificate.terms.any():
        return zero
    face = _Face(problem, raw)
    polished: list[Point] = []
    for _ in range(_MAX_STEPS):
        if perf_counter() > deadline or np.count_nonzero(face.side) > _LARGEST_FACE:
            break
        if face.advance() and not face.release():
            polished.append(Point.of(problem, face.u, tol, face.is_settled()))
            if polished[-1].gap <= tol / 100 or len(polished) > _POLISHING_STEPS:
                break
            face.polishing = True
    best = min(polished or [Point.of(problem, face.u, tol)], key=lambda point: point.gap)
    if best.gap <= tol:
        return best
    candidates, settled = [best, raw], any(point.settled for point in polished)
    if polished and problem.has_intercept and face.side.any():
        coef = face.fitted_to(polished[-1].certificate.intercept)
        if abs(coef.sum()) <= tol * np.abs(coef).sum() / 2:
            candidates.append(Point.of(problem, coef, tol))
    best = min(candidates, key=lambda point: point.gap)
    return replace(_nudged(problem, best, tol, deadline) if settled else best, settled=settled)


def _nudged(problem: Problem, point: Point, tol: float, deadline: float) -> Point:
    """The nearest doubles are not always the best: try moving a few free ones by their last bit."""
    free = problem.dual.free_rows(point.coef)
    for _ in range(_NUDGES if len(free) <= _LARGEST_NUDGED_FACE else 0):
        start = point
        for row, way in product(free, (-np.inf, np.inf)):
            if point.gap <= tol or perf_counter() > deadline:
                return point
            coef = point.coef.copy()
            coef[row] = np.nextafter(coef[row], way)
            point = min(point, Point.of(problem, coef, tol), key=lambda point: point.gap)
        if point is start:
            break
    return point


class _Face:
    """Coefficients u, each held at 0 or at its bound, or free on one `side` (1 or -1) of 0.

    A free row's error t - Qu equals the tube's edge on its side: b + epsilon, or b - epsilon.
    """

    def __init__(self, problem: Problem, raw: Point) -> None:
        self.gram, self.dual = problem.gram, problem.dual
        self.spread = float(np.abs(self.dual.target).max()) or 1.0
        self.polishing = False
        bound, budget, epsilon = self.dual.bound, self.dual.budget, raw.certificate.epsilon
        self.reach = np.minimum(bound, np.abs(raw.coef).max() or self.dual.cost.max())

        # Of a coefficient's distance from a bound and its row's distance from the edge, one is 0 at
        # the optimum. Take it to be the smaller, each in its own unit.
        sign, size = np.sign(raw.coef), np.minimum(np.abs(raw.coef), bound)
        errors = raw.certificate.residuals - self.dual.ridge * raw.coef
        pushed = size + (sign * errors - epsilon) * self.reach / self.spread
        self.u = sign * np.where(pushed <= 0, 0.0, np.where(pushed >= bound, bound, size))
        self.side = np.where((pushed > 0) & (pushed < bound), sign, 0.0)
        self.on_budget = budget is not None and (
            1 - np.abs(self.u).sum() / budget < epsilon / self.spread
        )
        self._measure()

    def advance(self) -> bool:
        """Step towards the face's optimum, and say whether no constraint got in the way."""
        equalities = self._equalities()
        excess = np.array([self._anchor(*equality) for equality in equalities])
        free = np.flatnonzero(self.side)
        if not len(free):
            return True
        side = self.side[free]
        A = np.array([np.where(side > 0, above, below) for above, below, _ in equalities])
        step = self._newton_step(free, self._misfit() + self._margin(), A, excess)

        size, growth, bound = side * self.u[free], side * step, self.dual.bound[free]
        room = np.where(growth > 0, bound - size, size)
        lengths = np.divide(room, abs(growth), out=np.full(len(free), np.inf), where=growth != 0)
        first = lengths.argmin()
        length = min(float(lengths[first]), 1.0)
        blocked = length < 1
        if self.dual.budget is not None and not self.on_budget and growth.sum() > 0:
            spare = max(self.dual.budget - np.abs(self.u).sum(), 0.0)
            if spare < length * growth.sum():
                length, self.on_budget, blocked = spare / growth.sum(), True, False
        self.u[free] = side * np.clip(size + length * growth, 0.0, bound)
        if blocked:
            self.u[free[first]] = side[first] * bound[first] if growth[first] > 0 else 0.0
            self.side[free[first]] = 0.0
        self._measure()
        return length == 1

    def release(self) -> bool:
        """Free the held row, or the budget, that most wants to move; say whether one did."""
        top, bottom = self._edges()
        noise = self.noise + 2 * np.abs(self._misfit()).max(initial=0.0)
        if self.on_budget and top - bottom < -noise.max():
            self.on_budget = False
            return True
        gains = np.array(
            [
                np.where(self._can_move(side, way), way * (self.errors - edge) - noise, 0.0)
                for side, edge in ((1, top), (-1, bottom))
                for way in (1, -1)
            ]
        )
        move, row = np.unravel_index(gains.argmax(), gains.shape)
        if gains[move, row] > 0:
            self.side[row] = 1 if move < 2 else -1
        return bool(gains[move, row] > 0)

    def fitted_to(self, intercept: float) -> Floats:
        """u, moved slightly off sum u = 0 to make up for how a large intercept was rounded."""
        free, none = np.flatnonzero(self.side), np.empty(0)
        rounding = sum(self._edges()) / 2 - (intercept - self.dual.shift)
        u = self.u.copy()
        u[free] += self._newton_step(free, self._misfit() + rounding, none, none)
        return np.asarray(np.clip(u, -self.dual.bound, self.dual.bound))

    def is_settled(self) -> bool:
        """Whether the free rows are as near their edges as the rounding of u allows."""
        return bool(np.abs(self._misfit()).max(initial=0.0) <= 8 * self.rounding.max())

    def _measure(self) -> None:
        fitted, error = self.gram.measure(self.u, self.polishing)
        self.errors = (self.dual.target - fitted - self.dual.ridge * self.u).astype(np.float64)
        self.noise = error + EPS * self.spread
        if not self.polishing:
            self.rounding = self.noise

    def _equalities(self) -> list[tuple[float, float, float]]:
        """Each (above, below, total) says: above * sum(u > 0) + below * sum(u < 0) = total."""
        budget = self.dual.budget or 0.0
        if not self.on_budget:
            return [(1, 1, 0.0)] if self.dual.has_intercept else []
        if self.dual.has_intercept:
            return [(1, 0, budget / 2), (0, -1, budget / 2)]
        return [(1, -1, budget)]

    def _can_move(self, side: int, way: float) -> np.typing.NDArray[np.bool_]:
        """The held rows whose u can go up (way 1) or down (-1) on this side of 0."""
        size = side * self.u
        movable = (size >= 0) & (size < self.dual.bound) if way == side else size > 0
        return np.asarray(movable & (self.side == 0))

    def _anchor(self, above: float, below: float, total: float) -> float:
        """Give an equality a free row to settle its multiplier, and return its excess."""
        terms = np.where(self.u > 0, above, below) * self.u
        excess = float(terms.sum(dtype=np.longdouble) - total)
        sides = [(side, weight) for side, weight in ((1, above), (-1, below)) if weight]
        n_free = sum(np.count_nonzero(self.side == side) for side, _ in sides)
        if n_free < 2 and abs(excess) <= 4 * EPS * np.abs(terms).sum():
            excess = 0.0
        if n_free == 0:
            ways = [-np.sign(excess) * weight if excess else -side for side, weight in sides]
            gains = np.array(
                [
                    np.where(self._can_move(side, way), way * self._beyond(side), -np.inf)
                    for (side, _), way in zip(sides, ways, strict=True)
                ]
            )
            which, row = np.unravel_index(gains.argmax(), gains.shape)
            self.side[row] = sides[which][0]
        return excess

    def _beyond(self, side: float | Floats) -> Floats:
        return np.asarray(self.errors - side * self.dual.epsilon)

    def _edges(self) -> tuple[float, float]:
        """b + epsilon and b - epsilon, as the free rows have them on average."""
        top, bottom = self.dual.epsilon, -self.dual.epsilon
        for above, below, _ in self._equalities():
            weights = above * (self.side > 0) + below * (self.side < 0)
            multiplier = float(weights @ self._beyond(self.side) / (np.abs(weights).sum() or 1))
            top, bottom = top + above * multiplier, bottom + below * multiplier
        return top, bottom

    def _misfit(self) -> Floats:
        """How far each free row is from its edge."""
        return np.extract(self.side, self.errors - np.where(self.side > 0, *self._edges()))

    def _margin(self) -> Floats | float:
        """How far inside the tube to aim: a rounding error there costs |u|, and outside c - |u|."""
        if not self.polishing or self.dual.squared:
            return 0.0
        top, bottom = self._edges()
        depth = np.minimum(self.rounding + EPS * abs(self.dual.shift), max(top - bottom, 0.0) / 2)
        return np.extract(self.side, self.side * depth * (np.abs(self.u) < self.dual.bound / 16))

    def _newton_step(self, free: Rows, misfit: Floats, A: Floats, excess: Floats) -> Floats:
        """Solve Q step + A' multipliers = misfit and A step = -excess on the free rows.

        Q is damped by its own rounding error. Where it is singular, the step is then either
        negligible, or a long one down a flat valley that the first bound cuts short.
        """
        Q = self.gram.block(free, free)
        diagonal = Q.diagonal() + self.dual.ridge[free]
        damping = EPS * (np.sqrt(len(free)) * diagonal + 100 * self.spread / self.reach[free])
        while True:
            np.fill_diagonal(Q, diagonal + damping)
            factor, failed = linalg.lapack.dpotrf(Q.T, lower=True)
            if not failed:
                break
            damping *= 8
        solved = linalg.cho_solve((factor, True), np.column_stack([misfit, *A]))
        step, responses = solved[:, 0], solved[:, 1:]
        if len(A):
            step = step - responses @ np.linalg.lstsq(A @ responses, A @ step + excess, 0.0)[0]
            step -= A.T @ ((A @ step + excess) / np.abs(A).sum(axis=1))  # What rounding left.
        return np.asarray(step)
