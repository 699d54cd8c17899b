"""An experiment's findings, tables and figures, and the files that they are written to."""

# Some annotations here make sense only to a type checker, and would break `inspect.signature`.
from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy import stats

from tubefit.support.storage import write_atomically


@dataclass
class Report:
    """`tables` are shown under their headings; `data` and `figures` are keyed by file name."""

    title: str
    findings: list[str]
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    data: dict[str, pd.DataFrame] = field(default_factory=dict)
    figures: dict[str, Figure] = field(default_factory=dict)

    def summary(self) -> str:
        return f"# {self.title}\n\n" + "\n".join(f"- {finding}" for finding in self.findings)

    def write(self, page: Path, command: str) -> None:
        """The CSV and PNG files, and last the Markdown `page` that names them and the command."""
        for name, table in self.data.items():
            with write_atomically(page.with_name(name)) as file:
                file.write(table.to_csv(index=False, lineterminator="\n").encode())
        for name, figure in self.figures.items():
            with write_atomically(page.with_name(name)) as file:
                figure.savefig(file, format="png", dpi=100)
        links = ", ".join(f"[{name}]({name})" for name in self.data)
        parts = [
            self.summary(),
            f"Made by `{command}`. Unrounded numbers: {links}.",
            *(f"![{figure.get_suptitle()}]({name})" for name, figure in self.figures.items()),
            *(f"## {heading}\n\n{markdown(table)}" for heading, table in self.tables.items()),
        ]
        with write_atomically(page) as file:
            file.write(("\n\n".join(parts) + "\n").encode())


def markdown(table: pd.DataFrame) -> str:
    """A table with its index as the first columns, and a dash where there is no value."""
    table = table.reset_index()
    rows: list[Any] = [table.columns, ["---"] * table.shape[1], *table.itertuples(index=False)]
    return "\n".join("| " + " | ".join(map(_cell, row)) + " |" for row in rows)


def _cell(value: Any) -> str:
    if pd.isna(value):
        return "–"
    if isinstance(value, float):
        return f"{value:.4g}" if abs(value) < 1e3 else f"{value:.0f}"
    return str(value)


def wide(table: pd.DataFrame, cells: Any, by: str = "model") -> pd.DataFrame:
    """One row a data set and one column a value of `by`, both in the order of `table`."""
    pivoted = table.assign(cell=cells).pivot(index="name", columns=by, values="cell")
    return pivoted.reindex(index=table["name"].unique(), columns=table[by].unique())


def spread(mean: float, deviation: float, style: str = ".4f") -> str:
    return f"{mean:{style}}" + ("" if np.isnan(deviation) else f" ± {deviation:{style}}")


def mean_ratio(ratios: pd.Series[float]) -> dict[str, float]:
    """The geometric mean of paired ratios, and its 95% t interval, which one ratio lacks."""
    logs = pd.Series(np.log(ratios))
    mean, half = logs.mean(), stats.t.ppf(0.975, len(logs) - 1) * logs.sem()
    return {"ratio": np.exp(mean), "low": np.exp(mean - half), "high": np.exp(mean + half)}


def interval(ratio: float, low: float, high: float) -> str:
    return f"{ratio:.3f}" + ("" if np.isnan(low) else f" ({low:.3f} to {high:.3f})")
