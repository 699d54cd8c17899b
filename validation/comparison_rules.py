"""The cross-check's three comparisons, and the verdict that they give each run.

Substitution: a hand-written answer, put into both declarations, breaks no constraint and has the
objective that it states. Strong duality: the backends' minima of the two forms sum to zero.
Solutions: each run's own objective and weights are those of the best answer, the anchor.

If substitution holds, the declarations and the solver agree, and a backend that stays above their
optimum has fallen short. One that gets below it has found a constraint missing.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from tubefit.formulations import Declaration, Symbols, factor
from tubefit.formulations.backends import BackendOutcome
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
# An error beyond this may be a wrong declaration, even where rounding could explain it.
_TOO_BLURRED = 1e-4


@dataclass(frozen=True, eq=False)
class JudgedRun:
    """An answer and the judge's report on it. `form` is None for a hand-written method."""

    name: str
    form: str | None
    solution: Solution
    report: Report

    @property
    def outcome(self) -> BackendOutcome:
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
    declared: dict[str, list[JudgedRun | Entry]],
    written: Sequence[JudgedRun | Entry],
) -> CrossCheck:
    """Compare each form's runs and the methods'. A run that gave no answer is an Entry already."""
    forms = {form: [r for r in runs if isinstance(r, JudgedRun)] for form, runs in declared.items()}
    methods = [run for run in written if isinstance(run, JudgedRun)]
    claims = [run for run in methods if run.solution.converged]
    substituted = _substitutions(problem, list(declared), claims)
    substitution = _worst(list(substituted.values()))

    def rank(run: JudgedRun) -> tuple[bool, bool, bool, float]:
        suspect = run.name in substituted and substituted[run.name].verdict == "fails"
        return not run.is_optimal, run.form is not None, suspect, run.report.gap

    runs = [*(run for each in forms.values() for run in each), *methods]
    anchor = min(runs, key=rank, default=None)
    entries: dict[str, Entry] = {}
    strong_duality, solutions = None, []
    if anchor:
        unmade = "undecided" if written else "not asked"
        rules = _Rules(problem, anchor, substitution.verdict if substitution else unmade)
        for run in runs:
            entries[run.name], solution = rules.judge(run, substituted.get(run.name))
            # Where there are backends, agreement among the methods is not enough to hold.
            counts = run.form or solution.verdict == "fails" or not any(forms.values())
            solutions += [solution] if counts and run is not anchor else []
        strong_duality = rules.strong_duality(forms.get("primal", []), forms.get("dual", []))

    def entries_of(side: Sequence[JudgedRun | Entry]) -> tuple[Entry, ...]:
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


def _weighed(error: float, tol: float, blur: float, place: str) -> Comparison:
    """A relative `error` beside the tolerance, and the `blur` that rounding may add to it."""
    error, allowed = math.inf if math.isnan(error) else error, tol + blur
    if error > allowed:
        return Comparison("fails", error, allowed, place)
    return Comparison(
        "holds" if error <= tol + _TOO_BLURRED else "undecided", error, allowed, place
    )


def _worst(comparisons: Sequence[Comparison]) -> Comparison | None:
    """The largest failure; if there is none, the largest error among those that were decided."""
    order = "undecided", "holds", "fails"
    return max(comparisons, key=lambda each: (order.index(each.verdict), each.error), default=None)


def _substitutions(
    problem: Problem, forms: list[str], runs: list[JudgedRun]
) -> dict[str, Comparison]:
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


