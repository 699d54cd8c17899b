"""Finds the optimum in high precision from a point near it. No proof depends on this being right.

A face gives each row a state: 0 inside the tube, +-1 on its edge (outside it, under squared loss),
or +-2 at the bound. Its KKT conditions are linear. Minute proximal terms around the start keep them
solvable when rows repeat, K is singular or no row is free.
"""

import time
from dataclasses import dataclass
from typing import Any

import numpy as np
from flint import arb
from numpy.typing import NDArray

from tubefit.validation.proof.balls import Balls, balls, midpoints, solve_roughly
from tubefit.validation.proof.bounds import ExactModel, ExactProblem
from tubefit.validation.proof.start import nearest_solvable

# One state a row, then 1 if the budget binds and 0 if not.
Face = NDArray[np.int64]
# (entry of the face, -1 or +1): a move to the next state down or up.
Move = tuple[int, int]

_SPENT = 1 - 1e-9  # A solution that spends this share of the budget spends it all.


@dataclass
class _Iterate:
    coef: Balls
    residuals: Balls
    intercept: Any
    epsilon: Any
    unspent: Any

    def towards(self, other: _Iterate, share: Any) -> _Iterate:
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return _Iterate(*(midpoints(here + (there - here) * share) for here, there in pairs))


class Refinement:
    """One search for the optimal face. `convexity` is added to a K that may be indefinite."""

    def __init__(self, exact: ExactProblem, start: ExactModel, convexity: float = 0.0) -> None:
        problem = exact.problem
        self.exact, self.start = exact, start
        self.squared = problem.squared_loss
        self.budget = arb(exact.budget or 0)
        self.spread = problem.dual.spread
        # How far a residual moves for a unit of coefficient.
        self.stiffness = max(
            problem.gram.largest, (1.0 if self.squared else self.spread) / float(problem.cost.max())
        )
        self.minute = arb(2) ** (-exact.bits // 2)
        self.pull = self.minute * self.stiffness + convexity
        self.residual_noise: Any = arb(2) ** (-7 * exact.bits // 16) * self.spread
        self.coef_noise: Any = self.residual_noise / self.stiffness

    def run(self, deadline: float) -> ExactModel:
        """The optimum, unless time runs out or an indefinite K makes the search go in circles."""
        found = self._jump(self._first_face(), deadline)
        found = found or self._follow_path(*self._restart(deadline), deadline)
        coef = np.where(abs(found.coef) > self.coef_noise, found.coef, 0)
        return self.exact.model(coef, found.intercept, found.epsilon)

    def _jump(self, face: Face, deadline: float) -> _Iterate | None:
        """Make every move that a face's solution calls for at once, for as long as that helps."""
        fewest, setbacks = len(face) + 1, 0
        while setbacks < 3 and time.monotonic() < deadline:
            target = self._solve(face)
            moves = self._broken_limits(face, target)
            if not moves:
                return target
            setbacks += len(moves) >= fewest
            fewest = min(fewest, len(moves))
            for index, step in dict(moves).items():
                face[index] += step
        return None

    def _follow_path(self, face: Face, here: _Iterate, deadline: float) -> _Iterate:
        """`here` is optimal for nearby data. Deform those into the real data, move by move."""
        seen = set()
        while face.tobytes() not in seen and time.monotonic() < deadline:
            seen.add(face.tobytes())
            target = self._solve(face)
            shares = {}
            for move in self._broken_limits(face, target):
                room = max(self._room(face, here, move), arb(0))
                shares[move] = (room / (room - self._room(face, target, move))).mid()
            if not shares:
                return target
            index, step = min(shares, key=shares.__getitem__)
            here = here.towards(target, shares[index, step])
            # With no tube, a coefficient that reaches 0 goes straight on to the other sign.
            passes = face[index] == -step and index < len(face) - 1 and target.epsilon == 0
            face[index] += 2 * step if passes else step
        return here

    def _first_face(self) -> Face:
        """The face that the start suggests."""
        exact, start = self.exact, self.start
        # With budget to spare, an epsilon of next to nothing is only rounding.
        binds = exact.budget is not None and (
            start.epsilon > 1e-9 * self.spread * (1 - abs(start.coef).sum() / self.budget)
        )
        pushed = start.coef + self._residuals(start.coef, start.intercept) / self.stiffness
        size = abs(pushed) - self._width(binds) / self.stiffness
        level = (size > 0).astype(int) + (not self.squared) * (size > exact.cost)
        return np.append(np.where(pushed < 0, -level, level) * exact.counted, binds)

    def _restart(self, deadline: float) -> tuple[Face, _Iterate]:
        """Start afresh from a solution in doubles, whose steps cost a thousandth of ours.

        If that is for C / ratio, then ratio times it solves this C for ratio times the targets.
        """
        exact, dual = self.exact, self.exact.problem.dual
        found, ratio = nearest_solvable(exact.problem, deadline)
        u = ratio * found.feasible
        binds = bool(
            dual.budget is not None and found.epsilon > 0 and abs(u).sum() > _SPENT * dual.budget
        )
        states = np.sign(u).astype(int) * (1 + (abs(u) >= dual.bound))
        coef = np.where(abs(states) == 2, exact.cost * np.sign(states), balls(u))
        self.start = start = exact.model(coef, found.intercept, found.epsilon)
        epsilon = self._width(binds) * ratio
        residuals = balls(ratio * (found.residuals - dual.ridge * u))
        # Every row starts strictly inside its state where it can, since ties lengthen the path.
        reach = np.maximum((abs(states) - 1) * abs(abs(residuals) - epsilon) + epsilon, 0)
        sign = np.where(states, np.sign(states), np.where(residuals < 0, -1, 1))
        unspent = 0 if binds else abs(self.budget - abs(coef).sum())
        here = _Iterate(coef, sign * reach, start.intercept, epsilon, unspent)
        return np.append(states, binds), here

    def _width(self, binds: bool) -> Any:
        """A budget that does not bind leaves a nu model no tube."""
        return self.start.epsilon if binds or self.exact.budget is None else arb(0)

    def _residuals(self, coef: Balls, intercept: Any) -> Balls:
        """y - f, less the ridge and proximal terms: +-epsilon on every free row."""
        exact = self.exact
        shrinkage = exact.ridge * coef + (coef - self.start.coef) * self.pull
        return np.asarray(midpoints(exact.y - exact.fitted(coef) - shrinkage - intercept))

    def _solve(self, face: Face) -> _Iterate:
        """The solution of the face's equations, wherever it lies."""
        exact, start = self.exact, self.start
        states, binds = face[:-1], bool(face[-1])
        sign, free = np.sign(states), np.flatnonzero(abs(states) == 1)
        coef = np.where(abs(states) == 1, start.coef, exact.cost * sign)
        epsilon = self._width(binds)
        # The last two unknowns are the changes in intercept and epsilon, over the stiffness.
        sums = np.array([np.full(len(sign), int(exact.problem.has_intercept)), sign * binds])
        border = balls(sums[:, free] * self.stiffness)
        K = exact.K[np.ix_(free, free)]
        K[np.diag_indices(len(free))] += exact.ridge[free] + self.pull
        corner = np.eye(2) * np.array(-self.minute * self.stiffness)
        misfit = (self._residuals(coef, start.intercept) - sign * np.array(epsilon))[free]
        shortfall = (np.array([0, self.budget * int(binds)]) - sums @ coef) * self.stiffness
        top, bottom = (
            np.column_stack([K, border.T, misfit]),
            np.column_stack([border, corner, shortfall]),
        )
        # With the constraints added to them, K's rows need no pivot from the last tile.
        added = {side: bottom[0] + bottom[1] * side for side in (-1, 1)}
        for row, side in zip(top, sign[free], strict=True):
            row += added[side]
        system = np.vstack([top, bottom])
        change = solve_roughly(system[:, :-1], system[:, -1])
        coef[free] += change[:-2]
        coef = midpoints(coef)
        intercept, epsilon = midpoints(change[-2:] * self.stiffness + [start.intercept, epsilon])
        residuals = self._residuals(coef, intercept)
        return _Iterate(coef, residuals, intercept, epsilon, self.budget - sign @ coef)

    def _broken_limits(self, face: Face, point: _Iterate) -> list[Move]:
        rows = np.flatnonzero(self.exact.counted).tolist()
        moves = [(row, step) for row in rows for step in (-1, 1)]
        if self.exact.budget is not None:
            moves.append((len(face) - 1, -1 if face[-1] else 1))
        return [move for move in moves if self._room(face, point, move) < -1]

    def _room(self, face: Face, point: _Iterate, move: Move) -> Any:
        """How far `point` is from the limit that calls for `move`, in units of rounding noise."""
        row, step = move
        if row == len(point.coef):
            return (
                point.epsilon / self.residual_noise
                if face[row]
                else point.unspent / self.coef_noise
            )
        # Mirror the row so that the move is upwards.
        match int(face[row]) * step:
            case -2:
                return (-step * point.residuals[row] - point.epsilon) / self.residual_noise
            case -1 if not (self.squared and point.epsilon == 0):  # Else no kink: one linear solve.
                return -step * point.coef[row] / self.coef_noise
            case 0:
                return (point.epsilon - step * point.residuals[row]) / self.residual_noise
            case 1 if not self.squared:
                return (self.exact.cost[row] - step * point.coef[row]) / self.coef_noise
        return np.inf
