"""The text of a data file or of standard input."""

import codecs
import io
import sys
from pathlib import Path

from charset_normalizer import from_bytes

from tubefit.support.storage import FilePath, read_limited

LARGEST_FILE = 500 * 10**6
_BINARY = {
    (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"): "a workbook or an archive: save the sheet as CSV",
    (b"\x1f\x8b", b"BZh9", b"\xfd7zXZ"): "compressed: unpack it, or pipe it to standard input",
}


def name_of(path: FilePath) -> str:
    return "standard input" if str(path) == "-" else str(path)


def read_text(path: FilePath, encoding: str | None = None) -> str:
    """The file decoded, with no byte-order mark and with plain line ends. "-" is standard input."""
    name = name_of(path)
    if str(path) == "-":
        content = read_limited(sys.stdin.buffer, name, LARGEST_FILE)
    else:
        with Path(path).open("rb") as file:
            content = read_limited(file, name, LARGEST_FILE)
    for signatures, advice in _BINARY.items():
        if content.startswith(signatures):
            raise ValueError(f"{name} is {advice}")
    try:
        allowed = [codecs.lookup(encoding).name] if encoding else ["utf_8", "utf_16", "cp1252"]
    except LookupError:
        raise ValueError(f"there is no encoding named {encoding!r}") from None
    # Columns of numbers look like noise to the library, so its test for noise is turned off.
    decoded = from_bytes(content, cp_isolation=allowed, threshold=float("inf")).best()
    if decoded is None or "\0" in str(decoded):
        raise ValueError(
            f"{name} is not text in {encoding or 'UTF-8, UTF-16 or Windows-1252'}: "
            "name its encoding with --encoding"
        )
    return (
        io.IncrementalNewlineDecoder(None, True).decode(str(decoded), True).removeprefix("\ufeff")
    )
