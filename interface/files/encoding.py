"""From a table to arrays: one-hot categories, filled gaps and scaling, repeatable on new rows."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from tubefit.files.cells import NO_LABEL, folded, listed, quoted
from tubefit.files.columns import Table
from tubefit.problems.arrays import Floats, Rows, require_memory
from tubefit.problems.storage import Record

Missing = Literal["refuse", "drop", "fill"]
MOST_CATEGORIES = 1000
_GAP_ADVICE = "give --missing drop or --missing fill"
_MEASURE = re.compile(r"[^\w\s]?\s?[-+]?\d[\d.,]*\s?[^\d\s]{1,6}\d?|[A-Z]{3} [-+]?\d[\d.,]*")


class Quantity(Record):
    """A column of numbers, or of dates as days since 1970. The input is (value - low) / span."""

    kind: Literal["number", "date"]
    name: str
    low: float
    span: float = Field(ge=0)
    """0 for a column that was constant, whose input is then always 0."""
    fill: float

    @property
    def width(self) -> int:
        return 1

    def read(self, table: Table, column: int, missing: Missing) -> Floats:
        return table.days(column) if self.kind == "date" else table.numbers(column)

    def write(self, values: Floats, out: Floats) -> None:
        if self.span:
            with np.errstate(over="ignore"):
                out[:, 0] = (np.where(np.isnan(values), self.fill, values) - self.low) / self.span


class Nominal(Record):
    """A column of categories, which becomes one input of 0 or 1 for each."""

    kind: Literal["nominal"]
    name: str
    categories: Annotated[list[str], Field(fail_fast=True)]
    fill: str

    @model_validator(mode="after")
    def _fill_is_a_category(self) -> Self:
        if self.fill not in self.categories:
            raise ValueError(f"the fill {quoted(self.fill)} is not one of the categories")
        return self

    @property
    def width(self) -> int:
        return len(self.categories)

    def read(self, table: Table, column: int, missing: Missing) -> Floats:
        """Each row's category by index. One that was never seen counts as missing."""
        labels = table.labels(column)
        codes = {label: float(code) for code, label in enumerate(self.categories)}
        spellings = Counter(map(_respelled, self.categories))
        near = {_respelled(c): code for c, code in codes.items() if spellings[_respelled(c)] == 1}
        for label in dict.fromkeys(labels):
            if label not in codes:
                codes[label] = near.get(_respelled(label), np.nan)
            if np.isnan(codes[label]) and missing == "refuse" and label.lower() not in NO_LABEL:
                raise ValueError(
                    f"{table.place(labels.index(label), column)}: {quoted(label)} is none of the "
                    f"categories fitted ({listed(self.categories, 12)}); {_GAP_ADVICE}"
                )
        return np.array([codes[label] for label in labels])

    def write(self, values: Floats, out: Floats) -> None:
        codes = np.where(np.isnan(values), self.categories.index(self.fill), values)
        out[np.arange(len(out)), codes.astype(np.intp)] = 1.0


def _respelled(label: str) -> str:
    # A column of whole numbers comes back from pandas as 1.0, 2.0 once it has a gap.
    return folded(label).removesuffix(".0").removesuffix(".")


