"""Reference solutions: a problem with its optimum, kept in a file that any language can read."""

import decimal
import platform
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from importlib.metadata import version
from typing import Any, NamedTuple

import numpy as np

from tubefit.problems import Certificate, ConvergenceWarning, Problem, Solution
from tubefit.problems.arrays import LARGEST, Floats, as_array, as_number, as_vector, column_names
from tubefit.problems.kernels import Inputs, as_inputs
from tubefit.problems.models import require_problem
from tubefit.support.display import Displayed
from tubefit.support.storage import (
    FilePath,
    blaming,
    matrix_from_record,
    matrix_to_record,
    read_document,
    write_document,
)
from tubefit.support.threads import one_blas_thread
from tubefit.validation import proof as proofs
from tubefit.validation.case_format import (
    CONVENTIONS,
    Bounds,
    CaseDocument,
    HeldOutRecord,
    Intervals,
    ProblemRecord,
    SolutionRecord,
    Unique,
    storable,
)
from tubefit.validation.case_model import StatedModel
from tubefit.validation.recheck import can_prove, faults_in
from tubefit.validation.report import Report

_TOL = 1e-9
_HELD_OUT_ROWS = 4
_DIGITS = 40
_LIBRARIES = ("tubefit", "numpy", "scipy", "cvxpy", "clarabel")


class HeldOut(NamedTuple):
    """Inputs that training did not see, and the solution's predictions there."""

    X: Inputs
    predictions: Floats


@dataclass(frozen=True, repr=False, eq=False)
class Case(Displayed):
    """A problem, an optimal model, and bounds on the optimum. `document` is the file's content."""

    problem: Problem
    document: CaseDocument

    @property
    def name(self) -> str:
        return self.document.name

    @property
    def tags(self) -> list[str]:
        return self.document.tags

    @property
    def solution(self) -> SolutionRecord:
        """`.coef`, `.w`, `.intercept`, `.epsilon`, `.objective` and `.fitted`."""
        return self.document.solution

    @cached_property
    def model(self) -> StatedModel:
        """The solution as arrays, with `.predict(X)`."""
        stored, H = self.solution, self.problem.gram.features
        coef = as_vector("solution.coef", stored.coef, self.problem.n_samples)
        w = None if stored.w is None else as_array("solution.w", stored.w, ndim=1)
        if w is not None and len(w) != (features := 0 if H is None else H.shape[1]):
            raise ValueError(f"solution.w has {len(w)} entries for {features} features")
        intercept, epsilon = (
            as_number(f"solution.{name}", getattr(stored, name), low=-LARGEST, closed=True)
            for name in ("intercept", "epsilon")
        )
        return StatedModel(self.problem, coef, w, intercept, epsilon)

    @cached_property
    def held_out(self) -> HeldOut | None:
        """`.X` and `.predictions`. A file of version 1 has none."""
        if (stored := self.document.held_out) is None:
            return None
        X = _new_rows("held_out.X", matrix_from_record(stored.X), self.problem)
        return HeldOut(X, as_vector("held_out.predictions", stored.predictions, X.shape[0]))

    @property
    def unique(self) -> Unique:
        return self.document.unique

    @property
    def intervals(self) -> Intervals:
        return self.document.intervals

    @property
    def proved(self) -> bool:
        return self.document.bounds.proved

    @property
    def lower(self) -> Fraction:
        return Fraction(self.document.bounds.lower)

    @property
    def upper(self) -> Fraction:
        return Fraction(self.document.bounds.upper)

    def save(self, path: FilePath) -> None:
        """Write the case atomically, as JSON that loads back exactly."""
        write_document(path, self.document)

    def error(self, report: Report) -> float:
        """The least tolerance that an answer meets, or its distance from the bounds if more."""
        return max(report.shortfall, self._distance(report.upper))

    def _distance(self, objective: float) -> float:
        # An optimum of 0 has no size to compare with, and the duality gap says it all.
        if self.lower <= 0:
            return 0.0
        lower, upper = float(self.lower), float(self.upper)
        return max(objective - upper, lower - objective, 0.0) / max(objective, upper)

    def recheck(self, tol: float = _TOL, *, prove: bool | None = None) -> list[str]:
        """Each statement of the case that is false, starting with its field. Empty if none is.

        Proved bounds are proved again: by default, if the `proofs` extra is installed.
        """
        as_number("tol", tol, high=1.0)
        # A wild number may overflow, and then matches nothing.
        with one_blas_thread, np.errstate(all="ignore"):
            return list(faults_in(self, tol, can_prove() if prove is None else prove))

    def __str__(self) -> str:
        return self.name

    def _facts(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "model": self.problem.name,
            "rows": self.problem.n_samples,
            "objective": self.solution.objective,
            "proved": self.proved,
        }


