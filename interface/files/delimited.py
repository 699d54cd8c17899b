"""CSV and its kin: finding the separator and the rows among what else people save."""

import csv
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache, partial
from itertools import chain, islice, tee
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tubefit.files import cells
from tubefit.files.cells import NumberedRow, is_word, lines_of, quoted
from tubefit.files.columns import TEXT, Table, gather, positions
from tubefit.files.footer import SUMMARY, summary_label
from tubefit.files.header import SAMPLE_CELLS, commonest, layout, trimmed
from tubefit.problems.arrays import Rows
from tubefit.support.memory import require_memory

MOST_COLUMNS = 100_000
_SAMPLE_ROWS = 100


def read_delimited(text: str, source: str, header: bool | None, mark: str | None) -> Table:
    first_line = 1
    if hint := re.match(r'"?sep=(.)"?\n', text):
        separator, text, first_line = hint[1], text[hint.end() :], 2
    else:
        # A single column of numbers with decimal commas looks like two columns.
        single = mark == "," and "," not in text[: text.find("\n")] and '"' not in text
        separator = _separator(text, "\t;| " if single else "\t;,| ")
    empty: list[int] = []
    rows = records(text, source, separator, first_line, empty)
    top = []
    for line, row in islice(rows, _SAMPLE_ROWS):
        if len(row) > MOST_COLUMNS:
            raise ValueError(f"{source} has {len(row):,} columns; the limit is {MOST_COLUMNS:,}")
        top.append((line, [cell.strip() for cell in row]))
    names, start = layout(top, source, header)
    width = len(names) or commonest([len(row) for _, row in top[start:]])
    notes = []
    if start > bool(names):
        notes.append(f"{source}: the table starts at line {top[start - bool(names)][0]}")
    gathered = cache(lambda: _grid(chain(top[start:], rows), width, source))
    if len(top) == _SAMPLE_ROWS > start:
        line, sample = top[start][0], _grid(top[start:], width, source)[0]
        marks = mark or _decimal_marks(sample, separator)
        body = text.split("\n", line - first_line)[-1]
        if columns := _tidy_columns(body, sample, separator, marks, source):
            return Table(
                source,
                names or positions(width),
                columns,
                line + np.arange(len(columns[0])),
                named=bool(names),
                marks=marks,
                notes=notes,
                spelling=lambda column: gathered()[0][:, column],
            )
    grid, lines = gathered()
    marks = mark or _decimal_marks(grid, separator)
    if label := summary_label(grid, marks):
        notes.append(f"{source}: left out line {lines[-1]}, the row labelled {quoted(label)}")
        grid, lines = grid[:-1], lines[:-1]
    # Spreadsheets save the empty margins of a sheet too.
    kept = [i for i in range(width) if (names and names[i]) or (grid[:, i] != "").any()]
    if not names and kept:
        kept = list(range(kept[0], kept[-1] + 1))
    return Table(
        source,
        [names[i] for i in kept] if names else positions(len(kept)),
        [grid[:, i] for i in kept],
        lines,
        named=bool(names),
        marks=marks,
        notes=notes,
        empty_lines=[line for line in empty if lines[0] < line < lines[-1]],
    )


def _tidy_columns(
    body: str, sample: NDArray[Any], separator: str, marks: str, source: str
) -> list[NDArray[Any]] | None:
    """The columns as NumPy reads them, or None unless `_grid` would find just the same.

    Those that are bare numbers in the `sample` become doubles. There NumPy stumbles on any empty
    row, gap or stray word, which is left for `_grid` to skip or to name.
    """
    bare = [all(map(cells.BARE.fullmatch, column)) for column in sample.T.tolist()]
    if len(marks) > 1 or marks == separator or not any(bare) or (sample == "").all(axis=0).any():
        return None
    if any(symbol in body for symbol in set('"#.,') - {marks, separator}):
        return None
    if separator == " " and not body.isascii():  # NumPy would split 1 200 at a no-break space.
        return None
    per_row = 64 + 16 * len(bare) + 80 * bare.count(False)
    require_memory(3 * len(body) + per_row * body.count("\n"), f"reading {source}")
    lines = body.replace(marks, ".").rstrip("\n").split("\n")
    if not all(bare) and max(map(len, lines)) > csv.field_size_limit():
        return None
    fields = np.dtype([("", float if is_bare else object) for is_bare in bare])
    try:
        rows = np.loadtxt(lines, fields, comments=None, delimiter=separator.strip(" ") or None)
    except ValueError:
        return None
    if len(rows) != len(lines) or SUMMARY.search(lines[-1]):
        return None
    return [
        np.ascontiguousarray(rows[name])
        if is_bare
        else np.strings.replace(np.strings.strip(rows[name].astype(TEXT)), ".", marks)
        for name, is_bare in zip(fields.names or (), bare, strict=True)
    ]


