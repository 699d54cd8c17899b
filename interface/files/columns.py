"""A table of named columns that knows where each cell came from."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from tubefit.files import cells
from tubefit.files.cells import listed, quoted
from tubefit.problems.arrays import LARGEST, Floats, Rows

Kind = Literal["number", "date", "nominal"]
TEXT = np.dtypes.StringDType()
MOST_COLUMNS = 100_000


def positions(count: int) -> list[str]:
    """The names of columns that have none."""
    return [str(n + 1) for n in range(count)]


@dataclass(frozen=True, eq=False)
class Table:
    """Each column holds doubles, or stripped text that is parsed only when it is asked for."""

    source: str
    names: list[str]
    columns: list[NDArray[Any]]
    lines: Rows | None = None
    """The line of the file on which each row starts."""
    named: bool = True
    """False if there was no header, and the names are "1", "2" and so on."""
    sparse: bool = False
    """Whether a column that is not there stands for zeros."""
    marks: str = "."
    """The decimal mark, or both marks if the file does not show which it uses."""
    declared: dict[int, Kind] = field(default_factory=dict)
    """The kinds that the file itself gives its columns."""
    notes: list[str] = field(default_factory=list)
    empty_lines: Sequence[int] = ()
    """The lines of the empty rows that were skipped between rows of data."""
    spelling: Callable[[int], NDArray[Any]] | None = None
    """Gives the text of a column that was read straight into doubles: as a label, 01 is not 1."""

    def __len__(self) -> int:
        return len(self.columns[0])

    def place(self, row: int, column: int) -> str:
        line = "" if self.lines is None else f" (line {self.lines[row]})"
        return f"{self.source}, row {row + 1}{line}, column {quoted(self.names[column])}"

    def match(self, name: str) -> int | None:
        """The column of exactly this name, or else the one that differs in case or spacing."""
        found = self._namesakes.get(cells.folded(name), [])
        found = [index for index in found if self.names[index] == name] or found
        if len(found) > 1:
            raise ValueError(
                f"{self.source}: columns {found[0] + 1} and {found[1] + 1} are both named "
                f"{quoted(name)}; rename one"
            )
        return found[0] if found else None

    @cached_property
    def _namesakes(self) -> dict[str, list[int]]:
        groups = defaultdict(list)
        for index, name in enumerate(self.names):
            groups[cells.folded(name)].append(index)
        return groups

    def find(self, name: str) -> int:
        """The column of this name, or at this position counting from 1."""
        index = self.match(name)
        if index is not None:
            return index
        if name.isdecimal() and 1 <= int(name) <= len(self.names) and not self.sparse:
            return int(name) - 1
        raise ValueError(
            f"{self.source} has no column {quoted(name)}; its columns are {listed(self.names)}"
        )

    def kind(self, column: int) -> Kind:
        """What most cells are, so that a stray word leaves a column of numbers what it is."""
        values = self.columns[column]
        if column in self.declared or values.dtype != TEXT:
            return self.declared.get(column, "number")
        present = values[values != ""]
        sample = present[:: len(present) // 1000 + 1].tolist()
        if self._plain_numbers(np.array(sample, TEXT)) is not None:
            return "number"
        distinct = {cell for cell in sample if cell.lower() not in cells.NO_NUMBER}
        filled = sum(cell in distinct for cell in sample)
        tests: dict[Kind, Any] = {"number": cells.readings, "date": cells.is_date}
        for kind, test in tests.items():
            passed = set(filter(test, distinct))
            if 2 * sum(c in passed for c in sample) >= filled or 2 * len(passed) > len(distinct):
                return kind
        return "nominal"

    def labels(self, column: int) -> list[str]:
        values = self.columns[column]
        if values.dtype != TEXT and self.spelling:
            values = self.spelling(column)
        if values.dtype == TEXT:
            return list(values.tolist())
        return [
            "" if np.isnan(value) else repr(value).removesuffix(".0") for value in values.tolist()
        ]

    def numbers(self, column: int, advice: str = "") -> Floats:
        """The column as doubles, with NaN for a missing cell. `advice` ends the error at a word."""
        values = self.columns[column]
        parsed = self._plain_numbers(values) if values.dtype == TEXT else values
        if parsed is None:
            parsed = self._dressed_numbers(column, advice)
        for row in np.flatnonzero(np.abs(parsed) > LARGEST)[:1]:
            raise ValueError(
                f"{self.place(row, column)}: {parsed[row]:g} is beyond the limit of {LARGEST:g}"
            )
        return parsed

    def _plain_numbers(self, values: NDArray[Any]) -> Floats | None:
        """The fast way, for a column that holds only bare numbers and the usual gaps."""
        # float() reads 2020_01 as a number.
        for symbol in "_" if self.marks == "." else "_.":
            if (np.strings.find(values, symbol) >= 0).any():
                return None
        if self.marks == ",":
            values = np.strings.replace(values, ",", ".")
        gaps = (values == "") | (values == "?") | (values == "NA")
        parsed = np.full(len(values), np.nan)
        try:
            with np.errstate(over="ignore"):
                parsed[~gaps] = (values[~gaps] if gaps.any() else values).astype(np.float64)
        except ValueError:
            return None
        return parsed

    def _dressed_numbers(self, column: int, advice: str) -> Floats:
        texts = self.labels(column)
        meaning = {}
        for cell in dict.fromkeys(texts):
            gap = cell.lower() in cells.NO_NUMBER
            found = {np.nan} if gap else cells.readings(cell, self.marks)
            if len(found) == 1:
                meaning[cell] = found.pop()
                continue
            if found:
                fault = f"may be {min(found):g} or {max(found):g}; give --decimal point or comma"
            elif cells.readings(cell):
                mark = "point" if self.marks == "." else "comma"
                fault = f"is not a number where the decimal mark is a {mark}; see --decimal"
            else:
                fault = f"is not a number{advice}"
            raise ValueError(f"{self.place(texts.index(cell), column)}: {quoted(cell)} {fault}")
        return np.array([meaning[cell] for cell in texts])

    def days(self, column: int) -> Floats:
        """A column of dates as days since 1970, with NaN for a missing cell."""
        import pandas as pd

        texts = ["" if cell.lower() in cells.NO_NUMBER else cell for cell in self.labels(column)]
        first = next(filter(None, texts), "1970-01-01")
        formats = ["ISO8601"]
        if not re.match(r"\d{4}", first):
            formats = ["mixed"]
        if parts := re.fullmatch(r"\d\d?([-/.])\d\d?\1(\d+)(.*)", first):
            mark, year = parts[1], "%Y" if len(parts[2]) == 4 else "%y"
            clock = ":".join(["%H", "%M", "%S"][: parts[3].count(":") + 1]) if parts[3] else ""
            if parts[3].upper().endswith("M"):
                clock = clock.replace("%H", "%I") + " %p"
            orders = ["%d.%m."] if mark == "." else [f"%d{mark}%m{mark}", f"%m{mark}%d{mark}"]
            formats = [f"{order}{year} {clock}".strip() for order in orders]
        dated = pd.Series([cell if cells.is_date(cell) else None for cell in texts], dtype=object)
        present = np.array([cell != "" for cell in texts])
        tries = []
        for spelling in formats:
            times = pd.to_datetime(dated, format=spelling, utc=True, errors="coerce")
            tries.append(times.dt.tz_localize(None).to_numpy("datetime64[us]"))
        tries.sort(key=lambda times: np.isnat(times).sum())
        best, other = tries[0], tries[-1]
        advice = "write dates as YYYY-MM-DD, or leave the column out with --ignore"
        faults = {"is not a date": present & np.isnat(best)}
        if not np.isnat(other[present]).any():
            faults["may have the day or the month first"] = present & (best != other)
        for fault, rows in faults.items():
            for row in np.flatnonzero(rows)[:1]:
                raise ValueError(
                    f"{self.place(row, column)}: {quoted(texts[row])} {fault}; {advice}"
                )
        return np.asarray((best - np.datetime64("1970-01-01")) / np.timedelta64(1, "D"))
