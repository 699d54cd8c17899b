"""Atomic writing."""

import os
import stat

import pytest

from tubefit.support.storage import write_atomically


def write(path, content=b"new"):
    with write_atomically(path) as file:
        file.write(content)


def test_a_failed_write_leaves_the_earlier_file_and_nothing_else(tmp_path):
    write(tmp_path / "file", b"old")
    with pytest.raises(TypeError):
        write(tmp_path / "file", None)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


def test_permissions_are_the_usual_ones_or_the_earlier_ones(tmp_path):
    usual, path = tmp_path / "usual", tmp_path / "file"
    usual.touch()
    write(path)
    assert path.stat().st_mode == usual.stat().st_mode
    path.chmod(0o600)
    write(path)
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


def test_a_link_still_points_at_its_file(tmp_path):
    (tmp_path / "link").symlink_to("file")
    write(tmp_path / "link")
    assert (tmp_path / "link").is_symlink()
    assert (tmp_path / "file").read_bytes() == b"new"


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with os.fdopen(os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write(tmp_path / "pipe")
        assert reader.read() == b"new"


def test_an_error_names_the_file_that_was_asked_for(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"cannot write .*nowhere/file: No such"):
        write(tmp_path / "nowhere" / "file")