Input = Annotated[Quantity | Nominal, Field(discriminator="kind")]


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

    def _matrix(self, values: list[Floats], rows: Rows) -> Floats:
        require_memory(16 * len(rows) * self.width, f"{len(rows):,} rows of {self.width:,} inputs")
        X, start = np.zeros((len(rows), self.width)), 0
        for each, column in zip(self.inputs, values, strict=True):
            each.write(column[rows], X[:, start : start + each.width])
            start += each.width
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
    notes, kinds, categories = list(table.notes), {}, {}
    for i in (i for i in free if i != aim):
        kind = "nominal" if i in forced else table.kind(i)
        if kind == "nominal":
            chosen = i in forced or i in table.declared
            categories[i], column = _categories(table, i, chosen, notes)
        elif kind == "date":
            column = table.days(i)
        else:
            column = table.numbers(i, "; if this column holds categories, name it with --nominal")
        reason = None if i in forced else _uselessness(table, i, column, categories.get(i), notes)
        if reason:
            notes.append(f"left out column {quoted(table.names[i])}: {reason}")
        else:
            kinds[i], values[i] = kind, column
    if not kinds:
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
    inputs: list[Quantity | Nominal] = []
    for i, kind in kinds.items():
        name, column = table.names[i], values[i][rows]
        counted = ~np.isnan(column) & (weight > 0)
        if not counted.any():
            raise ValueError(f"{table.source}: column {quoted(name)} is empty in the rows kept")
        if kind == "nominal":
            # Categories that occur only in dropped rows would be inputs that nothing was fitted on.
            used = np.unique(column[~np.isnan(column)])
            values[i] = np.where(np.isnan(values[i]), np.nan, np.searchsorted(used, values[i]))
            commonest = np.bincount(column[counted].astype(np.intp), weight[counted]).argmax()
            labels = [categories[i][int(code)] for code in used]
            if len(labels) > MOST_CATEGORIES:
                raise ValueError(
                    f"{table.source}: column {quoted(name)} has {len(labels):,} categories, and "
                    f"the limit is {MOST_CATEGORIES:,}; leave it out with --ignore"
                )
            fill = categories[i][commonest]
            inputs.append(Nominal(kind=kind, name=name, categories=labels, fill=fill))
        else:
            seen = column[counted]
            low, span = (float(seen.min()), float(np.ptp(seen))) if scale else (0.0, 1.0)
            mean = float(np.average(seen, weights=weight[counted]))
            inputs.append(Quantity(kind=kind, name=name, low=low, span=span, fill=mean))
    encoding = Encoding(
        inputs=inputs, target=table.names[aim], columns=table.names, named=table.named, scaled=scale
    )
    columns = [values[i] for i in kinds]
    notes += _gap_notes(table, columns, rows)
    X = encoding._matrix(columns, rows)
    return Dataset(X, values[aim][rows], weight if weighing else None, encoding, rows, notes)


def _categories(
    table: Table, column: int, exact: bool, notes: list[str]
) -> tuple[list[str], Floats]:
    """The sorted labels, and each row's index among them.

    Unless `exact`, NA is a gap, and Oslo and OSLO are one label. Short codes, such as the genotypes
    Aa and AA, stay apart.
    """
    labels = table.labels(column)
    usual: dict[str, str] = {}
    meaning = {}
    for label, _ in Counter(labels).most_common():
        if label.lower() not in (("", "?") if exact else NO_LABEL):
            key = label if exact or len(label) < 3 else _respelled(label)
            meaning[label] = usual.setdefault(key, label)
    if variants := [label for label, meant in meaning.items() if label != meant]:
        notes.append(
            f"column {quoted(table.names[column])}: read {listed(variants, 5)} as "
            f"{listed(map(meaning.__getitem__, variants), 5)}; --nominal would keep them apart"
        )
    codes = {label: code for code, label in enumerate(sorted(usual.values()))}
    indices = [codes[meaning[label]] if label in meaning else np.nan for label in labels]
    return list(codes), np.array(indices, np.float64)


def _uselessness(
    table: Table, column: int, values: Floats, categories: list[str] | None, notes: list[str]
) -> str | None:
    """Why a column is no input, if it is none. A mere doubt is added to `notes`."""
    name, present = table.names[column], int((~np.isnan(values)).sum())
    distinct = len(np.unique(values[~np.isnan(values)]))
    if present == 0:
        return "it is empty"
    unnamed = re.fullmatch(r"|Unnamed: \d+(\.\d+)?", name)
    if unnamed and column <= 1 and distinct == len(values) and (values % 1 == 0).all():
        return "it is a row index"
    if categories is None:
        if folded(name) in ("id", "index", "row", "#", "no", "no.") and distinct == len(values):
            notes.append(f"column {quoted(name)} is an input; --ignore would leave it out")
        return None
    if column in table.declared:
        return None
    if distinct > 10 and all(map(_MEASURE.fullmatch, categories)) and 4 * distinct > present:
        raise ValueError(
            f"{table.place(int(np.argmin(np.isnan(values))), column)}: cells such as "
            f"{quoted(categories[0])} are not plain numbers; remove the unit, or name the column "
            "with --nominal or --ignore"
        )
    if distinct == present > 5 or distinct > max(20, present / 2):
        return f"{distinct:,} different texts in {present:,} cells are names, not categories"
    return None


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
            f"{f', the first of {count:,}' if count > 1 else ''}; {_GAP_ADVICE}"
        )
    return np.flatnonzero(~lost)


def _gap_notes(table: Table, values: list[Floats], rows: Rows) -> list[str]:
    dropped, filled = len(table) - len(rows), sum(int(np.isnan(v[rows]).sum()) for v in values)
    counts = {"rows dropped for a missing cell": dropped, "missing cells filled in": filled}
    return [f"{table.source}: {what}: {count:,}" for what, count in counts.items() if count]
