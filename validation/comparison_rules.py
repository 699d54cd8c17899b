"""The cross-check's three comparisons, and the verdict that they give each run.

Substitution: a hand-written answer, put into both declarations, breaks no constraint and has the
objective that it states. Strong duality: the backends' minima of the two forms sum to zero.
Solutions: each run's own objective and weights are those of the best answer, the anchor.

If substitution holds, the declarations and the solver agree, and a backend that stays above their
optimum has fallen short. One that gets below it has found a constraint missing.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product

import numpy as np

from tubefit.formulations import Declaration, Symbols, factor
from tubefit.formulations.backends import Outcome
from tubefit.formulations.catalogue import SIGNS, formulation
from tubefit.formulations.substitution import substitute
from tubefit.formulations.units import objective_scale, target_unit
from tubefit.problems import Problem, Solution
from tubefit.problems.arrays import EPS, Floats
from tubefit.validation.comparison_report import Comparison, CrossCheck, Entry, Verdict
from tubefit.validation.reference import Reference, variables_of
from tubefit.validation.report import Report

# The kernel's estimate of its rounding is a typical error, and CVXPY sums with less care.
_ROUNDING_MARGIN = 8.0
# An allowance for rounding beyond this would let a wrong declaration through.
_TOO_BLURRED = 1e-3


@dataclass(frozen=True, eq=False)
class Run:
    """An answer and the judge's report on it. `form` is None for a hand-written method."""

    name: str
    form: str | None
    solution: Solution
    report: Report

    @property
    def outcome(self) -> Outcome:
        assert isinstance(self.solution, Reference)
        return self.solution.outcome

    @property
    def objective(self) -> float:
        """The run's own number for the model's objective."""
        return SIGNS[self.form] * self.outcome.value if self.form else self.solution.objective

    @property
    def is_optimal(self) -> bool:
        return self.solution.converged and self.report.passed


def compare(
    problem: Problem,
    tol: float,
    declared: dict[str, list[Run | Entry]],
    written: Sequence[Run | Entry],
) -> CrossCheck:
    """Compare each form's runs and the methods'. A run that gave no answer is an Entry already."""
    forms = {form: [r for r in runs if isinstance(r, Run)] for form, runs in declared.items()}
    methods = [run for run in written if isinstance(run, Run)]
    claims = [run for run in methods if run.solution.converged]
    substituted = _substitutions(problem, list(declared), claims)
    substitution = _worst(list(substituted.values()))

    def rank(run: Run) -> tuple[bool, bool, bool, float]:
        suspect = run.name in substituted and substituted[run.name].verdict == "fails"
        return not run.is_optimal, run.form is not None, suspect, run.report.gap

    runs = [*(run for each in forms.values() for run in each), *methods]
    anchor = min(runs, key=rank, default=None)
    entries: dict[str, Entry] = {}
    strong_duality, solutions = None, []
    if anchor:
        rules = _Rules(problem, anchor, substitution.verdict if substitution else "undecided")
        for run in runs:
            entries[run.name], solution = rules.judge(run, substituted.get(run.name))
            solutions += [solution] if run is not anchor else []
        strong_duality = rules.strong_duality(forms.get("primal", []), forms.get("dual", []))

    def entries_of(side: Sequence[Run | Entry]) -> tuple[Entry, ...]:
        return tuple(run if isinstance(run, Entry) else entries[run.name] for run in side)

    found = {
        "substitution": substitution,
        "strong duality": strong_duality,
        "solutions": _worst(solutions),
    }
    return CrossCheck(
        problem,
        tol,
        anchor.name if anchor else None,
        references=tuple(entry for side in declared.values() for entry in entries_of(side)),
        methods=entries_of(written),
        comparisons={name: each for name, each in found.items() if each},
    )


def _worst(comparisons: Sequence[Comparison]) -> Comparison | None:
    """The largest failure; if there is none, the largest error among those that were decided."""
    order = "undecided", "holds", "fails"
    return max(comparisons, key=lambda each: (order.index(each.verdict), each.error), default=None)


