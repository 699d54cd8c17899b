"""From a table to arrays: one-hot categories, filled gaps and scaling, repeatable on new rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Annotated, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from tubefit.files.cells import listed, quoted
from tubefit.files.columns import Table
from tubefit.files.inputs import GAP_ADVICE, Candidate, Input, Missing, Quantity
from tubefit.problems.arrays import Floats, Rows
from tubefit.support.memory import require_memory
from tubefit.support.storage import Record


class Encoding(Record):
    """How a table's columns become the model's inputs."""

    inputs: Annotated[list[Input], Field(fail_fast=True, min_length=1)]
    target: str
    columns: Annotated[list[str], Field(fail_fast=True)]
    """Every column of the training table, in order, for tables that have no header."""
    named: bool
    scaled: bool

    @model_validator(mode="after")
    def _names_are_columns(self) -> Self:
        for name in {self.target, *(each.name for each in self.inputs)} - set(self.columns):
            raise ValueError(f"{quoted(name)} is not one of the columns")
        return self

    @property
    def width(self) -> int:
        return sum(each.width for each in self.inputs)

    @property
    def names(self) -> list[str]:
        """The columns that the inputs come from."""
        return [each.name for each in self.inputs]

    @property
    def spans(self) -> list[slice]:
        """The columns of X that each input takes."""
        edges = accumulate((each.width for each in self.inputs), initial=0)
        return [slice(start, stop) for start, stop in pairwise(edges)]

    def transform(self, table: Table, missing: Missing = "refuse") -> tuple[Floats, Rows]:
        """The inputs of a table that need not have the target, and the rows they come from."""
        values, rows = self._read(table, missing, with_target=False)
        table.notes.extend(_gap_notes(table, values, rows))
        return self._matrix(values, rows), rows

    def apply(self, table: Table, missing: Missing = "refuse") -> "Dataset":
        """A test table, encoded and scaled as the training table was."""
        (*values, y), rows = self._read(table, missing, with_target=True)
        if not len(rows):
            raise ValueError(f"{table.source} has no rows left")
        notes = [*table.notes, *_gap_notes(table, values, rows)]
        return Dataset(self._matrix(values, rows), y[rows], None, self, rows, notes)

    def _read(self, table: Table, missing: Missing, with_target: bool) -> tuple[list[Floats], Rows]:
        target = Quantity(kind="number", name=self.target, low=0, span=1, fill=0)
        wanted = [*self.inputs, target] if with_target else self.inputs
        places = self._locate(table, [each.name for each in wanted])
        values = [
            np.zeros(len(table)) if place is None else each.read(table, place, missing)
            for each, place in zip(wanted, places, strict=True)
        ]
        found = {place: v for place, v in zip(places, values, strict=True) if place is not None}
        return values, _usable_rows(table, found, places[-1:] if with_target else [], missing)

    def _locate(self, table: Table, names: list[str]) -> list[int | None]:
        """The table's column for each name: by name if both sides have names, else by position."""
        inputs = [each.name for each in self.inputs]
        if table.sparse and not self.named and self.target == "target":
            unknown = set(table.names) - set(self.columns)
            if unknown and ("0" in table.names) != ("0" in self.columns):
                raise ValueError(
                    f"one of {table.source} and the training data counts indices from 0, and the "
                    "other from 1"
                )
            if unknown:
                table.notes.append(f"{table.source}: ignored the indices that were not fitted")
            return [table.match(name) for name in names]
        if table.named and self.named:
            places = [table.match(name) for name in names]
            absent = [name for name, place in zip(names, places, strict=True) if place is None]
            if absent:
                raise ValueError(
                    f"{table.source} has no column {listed(absent)}; "
                    f"its columns are {listed(table.names)}"
                )
            if len(set(places)) < len(places):
                raise ValueError(f"{table.source} lacks one of the columns {listed(names)}")
            return places
        untargeted = [name for name in self.columns if name != self.target]
        for layout in (
            [[*inputs, self.target]] if table.sparse else [self.columns, inputs, untargeted]
        ):
            if len(layout) == len(table.names) and set(names) <= set(layout):
                if table.named or self.named:
                    table.notes.append(f"{table.source}: columns are matched by position")
                position = {name: index for index, name in enumerate(layout)}
                return [position[name] for name in names]
        raise ValueError(
            f"{table.source} has {len(table.names)} columns, which without names on both sides "
            f"must be the {len(self.columns)} that were fitted or, to predict, the {len(inputs)} "
            f"inputs: {listed(inputs)}"
        )

    def _matrix(self, values: Sequence[Floats], rows: Rows) -> Floats:
        require_memory(16 * len(rows) * self.width, f"{len(rows):,} rows of {self.width:,} inputs")
        X = np.zeros((len(rows), self.width))
        for each, column, span in zip(self.inputs, values, self.spans, strict=True):
            each.write(column[rows], X[:, span])
        return X


