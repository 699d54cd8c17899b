"""One column as inputs: what kind it is, whether it is of use, and how it is encoded."""

import re
from collections import Counter
from dataclasses import dataclass
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from tubefit.files.cells import NO_LABEL, folded, listed, quoted
from tubefit.files.columns import Kind, Table
from tubefit.problems.arrays import Floats, Rows
from tubefit.scaling import to_unit, unit_range
from tubefit.support.storage import Record

Missing = Literal["refuse", "drop", "fill"]
MOST_CATEGORIES = 1000
GAP_ADVICE = "give --missing drop or --missing fill"
_MEASURE = re.compile(r"[^\w\s]?\s?[-+]?\d[\d.,]*\s?[^\d\s]{1,6}\d?|[A-Z]{3} [-+]?\d[\d.,]*")


Entries = tuple[Rows, Rows, Floats]
"""The rows, columns and values of those cells of an input that may differ from 0."""


class _Column(Record):
    name: str

    @property
    def names(self) -> list[str]:
        return [self.name]


class Quantity(_Column):
    """A column of numbers, or of dates as days since 1970. The input is (value - low) / span."""

    kind: Literal["number", "date"]
    low: float
    span: float = Field(ge=0)
    """0 for a column that was constant, whose input is then always 0."""
    fill: float

    @property
    def width(self) -> int:
        return 1

    def read(self, table: Table, column: int, missing: Missing) -> Floats:
        return table.days(column) if self.kind == "date" else table.numbers(column)

    def entries(self, values: Floats) -> Entries:
        scaled = to_unit(np.where(np.isnan(values), self.fill, values), self.low, self.span)
        return np.arange(len(values)), np.zeros(len(values), np.intp), scaled

    def describe(self, scaled: bool) -> str:
        value = f"{self.name!r}{' in days since 1970' if self.kind == 'date' else ''}"
        if self.span == 0:
            return f"0, since {self.name!r} is constant"
        return f"({value} - {self.low!r}) / {self.span!r}" if scaled else value


class Nominal(_Column):
    """A column of categories, which becomes one input of 0 or 1 for each."""

    kind: Literal["nominal"]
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
                    f"categories fitted ({listed(self.categories, 12)}); {GAP_ADVICE}"
                )
        return np.array([codes[label] for label in labels])

    def entries(self, values: Floats) -> Entries:
        codes = np.where(np.isnan(values), self.categories.index(self.fill), values)
        return np.arange(len(values)), codes.astype(np.intp), np.ones(len(values))

    def describe(self, scaled: bool) -> str:
        return f"{self.name!r}, a column of 0 or 1 for each of {self.categories}"


def _respelled(label: str) -> str:
    # A column of whole numbers comes back from pandas as 1.0, 2.0 once it has a gap.
    return folded(label).removesuffix(".0").removesuffix(".")


@dataclass(frozen=True, eq=False)
class Candidate:
    """A training column that has been read, before it is known which rows are kept."""

    table: Table
    column: int
    kind: Kind
    values: Floats
    """Numbers, or indices into `categories`; NaN where a cell is missing."""
    categories: list[str]

    @classmethod
    def read(cls, table: Table, column: int, nominal: bool, notes: list[str]) -> Self | None:
        """None, and a note, if the column is of no use as an input."""
        kind = "nominal" if nominal else table.kind(column)
        categories: list[str] = []
        if kind == "nominal":
            categories, values = _categories(table, column, nominal, notes)
        elif kind == "date":
            values = table.days(column)
        else:
            values = table.numbers(column, "; if the column holds categories, give --nominal")
        if not nominal and (reason := _uselessness(table, column, values, categories, notes)):
            notes.append(f"left out column {quoted(table.names[column])}: {reason}")
            return None
        return cls(table, column, kind, values, categories)

    def learn(self, rows: Rows, weight: Floats, scale: bool) -> tuple[Quantity | Nominal, Floats]:
        """The encoding that these rows give, and every row's value under it."""
        name, values = self.table.names[self.column], self.values[rows]
        place = f"{self.table.source}: column {quoted(name)}"
        counted = ~np.isnan(values) & (weight > 0)
        if not counted.any():
            raise ValueError(f"{place} is empty in the rows kept")
        seen, weight = values[counted], weight[counted]
        if self.kind != "nominal":
            low, span = map(float, unit_range(seen)) if scale else (0.0, 1.0)
            mean = float(np.average(seen, weights=weight))
            return Quantity(kind=self.kind, name=name, low=low, span=span, fill=mean), self.values
        # A category that occurs only in dropped rows would be an input with nothing fitted to it.
        used = np.unique(values[~np.isnan(values)]).astype(np.intp)
        if len(used) > MOST_CATEGORIES:
            raise ValueError(
                f"{place} has {len(used):,} categories, and the limit is {MOST_CATEGORIES:,}; "
                "leave it out with --ignore"
            )
        labels = [self.categories[code] for code in used]
        fill = self.categories[np.bincount(seen.astype(np.intp), weight).argmax()]
        codes = np.where(np.isnan(self.values), np.nan, np.searchsorted(used, self.values))
        return Nominal(kind="nominal", name=name, categories=labels, fill=fill), codes


def _categories(
    table: Table, column: int, nominal: bool, notes: list[str]
) -> tuple[list[str], Floats]:
    """The sorted labels, and each row's index among them.

    Unless the user or the file calls the column `nominal`, NA is a gap, and Oslo and OSLO are one
    label. Short codes, such as the genotypes Aa and AA, stay apart.
    """
    exact = nominal or column in table.declared
    gaps = {""} if column in table.declared else {"", "?"} if nominal else NO_LABEL
    labels = table.labels(column)
    usual: dict[str, str] = {}
    meaning = {}
    for label, _ in Counter(labels).most_common():
        if label.lower() not in gaps:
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
    table: Table, column: int, values: Floats, categories: list[str], notes: list[str]
) -> str | None:
    """Why a column is no input, if it is none. A mere doubt is added to `notes`."""
    name, present = table.names[column], int((~np.isnan(values)).sum())
    if present == 0:
        return "it is empty"

    def identifies_rows() -> bool:
        return present == len(values) == len(np.unique(values))

    unnamed = re.fullmatch(r"|Unnamed: \d+(\.\d+)?", name)
    if unnamed and column <= 1 and identifies_rows() and (values % 1 == 0).all():
        return "it is a row index"
    distinct = len(categories)
    if not distinct:
        if folded(name) in ("id", "index", "row", "#", "no", "no.") and identifies_rows():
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
