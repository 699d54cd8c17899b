"""Dates as days since 1970."""

import re
from datetime import UTC, datetime

import numpy as np

from tubefit.files.cells import is_date, quoted
from tubefit.problems.arrays import Floats

# ARFF states its dates in the letters of Java's SimpleDateFormat. The first that fits applies.
_JAVA = {"yy": "%y", "y+": "%Y", "MM?": "%m", "MMM": "%b", "M+": "%B", "d+": "%d", "D+": "%j"}
_JAVA |= {"E{1,3}": "%a", "E+": "%A", "H+": "%H", "h+": "%I", "a+": "%p", "m+": "%M", "s+": "%S"}
_JAVA |= {"SSS": "%f", "z+": "%Z", "[XZ]+": "%z", "''": "'"}


def readings(texts: list[str], pattern: str | None) -> list[Floats]:
    """The days, or NaN, under Java's `pattern` or else each format that the first date suggests."""
    import pandas as pd

    formats = _likely_formats(next(filter(None, texts), "1970"))
    dated = [cell if is_date(cell) else None for cell in texts]
    if pattern:  # Where there is no year, Java takes 1970 and Python 1900.
        formats = [_from_java(pattern) + (" 1970" if "y" in pattern else " %Y")]
        dated = [f"{cell} 1970" for cell in texts]
    found: list[Floats] = []
    for form in formats:
        times = pd.to_datetime(
            pd.Series(dated, dtype=object), format=form, utc=True, errors="coerce"
        )
        if pattern and "%y" in form:  # Java's century ends 20 years from now.
            late = times > pd.Timestamp.now(UTC) + pd.DateOffset(years=20)
            times = times.mask(late, times - pd.DateOffset(years=100))
        since = times.dt.tz_localize(None).to_numpy("datetime64[us]") - np.datetime64("1970-01-01")
        found.append(since / np.timedelta64(1, "D"))
    return found


def epoch(pattern: str | None) -> str:
    return datetime(1970, 1, 1, tzinfo=UTC).strftime(_from_java(pattern or "yyyy-MM-dd"))


def _likely_formats(date: str) -> list[str]:
    parts = re.fullmatch(r"\d\d?([-/.])\d\d?\1(\d+)(.*)", date)
    if not parts:
        return ["ISO8601" if re.match(r"\d{4}", date) else "mixed"]
    mark, year = parts[1], "%Y" if len(parts[2]) == 4 else "%y"
    clock = ":".join(["%H", "%M", "%S"][: parts[3].count(":") + 1]) if parts[3] else ""
    if parts[3].upper().endswith("M"):
        clock = clock.replace("%H", "%I") + " %p"
    orders = ["%d.%m."] if mark == "." else [f"%d{mark}%m{mark}", f"%m{mark}%d{mark}"]
    return [f"{order}{year} {clock}".strip() for order in orders]


def _from_java(pattern: str) -> str:
    def translate(field: re.Match[str]) -> str:
        for letters, directive in _JAVA.items():
            if re.fullmatch(letters, field[0]):
                return directive
        if field[1]:
            raise ValueError(f"{quoted(field[0])} in the date format {quoted(pattern)} is not read")
        return field[0][1:-1].replace("''", "'")

    return re.sub(r"([A-Za-z])\1*|'(?:[^']|'')*'", translate, pattern.replace("%", "%%"))
