"""The judge's findings, for a terminal, a notebook and a script."""

from dataclasses import dataclass, field, replace
from html import escape
from typing import Any, Literal, Self

from tubefit.problems import Problem
from tubefit.validation.rendering import (
    column_widths,
    html_table,
    labelled,
    settings_of,
    stated,
    strict_json,
)

Verdict = Literal["optimal", "not optimal", "undecided"]

_HEADINGS: tuple[str, ...] = (
    "row",
    "coef",
    "y - f",
    "should be",
    "KKT residual",
    "share of gap",
)
_WORST_ROWS = "Worst rows, counted from 0"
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
    """A training row (counted from 0), and how far its `multiplier` is from condition (17).

    `residual` is its y - f, and `expected` says what (17) asks of that, given its `coef`.
    """

    row: int
    multiplier: str
    coef: float
    residual: float
    expected: str
    kkt: float
    share: float


@dataclass(frozen=True, repr=False, eq=False)
class Report:
    """lower <= optimum <= upper, where `upper` is the primal objective of the answer.

    `gap`, `kkt` (the largest residual of condition (17)) and `violations` (of each constraint) are
    relative, and `broken` spells out each violation above `tol`. `trimmed_gap` is the gap on a
    scale that wild targets do not inflate, and `shortfall` the least `tol` that the answer meets.
    No prediction is further than `prediction_error` from an optimal model's, at any x whose
    K(x, x) is no larger than in training.
    """

    problem: Problem
    verdict: Verdict
    tol: float
    lower: float
    upper: float
    gap: float
    trimmed_gap: float
    shortfall: float
    kkt: float
    violations: dict[str, float]
    broken: tuple[str, ...]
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

    def noting(self, *notes: str) -> Self:
        """This report with more notes."""
        return replace(self, notes=(*self.notes, *notes))

    def to_dict(self) -> dict[str, Any]:
        """The report as strict JSON values: a number that is not finite becomes None."""
        return strict_json(vars(self) | {"problem": settings_of(self.problem)})

    def _lines(self) -> list[tuple[str, str]]:
        gap = f"{self.gap:.1e}"
        if self.trimmed_gap > 2 * self.gap:
            gap += f", but {self.trimmed_gap:.1e} with the far outliers moved in"
        lines = [
            ("problem", stated(self.problem)),
            ("optimum", f"between {self.lower:.10g} and {self.upper:.10g} (this answer)"),
            ("relative gap", f"{gap} (tolerance {self.tol:g})"),
            ("constraints", "; ".join(self.broken) or f"hold to {self.infeasibility:.1e}"),
            ("KKT residual", f"{self.kkt:.1e}"),
            ("tube", f"intercept {self.intercept:.7g}, epsilon {self.epsilon:.7g}"),
        ]
        # A bound wider than the targets' own range tells nobody anything.
        if self.prediction_error < 2 * self.problem.dual.usual_target:
            lines.append(("predictions", f"within {self.prediction_error:.2g} of optimal ones"))
        if self.diagnosis:
            lines.insert(0, ("diagnosis", str(self.diagnosis)))
        return lines + [("note", note) for note in self.notes]

    def _table(self) -> list[tuple[str, ...]]:
        """The worst rows, less those that have no part in the failure."""
        return [
            (
                str(row.row),
                f"{row.coef:.6g}",
                f"{row.residual:.6g}",
                row.expected,
                f"{row.kkt:.1e}",
                f"{row.share:.0%}",
            )
            for row in self.worst_rows
            if not self.passed and (row.kkt > self.tol or row.share >= 0.005)
        ]

    def __repr__(self) -> str:
        lines = [labelled([("verdict", self.verdict), *self._lines()])]
        if rows := self._table():
            widths = column_widths([_HEADINGS, *rows])
            lines += ["", f"{_WORST_ROWS}:"]
            lines += [
                "  ".join(map(str.rjust, cells, widths, strict=True))
                for cells in (_HEADINGS, *rows)
            ]
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        verdict = f'<b style="color:{_COLOURS[self.verdict]}">{self.verdict}</b>'
        lines = [("verdict", verdict)] + [(name, escape(text)) for name, text in self._lines()]
        facts = "".join(
            f'<tr><th>{name}</th><td style="text-align:left">{text}</td></tr>'
            for name, text in lines
        )
        rows = self._table()
        worst = html_table(_WORST_ROWS, _HEADINGS, rows) if rows else ""
        return f"<table>{facts}</table>{worst}"