def records(
    text: str, source: str, separator: str, first_line: int = 1, empty: list[int] | None = None
) -> Iterator[NumberedRow]:
    """The rows that are not empty. A space as `separator` stands for any run of blanks.

    `empty` collects the lines of a sheet's empty rows, such as ",,". A blank line is one of those
    only in a single column.
    """
    lines = lines_of(text)
    if separator == " ":
        lines = (line.replace("\t", " ").strip(" \n") + "\n" for line in lines)
    lines, again = tee(lines)
    parse = partial(csv.reader, delimiter=separator, skipinitialspace=True)
    reader = parse(lines)
    # pandas writes "" for a missing cell that is alone in its row.
    lone_gaps = '\n""\n' in text
    done = width = 0
    try:
        for row in reader:
            joined, own = "".join(row), list(islice(again, reader.line_num - done))
            if separator == " " and row[:1] == ["#"]:
                row[:2] = [" ".join(row[:2])]
            if "\n" in joined:
                _require_closed(parse(own, strict=True), row, separator)
            if joined.strip() or (row == [""] and lone_gaps):
                width = len(row)
                yield first_line + done, row
            elif empty is not None and (len(row) > 1 or width == 1):
                empty.append(first_line + done)
            done = reader.line_num
    except csv.Error as error:
        raise ValueError(f"{source}, line {first_line + done}: {error}") from None


def _require_closed(strict: Iterator[list[str]], row: list[str], separator: str) -> None:
    """A row may span lines, unless a stray quotation mark, or a pair of dittos, swallowed them."""
    dittos = {(separator, separator), (separator, "\n"), ("\n", separator)}
    with suppress(csv.Error):
        if next(strict) and not any("\n" in cell and (cell[0], cell[-1]) in dittos for cell in row):
            return
    raise csv.Error("a quotation mark is not closed")


def _grid(rows: Iterable[NumberedRow], width: int, source: str) -> tuple[NDArray[Any], Rows]:
    """The rows as one array of stripped text, and their lines. Each must be `width` cells long."""

    def even() -> Iterator[NumberedRow]:
        for line, row in rows:
            if row[0][:1] == "#" and _is_comment(row, width):
                continue
            if len(row) != width and (len(row) < width or "".join(row[width:]).strip()):
                raise ValueError(
                    f"{source}, line {line}: expected {width} cells like the rest of the table, "
                    f"found {len(row)}, starting with {quoted(row[0])}"
                )
            yield line, row[:width]

    grid, lines = gather(even(), width, source)
    return np.strings.strip(grid), lines


def _is_comment(row: list[str], width: int) -> bool:
    """As opposed to a row that starts with #N/A or #12."""
    return len(trimmed(row)) == 1 < width or (row[0].startswith("# ") and len(row) != width)


def _separator(text: str, candidates: str) -> str:
    """The one that splits the top of the file into equal rows with the most numbers."""
    text = text[: text.find("\n", 10**6) + 1 or None]

    def merit(separator: str) -> tuple[bool, float]:
        rows: list[list[str]] = []
        with suppress(ValueError):  # A fault is reported only if this separator wins.
            rows += (row for _, row in islice(records(text, "", separator), _SAMPLE_ROWS))
        rows = [row for row in rows if not row[0].startswith("#")] or rows
        width = commonest([len(row) for row in rows] or [1])
        if width == 1:
            return False, 0.0
        even = [row for row in rows if len(row) == width]
        sample = [cell.strip() for cell in islice(chain(*reversed(even)), SAMPLE_CELLS)]
        numbers = sum(not is_word(cell) for cell in sample) / len(sample)
        # Blanks also occur inside cells, so they separate only what nothing else does.
        if separator == " ":
            return False, numbers * (numbers > 0.25 and not cells.is_date(" ".join(even[-1])))
        return True, numbers + 2 * len(even) / len(rows)

    return max((s for s in candidates if s == "\t" or s in text), key=merit)


def _decimal_marks(grid: NDArray[Any], separator: str) -> str:
    flat = grid.ravel()
    pieces = (flat[start : start + 2**14] for start in range(0, len(flat), 2**14))
    marks = cells.decimal_marks(
        chain.from_iterable(piece[_holds(piece, ".") | _holds(piece, ",")] for piece in pieces)
    )
    # Only where semicolons suggest another locale is there doubt about 1.234.
    if (
        len(marks) > 1
        and separator != ";"
        and not any(map(cells.readings, flat[_holds(flat, ",")]))
    ):
        return "."
    return marks


def _holds(texts: NDArray[Any], symbol: str) -> NDArray[np.bool_]:
    return np.strings.find(texts, symbol) >= 0
