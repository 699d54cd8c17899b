"""What a cross-check found, for a terminal, a notebook and a script."""

from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from typing import Any, Literal

from tubefit.formulations import Reference
from tubefit.problems import Problem, Solution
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

_HEADINGS = ("solver", "objective", "diff.", "gap", "KKT", "SVs", "seconds", "verdict")


@dataclass(frozen=True, eq=False)
class Entry:
    """One run, and the judge's report on it. `note` explains any verdict but "agrees".

    `difference` is between its objective and the reference's, and `distance` between their weights
    w (and, for a squared loss, their coefficients). Both are relative.
    """

    name: str
    verdict: Literal["agrees", "stopped short", "undecided", "no answer", "disagrees", "crashed"]
    note: str
    solution: Solution | None = None
    report: Report | None = None
    difference: float | None = None
    distance: float | None = None

    def to_dict(self) -> dict[str, Any]:
        facts: dict[str, Any] = {"name": self.name, "verdict": self.verdict, "note": self.note}
        if self.solution is not None and self.report is not None:
            facts |= {
                "status": self.solution.status,
                "objective": self.solution.objective,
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
        return strict_json(facts)

    def cells(self) -> tuple[str, ...]:
        """The entry's line of the table."""
        if self.solution is None or self.report is None:
            return (self.name, *"-" * 6, self.verdict)
        return (
            self.name,
            f"{self.solution.objective:#.10g}",
            *(f"{value:.0e}" for value in (self.difference, self.report.gap, self.report.kkt)),
            str(len(self.solution.support)),
            f"{self.solution.seconds:.3f}",
            self.verdict,
        )


@dataclass(frozen=True, repr=False, eq=False)
class CrossCheck:
    """CVXPY's `references` beside the hand-written `methods`, all compared with the `anchor`."""

    problem: Problem
    tol: float
    anchor: str | None
    references: tuple[Entry, ...]
    methods: tuple[Entry, ...]

    @property
    def entries(self) -> dict[str, Entry]:
        """Every run by its name, such as "dual/clarabel" or "smo"."""
        return {entry.name: entry for entry in self.references + self.methods}

    @property
    def verdict(self) -> Literal["passed", "failed", "inconclusive"]:
        """To pass, no run may be wrong, and both sides must have reached the optimum."""
        if any(entry.verdict in ("disagrees", "crashed") for entry in self.entries.values()):
            return "failed"
        sides = [side for side in (self.references, self.methods) if side]
        reached = all(any(entry.verdict == "agrees" for entry in side) for side in sides)
        return "passed" if reached else "inconclusive"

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
            "runs": [entry.to_dict() for entry in self.entries.values()],
        }

    def _title(self) -> str:
        return f"{self.problem.name}: {self.verdict}"

    def _settings(self) -> str:
        return stated(self.problem).removeprefix(f"model={self.problem.name}, ")

    def _notes(self) -> list[str]:
        return [entry.note for entry in self.entries.values() if entry.note]

    def __repr__(self) -> str:
        return table([self])

    def _repr_html_(self) -> str:
        rows = [entry.cells() for entry in self.entries.values()]
        notes = "".join(f"<p>{escape(note)}</p>" for note in self._notes())
        return html_table(f"{self._title()} ({self._settings()})", _HEADINGS, rows) + notes


def table(checks: Sequence[CrossCheck]) -> str:
    """One text table, with a section for each cross-check."""
    sections = [[entry.cells() for entry in each.entries.values()] for each in checks]
    widths = column_widths([_HEADINGS, *(cells for section in sections for cells in section)])

    space = "  " if sum(widths) + 2 * (len(widths) - 1) <= WIDTH else " "

    def line(cells: tuple[str, ...]) -> str:
        numbers = map(str.rjust, cells[1:-1], widths[1:-1])
        return space.join([cells[0].ljust(widths[0]), *numbers, cells[-1]])

    lines = [line(_HEADINGS)]
    for each, section in zip(checks, sections, strict=True):
        lines += ["", each._title(), wrapped(each._settings(), indent=2), *map(line, section)]
        lines += [wrapped(note, "  *", 4) for note in each._notes()]
    return "\n".join(lines)
