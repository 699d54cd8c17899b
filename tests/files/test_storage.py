"""Atomic writing, older versions and sparse matrices."""

import json
import os
import stat
from typing import ClassVar

import pytest
from scipy.sparse import csr_array

from tubefit.support import storage
from tubefit.support.storage import (
    Document,
    StoredMatrix,
    blaming,
    matrix_from_record,
    matrix_to_record,
    read_document,
    write_atomically,
    write_document,
)


def write(path, content=b"new"):
    with write_atomically(path) as file:
        file.write(content)


def test_a_failed_write_leaves_the_earlier_file_and_nothing_else(tmp_path):
    write(tmp_path / "file", b"old")
    with pytest.raises(TypeError):
        write(tmp_path / "file", None)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX modes")
def test_permissions_are_the_usual_ones_or_the_earlier_ones(tmp_path):
    usual, path = tmp_path / "usual", tmp_path / "file"
    usual.touch()
    write(path)
    assert path.stat().st_mode == usual.stat().st_mode
    path.chmod(0o600)
    write(path)
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


@pytest.mark.skipif(os.name == "nt", reason="a symbolic link needs a privilege on Windows")
def test_a_link_still_points_at_its_file(tmp_path):
    (tmp_path / "link").symlink_to("file")
    write(tmp_path / "link")
    assert (tmp_path / "link").is_symlink()
    assert (tmp_path / "file").read_bytes() == b"new"


@pytest.mark.skipif(os.name == "nt", reason="needs a POSIX named pipe")
def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with os.fdopen(os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write(tmp_path / "pipe")
        assert reader.read() == b"new"


def test_an_error_names_the_file_that_was_asked_for(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"cannot write .*nowhere.file: No such"):
        write(tmp_path / "nowhere" / "file")


class Third(Document):
    format: str = "sample"
    version: int = 3
    migrations: ClassVar = {1: lambda old: {"format": "sample", "X": [old["row"]]}, 2: dict}
    X: StoredMatrix


def read(tmp_path, **fields):
    (tmp_path / "file").write_text(json.dumps({"format": "sample", "version": 3} | fields))
    with blaming("it"):
        return matrix_from_record(read_document(tmp_path / "file", Third).X)


def test_a_document_that_would_mislead_or_not_read_back_is_not_written(tmp_path, monkeypatch):
    with pytest.raises(ValueError, match=r"not .gz: name it, for example, .*file.json$"):
        write_document(tmp_path / "file.json.gz", Third(X=[]))
    monkeypatch.setattr(storage, "LARGEST_FILE", 10)
    with pytest.raises(ValueError, match="could not be read back"):
        write_document(tmp_path / "file.json", Third(X=[]))
    assert not list(tmp_path.iterdir())


def test_older_versions_are_migrated_step_by_step(tmp_path):
    assert read(tmp_path, version=1, row=[0.1]) == read(tmp_path, version=2, X=[[0.1]]) == [[0.1]]
    for version in (0, True, 1.0, [1]):
        with pytest.raises(ValueError, match="damaged: version"):
            read(tmp_path, version=version, row=[0.1])


@pytest.mark.parametrize(
    "change",
    [
        {"indices": [0, 3]},
        {"indices": [2, 2]},
        {"indices": [-1, 0]},
        {"indptr": [0, 9, 2]},
        {"indptr": [0, 1, 1]},
        {"shape": [3, 3]},
        {"data": [1.0]},
    ],
)
def test_a_sparse_matrix_reads_back_unless_its_indices_are_unsound(tmp_path, change):
    rows = [[0.1, 0, 2], [0, 0, 0]]
    record = matrix_to_record(csr_array(rows)).model_dump()
    assert read(tmp_path, X=record).toarray().tolist() == rows
    with pytest.raises(ValueError, match="damaged"):
        read(tmp_path, X=record | change)
