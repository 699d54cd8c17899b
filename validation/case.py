"""Reference solutions: a problem with its optimum, kept in a file that any language can read."""

from __future__ import annotations

import decimal
import platform
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction
from importlib.metadata import version
from typing import Any

import numpy as np

from tubefit.problems import ConvergenceWarning, Problem, Solution, certify
from tubefit.problems.arrays import EPS, Floats, as_vector
from tubefit.problems.models import require_problem
from tubefit.support.display import Displayed
from tubefit.support.storage import FilePath, blaming, read_document, write_document
from tubefit.support.threads import one_blas_thread
from tubefit.validation import proof as proofs
from tubefit.validation.case_format import (
    CONVENTIONS,
    Bounds,
    CaseDocument,
    Intervals,
    ProblemRecord,
    SolutionRecord,
    Unique,
)
from tubefit.validation.judge import check
from tubefit.validation.report import Report

_DIGITS = 40
_LIBRARIES = ("tubefit", "numpy", "scipy", "cvxpy", "clarabel")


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
        """`.coef`, `.intercept`, `.epsilon`, `.objective` and `.fitted`."""
        return self.document.solution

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
        """The worst of an answer's duality gap, infeasibility, and distance from the bounds."""
        return max(report.gap, report.infeasibility, self._distance(report.upper))

    def _distance(self, objective: float) -> float:
        # An optimum of 0 has no size to compare with, and the duality gap says it all.
        if self.lower <= 0:
            return 0.0
        lower, upper = float(self.lower), float(self.upper)
        return max(objective - upper, lower - objective, 0.0) / max(objective, upper)

    def recheck(self, tol: float = 1e-9) -> list[str]:
        """What is wrong with the stored numbers, judged afresh from the data. Empty if nothing."""
        problem, stored = self.problem, self.solution
        report = check(
            problem, stored.coef, stored.intercept, stored.epsilon, tol=tol, diagnose=False
        )
        fitted, rounding = _fitted(problem, np.array(stored.coef), stored.intercept)
        allowed = tol * np.abs(problem.dual.target).max() + 16 * rounding
        faults = {
            f"the solution is {report.verdict}, with a relative gap of {report.gap:.1e} and "
            f"constraints that hold to {report.infeasibility:.1e}": not report.passed,
            f"the solution's objective, {report.upper:.17g}, is outside the bounds": (
                self._distance(report.upper) > tol
            ),
            "the stored objective is outside the bounds": self._distance(stored.objective) > tol,
            "the stored fitted values are not the solution's": (
                np.abs(fitted - stored.fitted) > allowed
            ).any(),
        }
        return [fault for fault, found in faults.items() if found]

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
    prove: bool | None = None,
) -> Case:
    """Solve `problem` for the record. By default its bounds are proved if its size allows."""
    from tubefit.validation.uniqueness import optimal_set

    require_problem(problem)
    small = proofs.is_provable(problem)
    proved = small if prove is None else prove
    best: Any
    if proved:
        proof = proofs.prove(problem)
        best, method = _best_in_doubles(proof)
    else:
        from tubefit.formulations import reference
        from tubefit.solvers import solve

        best = reference(problem) if small else solve(problem)
        method = best.method
    with one_blas_thread:
        found = certify(problem, best.coef, best.intercept, best.epsilon)
        unique, intervals = optimal_set(problem, best.coef, found)
    bounds = proof if proved else found
    libraries = (*_LIBRARIES, "python-flint") if proved else _LIBRARIES
    document = CaseDocument(
        name=name or problem.name,
        tags=_texts(tags),
        notes=_texts(notes),
        conventions=CONVENTIONS,
        problem=ProblemRecord.of(problem),
        solution=SolutionRecord(
            coef=best.coef.tolist(),
            intercept=best.intercept,
            epsilon=best.epsilon,
            objective=float(bounds.upper),
            fitted=_fitted(problem, best.coef, best.intercept)[0].tolist(),
            gap=found.gap,
            method=method,
        ),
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


def _best_in_doubles(proof: proofs.Proof) -> tuple[proofs.Proof | Solution, str]:
    """The proved optimum, rounded, unless that misses 1e-9 and the solver's doubles do better.

    At a large C, a row that is rounded to just outside the tube costs far more than one inside.
    """
    from tubefit.solvers import solve

    gap = certify(proof.problem, proof.coef, proof.intercept, proof.epsilon).gap
    if gap > 1e-9:
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            solution = solve(proof.problem, time_limit=10.0)
        if solution.gap < gap:
            return solution, solution.method
    return proof, "proof"


def load_case(path: FilePath) -> Case:
    """Read a case file. One that is damaged, or from a newer tubefit, raises a ValueError."""
    document = read_document(path, CaseDocument)
    with blaming(path):
        case = Case(document.problem.build(), document)
        rows = case.problem.n_samples
        as_vector("solution.coef", case.solution.coef, rows)
        as_vector("solution.fitted", case.solution.fitted, rows)
        if case.intervals.coef is not None and len(case.intervals.coef) != rows:
            raise ValueError(f"intervals.coef has {len(case.intervals.coef)} entries, not {rows}")
        if float(case.lower) > float(case.upper):
            raise ValueError("the lower bound is above the upper bound")
    return case


def _texts(given: Iterable[str]) -> list[str]:
    return [given] if isinstance(given, str) else list(given)


def _fitted(problem: Problem, coef: Floats, intercept: float) -> tuple[Floats, Floats]:
    """f on the training rows, and its rounding error."""
    with one_blas_thread:
        values, error = problem.gram.measure(coef, extended=proofs.is_provable(problem))
    fitted = (values + intercept).astype(np.float64)
    return fitted, error + EPS * np.abs(fitted)


def _decimal(value: Fraction | float, rounding: str) -> str:
    return str(decimal.Context(_DIGITS, rounding).divide(*value.as_integer_ratio()))
