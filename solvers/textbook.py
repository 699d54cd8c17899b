"""The nu-ELR paper's active-set method, (19)-(22), written to be read beside the paper.

The paper's (19) has two multipliers a row. One is enough, u = alpha* - alpha, and then (19) is

    min 1/2 u'Qu - t'u + epsilon |u|_1    s.t.  |u_i| <= C_i,  [sum u = 0],  [|u|_1 <= budget]

for every model: Q is K, plus a ridge if the loss is squared. With r = t - Qu - b, a feasible u is
optimal when, for some intercept b and tube width epsilon >= 0, each row obeys

    u_i = 0  =>  |r_i| <= epsilon
    0 < |u_i| < C_i  =>  sign(u_i) r_i = epsilon                                        (17)
    |u_i| = C_i  =>  sign(u_i) r_i >= epsilon

and a nu model has spent its budget or has epsilon = 0. Fix the rows F at 0 or at their bound, and
give each of the free rows W a sign s. What is left, (20) and (21), is least where

    [ Q_WW  1  s ] [ u_W     ]   [ t_W - Q_WF u_F   ]
    [ 1'    0  0 ] [ b       ] = [ -sum u_F         ]                                   (22)
    [ s'    0  0 ] [ epsilon ]   [ budget - |u_F|_1 ]

A b or an epsilon that is known loses its equation, and moves to the right. The method solves (22),
frees the row that most violates (17), and repeats. As printed it can leave the box or meet a system
with no solution, so it needs the four additions marked "Repair".
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import count

import numpy as np
from numpy.typing import NDArray

from tubefit.problems.arrays import EPS, SMALLEST, Floats, Rows
from tubefit.problems.dual import Dual
from tubefit.problems.models import Problem

# Each step solves (22) afresh, so beyond this many rows a solve can take minutes.
MAX_ROWS = 2000
# Among tied rows, rounding can feign violations without end. So the allowance for it doubles after
# this many steps a row, which is more than a whole solve usually takes.
PATIENCE = 10
BUDGET = -1  # Stands for the budget among the rows that may be released.


@dataclass(frozen=True, eq=False)
class Face:
    """The free rows W, each with its sign s, and whether the budget is held as an equation."""

    dual: Dual = field(repr=False)
    Q: Floats = field(repr=False)
    signs: Floats
    """s for a free row, and 0 for a fixed one."""
    holds_budget: bool = False

    @property
    def free(self) -> Rows:
        return np.flatnonzero(self.signs)

    def with_sign(self, row: int, sign: float) -> Face:
        return replace(self, signs=np.where(np.arange(len(self.signs)) == row, sign, self.signs))

    def system(self, u: Floats) -> tuple[Floats, Floats]:
        """The matrix and the right side of (22). Its targets, and so its b, lack `dual.shift`."""
        dual, W, fixed = self.dual, self.free, np.where(self.signs == 0, u, 0.0)
        used = [dual.has_intercept, self.holds_budget]
        A = np.array([np.ones(len(W)), self.signs[W]])[used]
        totals = np.array([-fixed.sum(), (dual.budget or 0.0) - abs(fixed).sum()])[used]
        matrix = np.block([[self.Q[W][:, W], A.T], [A, np.zeros((len(A), len(A)))]])
        edges = dual.target - self.Q @ fixed - dual.epsilon * self.signs
        return matrix, np.concatenate([edges[W], totals])

    def pinned(self) -> NDArray[np.bool_]:
        """Which free rows the equations of (22) leave no way to move."""
        s = self.signs[self.free]
        if self.dual.has_intercept and self.holds_budget:  # Each sign then has its own fixed sum.
            return np.where(s > 0, sum(s > 0) == 1, sum(s < 0) == 1)
        return np.full(len(s), len(s) == 1 and (self.dual.has_intercept or self.holds_budget))


@dataclass(frozen=True, eq=False)
class Move:
    """One step: perhaps free a row, solve (22) on `face`, and go `length` of the way to `goal`."""

    face: Face
    entering: tuple[int, ...]
    violation: float
    """By how much the entering row broke (17), or epsilon was negative, before the step."""
    goal: Floats
    """The solution of (22): u_W, then b and epsilon if they are unknowns."""
    singular: bool
    length: float
    stopped_by: str | None
    """"zero" or "bound", which the leaving row reached; "budget"; or None after a whole step."""
    leaving: tuple[int, ...]
    coef: Floats
    intercept: float
    epsilon: float
    """The intercept and epsilon go the same part of the way, which keeps rows on their edges."""
    reason: str

    def system(self) -> tuple[Floats, Floats]:
        """The matrix and the right side of the (22) that `goal` solves."""
        matrix, right = self.face.system(self.coef)
        right[: len(self.face.free)] += self.face.dual.shift
        return matrix, right


def iterate(problem: Problem, start: Floats) -> Iterator[Move]:
    """Each step from the feasible coefficients `start`, until (17) holds to within rounding."""
    dual, u = problem.dual, np.array(start, dtype=float)
    Q = problem.gram.matrix() + np.diag(dual.ridge)
    # Repair, epsilon = 0: a squared loss with no tube has no corner at 0, so every row is free.
    signs = np.sign(dual.bound if dual.is_smooth else u) * (abs(u) < dual.bound)
    face, b, epsilon, solved = Face(dual, Q, signs), 0.0, dual.epsilon, False
    tried: dict[int, set[int]] = {}
    for steps in count():
        entering: tuple[int, ...] = ()
        violation, why = 0.0, "Solve (22) on the rows that are free."
        # Repair, empty free set: (22) then says nothing, so test (17) with b as it stands. A row
        # that is freed alone may be unable to move, but it settles b, and a second can join it.
        if solved or not face.signs.any():
            row, sign, violation = _worst_violation(face, u, b, epsilon, tried, steps)
            if violation == 0:
                return
            if row == BUDGET:
                # Repair, epsilon = 0: (19) spends the whole budget, which takes alpha and alpha*
                # both positive once the tube closes. In u the budget is an inequality.
                why = f"Epsilon is {epsilon:.3g}, so let the budget go."
                face, epsilon = replace(face, holds_budget=False), 0.0
            elif face.signs[row] == 0:
                why = f"Row {row} violates (17) by {violation:.3g}, so free it."
                face, entering = face.with_sign(row, sign), (row,)

        change, offsets, singular = solve_face(face, u)
        goal = np.concatenate([u[face.free] + change, offsets])
        length, stopped_by, leaving, u = ratio_test(face, u, change)
        if dual.has_intercept:
            b = (1 - length) * b + length * float(offsets[0])
            goal[len(change)] += dual.shift
        if face.holds_budget:
            epsilon = (1 - length) * epsilon + length * float(offsets[-1])
        reason = f"{why} {_outcome(singular, length, stopped_by, leaving)}"
        how = face, entering, violation, goal, singular, length, stopped_by, leaving
        yield Move(*how, u, b + dual.shift, epsilon, reason)

        solved = stopped_by is None
        if stopped_by == "budget":
            face = replace(face, holds_budget=True)
        elif leaving:
            face = face.with_sign(leaving[0], 0.0)


def _worst_violation(
    face: Face, u: Floats, b: float, epsilon: float, tried: dict[int, set[int]], steps: int
) -> tuple[int, float, float]:
    """The row that most violates (17), its sign once free, and by how much; or else BUDGET."""
    dual, norms = face.dual, np.sqrt(face.Q.diagonal())
    r = dual.target - face.Q @ u - b
    violations = dual.violations(u, r + dual.ridge * u, epsilon)
    # Each row has its own rounding error, so a wild target loosens no other row's test.
    error = EPS * (abs(dual.target) + abs(b) + abs(epsilon) + norms * np.linalg.norm(norms * u))
    violations[violations <= error * 2 ** (steps // (PATIENCE * len(u)))] = 0.0
    # Never making the same choice twice on one face rules out a cycle.
    chosen = tried.setdefault(hash((face.signs + 3 * np.sign(u)).tobytes()), set())
    violations[list(chosen - {BUDGET})] = 0.0
    row = BUDGET if epsilon < 0 and BUDGET not in chosen else int(violations.argmax())
    # A free row only calls for solving (22) again to mend its rounding, and once is enough.
    chosen.update(face.free if row in face.free else [row])
    return row, np.sign(u[row] or r[row]), -epsilon if row == BUDGET else float(violations[row])


def solve_face(face: Face, u: Floats) -> tuple[Floats, Floats, bool]:
    """By (22): the change in u_W, the unknowns among b and epsilon, and whether it is singular."""
    matrix, right = face.system(u)
    n = len(face.free)
    right -= matrix[:, :n] @ u[face.free]
    # Repair, singular face: Q is only semidefinite, so the objective may fall along a line without
    # end. A ridge the size of Q's rounding turns that into a vast step, for the ratio test to stop.
    ridge = 4 * n * EPS * matrix.diagonal()[:n] + SMALLEST
    matrix[range(n), range(n)] += ridge
    solution = np.linalg.solve(matrix, right)
    change = np.where(face.pinned(), 0.0, solution[:n])
    direction = change / (abs(change).max() or 1.0)
    singular = direction @ matrix[:n, :n] @ direction < 2 * ridge @ direction**2
    return change, solution[n:], bool(singular)


def ratio_test(
    face: Face, u: Floats, change: Floats
) -> tuple[float, str | None, tuple[int, ...], Floats]:
    """Repair, ratio test: (22) ignores the inequalities, so go only as far as the first allows.

    Returns the share of `change` that is made, what stopped it, the row that did, and the new u.
    """
    dual, W, s = face.dual, face.free, face.signs[face.free]
    size, growth = s * u[W], s * change
    floor = -np.inf if dual.is_smooth else 0.0
    limit = np.where(growth > 0, dual.bound[W], floor)
    with np.errstate(all="ignore"):
        reach = np.where(growth == 0, np.inf, (limit - size) / growth)
    first = int(reach.argmin())
    length, stopped_by = 1.0, None
    leaving: tuple[int, ...] = ()
    if reach[first] < length:
        length, leaving = abs(float(reach[first])), (int(W[first]),)
        stopped_by = "bound" if growth[first] > 0 else "zero"
    # Under sum u = 0, rows of one sign only trade what they spend.
    can_spend = growth.sum() > 0 and len(set(s)) > dual.has_intercept
    if not face.holds_budget and can_spend and dual.slack(u) < length * growth.sum():
        length, stopped_by, leaving = dual.slack(u) / float(growth.sum()), "budget", ()
    # Rows that arrive together are all put exactly on their limits.
    arrived = reach <= length * (1 + 16 * EPS)
    moved = u.copy()
    moved[W] = s * np.where(arrived, limit, size + length * growth) + 0.0  # Never -0.
    return length, stopped_by, leaving, moved


def _outcome(singular: bool, length: float, stopped_by: str | None, rows: tuple[int, ...]) -> str:
    if stopped_by is None:
        return "The solution of (22) is feasible, so go there."
    limit = "zero" if stopped_by == "zero" else "its bound"
    stop = f"row {rows[0]} reaches {limit} and is fixed" if rows else "the budget is spent"
    if singular:
        return f"(22) is singular, so descend along a line until {stop}."
    return f"At {length:.3g} of the way to the solution of (22), {stop}."
