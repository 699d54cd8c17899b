"""What a solver returns."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

from numpy.typing import ArrayLike

from tubefit.problems.arrays import Floats, Rows
from tubefit.problems.certificate import Certificate
from tubefit.problems.models import Problem
from tubefit.problems.predictor import Predictor
from tubefit.support.display import Displayed

Status = Literal["optimal", "max_iter", "time_limit", "stalled", "precision"]

_REASONS: dict[Status, str] = {
    "optimal": "reached the tolerance",
    "max_iter": "stopped at its iteration limit",
    "time_limit": "stopped at its time limit",
    "stalled": "stopped making progress",
    "precision": "reached the limit of double precision at this scale of C, kernel and target",
}


class ConvergenceWarning(UserWarning):
    """A solver stopped short of the gap that it was asked for."""


@dataclass(frozen=True)
class Step:
    """The state after one iteration of a traced solve. Step 0 is the starting point.

    `entering` rows became free (or, in SMO, were chosen), and `leaving` rows reached a bound.
    `detail` is the method's own record of the step, if it keeps one.
    """

    method: str
    coef: Floats
    certificate: Certificate
    entering: tuple[int, ...]
    leaving: tuple[int, ...]
    reason: str
    detail: Any = None


@dataclass(frozen=True, repr=False, eq=False)
class Solution(Displayed):
    """f(x) = sum_i coef[i] K(x_i, x) + intercept, and the certificate of how good it is."""

    problem: Problem
    coef: Floats
    certificate: Certificate
    status: Status
    method: str
    iterations: int
    seconds: float
    trace: tuple[Step, ...] = field(default=(), kw_only=True)

    @property
    def intercept(self) -> float:
        return self.certificate.intercept

    @property
    def epsilon(self) -> float:
        """The tube's half-width: as given, or as a nu model chose it."""
        return self.certificate.epsilon

    @property
    def objective(self) -> float:
        """The primal objective."""
        return self.certificate.upper

    @property
    def gap(self) -> float:
        """The relative duality gap."""
        return self.certificate.gap

    @property
    def converged(self) -> bool:
        return self.status == "optimal"

    @property
    def message(self) -> str:
        """Why the solver stopped, and at what gap."""
        text = f"{self.method} {_REASONS[self.status]}, with a relative gap of {self.gap:.2e}"
        if not self.converged and self.certificate.shortfall > self.gap:
            text += f" and condition (17) met only to {self.certificate.shortfall:.2e}"
        return text

    @property
    def w(self) -> Floats | None:
        """The weights of a linear or ELM kernel's features; None for any other kernel."""
        return None if self.problem.gram.features is None else self.predictor.weights

    @property
    def flatness(self) -> float:
        """|w|"""
        return self.certificate.flatness

    @property
    def residuals(self) -> Floats:
        """y - f on the training rows."""
        return self.certificate.residuals

    @property
    def support(self) -> Rows:
        """The rows with a non-zero coefficient."""
        rows: Rows = (self.coef != 0).nonzero()[0]
        return rows

    @cached_property
    def predictor(self) -> Predictor:
        """The fitted function alone, without the training problem."""
        gram, columns = self.problem.gram, self.problem.columns
        return Predictor.of(gram, self.coef, self.intercept, self.certificate.w, columns)

    def predict(self, X: ArrayLike) -> Floats:
        return self.predictor.predict(X)

    def _facts(self) -> dict[str, Any]:
        return {
            "model": self.problem.name,
            "method": self.method,
            "status": self.status,
            "objective": self.objective,
            "gap": f"{self.gap:.1e}",
            "intercept": self.intercept,
            "epsilon": self.epsilon,
            "support": f"{len(self.support)} of {len(self.coef)} rows",
        }