@dataclass(frozen=True, eq=False)
class Dataset:
    """A table as arrays. The target is in its own units."""

    X: Floats
    y: Floats
    sample_weight: Floats | None
    encoding: Encoding
    rows: Rows
    """The table's rows that were kept."""
    notes: list[str]
    """What was left out or filled in."""
    gaps: Sequence[Rows] = ()
    """For each of the encoding's inputs, the rows of X in which it was filled in."""


def encode(
    table: Table,
    *,
    target: str | None = None,
    ignore: Sequence[str] = (),
    nominal: Sequence[str] = (),
    sample_weight: str | None = None,
    missing: Missing = "refuse",
    scale: bool = True,
) -> Dataset:
    """Learn an encoding from a training table. The target is by default its last column."""
    ignored, forced = set(map(table.find, ignore)), set(map(table.find, nominal))
    weighing = [] if sample_weight is None else [table.find(sample_weight)]
    free = [i for i in range(len(table.names)) if i not in ignored and i not in weighing]
    aim = table.find(target) if target is not None else free[-1] if free else 0
    if aim not in free or aim in forced:
        raise ValueError(f"the target {quoted(table.names[aim])} cannot be given another role")
    values = {aim: table.numbers(aim, "; this column is the target, which --target changes")}
    values |= {i: table.numbers(i) for i in weighing}
    notes = list(table.notes)
    candidates = [
        c for i in free if i != aim and (c := Candidate.read(table, i, i in forced, notes))
    ]
    values |= {each.column: each.values for each in candidates}
    if not candidates:
        raise ValueError(
            f"{table.source} has no input column beside the target {quoted(table.names[aim])}"
            + "".join(f"; {note}" for note in notes)
        )
    for i in values:
        table.match(table.names[i])  # Refuses a name that two columns share.
    rows = _usable_rows(table, values, [aim, *weighing], missing)
    weight = values[weighing[0]][rows] if weighing else np.ones(len(rows))
    if not len(rows) or weight.max() == 0:
        raise ValueError(f"{table.source} has no rows left to fit")
    for row in rows[weight < 0][:1]:
        raise ValueError(f"{table.place(row, weighing[0])}: a weight must not be negative")
    inputs, columns = zip(*(each.learn(rows, weight, scale) for each in candidates), strict=True)
    encoding = Encoding(
        inputs=list(inputs),
        target=table.names[aim],
        columns=table.names,
        named=table.named,
        scaled=scale,
    )
    notes += _gap_notes(table, columns, rows)
    X = encoding._matrix(columns, rows)
    gaps = [np.flatnonzero(np.isnan(column[rows])) for column in columns]
    return Dataset(X, values[aim][rows], weight if weighing else None, encoding, rows, notes, gaps)


def _usable_rows(
    table: Table, values: dict[int, Floats], unfillable: Sequence[int | None], missing: Missing
) -> Rows:
    """The rows that `missing` keeps. A target or a weight is never filled in."""
    if missing not in ("refuse", "drop", "fill"):
        raise ValueError(f"missing must be 'refuse', 'drop' or 'fill', got {missing!r}")
    gaps: dict[int, NDArray[np.bool_]] = {i: np.isnan(column) for i, column in values.items()}
    lost = np.zeros(len(table), bool)
    for i, rows in gaps.items():
        if missing != "fill" or i in unfillable:
            lost |= rows
    if missing == "refuse" and lost.any():
        row = int(lost.argmax())
        count = sum(int(rows.sum()) for rows in gaps.values())
        raise ValueError(
            f"{table.place(row, min(i for i in gaps if gaps[i][row]))}: the cell is missing"
            f"{f', the first of {count:,}' if count > 1 else ''}; {GAP_ADVICE}"
        )
    return np.flatnonzero(~lost)


def _gap_notes(table: Table, values: Sequence[Floats], rows: Rows) -> list[str]:
    dropped, filled = len(table) - len(rows), sum(int(np.isnan(v[rows]).sum()) for v in values)
    counts = {"rows dropped for a missing cell": dropped, "missing cells filled in": filled}
    return [f"{table.source}: {what}: {count:,}" for what, count in counts.items() if count]
