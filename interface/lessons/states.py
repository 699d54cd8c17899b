"""A solver's state at one step. A replay's sentences, tables and pictures all read from it."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from tubefit.lessons.cases import cases_of
from tubefit.lessons.document import System
from tubefit.lessons.examples import curve
from tubefit.lessons.scenes import Scene, points, rounded
from tubefit.problems import Certificate, Problem
from tubefit.problems.arrays import Floats
from tubefit.problems.certificate import certify

Table = dict[str, list[str]]
"""Columns under their headings."""


def number(value: float, decimals: int = 4) -> str:
    text = f"{value:.{decimals}f}".replace("-", "−")
    return text if round(value, decimals) else "0"


@dataclass(frozen=True, eq=False)
class State:
    problem: Problem
    coef: Floats
    intercept: float
    epsilon: float

    @cached_property
    def certificate(self) -> Certificate:
        """Of the very tube that is drawn, and not of the best one for these coefficients."""
        return certify(self.problem, self.coef, self.intercept, self.epsilon)

    @property
    def residuals(self) -> Floats:
        return self.certificate.residuals

    def rates(self, direction: float) -> Floats:
        """Each row's rate of descent if it moves this way; NaN if its bound is in the way."""
        dual, u = self.problem.dual, self.coef
        signs = np.where(u == 0, direction, np.sign(u))
        rates = direction * (self.residuals - signs * dual.epsilon - dual.ridge * u)
        return np.where(direction * u < dual.bound, rates, np.nan)

    def table(self, more: Table) -> Table:
        numbers = {"$t$": self.problem.y, "$u$": self.coef, "$r$": self.residuals}
        rows = {"row": [str(row) for row in range(len(self.coef))]}
        return rows | {name: list(map(number, values)) for name, values in numbers.items()} | more

    def summary(self) -> str:
        facts = {"b": self.intercept} if self.problem.has_intercept else {}
        facts |= {"ε": self.epsilon, "P": self.certificate.upper, "−D": self.certificate.lower}
        if self.problem.dual.budget is not None:
            facts["Σᵢ |uᵢ|"] = float(abs(self.coef).sum())
        return ", ".join(f"${name} = {number(value)}$" for name, value in facts.items())

    def picture(self) -> Scene:
        return {
            "curve": rounded(curve(self.problem, self.coef, self.intercept), 7),
            "intercept": self.intercept if self.problem.has_intercept else None,
            "epsilon": self.epsilon,
            "cases": cases_of(self.problem, self.coef).tolist(),
            "coef": rounded(self.coef, 7),
            "gap": self.certificate.gap,
        }


@dataclass(frozen=True, eq=False)
class Frame:
    """One step of a replay. The state before it is the previous frame's."""

    after: State
    table: Table
    sentences: list[str]
    ringed: tuple[int, ...] = ()
    measured: dict[int, float] = field(default_factory=dict)
    """For each row whose distance a sentence gives, how far above that mark the row lay."""
    goal: dict[int, float] = field(default_factory=dict)
    """Where the coefficients would go if nothing stopped them."""
    system: System | None = None


@dataclass(frozen=True, eq=False)
class Replay:
    frames: list[Frame]
    conclusion: str

    def scene(self) -> Scene:
        problem = self.frames[0].after.problem
        steps = [
            frame.after.picture()
            | {"ringed": frame.ringed, "measured": frame.measured, "goal": frame.goal}
            for frame in self.frames
        ]
        bound = None if problem.squared_loss else problem.C
        return points(problem) | {"bound": bound, "steps": steps}
