"""CSV and its kin: finding the separator, the header and the rows among what else people save."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tubefit.files import cells
from tubefit.files.cells import is_word, quoted
from tubefit.files.columns import TEXT, Table
from tubefit.problems.arrays import Rows, require_memory

Record = tuple[int, list[str]]
"""The line on which a row starts, and its cells."""

MOST_COLUMNS = 100_000
_SAMPLE_ROWS, _SAMPLE_CELLS = 100, 3000
_SUMMARY = re.compile(r"(grand |sub)?totals?:?|sum:?|average:?|mean:?", re.IGNORECASE)


def read_delimited(text: str, source: str, header: bool | None, mark: str | None) -> Table:
    first_line = 1
    if hint := re.match(r'"?sep=(.)"?\n', text):
        separator, text, first_line = hint[1], text[hint.end() :], 2
    else:
        # A single column of numbers with decimal commas looks like two columns.
        single = mark == "," and "," not in text[: text.find("\n")] and '"' not in text
        separator = _separator(text, "\t;| " if single else "\t;,| ")
    rows = records(text, source, separator, first_line)
    top = []
    for line, row in islice(rows, _SAMPLE_ROWS):
        if len(row) > MOST_COLUMNS:
            raise ValueError(f"{source} has {len(row):,} columns; the limit is {MOST_COLUMNS:,}")
        top.append((line, [cell.strip() for cell in row]))
    names, start = _layout(top, source, header)
    width = len(names) or _commonest([len(row) for _, row in top[start:]])
    grid, lines = gather(chain(top[start:], rows), width, source)
    notes = []
    if start > bool(names):
        notes.append(f"{source}: the table starts at line {top[start - bool(names)][0]}")
    label = next(filter(None, grid[-1].tolist()), "")
    if len(grid) > 1 and _SUMMARY.fullmatch(label) and (grid == label).sum() == 1:
        notes.append(f"{source}: left out line {lines[-1]}, a {quoted(label)} row")
        grid, lines = grid[:-1], lines[:-1]
    # Spreadsheets save the empty margins of a sheet too.
    kept = [i for i in range(width) if (names and names[i]) or (grid[:, i] != "").any()]
    if not names and kept:
        kept = list(range(kept[0], kept[-1] + 1))
    return Table(
        source,
        [names[i] if names else str(n) for n, i in enumerate(kept, 1)],
        [grid[:, i] for i in kept],
        lines,
        named=bool(names),
        marks=mark or _decimal_marks(grid, separator),
        notes=notes,
    )


def records(
    text: str, source: str, separator: str, first_line: int = 1, **dialect: Any
) -> Iterator[Record]:
    """The rows that are not empty. A space as `separator` stands for any run of blanks."""
    lines: Iterable[str] = (line[0] for line in re.finditer(r".*\n|.+", text))
    if separator == " ":
        lines = (line.replace("\t", " ").strip(" \n") + "\n" for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, **dialect)
    # pandas writes "" for a missing cell that is alone in its row.
    lone_gaps = '\n""\n' in text
    line = first_line
    try:
        for row in reader:
            joined = "".join(row)
            if separator == " " and row[:1] == ["#"]:
                row[:2] = [" ".join(row[:2])]
            # A quote that is never closed swallows the rows after it.
            if "\n" in joined and any(_holds_rows(cell, separator, len(row)) for cell in row):
                raise csv.Error("a quotation mark is not closed")
            if joined.strip() or (row == [""] and lone_gaps):
                yield line, row
            line = first_line + reader.line_num
    except csv.Error as error:
        raise ValueError(f"{source}, line {line}: {error}") from None


def _holds_rows(cell: str, separator: str, width: int) -> bool:
    return separator != " " and any(
        piece.count(separator) >= max(width - 1, 1)
        and any(map(cells.readings, piece.split(separator)))
        for piece in cell.split("\n")[1:]
    )


def gather(rows: Iterable[Record], width: int, source: str) -> tuple[NDArray[Any], Rows]:
    """The rows as one array of stripped text, and their lines. Each must be `width` cells long."""
    pieces, lines = [], []
    flat: list[str] = []
    for line, row in rows:
        if row[0][:1] == "#" and _is_comment(row, width):
            continue
        if len(row) != width:
            if len(row) < width or "".join(row[width:]).strip():
                raise ValueError(
                    f"{source}, line {line}: expected {width} cells like the rest of the table, "
                    f"found {len(row)}, starting with {quoted(row[0])}"
                )
            row = row[:width]
        flat += row
        lines.append(line)
        # Packed text takes a quarter of the memory of Python's strings.
        if len(flat) > 2**16:
            pieces.append(np.strings.strip(np.array(flat, TEXT)))
            flat.clear()
            require_memory(2**21 * len(pieces), f"reading {source}")
    if not lines:
        raise ValueError(f"{source} has no rows of data")
    pieces.append(np.strings.strip(np.array(flat, TEXT)))
    return np.concatenate(pieces).reshape(-1, width), np.array(lines)


def _is_comment(row: list[str], width: int) -> bool:
    """As opposed to a row that starts with #N/A or #12."""
    return len(_trimmed(row)) == 1 < width or (row[0].startswith("# ") and len(row) != width)


def _trimmed(row: list[str]) -> list[str]:
    return row[: max((i + 1 for i, cell in enumerate(row) if cell.strip()), default=1)]


