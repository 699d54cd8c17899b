"""The layout of a case file. The published JSON Schema is generated from these classes."""

from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field

from tubefit.problems import MODELS, Precomputed, Problem, kernels
from tubefit.support.memory import require_memory
from tubefit.support.storage import (
    Document,
    Record,
    StoredMatrix,
    Vector,
    matrix_from_record,
    matrix_to_record,
)
from tubefit.validation.kernel_records import (
    KernelRecord,
    is_storable,
    kernel_from_record,
    kernel_to_record,
)

VERSION_1_CONVENTIONS = {
    "prediction": "f(x) = sum_i coef[i] K(X[i], x) + intercept, and |w|^2 = coef' K coef",
    "coef": "alpha* - alpha, one entry per row; its sign is that of y[i] - f(X[i])",
    "cost": "c[i] = C * sample_weight[i] * weights[i], an exact product; null weights are 1",
    "objective": "|w|^2 / 2 + sum_i c[i] e[i], where e[i] = max(|y[i] - f(X[i])| - epsilon, 0)",
    "nu": "nu-elr and nu-svr add nu * sum(c) * epsilon, and minimise over epsilon >= 0 as well",
    "squares": "epsilon-lssvr and epsilon-wlssvr have e[i]^2 / 2 in place of e[i]",
    "intercept": "0 in elr and nu-elr, and free in the other models",
    "numbers": "each JSON number stands for the IEEE 754 double nearest to it",
}
CONVENTIONS = VERSION_1_CONVENTIONS | {
    "squares": "epsilon-lssvr, epsilon-wlssvr and ridge have e[i]^2 / 2 in place of e[i]",
    "intercept": "0 in elr, nu-elr and ridge, and free in the other models",
    "w": "with a linear or elm kernel f(x) = h(x) . w + intercept, which can be more exact",
}

Interval = tuple[float, float]
DecimalText = Annotated[str, Field(pattern=r"^-?[0-9]{1,60}(\.[0-9]{1,60})?(E[+-][0-9]{1,3})?$")]


def storable(problem: Problem) -> Problem:
    """The problem itself, or if its kernel is a user's function, the same with K precomputed."""
    if is_storable(problem.kernel):
        return problem
    return problem.replace(X=problem.gram.matrix(), kernel=Precomputed())


class ProblemRecord(Record):
    """The problem exactly as solved. A model has either epsilon or nu; the other is null."""

    model: Literal[
        "elr", "nu-elr", "epsilon-svr", "nu-svr", "epsilon-lssvr", "epsilon-wlssvr", "ridge"
    ]
    kernel: KernelRecord
    C: float = Field(description="The cost per sample, as in LIBSVM.")
    epsilon: float | None
    nu: float | None
    X: StoredMatrix = Field(description="One row per sample; for a precomputed kernel, K itself.")
    y: Vector
    sample_weight: Vector
    weights: Vector | None = Field(description="The loss weights of epsilon-wlssvr.")

    @classmethod
    def of(cls, problem: Problem, *, dense: bool = False) -> ProblemRecord:
        """A sparse X stays sparse, unless `dense`."""
        problem = storable(problem)
        X = kernels.dense(problem.X) if dense else problem.X
        # Each entry is held as a Python float, a place in a list, and text.
        require_memory(64 * X.size, f"storing the {X.size:,} entries of X")
        weights = problem.hyperparameters.get("weights")
        return cls(
            model=problem.name,  # type: ignore[arg-type]
            kernel=kernel_to_record(problem.kernel),
            C=problem.C,
            epsilon=problem.epsilon,
            nu=problem.nu,
            X=matrix_to_record(X),
            y=problem.y.tolist(),
            sample_weight=problem.sample_weight.tolist(),
            weights=None if weights is None else weights.tolist(),
        )

    def build(self) -> Problem:
        tube = "nu" if self.model.startswith("nu") else "epsilon"
        taken = {tube, "weights"} if self.model == "epsilon-wlssvr" else {tube}
        for name in ("epsilon", "nu", "weights"):
            if (getattr(self, name) is None) == (name in taken):
                raise ValueError(f"{self.model} {'needs' if name in taken else 'has no'} {name}")
        arguments = {name: getattr(self, name) for name in (*taken, "y", "C", "sample_weight")}
        X, kernel = matrix_from_record(self.X), kernel_from_record(self.kernel)
        return MODELS[self.model](X, kernel=kernel, **arguments)


class SolutionRecord(Record):
    """One optimal model, in doubles."""

    coef: Vector
    w: Vector | None = Field(description="The output weights, with a linear or elm kernel.")
    intercept: float
    epsilon: float
    objective: float
    fitted: Vector = Field(description="f(X[i]) for every row.")
    gap: float = Field(description="The relative duality gap of these very doubles.")
    method: str


class HeldOutRecord(Record):
    """Inputs that training did not see, and the solution's predictions there."""

    X: StoredMatrix = Field(description="For a precomputed kernel, K(new rows, training rows).")
    predictions: Vector


class Bounds(Record):
    """lower <= optimum <= upper, in decimals rounded outwards."""

    lower: DecimalText
    upper: DecimalText
    proved: bool = Field(description="By ball arithmetic if true; in floating point if false.")


class Unique(Record):
    """Which quantities are the same in every optimal model. Null is undetermined."""

    objective: bool = True
    w: bool = True
    coef: bool | None
    intercept: bool
    epsilon: bool
    fitted: bool = Field(description="Also whether the held-out predictions are.")


class Intervals(Record):
    """The range of each quantity over all optimal models, found in floating point."""

    coef: list[Interval] | None = Field(description="One interval per row; null if unique.")
    intercept: Interval
    epsilon: Interval
    upper_edge: Interval = Field(description="intercept + epsilon")
    lower_edge: Interval = Field(description="intercept - epsilon")


def _from_version_1(content: dict[str, Any]) -> dict[str, Any]:
    """Version 1 states neither w nor held-out predictions."""
    if isinstance(content.get("solution"), dict):
        content["solution"].setdefault("w", None)
    return {"held_out": None} | content


class CaseDocument(Document):
    """A tube-loss regression problem and its solution."""

    migrations: ClassVar = {1: _from_version_1}

    format: Literal["tubefit-case"] = "tubefit-case"
    version: Literal[2] = 2
    name: str
    tags: list[str]
    notes: list[str] = Field(description="Where the data came from, and how they were scaled.")
    conventions: dict[str, str]
    problem: ProblemRecord
    solution: SolutionRecord
    held_out: HeldOutRecord | None
    bounds: Bounds
    unique: Unique
    intervals: Intervals
    versions: dict[str, str] = Field(description="The libraries that produced the solution.")
