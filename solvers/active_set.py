"""The block active-set method."""

import numpy as np

from tubefit.problems.arrays import EPS, Floats, Rows
from tubefit.problems.dual import Dual
from tubefit.problems.offsets import best_offsets
from tubefit.solvers.face import FaceSolver
from tubefit.solvers.newton_steps import classify, line_search
from tubefit.solvers.run import Point, Run, Stop

P = dict(grow=6.0, loose=0.1, cold=0.3, log=False)


class ActiveSet:
    def __init__(self, dual: Dual, point: Point, memory: float) -> None:
        self.dual, self.point = dual, point
        self.faces = FaceSolver(point.gram, memory)
        n = len(dual.target)
        self.signed = dual.epsilon > 0 or dual.budget is not None
        self.status: Rows = np.zeros(n, np.intp)
        self.response: Floats = np.zeros(n)
        self.floor = 64 * EPS * point.gram.norms**2 + 1e-300

    def start(self, model: Floats, fitted: Floats, centre: Floats, damping: float) -> None:
        self.model, self.fitted = model, fitted
        self.intercept, self.epsilon = best_offsets(self.dual, self.dual.target - fitted)
        self.recentre(centre, damping)

    def recentre(self, centre: Floats, damping: float) -> None:
        self.damping = damping
        proximal = np.maximum(self.floor - self.dual.ridge, damping)
        self.stiffness = self.dual.ridge + proximal
        self.centre = centre.copy()
        self.target = self.dual.target + proximal * centre
        self._classify()

    def _classify(self) -> int:
        self.pull = self.target - self.fitted - self.intercept
        dual = self.dual
        return classify(
            self.pull,
            self.epsilon,
            self.stiffness,
            dual.bound,
            self.signed,
            self.status,
            self.response,
        )

    def step(self) -> tuple[float, int]:
        dual, point = self.dual, self.point
        is_free = abs(self.status) == 1
        self.free = free = is_free.nonzero()[0]
        fixed = (~is_free).nonzero()[0]
        point.assign(fixed, self.response[fixed])
        db, de = self.solve_face(free)
        direction, change = point.coef - self.model, point.fitted - self.fitted
        length = line_search(
            self.pull,
            self.model,
            direction,
            change,
            db,
            self.epsilon,
            de,
            dual.budget or 0.0,
            self.stiffness,
            dual.bound,
        )
        self.model = self.model + length * direction
        self.fitted = self.fitted + length * change
        self.intercept += length * db
        self.epsilon += length * de
        return length, self._classify()

    def solve_face(self, free: Rows) -> tuple[float, float]:
        dual, point = self.dual, self.point
        u, ridge = point.coef[free], self.stiffness[free]
        right = np.ones((3, len(free)))
        right[2] = signs = self.status[free]
        right[0] = (
            (self.target[free] - point.fitted[free] - self.intercept)
            - ridge * u
            - self.epsilon * signs
        )
        solved = self.faces.solve(free, ridge, right) if len(free) else right
        (g1, m11, m12), (g2, _, m22) = (right[1:] @ solved.T).tolist()
        g1 += float(point.coef.sum())
        if dual.budget is not None:
            g2 += float(self.status.clip(-1, 1) @ point.coef) - dual.budget
        if not len(free) or (
            dual.budget is not None and dual.has_intercept and abs(signs.sum()) == len(free)
        ):
            tiny = 1e-8 * (m11 or 1 / (point.gram.largest + self.stiffness.max()))
            m11, m22 = m11 + tiny, m22 + tiny
        db = de = 0.0
        if dual.budget is not None:
            de = (g2 - m12 * g1 / m11) / (m22 - m12 * m12 / m11) if dual.has_intercept else g2 / m22
            de = max(de, -self.epsilon)
        if dual.has_intercept:
            db = (g1 - m12 * de) / m11
        point.assign(free, u + np.array([1.0, -db, -de]) @ solved)
        return db, de


def solve(run: Run, memory: float) -> None:
    dual, point = run.problem.dual, run.point
    run.offer()
    method = ActiveSet(dual, point, memory)
    damping = min(P["cold"] * run.spread / dual.cost.max(), 1e3 * point.gram.largest) * (
        not dual.squared
    )
    damping = (
        max(damping, 1e-4 * point.gram.largest) * method.signed
        if dual.squared
        else max(damping, 1e-4 * point.gram.largest)
    )
    method.start(point.coef.copy(), point.fitted, point.coef, damping)
    lowest = 64 * EPS * point.gram.largest
    failures, growth, steps = 0, P["grow"], 0
    while failures < 5:
        try:
            length, changes = method.step()
        except np.linalg.LinAlgError:
            method.floor = method.floor * 16
            method.recentre(method.centre, method.damping)
            continue
        steps += 1
        run.spend(1)
        if changes == 0 and length > 0.999 or steps > 200:
            if (
                method.damping * abs(point.coef - method.centre).max() < 1e-7 * run.spread
                or method.damping <= lowest
            ):
                run.offer()
                failures += method.damping <= lowest
            growth = growth**2 if steps == 1 and growth < 1e6 else P["grow"]
            method.recentre(method.response, method.damping / growth)
            steps = 0
    raise Stop("precision")
