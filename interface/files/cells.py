"""What a cell's text means: a number, a date, or nothing."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from decimal import Decimal
from itertools import islice

NumberedRow = tuple[int, list[str]]
"""The line on which a row starts, and its cells."""

# In a column of categories, "None" and "-" are ordinary labels.
NO_LABEL = frozenset(("", "?", "na", "n/a", "#n/a", "<na>", "nan", "null"))
NO_NUMBER = NO_LABEL | {"none", "-", "–", "—", ".", "-nan", "nat", "\\n"}

BARE = re.compile(r"[-+]?(?:\d{0,30}[.,])?\d{1,30}(?:[eE][-+]?\d{1,3})?", re.ASCII)
"""A number as programs write it."""

_CURRENCY = "[$€£¥₹]"
_DRESSED = re.compile(
    rf"(?P<bracket>\()?(?P<sign>[-+]?){_CURRENCY}? ?(?P<body>[-+]?[\d.,][\d.,' ]*?)"
    rf"(?P<exponent>[eE][-+]?\d{{1,3}})? ?(?:(?P<percent>%)|{_CURRENCY})?(?(bracket)\))"
)
_DIGITS = {
    mark: re.compile(
        rf"[-+]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{group}' ]\d{{3}})+|[1-9]\d?(?:{re.escape(group)}\d\d)+"
        rf"{re.escape(group)}\d{{3}})(?:[{mark}]\d*)?|[{mark}]\d+)"
    )
    for mark, group in (".,", ",.")
}
_DATE = re.compile(
    r"(?:\d{4}([-/.])\d\d?\1\d\d?|\d\d?([-/.])\d\d?\2\d\d(?:\d\d)?"
    r"|\d\d?[- ][A-Za-z]{3,9}[- ,]+\d\d(?:\d\d)?|[A-Za-z]{3,9}\.? \d\d?,? \d{4})"
    r"(?:,?[T ]\d\d?:\d\d.*)?"
)
_TO_ASCII = str.maketrans("−’－＋．，％０１２３４５６７８９", "-'-+.,%0123456789")
_LONGEST_NUMBER = 400


def lines_of(text: str) -> Iterator[str]:
    """Each line with its end, without a second copy of the whole text."""
    return (line[0] for line in re.finditer(r".*\n|.+", text))


def mark_named(decimal: str | None) -> str | None:
    if decimal not in (None, "point", "comma"):
        raise ValueError(f"decimal must be 'point' or 'comma', got {decimal!r}")
    return decimal and {"point": ".", "comma": ","}[decimal]


def number(cell: str, mark: str) -> float | None:
    """The value of a cell as a spreadsheet shows it, such as -$1,200.50, (3) or 12%."""
    if len(cell) > _LONGEST_NUMBER:
        return None
    if not cell.isascii():
        cell = re.sub(r"\s", " ", cell).translate(_TO_ASCII)
    parts = _DRESSED.fullmatch(cell)
    if not parts or not _DIGITS[mark].fullmatch(digits := parts["sign"] + parts["body"]):
        return None
    plain = re.sub(rf"[^-+\d{mark}]", "", digits).replace(",", ".") + (parts["exponent"] or "")
    value = float(Decimal(plain).scaleb(-2) if parts["percent"] else plain)
    return -value if parts["bracket"] else value


def readings(cell: str, marks: str = ".,") -> set[float]:
    """The cell's values under each possible decimal mark: none for a word, two for 1,234."""
    return {value for mark in marks if (value := number(cell, mark)) is not None}


def decimal_marks(cells: Iterable[str]) -> str:
    """The mark of most cells that can be read only one way, or both if there is no such cell."""
    options = ([mark for mark in ".," if number(cell, mark) is not None] for cell in cells)
    votes = Counter(islice((marks[0] for marks in options if len(marks) == 1), 200))
    return votes.most_common(1)[0][0] if votes else ".,"


def is_date(cell: str) -> bool:
    return _DATE.fullmatch(cell) is not None


def is_word(cell: str) -> bool:
    """Whether the cell holds something other than a number or a date."""
    return not (
        BARE.fullmatch(cell) or cell.lower() in NO_NUMBER or readings(cell) or is_date(cell)
    )


def folded(name: str) -> str:
    """A name or label without the differences that come of typing it again."""
    return re.sub(r"[\s_]+", " ", unicodedata.normalize("NFKC", name).casefold()).strip()


def quoted(text: str) -> str:
    """Text from a file as a message may show it: short, and with no control characters."""
    return repr(text if len(text) <= 60 else text[:57] + "...")


def listed(texts: Iterable[str], most: int = 40) -> str:
    every = list(texts)
    more = f" and {len(every) - most:,} more" if len(every) > most else ""
    return ", ".join(map(quoted, every[:most])) + more
