"""The cache of compiled code, and what a user is told while it fills."""

import os
import subprocess
import sys

import pytest

CALLER = """
from callee import FACTOR, inner
from tubefit.support.jit import compiled

@compiled
def outer(x):
    return FACTOR * inner(x)
"""
CALLEE = """
from tubefit.support.jit import subroutine

FACTOR = 10

@subroutine
def inner(x):
    return x + {}
"""
RUN = """
import caller, gc
print(caller.outer(1), caller.outer(1.0), len(caller.outer.stats.cache_hits))
assert gc.isenabled()
"""


def run(folder, **streams):
    command = [sys.executable, "-B", "-c", RUN]
    return subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, check=True, **streams).stdout


def test_editing_one_compiled_file_leaves_no_other_stale(tmp_path):
    (tmp_path / "caller.py").write_text(CALLER)
    (tmp_path / "callee.py").write_text(CALLEE.format(1))
    assert run(tmp_path).split() == [b"20", b"20.0", b"0"]
    assert run(tmp_path).split() == [b"20", b"20.0", b"2"]
    (tmp_path / "callee.py").write_text(CALLEE.format(2))
    assert run(tmp_path).split() == [b"30", b"30.0", b"0"]


@pytest.mark.skipif(os.name == "nt", reason="needs a pseudo-terminal")
def test_a_terminal_is_told_once_that_compiling_is_under_way(tmp_path):
    (tmp_path / "caller.py").write_text(CALLER)
    (tmp_path / "callee.py").write_text(CALLEE.format(1))
    screen, terminal = os.openpty()
    for _ in range(2):
        run(tmp_path, stderr=terminal)
    os.write(terminal, b"end")
    shown = b""
    while not shown.endswith(b"end"):
        shown += os.read(screen, 1000)
    assert shown.count(b"compiling") == 1

    (tmp_path / "callee.py").write_text(CALLEE.format(2))
    with (tmp_path / "log").open("w") as log:
        run(tmp_path, stderr=log)
    assert not (tmp_path / "log").read_text()
