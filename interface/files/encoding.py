"""From a table to arrays: one-hot categories, filled gaps and scaling, repeatable on new rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, count, islice, pairwise
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, model_validator
from scipy.sparse import csr_array, hstack

from tubefit.files.cells import listed, quoted
from tubefit.files.columns import Table
from tubefit.files.gaps import Values, gap_notes, missing_cells, usable_rows
from tubefit.files.inputs import Candidate, Missing, Nominal, Quantity
from tubefit.files.precomputed import serials_of
from tubefit.files.sparse_inputs import SparseQuantities, read_sparse, sparse_columns
from tubefit.problems.arrays import Floats, Rows
from tubefit.support.memory import require_memory
from tubefit.support.storage import Record

Input = Annotated[Quantity | Nominal | SparseQuantities, Field(discriminator="kind")]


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
        for name in {self.target, *self.names} - set(self.columns):
            raise ValueError(f"{quoted(name)} is not one of the columns")
        return self

    @property
    def width(self) -> int:
        return sum(each.width for each in self.inputs)

    @property
    def names(self) -> list[str]:
        """The columns that the inputs come from."""
        return [name for each in self.inputs for name in each.names]

    @property
    def indexed(self) -> bool:
        """Whether the training table was LIBSVM data, whose inputs are named by their indices."""
        return not self.named and self.columns[-1] == "target"

    @property
    def spans(self) -> list[slice]:
        """The columns of X that each input takes."""
        edges = accumulate((each.width for each in self.inputs), initial=0)
        return [slice(start, stop) for start, stop in pairwise(edges)]

    def describe(self) -> list[str]:
        """How X and y come from the table: first in brief, then input by input."""
        how = "scaled to [0, 1] (--no-scale keeps them)" if self.scaled else "not scaled"
        return [
            f"the inputs are {how}; the target, {self.target!r}, is not scaled",
            *(
                f"X[:, {span.start}:{span.stop}] is {each.describe(self.scaled)}"
                for each, span in zip(self.inputs, self.spans, strict=True)
            ),
        ]

    def transform(self, table: Table, missing: Missing = "refuse") -> tuple[Any, Rows]:
        """The inputs of a table that need not have the target, and the rows they come from."""
        values, rows = self._read(table, missing, with_target=False)
        table.notes.extend(gap_notes(table, values, rows))
        return self._matrix(values, rows), rows

    def apply(self, table: Table, missing: Missing = "refuse") -> Dataset:
        """A test table, encoded and scaled as the training table was."""
        (*values, y), rows = self._read(table, missing, with_target=True)
        weight = _weights(table, rows)
        notes = [*table.notes, *gap_notes(table, values, rows)]
        return Dataset(self._matrix(values, rows), y[rows], weight, self, rows, notes)

    def _read(self, table: Table, missing: Missing, with_target: bool) -> tuple[list[Values], Rows]:
        target = Quantity(kind="number", name=self.target, low=0, span=1, fill=0)
        wanted = [*self.inputs, target] if with_target else self.inputs
        _require_room(len(table), len(wanted))
        places = self._locate(table, [name for each in wanted for name in each.names])
        read, rest = [], iter(places)
        for each in wanted:
            own = list(islice(rest, len(each.names)))
            if each.kind == "sparse":
                values = read_sparse(table, own)
            else:
                values = (
                    np.zeros(len(table)) if own[0] is None else each.read(table, own[0], missing)
                )
            read.append((own, values))
        rows = usable_rows(table, read, places[-1:] if with_target else [], missing)
        return [values for _, values in read], rows

    def _locate(self, table: Table, names: list[str]) -> list[int | None]:
        """The table's column for each name: by name if both sides have names, else by position."""
        inputs = self.names
        if table.indexed and self.indexed:
            unknown = set(table.names) - set(self.columns)
            if unknown and ("0" in table.names) != ("0" in self.columns):
                raise ValueError(
                    f"one of {table.source} and the training data counts indices from 0, and the "
                    "other from 1"
                )
            if unknown:
                table.notes.append(f"{table.source}: ignored the indices that were not fitted")
            return list(map(dict(zip(table.names, count())).get, names))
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
            [[*inputs, self.target]] if table.indexed else [self.columns, inputs, untargeted]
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

    def _matrix(self, values: Sequence[Values], rows: Rows) -> Any:
        """X, which is a csr_array if any of the inputs is sparse."""
        parts = (each.entries(own[rows]) for each, own in zip(self.inputs, values, strict=True))
        placed = ((i, j + s.start, x) for (i, j, x), s in zip(parts, self.spans, strict=True))
        if any(each.kind == "sparse" for each in self.inputs):
            i, j, x = map(np.concatenate, zip(*placed, strict=True))
            # scikit-learn takes only 32-bit indices.
            cells = i[x != 0].astype(np.int32), j[x != 0].astype(np.int32)
            return csr_array((x[x != 0], cells), (len(rows), self.width))
        _require_room(len(rows), self.width)
        X = np.zeros((len(rows), self.width))
        for i, j, x in placed:
            X[i, j] = x
        return X


