"""The judge's findings, for a terminal, a notebook and a script."""

import math
import textwrap
from dataclasses import asdict, dataclass, field
from html import escape
from typing import Any, Literal

from tubefit.problems import Problem

Verdict = Literal["optimal", "not optimal", "undecided"]

_CONSTRAINTS = {
    "box": "0 <= alpha, alpha* <= C",
    "sum": "sum of coef = 0",
    "budget": "sum of alpha + alpha* <= C N nu",
    "intercept": "intercept = 0",
    "epsilon": "epsilon is as stated, and >= 0",
    "overlap": "alpha alpha* = 0",
}
_HEADINGS: tuple[str, ...] = ("row", "multiplier", "coef", "y - f", "KKT residual", "share of gap")
_COLOURS = {"optimal": "green", "not optimal": "red", "undecided": "orange"}


@dataclass(frozen=True)
class Diagnosis:
    """The likely `mistake`, by a fixed name, and a `message` that explains it.

    `gap` is the answer's relative gap once the mistake is allowed for, and `values` holds the
    hyperparameters that it seems to have been computed with.
    """

    mistake: str
    message: str
    gap: float | None = None
    values: dict[str, float] = field(default_factory=dict)

    def __str__(self) -> str:
        return f"{self.mistake}: {self.message}"


@dataclass(frozen=True)
class Row:
    """A training row (counted from 0), and how far its `multiplier` is from condition (17)."""

    row: int
    multiplier: str
    coef: float
    residual: float
    kkt: float
    share: float


@dataclass(frozen=True, repr=False, eq=False)
class Report:
    """lower <= optimum <= upper, where `upper` is the primal objective of the answer.

    `gap`, `kkt` (the largest residual of condition (17)) and `violations` (of each constraint) are
    relative. No prediction is further than `prediction_error` from an optimal model's, at any x
    whose K(x, x) is no larger than in training.
    """

    problem: Problem
    verdict: Verdict
    tol: float
    lower: float
    upper: float
    gap: float
    kkt: float
    violations: dict[str, float]
    worst_rows: tuple[Row, ...]
    intercept: float
    epsilon: float
    prediction_error: float
    diagnosis: Diagnosis | None = None
    notes: tuple[str, ...] = ()

    @property
    def passed(self) -> bool:
        return self.verdict == "optimal"

    @property
    def infeasibility(self) -> float:
        """The largest of `violations`."""
        return max(self.violations.values())

    def __bool__(self) -> bool:
        """`assert check(...)` must be able to fail."""
        return self.passed

    def to_dict(self) -> dict[str, Any]:
        """The report as strict JSON values: a number that is not finite becomes None."""
        entries = vars(self) | {
            "problem": self._statement(),
            "worst_rows": [asdict(row) for row in self.worst_rows],
            "diagnosis": self.diagnosis and asdict(self.diagnosis),
        }
        return {name: _strict(value) for name, value in entries.items()}

    def _statement(self) -> dict[str, Any]:
        problem = self.problem
        settings = problem.hyperparameters | vars(problem.kernel)
        named = {"model": problem.name, "rows": problem.n_samples, "kernel": problem.kernel.name}
        return named | {key: v for key, v in settings.items() if isinstance(v, int | float | str)}

    def _lines(self) -> list[tuple[str, str]]:
        statement = [
            f"{key}={value:.7g}" if isinstance(value, float) else f"{key}={value}"
            for key, value in self._statement().items()
        ]
        broken = [
            f"{_CONSTRAINTS[name]} is violated by {size:.1e}"
            for name, size in self.violations.items()
            if size > self.tol
        ]
        lines = [
            ("problem", ", ".join(statement)),
            ("optimum", f"between {self.lower:.10g} and {self.upper:.10g} (this answer)"),
            ("relative gap", f"{self.gap:.1e} (tolerance {self.tol:g})"),
            ("constraints", "; ".join(broken) or f"hold to {self.infeasibility:.1e}"),
            ("KKT residual", f"{self.kkt:.1e}"),
            ("tube", f"intercept {self.intercept:.7g}, epsilon {self.epsilon:.7g}"),
        ]
        # A bound wider than the targets' own range tells nobody anything.
        if self.prediction_error < self.problem.y.max() - self.problem.y.min():
            lines.append(("predictions", f"within {self.prediction_error:.2g} of optimal ones"))
        if self.diagnosis:
            lines.insert(0, ("diagnosis", str(self.diagnosis)))
        return lines + [("note", note) for note in self.notes]

    def _table(self) -> list[tuple[str, ...]]:
        if self.passed or not self.worst_rows:
            return []
        return [_HEADINGS] + [
            (
                str(row.row),
                row.multiplier,
                f"{row.coef:.6g}",
                f"{row.residual:.6g}",
                f"{row.kkt:.1e}",
                f"{row.share:.0%}",
            )
            for row in self.worst_rows
        ]

    def __repr__(self) -> str:
        lines = [
            textwrap.fill(text, 80, initial_indent=f"{name:14}", subsequent_indent=" " * 14)
            for name, text in [("verdict", self.verdict), *self._lines()]
        ]
        if table := self._table():
            widths = [max(map(len, column)) for column in zip(*table, strict=True)]
            lines += ["", "Worst rows, counted from 0:"]
            lines += ["  ".join(map(str.rjust, cells, widths)) for cells in table]
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        verdict = f'<b style="color:{_COLOURS[self.verdict]}">{self.verdict}</b>'
        lines = [("verdict", verdict)] + [(name, escape(text)) for name, text in self._lines()]
        facts = "".join(
            f'<tr><th>{name}</th><td style="text-align:left">{text}</td></tr>'
            for name, text in lines
        )
        rows = "".join(
            "<tr>" + "".join(f"<td>{cell}</td>" for cell in cells) + "</tr>"
            for cells in self._table()
        )
        worst = f"<table><caption>Worst rows, counted from 0</caption>{rows}</table>"
        return f"<table>{facts}</table>{worst if rows else ''}"


def _strict(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _strict(entry) for key, entry in value.items()}
    if isinstance(value, list | tuple):
        return [_strict(entry) for entry in value]
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    return value
