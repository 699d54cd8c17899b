"""What a cross-check found, for a terminal, a notebook and a script."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from html import escape
from math import inf
from typing import Any, Literal

from tubefit.problems import Problem, Solution
from tubefit.validation.reference import Reference
from tubefit.validation.rendering import (
    WIDTH,
    column_widths,
    html_table,
    settings_of,
    stated,
    strict_json,
    wrapped,
)
from tubefit.validation.report import Report

_HEADINGS = ("solver", "objective", "diff.", "gap", "(17)", "SVs", "seconds", "verdict")
# A backend that claims an optimum this far from the true one is not inaccurate, but broken.
_GROSS_ERROR = 1e-2

Verdict = Literal[
    "agrees",
    "stopped short",
    "fell short",
    "gave up",
    "undecided",
    "no answer",
    "disagrees",
    "crashed",
]


@dataclass(frozen=True)
class Comparison:
    """The largest relative `error` that a comparison found, what it `allowed`, and the `place`."""

    verdict: Literal["holds", "fails", "undecided"]
    error: float
    allowed: float
    place: str

    @property
    def note(self) -> str:
        if self.verdict == "fails" and self.error < inf:
            return f"{self.place} (off by {self.error:.1e}; {self.allowed:.0e} is allowed)"
        return "" if self.verdict == "holds" else self.place


@dataclass(frozen=True, eq=False)
class Entry:
    """One run, and the judge's report on it. `note` says what the comparisons do not.

    `objective` is the run's own: for a backend, the primal's minimum or minus the dual's.
    `difference` is between that and the anchor's, and `distance` between their weights w. Both are
    relative.
    """

    name: str
    verdict: Verdict
    note: str
    solution: Solution | None = None
    report: Report | None = None
    objective: float | None = None
    difference: float | None = None
    distance: float | None = None

    def to_dict(self) -> dict[str, Any]:
        facts: dict[str, Any] = {"name": self.name, "verdict": self.verdict, "note": self.note}
        if self.solution is not None and self.report is not None:
            facts |= {
                "status": self.solution.status,
                "objective": self.objective,
                "tol": self.report.tol,
                "difference": self.difference,
                "distance": self.distance,
                "gap": self.report.gap,
                "kkt": self.report.kkt,
                "support_vectors": len(self.solution.support),
                "intercept": self.solution.intercept,
                "epsilon": self.solution.epsilon,
                "seconds": self.solution.seconds,
            }
        if isinstance(self.solution, Reference):
            facts["raw_gap"] = self.solution.raw_gap
            facts["backend_status"] = self.solution.backend_status
        return strict_json(facts)

    def cells(self) -> tuple[str, ...]:
        """The entry's line of the table."""
        if self.solution is None or self.report is None:
            return (self.name, *"-" * 6, self.verdict)
        return (
            self.name,
            f"{self.objective:#.10g}",
            *(f"{value:.0e}" for value in (self.difference, self.report.gap, self.report.kkt)),
            # A backend's coefficients are never exactly zero.
            "-" if isinstance(self.solution, Reference) else str(len(self.solution.support)),
            f"{self.solution.seconds:.3f}",
            self.verdict,
        )


@dataclass(frozen=True, repr=False, eq=False)
class CrossCheck:
    """CVXPY's `references` beside the hand-written `methods`, all compared with the `anchor`.

    `comparisons` holds "substitution", "strong duality" and "solutions", if they could be made.
    """

    problem: Problem
    tol: float
    anchor: str | None
    references: tuple[Entry, ...]
    methods: tuple[Entry, ...]
    comparisons: dict[str, Comparison]

    @property
    def entries(self) -> dict[str, Entry]:
        """Every run by its name, such as "dual/clarabel" or "smo"."""
        return {entry.name: entry for entry in self.references + self.methods}

    @property
    def verdict(self) -> Literal["passed", "failed", "inconclusive"]:
        """To pass, nothing may be wrong, and each form and some method must reach the optimum."""
        entries = self.entries.values()
        comparisons = {each.verdict for each in self.comparisons.values()}
        if "fails" in comparisons or any(e.verdict in ("disagrees", "crashed") for e in entries):
            return "failed"

        def side(entry: Entry) -> str:
            return entry.name.rpartition("/")[0]  # Its form, or nothing for a method.

        unreached = set(map(side, entries)) - {side(e) for e in entries if e.verdict == "agrees"}
        broken = any(
            entry.verdict == "gave up"
            or (entry.verdict == "fell short" and not (entry.difference or 0.0) <= _GROSS_ERROR)
            for entry in entries
        )
        undecided = any(
            each.verdict == "undecided" and name != "solutions"
            for name, each in self.comparisons.items()
        )
        return "inconclusive" if unreached or broken or undecided else "passed"

    @property
    def passed(self) -> bool:
        return self.verdict == "passed"

    def __bool__(self) -> bool:
        """`assert cross_check(...)` must be able to fail."""
        return self.passed

    def to_dict(self) -> dict[str, Any]:
        """The findings as strict JSON values."""
        return {
            "model": self.problem.name,
            "problem": settings_of(self.problem),
            "verdict": self.verdict,
            "passed": self.passed,
            "tol": self.tol,
            "anchor": self.anchor,
            "comparisons": {
                name: strict_json(asdict(each)) for name, each in self.comparisons.items()
            },
            "runs": [entry.to_dict() for entry in self.entries.values()],
        }

    def _title(self) -> str:
        return f"{self.problem.name}: {self.verdict}"

    def _settings(self) -> str:
        return stated(self.problem).removeprefix(f"model={self.problem.name}, ")

    def _notes(self) -> list[str]:
        notes = [f"{name}: {each.note}" for name, each in self.comparisons.items() if each.note]
        others = [*(entry.note for entry in self.entries.values()), self.problem.gram.note]
        return notes + [note for note in others if note]

    def _comparisons(self) -> str:
        labels = {"holds": "", "fails": "FAILS by ", "undecided": "undecided at "}
        return ", ".join(
            f"{name} {labels[each.verdict]}{each.error:.0e}"
            for name, each in self.comparisons.items()
        )

    def __repr__(self) -> str:
        return table([self])

    def _repr_html_(self) -> str:
        rows = [entry.cells() for entry in self.entries.values()]
        notes = "".join(f"<p>{escape(note)}</p>" for note in [self._comparisons(), *self._notes()])
        return html_table(f"{self._title()} ({self._settings()})", _HEADINGS, rows) + notes


def table(checks: Sequence[CrossCheck]) -> str:
    """One text table, with a section for each cross-check."""
    sections = [[entry.cells() for entry in each.entries.values()] for each in checks]
    widths = column_widths([_HEADINGS, *(cells for section in sections for cells in section)])

    space = "  " if sum(widths) + 2 * (len(widths) - 1) <= WIDTH else " "

    def line(cells: tuple[str, ...]) -> str:
        numbers = map(str.rjust, cells[1:-1], widths[1:-1], strict=True)
        return space.join([cells[0].ljust(widths[0]), *numbers, cells[-1]])

    lines = [line(_HEADINGS)]
    for each, section in zip(checks, sections, strict=True):
        lines += ["", each._title(), wrapped(each._settings(), indent=2), *map(line, section)]
        lines += [wrapped(each._comparisons(), indent=2)] * bool(each.comparisons)
        lines += [wrapped(note, "  *", 4) for note in each._notes()]
    return "\n".join(lines)