def _substitutions(problem: Problem, forms: list[str], runs: list[Run]) -> dict[str, Comparison]:
    if not (forms and runs):
        return {}
    try:
        symbols = Symbols.of(problem)
        declarations = {form: formulation(problem, form)(symbols) for form in forms}
        return {run.name: _substituted(run, symbols, declarations) for run in runs}
    except Exception as error:
        place = f"the declarations raised {type(error).__name__}: {error}"
        unfit = isinstance(error, MemoryError)
        found = Comparison("undecided" if unfit else "fails", math.inf, 0.0, place)
        return {run.name: found for run in runs}


def _substituted(run: Run, symbols: Symbols, declarations: dict[str, Declaration]) -> Comparison:
    """The largest difference between what a method states and what the declarations make of it."""
    solution, problem, H = run.solution, run.solution.problem, symbols.H
    stated = variables_of(solution)
    w = stated.pop("w", np.empty(0))
    values = {name: each[symbols.counted] if each.ndim else each for name, each in stated.items()}
    u = values["u"]
    values["w"] = w if len(w) == H.shape[1] else H.T @ u
    scale = objective_scale(problem, solution.objective)
    units = {"primal": target_unit(problem), "dual": float(np.abs(u).max())}

    def errors() -> Iterator[tuple[float, str]]:
        for form, declaration in declarations.items():
            found = substitute(declaration, values, units[form])
            for name, violation in found.violations.items():
                yield violation, f"{run.name}'s answer breaks the {form}'s constraint {name}"
            value = SIGNS[form] * found.value
            bound = solution.objective if form == "primal" else solution.certificate.lower
            error = max(abs(value - solution.objective), abs(value - bound)) / scale
            yield error, f"the {form} makes {value:.10g} of {run.name}'s {bound:.10g}"
        flatness = float(np.linalg.norm(values["w"]))
        error = abs(flatness - solution.flatness) * max(flatness, solution.flatness) / scale
        yield error, f"|w| is {flatness:.10g}, and {run.name} states {solution.flatness:.10g}"

    error, place = max((math.inf if math.isnan(size) else size, at) for size, at in errors())
    noise = _fitted_error(solution, symbols)
    blur = max(float(np.abs(u) @ noise) / scale, float(noise.max()) / units["primal"])
    allowed = 2 * run.report.tol + blur
    if error <= allowed and blur > _TOO_BLURRED:
        return Comparison("undecided", error, allowed, "rounding would hide a wrong declaration")
    return Comparison("holds" if error <= allowed else "fails", error, allowed, place)


def _fitted_error(solution: Solution, symbols: Symbols) -> Floats:
    """How far rounding can put H H'u + b from K u + b, on the counted rows."""
    gram, counted, H = solution.problem.gram, symbols.counted, symbols.H
    u, norms = solution.coef[counted], gram.norms[counted]
    fitted, error = (each[counted] for each in gram.measure(solution.coef))
    # A factor is excused only the error that it has, and only as far as rounding explains it.
    explained = factor.rounding(gram) * norms * (norms @ np.abs(u))
    factoring = np.minimum(np.abs(H @ (H.T @ u) - fitted), explained)
    error = error + EPS * (np.abs(fitted) + abs(solution.intercept))
    return np.asarray(2 * factoring + _ROUNDING_MARGIN * error)


