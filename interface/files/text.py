"""The text of a data file or of standard input."""

import bz2
import codecs
import gzip
import io
import lzma
import re
import sys
import zlib
from collections.abc import Callable
from pathlib import Path

from charset_normalizer import from_bytes

from tubefit.support.storage import FilePath, read_limited

LARGEST_FILE = 500 * 10**6
_PACKED: dict[bytes, Callable[[io.BytesIO], io.BufferedIOBase]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh[1-9](1AY|\x17rE)": bz2.open,
    rb"\xfd7zXZ": lzma.open,
}
# zip (and xlsx), xls, 7z, Zstandard and tar.
_ARCHIVE = re.compile(rb"PK\x03\x04|\xd0\xcf\x11\xe0|7z\xbc\xaf|\(\xb5/\xfd|(?s:.{256})\0ustar")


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
    for signature, unpack in _PACKED.items():
        if re.match(signature, content):
            content = _unpacked(unpack(io.BytesIO(content)), name)
    if _ARCHIVE.match(content):
        raise ValueError(f"{name} is a workbook or an archive: save the sheet as CSV, or unpack it")
    try:
        allowed = [codecs.lookup(encoding).name] if encoding else ["utf_8", "utf_16", "cp1252"]
    except LookupError:
        raise ValueError(f"there is no encoding named {encoding!r}") from None
    # Columns of numbers look like noise to the library, so its test for noise is turned off.
    found = from_bytes(content, cp_isolation=allowed, threshold=float("inf"))
    # Valid UTF-8 is hardly ever an accident, however the library rates its characters.
    decoded = next((each for each in found if "utf_8" in each.could_be_from_charset), found.best())
    if decoded is None or "\0" in str(decoded):
        raise ValueError(
            f"{name} is not text in {encoding or 'UTF-8, UTF-16 or Windows-1252'}: "
            "name its encoding with --encoding, or remove any NUL characters"
        )
    return (
        io.IncrementalNewlineDecoder(None, True).decode(str(decoded), True).removeprefix("\ufeff")
    )


def _unpacked(stream: io.BufferedIOBase, name: str) -> bytes:
    try:
        # Seeking unpacks without keeping anything, so measuring even a bomb takes no memory.
        if stream.seek(LARGEST_FILE + 1) > LARGEST_FILE:
            raise ValueError(
                f"{name} unpacks to more than the limit of {LARGEST_FILE / 1e6:,.0f} MB"
            )
        stream.seek(0)
        return stream.read()
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        raise ValueError(f"{name} is compressed, but damaged: {error}") from None