def make_case(
    problem: Problem,
    *,
    name: str | None = None,
    tags: Iterable[str] = (),
    notes: Iterable[str] = (),
    held_out: Any = None,
    prove: bool | None = None,
) -> Case:
    """Solve `problem` for the record. By default its bounds are proved if its size allows.

    `held_out` is inputs to store predictions for: by default, a few between the training rows.
    A kernel that is a Python function is stored as its values, like a precomputed one.
    """
    from tubefit.validation.uniqueness import optimal_set

    require_problem(problem)
    given, problem, notes = problem, storable(problem), _texts(notes)
    new = _between_rows(given.X) if held_out is None else _new_rows("held_out", held_out, given)
    if problem is not given:
        new = given.kernel.matrix(new, given.X)
        notes.append("the kernel was a Python function; X and held_out.X hold its values")
    if given.gram.note:
        notes.append(given.gram.note)
    record = ProblemRecord.of(problem)  # One that is too large is refused before the work.
    proved = proofs.is_provable(problem) if prove is None else prove
    proof = proofs.prove(problem) if proved else None
    model, found, method = _best_in_doubles(problem, proof)
    with one_blas_thread:
        unique, intervals = optimal_set(problem, model.coef, found)
        fitted, predictions = model.fitted()[0], model.predict(new)
    bounds = proof or found
    libraries = (*_LIBRARIES, "python-flint") if proved else _LIBRARIES
    document = CaseDocument(
        name=name or problem.name,
        tags=_texts(tags),
        notes=notes,
        conventions=CONVENTIONS,
        problem=record,
        solution=SolutionRecord(
            coef=model.coef.tolist(),
            w=None if model.w is None else model.w.tolist(),
            intercept=model.intercept,
            epsilon=model.epsilon,
            objective=float(bounds.upper),
            fitted=fitted.tolist(),
            gap=found.gap,
            method=method,
        ),
        held_out=HeldOutRecord(X=matrix_to_record(new), predictions=predictions.tolist()),
        bounds=Bounds(
            lower=_decimal(bounds.lower, decimal.ROUND_FLOOR),
            upper=_decimal(bounds.upper, decimal.ROUND_CEILING),
            proved=proved,
        ),
        unique=unique,
        intervals=intervals,
        versions={"python": platform.python_version()} | {key: version(key) for key in libraries},
    )
    return Case(problem, document)


def _best_in_doubles(
    problem: Problem, proof: proofs.Proof | None
) -> tuple[StatedModel, Certificate, str]:
    """The best of the answers: with its w, and then by coef alone, as many readers will use it."""
    tried = []
    for answer in _answers(problem, proof):
        model = StatedModel(problem, answer.coef, answer.w, answer.intercept, answer.epsilon)
        found = model.certify(_TOL)
        by_coef = found if model.w is None else replace(model, w=None).certify(_TOL)
        rank = max(found.shortfall, _TOL), max(by_coef.shortfall, _TOL)
        tried.append((rank, model, found, getattr(answer, "method", "proof")))
        if max(rank) == _TOL:
            break
    return min(tried, key=lambda each: each[0])[1:]


def _answers(problem: Problem, proof: proofs.Proof | None) -> Iterator[proofs.Proof | Solution]:
    """The proved optimum or else CVXPY's answer; then that of the hand-written solvers.

    At a large C, a row that is rounded to just outside the tube costs far more than one inside, so
    the optimum rounded to doubles is not always the best answer in doubles.
    """
    from tubefit.solvers import solve

    if proof is None and not proofs.is_provable(problem):
        yield solve(problem)
        return
    if proof is None:
        from tubefit.validation.reference import reference

        yield _quietly(reference, problem)
    else:
        yield proof
    yield _quietly(solve, problem, time_limit=10.0)


def _quietly(solver: Callable[..., Solution], problem: Problem, **options: Any) -> Solution:
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return solver(problem, **options)


def _between_rows(X: Inputs) -> Inputs:
    """Points between pairs of rows. Of a precomputed K, they are such points in feature space."""
    rows = X.shape[0]
    first = np.unique(np.arange(_HELD_OUT_ROWS) * rows // _HELD_OUT_ROWS)
    return 0.75 * X[first] + 0.25 * X[(first + 1) % rows]


def _new_rows(name: str, X: Any, problem: Problem) -> Inputs:
    names = column_names(X)
    if names and problem.columns and names != problem.columns:
        raise ValueError(f"{name} must have the columns of X, in their order: {problem.columns}")
    rows = as_inputs(name, X)
    if rows.shape[1] != problem.X.shape[1]:
        raise ValueError(f"{name} has {rows.shape[1]} columns, but X has {problem.X.shape[1]}")
    return rows


def load_case(path: FilePath) -> Case:
    """Read a case file. One that is damaged, or from a newer tubefit, raises a ValueError."""
    document = read_document(path, CaseDocument)
    with blaming(path):
        case = Case(document.problem.build(), document)
        rows = case.problem.n_samples
        _ = case.model, case.held_out  # Building them checks their shapes.
        as_vector("solution.fitted", case.solution.fitted, rows)
        if case.intervals.coef is not None and len(case.intervals.coef) != rows:
            raise ValueError(f"intervals.coef has {len(case.intervals.coef)} entries, not {rows}")
        if max(abs(case.lower), abs(case.upper)) > sys.float_info.max:
            raise ValueError("the bounds are beyond the range of a double")
    return case


def _texts(given: Iterable[str]) -> list[str]:
    return [given] if isinstance(given, str) else list(given)


def _decimal(value: Fraction | float, rounding: str) -> str:
    return str(decimal.Context(_DIGITS, rounding).divide(*value.as_integer_ratio()))
