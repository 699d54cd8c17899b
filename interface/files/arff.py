"""ARFF files, read by the rules of Weka's ArffLoader."""

import re
from array import array
from collections.abc import Iterator, Sequence
from dataclasses import replace
from operator import lt

import numpy as np
from scipy.sparse import csr_array

from tubefit.files.cells import NumberedRow, lines_of, quoted
from tubefit.files.columns import Kind, SparseColumns, Table, gather
from tubefit.files.dates import epoch
from tubefit.problems.arrays import LARGEST

ARFF_START = re.compile(r"(?:\s*+%.*+)*+\s*+@(?:relation|attribute)\b", re.IGNORECASE)
# A word, a brace, quoted text or a comment; an open quotation gives "". Commas count as blanks.
_TOKEN = re.compile(r"""([^\0- ,'"%{}]+|[{}]|'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|%.*)|['"].*""")
_ESCAPES = dict(zip("abfnrtv", "\a\b\f\n\r\t\v", strict=True))
_KINDS: dict[str, Kind] = {
    "numeric": "number",
    "real": "number",
    "integer": "number",
    "date": "date",
}

_Levels = dict[int, dict[str, None]]
"""The labels of each nominal attribute, in order."""
_Row = tuple[int, Sequence[int], list[str]]
"""A row's line, and the indices and texts of its cells."""


def read_arff(text: str, source: str) -> Table:
    """A string attribute gets no kind: like a column of CSV, it is judged by its cells."""
    lines, weights = _tokens(text, source), array("d")
    table, levels = _header(lines, source)
    rows = _rows(lines, table, levels, weights)
    if re.search(r"\n[ \t]*\{", text):
        table = _sparse(rows, table, levels)
    else:
        grid, places = gather(((line, cells) for line, _, cells in rows), len(table.names), source)
        table = replace(table, columns=list(grid.T), lines=places)
    return table if set(weights) == {1} else replace(table, weights=np.array(weights))


def _tokens(text: str, source: str) -> Iterator[NumberedRow]:
    for line, content in enumerate(lines_of(text), 1):
        tokens = _TOKEN.findall(content)
        if "" in tokens:
            raise ValueError(f"{source}, line {line}: a quotation mark is not closed")
        if tokens := tokens[:-1] if tokens and tokens[-1][0] == "%" else tokens:
            yield line, tokens


def _text(token: str) -> str:
    """What a token means. Empty text is a missing cell, so the label '' keeps its quotes."""
    if token[0] not in "'\"":
        return "" if token == "?" else token
    return re.sub(r"\\([0-3]?[0-7]{1,2}|.)", _unescaped, token[1:-1]) or "''"


def _unescaped(escape: re.Match[str]) -> str:
    code = escape[1]
    return chr(int(code, 8)) if code[0] in "01234567" else _ESCAPES.get(code, code)


def _header(lines: Iterator[NumberedRow], source: str) -> tuple[Table, _Levels]:
    """A table that has no rows yet. `lines` is left at the first of them."""
    table = Table(source, [], [])
    levels: _Levels = {}
    for line, (keyword, *words) in lines:
        index = len(table.names)
        match keyword.lower(), words:
            case "@relation", _:
                continue
            case "@data", [] if index:
                return table, levels
            case "@attribute", [name, "{", *labels] if "}" in labels:
                levels[index] = dict.fromkeys(map(_text, labels[: labels.index("}")]))
                table.declared[index] = "nominal"
            case "@attribute", [name, kind, *more] if kind.lower() in (*_KINDS, "string"):
                if kind.lower() in _KINDS:
                    table.declared[index] = _KINDS[kind.lower()]
                if kind.lower() == "date" and more[:1] not in ([], ["{"]):
                    table.date_patterns[index] = _text(more[0])
            case _:
                raise ValueError(
                    f"{source}, line {line}: bad ARFF header: expected a numeric, nominal, string "
                    f"or date @attribute, and then @data; got {quoted(' '.join([keyword, *words]))}"
                )
        table.names.append(_text(name))
    raise ValueError(f"{source} starts as an ARFF file, but has no @data line")


def _rows(
    lines: Iterator[NumberedRow], table: Table, levels: _Levels, weights: array[float]
) -> Iterator[_Row]:
    """The rows, each checked against the header. Their weights are added to `weights`."""
    every: Sequence[int] = range(len(table.names))
    for line, tokens in lines:
        try:
            weighted = len(tokens) > 3 and tokens[-3::2] == ["{", "}"]
            weights.append(float(tokens[-2]) if weighted else 1.0)
            if not 0 <= weights[-1] <= LARGEST:
                raise ValueError("a weight must be finite and not negative")
            tokens, indices = tokens[:-3] if weighted else tokens, every
            if (tokens[0], tokens[-1]) == ("{", "}"):
                indices, tokens = list(map(int, tokens[1:-1:2])), tokens[2:-1:2]
                if not all(map(lt, [-1, *indices], [*indices, len(every)], strict=True)):
                    raise ValueError(f"the indices must rise, from 0 to at most {every[-1]}")
            if len(tokens) != len(indices):
                raise ValueError(f"expected {len(indices)} values, found {len(tokens)}")
            cells = list(map(_text, tokens))
            for index, cell in zip(indices, cells, strict=True) if levels else ():
                if cell and index in levels and cell not in levels[index]:
                    name = quoted(table.names[index])
                    raise ValueError(f"{quoted(cell)} is not declared for attribute {name}")
        except ValueError as error:
            raise ValueError(f"{table.source}, line {line}: bad ARFF row: {error!s:.200}") from None
        yield line, indices, cells


def _sparse(rows: Iterator[_Row], table: Table, levels: _Levels) -> Table:
    """What a row leaves out is 0, which to Weka is also the first label and the start of 1970."""
    # As categories, the many {0,1} attributes of a bag of words would fill every cell.
    table.declared.update({i: "number" for i in levels if list(levels[i]) == ["0", "1"]})
    absent = {i: "" for i in range(len(table.names)) if table.declared.get(i) != "number"}
    for i in absent.keys() & table.declared:
        absent[i] = next(iter(levels[i]), "") if i in levels else epoch(table.date_patterns.get(i))
    texts: dict[int, dict[int, str]] = {i: {} for i in absent}
    values, columns, ends, places = array("d"), array("i"), [0], []
    for row, (line, indices, cells) in enumerate(rows):
        for index, cell in zip(indices, cells, strict=True):
            if index in texts:
                texts[index][row] = cell
                continue
            try:
                values.append(float(cell or "nan"))
            except ValueError:
                raise ValueError(
                    f"{table.source}, line {line}: {quoted(cell)} is not a number"
                ) from None
            columns.append(index)
        ends.append(len(values))
        places.append(line)
    matrix = csr_array((values, columns, ends), (len(places), len(table.names))).tocsc()
    return replace(table, columns=SparseColumns(matrix, texts, absent), lines=np.array(places))
