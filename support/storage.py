"""What stored files share: atomic writing, limited reading and versioned JSON."""

import errno
import json
import os
import secrets
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Annotated, Any, BinaryIO, ClassVar

from pydantic import BaseModel, ConfigDict, Discriminator, Field, Tag, ValidationError

from tubefit.support.memory import require_memory
from tubefit.support.suffixes import require_format

FilePath = str | os.PathLike[str]
LARGEST_FILE = 10**9


@contextmanager
def write_atomically(path: FilePath) -> Iterator[BinaryIO]:
    """A binary file that takes the place of `path` only once it is whole.

    An earlier file keeps its permissions, a symbolic link keeps pointing at its file, and a device,
    a pipe or this process's own output is written to in place.
    """
    if _is_stream(Path(path)):
        with Path(path).open("ab") as stream:
            yield stream
        return
    final = Path(os.path.realpath(path))
    draft = final.with_name(f".{final.name[:40]}.{secrets.token_hex(6)}.part")
    try:
        if final.exists() and not os.access(final, os.W_OK):
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
        with draft.open("xb") as file:
            if final.exists():
                shutil.copymode(final, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(final)
    except OSError as error:
        if error.strerror is None or error.filename not in (None, str(draft)):
            raise
        raise type(error)(f"cannot write {path}: {error.strerror}") from error
    finally:
        with suppress(OSError):
            draft.unlink()


def _is_stream(path: Path) -> bool:
    with suppress(OSError):
        return path.exists() and (
            not path.is_file() or any(os.path.samestat(path.stat(), os.fstat(n)) for n in (1, 2))
        )
    return False


def read_limited(file: BinaryIO, name: FilePath, limit: int = LARGEST_FILE) -> bytes:
    """All the bytes of a file or pipe, refused as soon as they are known to pass `limit`."""
    # In pieces, because read(limit) would reserve the whole limit.
    size = os.fstat(file.fileno()).st_size
    pieces, total = [], 0
    while max(size, total) <= limit:
        pieces.append(file.read(max(size, 2**20)))
        total += len(pieces[-1])
        if not pieces[-1]:
            return b"".join(pieces[:-1])
    raise ValueError(f"{name} is larger than the limit of {limit / 1e6:,.0f} MB")


class Record(BaseModel):
    """A part of a stored document: no unknown keys, no coercion, no NaN or infinity."""

    model_config = ConfigDict(
        extra="forbid", strict=True, allow_inf_nan=False, frozen=True, defer_build=True
    )


Vector = Annotated[list[float], Field(fail_fast=True)]
Matrix = Annotated[list[Vector], Field(fail_fast=True)]
_Index = Annotated[int, Field(ge=0, lt=2**31)]


class SparseMatrix(Record):
    """Compressed rows: row i has data[k] in column indices[k], for indptr[i] <= k < indptr[i+1]."""

    shape: Annotated[list[_Index], Field(min_length=2, max_length=2)]
    indptr: Annotated[list[_Index], Field(fail_fast=True)]
    indices: Annotated[list[_Index], Field(fail_fast=True)]
    data: Vector


StoredMatrix = Annotated[
    Annotated[Matrix, Tag("dense")] | Annotated[SparseMatrix, Tag("sparse")],
    Discriminator(lambda value: "sparse" if isinstance(value, dict | SparseMatrix) else "dense"),
]


def matrix_to_record(matrix: Any) -> Matrix | SparseMatrix:
    if not hasattr(matrix, "tocsr"):
        return list(matrix.tolist())
    rows = matrix.tocsr(copy=True)
    rows.sum_duplicates()
    parts = {name: getattr(rows, name).tolist() for name in ("indptr", "indices", "data")}
    return SparseMatrix(shape=list(map(int, rows.shape)), **parts)


def matrix_from_record(record: Matrix | SparseMatrix) -> Any:
    """The list of rows itself, or a csr_array whose indices are known to be sound."""
    if not isinstance(record, SparseMatrix):
        return record
    from scipy.sparse import csr_array

    if record.indptr != sorted(record.indptr) or record.indptr[-1:] != [len(record.data)]:
        raise ValueError("indptr must rise to the number of entries in data")
    matrix = csr_array((record.data, record.indices, record.indptr), tuple(record.shape), float)
    matrix.check_format(full_check=True)
    if not matrix.has_canonical_format:
        raise ValueError("the indices of each sparse row must rise")
    return matrix


class Document(Record):
    """A whole file. A subclass gives both fields defaults: its name, and its current version."""

    format: str
    version: int
    migrations: ClassVar[dict[int, Callable[[dict[str, Any]], dict[str, Any]]]] = {}
    """For each older version, a function from its JSON object to that of the next version."""


class _Label(BaseModel):
    format: Any = None
    version: Any = None


def write_document(path: FilePath, document: Document) -> None:
    """Write atomically, with every double in the shortest form that reads back exactly."""
    require_format(Path(path), "save", ".json")
    content = document.model_dump_json().encode() + b"\n"
    if len(content) > LARGEST_FILE:
        raise ValueError(
            f"{path} would take {len(content) / 1e6:,.0f} MB, and could not be read back: "
            f"the limit is {LARGEST_FILE / 1e6:,.0f} MB"
        )
    with write_atomically(path) as file:
        file.write(content)


def read_document[Stored: Document](path: FilePath, schema: type[Stored]) -> Stored:
    """The file as a `schema`, or a ValueError that says whether it is foreign, newer or damaged.

    An older version is migrated. Build objects from the result inside `with blaming(path):`.
    """
    name, version = (schema.model_fields[key].default for key in ("format", "version"))
    with Path(path).open("rb") as file:
        content = read_limited(file, path).removeprefix(b"\xef\xbb\xbf")
    if not content.lstrip().startswith(b"{"):
        raise ValueError(f"{path} is not a {name} file: it does not hold a JSON object")
    require_memory(8 * len(content), f"reading {path}")
    with blaming(path):
        label = _Label.model_validate_json(content)
    if label.format != name:
        found = "it names no format" if label.format is None else f"it is {label.format!r:.40}"
        raise ValueError(f"{path} is not a {name} file: {found}")
    if type(label.version) is int and label.version > version:
        raise ValueError(
            f"{path} has format version {label.version}, and this tubefit reads up to {version}: "
            "it was written by a newer tubefit"
        )
    with blaming(path):
        if type(label.version) is not int or label.version not in (version, *schema.migrations):
            raise ValueError(f"version is {label.version!r:.40}")
        for older in range(label.version, version):
            migrated = schema.migrations[older](json.loads(content))
            content = json.dumps(migrated | {"version": older + 1}).encode()
        return schema.model_validate_json(content)


@contextmanager
def blaming(path: FilePath) -> Iterator[None]:
    """Report a bad value met in this block as damage to the file at `path`."""
    try:
        yield
    except ValidationError as error:
        first = error.errors(include_input=False)[0]
        place = ".".join(map(str, first["loc"]))
        cause = f"{place}: {first['msg']}" if place else first["msg"]
        raise ValueError(f"{path} is damaged: {repr(cause)[1:-1]:.300}") from None
    except (ValueError, TypeError, OverflowError) as error:
        raise ValueError(f"{path} is damaged: {error}") from None