def _separator(text: str, candidates: str) -> str:
    """The one that splits the top of the file into equal rows with the most numbers."""

    text = text[: text.find("\n", 10**6) + 1 or None]

    def merit(separator: str) -> tuple[bool, float]:
        rows: list[list[str]] = []
        with suppress(ValueError):  # A fault is reported only if this separator wins.
            rows += (row for _, row in islice(records(text, "", separator), _SAMPLE_ROWS))
        rows = [row for row in rows if not row[0].startswith("#")] or rows
        width = _commonest([len(row) for row in rows] or [1])
        if width == 1:
            return False, 0.0
        even = [row for row in rows if len(row) == width]
        sample = [cell.strip() for cell in islice(chain(*reversed(even)), _SAMPLE_CELLS)]
        numbers = sum(not is_word(cell) for cell in sample) / len(sample)
        # Blanks also occur inside cells, so they separate only what nothing else does.
        if separator == " ":
            return False, numbers * (numbers > 0.25 and not cells.is_date(" ".join(even[-1])))
        return True, numbers + 2 * len(even) / len(rows)

    return max((s for s in candidates if s == "\t" or s in text), key=merit)


def _commonest(widths: list[int]) -> int:
    """Of equally common widths the last, since titles come first."""
    return Counter(reversed(widths)).most_common(1)[0][0]


def _layout(top: list[Record], source: str, header: bool | None) -> tuple[list[str], int]:
    """The columns' names, if the file has them, and the index of the first row of data."""
    if not top:
        raise ValueError(f"{source} is empty")
    rows = [row for _, row in top]
    plain = [row for row in rows if not row[0].startswith("#")] or rows
    width = _commonest([len(_trimmed(row)) for row in plain])
    filled = _commonest([sum(map(bool, row)) for row in plain])

    def is_title(index: int) -> bool:
        row, below = rows[index], rows[index + 1 :]
        if row[0].startswith("#") and row[0] != "#":
            # NumPy writes the header as a comment, and a name may start with # too.
            return not (below and len(row) == width and not all(map(is_word, below[0])))
        if _lacks_index_name(row, below) or (not row[0] and len(_trimmed(row)) >= width):
            return False
        return len(row) < width or 2 * sum(map(bool, row)) <= filled

    start = next((index for index in range(len(rows)) if not is_title(index)), 0)
    line, first, below = top[start][0], rows[start], rows[start + 1 :]
    if header is not False and _lacks_index_name(first, below):
        return ["", *first], start + 1
    if header is None:
        header = _is_header(first, below, f"{source}, line {line}")
    if header:
        names = [re.sub(r"^#\s*(?=\S)", "", first[0]), *first[1:]]
        length = _commonest([len(row) for row in below] or [0])
        return (names[:length] if length >= len(_trimmed(names)) else _trimmed(names)), start + 1
    # With no header below it, a short row may as well be a damaged header or a row with gaps.
    for index, (line, row) in enumerate(top[:start]):
        if len(row) == len(first) and not any(map(is_word, row)):
            return [], index
        is_heading = len(_trimmed(row)) == 1 and is_word(row[0])
        if not (row[0].startswith("#") or (is_heading and not "".join(first).isdecimal())):
            raise ValueError(
                f"{source}, line {line}: this row of {len(_trimmed(row))} does not match the rows "
                f"of {width} cells below; if it is a title, start it with #, and if commas are "
                "decimal marks, give --decimal comma"
            )
    return [], start


def _lacks_index_name(row: list[str], below: list[list[str]]) -> bool:
    """R writes its row names under a header that has no cell for them."""
    return (
        len(row) > 1
        and len(below) > 1
        and all(map(is_word, row))
        and all(len(other) == len(row) + 1 and other[-1] for other in below)
        and [other[0] for other in below] == [str(n + 1) for n in range(len(below))]
    )


def _is_header(first: list[str], below: list[list[str]], place: str) -> bool:
    """Whether words stand above the columns of numbers."""
    first = _trimmed(first)
    below = below[: 5 + _SAMPLE_CELLS // len(first)]
    heads = []
    for index, cell in enumerate(first):
        column = [row[index] for row in below if index < len(row) and row[index]]
        if 2 * sum(map(is_word, column)) <= len(column) and cell.lower() not in cells.NO_NUMBER:
            heads.append(cell)
    words = list(filter(is_word, heads))
    values = [min(found) for cell in heads if (found := cells.readings(cell))]
    if not values:
        return bool(words) or not heads
    if words:
        # Years or wavelengths may be names, while one word among numbers may be a slip in a row.
        steps = {round(b - a, 6) for a, b in pairwise(values)}
        if len(words) > len(values) + 1 or (len(values) > 1 and steps == {1}):
            return True
        if len(values) > 2 and len(steps) == 1 and steps != {0}:
            return True
        doubt = f"{quoted(words[0])} stands among numbers"
    else:
        # pandas names the columns of a bare array 0, 1, 2...
        if len(heads) < 2 or heads != [str(n) for n in range(len(heads))] or not below:
            return False
        if not first[0] or (len(heads) > 3 and not "".join(below[0]).isdecimal()):
            return True
        doubt = "its cells count up from 0"
    raise ValueError(
        f"{place}: cannot tell a header from data, since {doubt}; give --header or --no-header"
    )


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