def _substituted(
    run: JudgedRun, symbols: Symbols, declarations: dict[str, Declaration]
) -> Comparison:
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
    return _weighed(error, 2 * run.report.tol, blur, place)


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

    def __init__(self, problem: Problem, anchor: JudgedRun, substitution: str) -> None:
        self.problem, self.anchor, self.substitution = problem, anchor, substitution
        self.scale = objective_scale(problem, anchor.solution.objective)
        self.blur = 2 * self._rounding(anchor.solution) / self.scale

    def judge(self, run: JudgedRun, substituted: Comparison | None) -> tuple[Entry, Comparison]:
        """The run's line of the table, and its part in the comparison of solutions."""
        difference = abs(run.objective - self.anchor.objective) / self.scale
        distance = math.sqrt(self._squared_distance(run) / 2 / self.scale)
        # A relative gap g puts an answer within g of the optimum's value, and sqrt(g) of its place.
        place = f"{run.name} finds {run.objective:.10g}, and {self.anchor.name} "
        place += f"{self.anchor.objective:.10g}; their weights differ by {distance:.1e}"
        tol = run.report.tol + self.anchor.report.tol
        found = _weighed(max(difference, distance**2 / 2), tol, self.blur, place)
        match = found.verdict if self.anchor.is_optimal else "holds"
        if run.form is None:
            verdict, note = self._method_verdict(run, match, substituted)
        else:
            verdict, note = self._backend_verdict(run, run.form, match, found.allowed)
        entry = Entry(
            run.name, verdict, note, run.solution, run.report, run.objective, difference, distance
        )
        decided = verdict in ("agrees", "disagrees") and self.anchor.is_optimal
        return entry, found if decided else replace(found, verdict="undecided")

    def strong_duality(self, primals: list[JudgedRun], duals: list[JudgedRun]) -> Comparison | None:
        """Each minimum of the primal beside each of the dual. One pair that holds is enough."""
        found, doubted = [], []
        for primal, dual in product(primals, duals):
            error = abs(primal.objective - dual.objective) / self.scale
            place = f"{primal.name} finds {primal.objective:.10g}, "
            place += f"and {dual.name} {dual.objective:.10g}"
            pair = _weighed(error, primal.report.tol + dual.report.tol, self.blur, place)
            # No inaccuracy lets feasible points break weak duality.
            weak = primal.outcome.ceiling + dual.outcome.ceiling < -pair.allowed * self.scale
            claimed = primal.outcome.claimed and dual.outcome.claimed
            if pair.verdict == "holds" or weak:
                found.append(pair)
            elif claimed and self.substitution in ("fails", "not asked"):
                doubted.append(pair)
            else:
                doubted.append(replace(pair, verdict="undecided"))
        return _worst(found or doubted)

    def _method_verdict(
        self, run: JudgedRun, match: str, substituted: Comparison | None
    ) -> tuple[Verdict, str]:
        report = run.report
        if not run.solution.converged:
            # No limit explains a stall this far away, but a fault in the shared dual would.
            lost = run.solution.status == "stalled" and report.gap > math.sqrt(report.tol)
            return ("gave up" if lost else "stopped short"), run.solution.message
        if report.verdict == "not optimal":
            return "disagrees", f"{run.name} claims an optimum, but {_shortfall(report)}"
        if match == "fails" or (substituted and substituted.verdict == "fails"):
            return "disagrees", ""
        if match == "undecided" or not report.passed:
            return "undecided", f"rounding hides whether {run.name} reached a gap of {report.tol:g}"
        return "agrees", ""

    def _backend_verdict(
        self, run: JudgedRun, form: str, match: str, allowed: float
    ) -> tuple[Verdict, str]:
        outcome = run.outcome
        if match == "holds" and run.is_optimal:
            return "agrees", ""
        if not outcome.claimed:
            return "stopped short", run.solution.message
        note = f"{run.name} says {outcome.status}"
        note += f", but {_shortfall(run.report)}" if outcome.values else ""
        least = SIGNS[form] * self.anchor.objective - allowed * self.scale
        if self.substitution == "fails" or (self.anchor.is_optimal and outcome.ceiling < least):
            return "disagrees", "" if outcome.values and match == "fails" else note
        return "fell short", note

    def _rounding(self, solution: Solution) -> float:
        """How far the rounding of Ku can move a computed objective."""
        return float(np.abs(solution.coef) @ self.problem.gram.measure(solution.coef)[1])

    def _squared_distance(self, run: JudgedRun) -> float:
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
