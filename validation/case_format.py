"""The layout of a case file. The published JSON Schema is generated from these classes."""

from typing import Annotated, Literal

from pydantic import Field

from tubefit.problems import MODELS, Problem
from tubefit.support.storage import Document, Matrix, Record, Vector
from tubefit.validation.kernel_records import KernelRecord, kernel_from_record, kernel_to_record

CONVENTIONS = {
    "prediction": "f(x) = sum_i coef[i] K(X[i], x) + intercept, and |w|^2 = coef' K coef",
    "coef": "alpha* - alpha, one entry per row; its sign is that of y[i] - f(X[i])",
    "cost": "c[i] = C * sample_weight[i] * weights[i], an exact product; null weights are 1",
    "objective": "|w|^2 / 2 + sum_i c[i] e[i], where e[i] = max(|y[i] - f(X[i])| - epsilon, 0)",
    "nu": "nu-elr and nu-svr add nu * sum(c) * epsilon, and minimise over epsilon >= 0 as well",
    "squares": "epsilon-lssvr and epsilon-wlssvr have e[i]^2 / 2 in place of e[i]",
    "intercept": "0 in elr and nu-elr, and free in the other models",
    "numbers": "each JSON number stands for the IEEE 754 double nearest to it",
}

Interval = tuple[float, float]
DecimalText = Annotated[str, Field(pattern=r"^-?[0-9]{1,60}(\.[0-9]{1,60})?(E[+-][0-9]{1,3})?$")]


class ProblemRecord(Record):
    """The problem exactly as solved. A model has either epsilon or nu; the other is null."""

    model: Literal[
        "elr", "nu-elr", "epsilon-svr", "nu-svr", "epsilon-lssvr", "epsilon-wlssvr", "ridge"
    ]
    kernel: KernelRecord
    C: float = Field(description="The cost per sample, as in LIBSVM.")
    epsilon: float | None
    nu: float | None
    X: Matrix = Field(description="One row per sample; for a precomputed kernel, the matrix K.")
    y: Vector
    sample_weight: Vector
    weights: Vector | None = Field(description="The loss weights of epsilon-wlssvr.")

    @classmethod
    def of(cls, problem: Problem) -> "ProblemRecord":
        weights = problem.hyperparameters.get("weights")
        return cls(
            model=problem.name,  # type: ignore[arg-type]
            kernel=kernel_to_record(problem.kernel),
            C=problem.C,
            epsilon=problem.epsilon,
            nu=problem.nu,
            X=problem.X.tolist(),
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
        arguments = {name: getattr(self, name) for name in (*taken, "X", "y", "C", "sample_weight")}
        return MODELS[self.model](kernel=kernel_from_record(self.kernel), **arguments)


class SolutionRecord(Record):
    """One optimal model, in doubles."""

    coef: Vector
    intercept: float
    epsilon: float
    objective: float
    fitted: Vector = Field(description="f(X[i]) for every row.")
    gap: float = Field(description="The relative duality gap of these very doubles.")
    method: str


class Bounds(Record):
    """lower <= optimum <= upper, in decimals rounded outwards."""

    lower: DecimalText
    upper: DecimalText
    proved: bool = Field(description="By ball arithmetic if true; in floating point if false.")


class Unique(Record):
    """Which quantities are the same in every optimal model. Null is undetermined."""

    objective: Literal[True] = True
    w: Literal[True] = True
    coef: bool | None
    intercept: bool
    epsilon: bool
    fitted: bool


class Intervals(Record):
    """The range of each quantity over all optimal models, found in floating point."""

    coef: list[Interval] | None = Field(description="One interval per row; null if unique.")
    intercept: Interval
    epsilon: Interval
    upper_edge: Interval = Field(description="intercept + epsilon")
    lower_edge: Interval = Field(description="intercept - epsilon")


class CaseDocument(Document):
    """A tube-loss regression problem and its solution."""

    format: Literal["tubefit-case"] = "tubefit-case"
    version: Literal[1] = 1
    name: str
    tags: list[str]
    notes: list[str] = Field(description="Where the data came from, and how they were scaled.")
    conventions: dict[str, str]
    problem: ProblemRecord
    solution: SolutionRecord
    bounds: Bounds
    unique: Unique
    intervals: Intervals
    versions: dict[str, str] = Field(description="The libraries that produced the solution.")
