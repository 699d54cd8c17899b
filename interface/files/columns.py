"""A table of named columns that knows where each cell came from."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from tubefit.files import cells, dates
from tubefit.files.cells import NumberedRow, listed, quoted
from tubefit.problems.arrays import LARGEST, Floats, Rows
from tubefit.support.memory import require_memory

Kind = Literal["number", "date", "nominal"]
TEXT = np.dtypes.StringDType()


def positions(count: int) -> list[str]:
    """The names of columns that have none."""
    return [str(n + 1) for n in range(count)]


@dataclass(frozen=True, eq=False)
class SparseColumns:
    """Columns that are made dense one at a time, when they are asked for."""

    matrix: Any
    """A csc_array, which is empty in the columns of text."""
    texts: dict[int, dict[int, str]] = field(default_factory=dict)
    """For each column of text, its cells by row. The other rows hold its `absent` text."""
    absent: dict[int, str] = field(default_factory=dict)

    def __getitem__(self, column: int) -> NDArray[Any]:
        if column not in self.texts:
            return np.asarray(self.matrix[:, column : column + 1].toarray().ravel())
        given, absent = self.texts[column], self.absent[column]
        return np.array([given.get(row, absent) for row in range(self.matrix.shape[0])], TEXT)


@dataclass(frozen=True, eq=False)
class Table:
    """Each column holds doubles, or text that is parsed only when it is asked for."""

    source: str
    names: list[str]
    columns: list[NDArray[Any]] | SparseColumns
    lines: Rows | None = None
    """The line of the file on which each row starts."""
    named: bool = True
    """False if there was no header, and the names are "1", "2" and so on."""
    indexed: bool = False
    """Whether this is LIBSVM data: the names are indices, and one that is absent is all zeros."""
    marks: str = "."
    """The decimal mark, or both marks if the file does not show which it uses."""
    declared: dict[int, Kind] = field(default_factory=dict)
    """The kinds that the file itself gives its columns. Likewise the next two."""
    date_patterns: dict[int, str] = field(default_factory=dict)
    weights: Floats | None = None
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
        if name.isdecimal() and 1 <= int(name) <= len(self.names) and not self.indexed:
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
        texts = ["" if cell.lower() in cells.NO_NUMBER else cell for cell in self.labels(column)]
        pattern, present = self.date_patterns.get(column), np.array(texts, TEXT) != ""
        try:
            tries = sorted(dates.readings(texts, pattern), key=lambda days: np.isnan(days).sum())
        except (ValueError, re.error) as error:
            raise ValueError(f"{self.place(0, column)}: {error}; --ignore leaves it out") from None
        faults = {"is not a date": present & np.isnan(tries[0])}
        if not np.isnan(tries[-1][present]).any():
            faults["may have the day or the month first"] = present & (tries[0] != tries[-1])
        for fault, rows in faults.items():
            for row in np.flatnonzero(rows)[:1]:
                raise ValueError(
                    f"{self.place(row, column)}: {quoted(texts[row])} {fault}; write dates as "
                    f"{quoted(pattern or 'YYYY-MM-DD')}, or leave the column out with --ignore"
                )
        return tries[0]


def gather(rows: Iterable[NumberedRow], width: int, source: str) -> tuple[NDArray[Any], Rows]:
    """Rows of `width` cells as one array of text, and their lines."""
    pieces, lines = [], []
    flat: list[str] = []
    for line, row in rows:
        flat += row
        lines.append(line)
        # Packed text takes a quarter of the memory of Python's strings.
        if len(flat) > 2**16:
            pieces.append(np.array(flat, TEXT))
            flat.clear()
            require_memory(2**21 * len(pieces), f"reading {source}")
    if not lines:
        raise ValueError(f"{source} has no rows of data")
    return np.concatenate([*pieces, np.array(flat, TEXT)]).reshape(-1, width), np.array(lines)