class _Rules:
    """Judges runs beside the `anchor`, knowing how the `substitution` came out."""

    def __init__(self, problem: Problem, anchor: Run, substitution: str) -> None:
        self.problem, self.anchor, self.substitution = problem, anchor, substitution
        self.scale = objective_scale(problem, anchor.solution.objective)
        self.blur = 2 * self._rounding(anchor.solution) / self.scale

    def judge(self, run: Run, substituted: Comparison | None) -> tuple[Entry, Comparison]:
        """The run's line of the table, and its part in the comparison of solutions."""
        difference = abs(run.objective - self.anchor.objective) / self.scale
        distance = math.sqrt(self._squared_distance(run) / 2 / self.scale)
        # A relative gap g puts an answer within g of the optimum's value, and sqrt(g) of its place.
        error = max(difference, distance**2 / 2) if math.isfinite(difference) else math.inf
        allowed = run.report.tol + self.anchor.report.tol + self.blur
        matches = error <= allowed or not self.anchor.is_optimal
        if run.form is None:
            verdict, note = self._method_verdict(run, matches, substituted)
        else:
            verdict, note = self._backend_verdict(run, matches, allowed)
        entry = Entry(
            run.name, verdict, note, run.solution, run.report, run.objective, difference, distance
        )
        place = f"{run.name} finds {run.objective:.10g}, and {self.anchor.name} "
        place += f"{self.anchor.objective:.10g}; their weights differ by {distance:.1e}"
        found = partial(Comparison, error=error, allowed=allowed, place=place)
        if verdict == "disagrees" and not matches:
            return entry, found("fails")
        decided = verdict in ("agrees", "disagrees") and self.anchor.is_optimal
        return entry, found("holds" if decided else "undecided")

    def strong_duality(self, primals: list[Run], duals: list[Run]) -> Comparison | None:
        """Each minimum of the primal beside each of the dual."""
        found, doubted = [], []
        for primal, dual in product(primals, duals):
            total = primal.outcome.value + dual.outcome.value
            place = f"{primal.name} finds {primal.objective:.10g}, "
            place += f"and {dual.name} {dual.objective:.10g}"
            error = math.inf if math.isnan(total) else abs(total) / self.scale
            allowed = primal.report.tol + dual.report.tol + self.blur
            pair = partial(Comparison, error=error, allowed=allowed, place=place)
            if error <= allowed:
                found.append(pair("holds"))
            elif primal.outcome.ceiling + dual.outcome.ceiling < -allowed * self.scale:
                found.append(pair("fails"))  # Even weak duality is broken.
            else:
                firm = primal.outcome.claimed and dual.outcome.claimed
                doubted.append(
                    pair("fails" if firm and self.substitution != "holds" else "undecided")
                )
        return _worst(found or doubted)

    def _method_verdict(
        self, run: Run, matches: bool, substituted: Comparison | None
    ) -> tuple[Verdict, str]:
        report = run.report
        if not run.solution.converged:
            # No limit explains a stall this far away, but a fault in the shared dual would.
            lost = run.solution.status == "stalled" and report.gap > math.sqrt(report.tol)
            return ("gave up" if lost else "stopped short"), run.solution.message
        if report.verdict == "not optimal":
            return "disagrees", f"{run.name} claims an optimum, but {_shortfall(report)}"
        if substituted and substituted.verdict == "fails":
            return "disagrees", ""
        if not report.passed:
            return "undecided", f"rounding hides whether {run.name} reached a gap of {report.tol:g}"
        return ("agrees" if matches else "disagrees"), ""

    def _backend_verdict(self, run: Run, matches: bool, allowed: float) -> tuple[Verdict, str]:
        outcome = run.outcome
        if matches and run.is_optimal:
            return "agrees", ""
        if not outcome.claimed:
            return "stopped short", run.solution.message
        note = f"{run.name} says {outcome.status}"
        note += f", but {_shortfall(run.report)}" if outcome.values else ""
        assert run.form
        least = SIGNS[run.form] * self.anchor.objective - allowed * self.scale
        if self.substitution == "fails" or (self.anchor.is_optimal and outcome.ceiling < least):
            return "disagrees", "" if outcome.values and not matches else note
        return "fell short", note

    def _rounding(self, solution: Solution) -> float:
        """How far the rounding of Ku can move a computed objective."""
        return float(np.abs(solution.coef) @ self.problem.gram.measure(solution.coef)[1])

    def _squared_distance(self, run: Run) -> float:
        """|w - w'|^2 from the anchor, less its rounding error. A backend's w is its own."""
        coef = self.anchor.solution.coef
        if run.form and run.outcome.values:
            symbols = run.outcome.symbols
            change = run.outcome.values["w"] - symbols.H.T @ coef[symbols.counted]
            return float(change @ change)
        change = run.solution.coef - coef
        moved, error = self.problem.gram.measure(change)
        return max(float(change @ moved - np.abs(change) @ error), 0.0)


def _shortfall(report: Report) -> str:
    return (
        f"its gap is {report.gap:.1e}, its residual of (17) {report.kkt:.1e} "
        f"and its infeasibility {report.infeasibility:.1e}"
    )