@dataclass(frozen=True, eq=False)
class Dataset:
    """A table as arrays. The target is in its own units."""

    X: Any
    """An array, or a csr_array for a sparse file."""
    y: Floats
    sample_weight: Floats | None
    encoding: Encoding
    rows: Rows
    """The table's rows that were kept."""
    notes: list[str]
    """What was left out or filled in."""
    filled: Sequence[tuple[Rows, Rows]] = ()
    """For each input, the cells that were filled in: their rows of X, and which of its names."""
    serials: Rows | None = None
    """Each row's number in a precomputed kernel of LIBSVM's."""

    @property
    def unfilled(self) -> Any:
        """X with NaN in the cells that were filled in."""
        if not any(len(rows) for rows, _ in self.filled):
            return self.X

        holes = []
        for each, cells in zip(self.encoding.inputs, self.filled, strict=True):
            part = csr_array(
                (np.full(len(cells[0]), np.nan), cells), (len(self.y), len(each.names))
            )
            holes += [part] * (each.width if each.kind == "nominal" else 1)
        return self.X + hstack(holes, "csr")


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
    free.remove(aim)
    y = table.numbers(aim, "; this column is the target, which --target changes")
    notes, serials = list(table.notes), None if forced else serials_of(table, free)
    if serials is not None:
        notes.append(f"{table.source} holds a precomputed kernel, whose index 0 numbers the rows")
        free, bulk = serials.tolist(), set()
    else:
        bulk = sparse_columns(table) - forced
    sparse, single = [i for i in free if i in bulk], [i for i in free if i not in bulk]
    _require_room(len(table), len(single))
    candidates = [c for i in single if (c := Candidate.read(table, i, i in forced, notes))]
    if not candidates and not sparse:
        raise ValueError(
            f"{table.source} has no input column beside the target {quoted(table.names[aim])}"
            + "".join(f"; {note}" for note in notes)
        )
    read = [([aim], y), *(([i], table.numbers(i)) for i in weighing)]
    read += [([each.column], each.values) for each in candidates]
    read += [(sparse, read_sparse(table, sparse))] if sparse else []
    for i in (i for places, _ in read for i in places if table.named):
        table.match(table.names[i])  # Refuses a name that two columns share.
    rows = usable_rows(table, read, [aim, *weighing], missing)
    if serials is not None:  # A row that is dropped takes its column of the kernel with it.
        serials = serials[rows]
        kept = set(serials.tolist())
        candidates = [each for each in candidates if each.column in kept]
    stated = _weights(table, rows, *weighing)
    weight = np.ones(len(rows)) if stated is None else stated
    learnt: list[tuple[Input, Values]] = [each.learn(rows, weight, scale) for each in candidates]
    if sparse:
        names, block = [table.names[i] for i in sparse], read[-1][1]
        learnt.insert(0, (SparseQuantities.learn(names, block[rows], weight, scale), block))
    inputs, values = zip(*learnt, strict=True)
    encoding = Encoding(
        inputs=list(inputs),
        target=table.names[aim],
        columns=table.names,
        named=table.named,
        scaled=scale,
    )
    notes += gap_notes(table, values, rows)
    X, filled = encoding._matrix(values, rows), [missing_cells(each[rows]) for each in values]
    return Dataset(X, y[rows], stated, encoding, rows, notes, filled, serials)


def _require_room(rows: int, width: int) -> None:
    require_memory(24 * rows * width, f"{rows:,} rows of {width:,} dense inputs")


def _weights(table: Table, rows: Rows, column: int | None = None) -> Floats | None:
    """The file's own weights times those in `column`, if there are any."""
    weight = table.weights
    if column is not None:
        given = table.numbers(column)
        for row in rows[given[rows] < 0][:1]:
            raise ValueError(f"{table.place(row, column)}: a weight must not be negative")
        weight = given if weight is None else given * weight
    if not len(rows) or (weight is not None and not weight[rows].any()):
        raise ValueError(f"{table.source} has no rows left")
    return None if weight is None else weight[rows]
