"""Telling titles, the header and the first row of data apart at the top of a table."""

import re
from collections import Counter
from itertools import pairwise

from tubefit.files import cells
from tubefit.files.cells import NumberedRow, is_word, quoted

SAMPLE_CELLS = 3000


def layout(top: list[NumberedRow], source: str, header: bool | None) -> tuple[list[str], int]:
    """The columns' names, if the file has them, and the index of the first row of data."""
    if not top:
        raise ValueError(f"{source} is empty")
    rows = [row for _, row in top]
    plain = [row for row in rows if not row[0].startswith("#")] or rows
    width = commonest([len(trimmed(row)) for row in plain])
    filled = commonest([sum(map(bool, row)) for row in plain])

    def is_title(index: int) -> bool:
        row, below = rows[index], rows[index + 1 :]
        if row[0].startswith("#") and row[0] != "#":
            # NumPy writes the header as a comment, and a name may start with # too.
            return not (below and len(row) == width and not all(map(is_word, below[0])))
        if _lacks_index_name(row, below) or (not row[0] and len(trimmed(row)) >= width):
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
        length = commonest([len(row) for row in below] or [0])
        return (names[:length] if length >= len(trimmed(names)) else trimmed(names)), start + 1
    # With no header below it, a short row may as well be a damaged header or a row with gaps.
    for index, (line, row) in enumerate(top[:start]):
        if len(row) == len(first) and not any(map(is_word, row)):
            return [], index
        is_heading = len(trimmed(row)) == 1 and is_word(row[0])
        if not (row[0].startswith("#") or (is_heading and not "".join(first).isdecimal())):
            raise ValueError(
                f"{source}, line {line}: this row of {len(trimmed(row))} does not match the rows "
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
    first = trimmed(first)
    below = below[: 5 + SAMPLE_CELLS // len(first)]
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


def trimmed(row: list[str]) -> list[str]:
    return row[: max((i + 1 for i, cell in enumerate(row) if cell.strip()), default=1)]


def commonest(widths: list[int]) -> int:
    """Of equally common widths the last, since titles come first."""
    return Counter(reversed(widths)).most_common(1)[0][0]
