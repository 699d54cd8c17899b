"""Solvers as functions and as programs: what they are sent, and how they may misbehave."""

import json
import multiprocessing
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress

import numpy as np
import psutil
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from shipped_cases import NAMED, PAIR, decline, posix, statuses, stored

from tubefit import conformance, problems
from tubefit.validation.conformance.grading import grade
from tubefit.validation.conformance.protocol import json_request, text_request
from tubefit.validation.conformance.selection import ASSETS


def test_a_solver_is_sent_the_problem_alone():
    assert set(json.loads(json_request(PAIR[0].problem))) == {"format", "version", "problem"}


def test_the_plain_text_form():
    problem = problems.NuSVR(
        [[1, 0], [0.5, 3]], [0.1, 1e-9], kernel=problems.Linear(), C=2, sample_weight=[1, 0.25]
    )
    assert text_request(problem).decode() == (
        "tubefit-problem 2\nmodel nu-svr\nrows 2\nepsilon 0.0\nnu 0.5\ny\n0.1 1e-9\n"
        "cost\n2.0 0.5\nK\n1.0 0.5\n0.5 9.25\nfeatures 2\nH\n1.0 0.0\n0.5 3.0\n"
    )
    *_, K, features = re.split("K|features", text_request(PAIR[0].problem).decode())
    assert (np.array(K.split(), float) == PAIR[0].problem.gram.matrix().ravel()).all()
    assert features.split() == ["0"]


def test_plain_text_answers_of_every_kind():
    case = NAMED["epsilon-svr.linear"]
    best, rows = case.solution, np.flatnonzero(case.solution.coef)

    def written(**parts):
        lines = (" ".join([name, *map(str, np.ravel(value))]) for name, value in parts.items())
        return "\r\n".join(lines).encode()

    for parts in (
        {"coef": best.coef},
        {"w": best.w},
        {"fitted": best.fitted},
        {"index": rows, "index_base": 0, "coef": np.take(best.coef, rows)},
    ):
        assert grade(case, written(**parts, intercept=best.intercept), 1e-6).status == "passed"
        assert grade(case, written(**parts, intercept=9), 1e-6).status != "passed"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "one JSON object, or names"),
        ("iter 5\ncoef 1", "got 'iter 5"),
        ("coef 1 -nan(ind) intercept 0", "'-nan(ind)' among the numbers of coef"),
        ("coef 0,5 intercept 0", "'0,5' among the numbers of coef"),
        ("coef 1 intercept 0 intercept 1", "'intercept' among the numbers of intercept"),
        ("coef nan intercept 0", "finite"),
        ("coef 1 intercept", "intercept"),
        ("index 1.5 coef 1 intercept 0", "index"),
        ("index 99 index_base 0 coef 1 intercept 0", "index"),
        ("w 1 2", "no intercept"),
        ("w 1 2 intercept 0", "gaussian"),
    ],
)
def test_a_malformed_plain_text_answer_is_told_why(content, message):
    result = grade(PAIR[0], content.encode(), 1e-6)
    assert result.status == "malformed"
    assert message in result.message


@posix
@pytest.mark.parametrize(
    ("misbehave", "status", "message"),
    [
        (lambda p: 1 / 0, "crashed", "ZeroDivisionError"),
        (lambda p: sys.exit(0), "crashed", "SystemExit"),
        (lambda p: os.kill(os.getpid(), signal.SIGKILL), "crashed", "Killed"),
        (lambda p: sum(range(10**14)), "timed out", "after 1 s"),
        (lambda p: None, "malformed", "no coef"),
        (lambda p: object(), "malformed", "does not hold numbers"),
        (lambda p: p.y, "malformed", "no intercept"),
        (lambda p: (p.y[1:], 0), "malformed", "15 entries"),
        (lambda p: (p.y * np.nan, 0), "malformed", "finite"),
        (decline, "skipped", "no"),
    ],
)
def test_a_misbehaving_function_costs_one_case(misbehave, status, message):
    answer, before = stored(PAIR[1]), psutil.Process().children()
    results = conformance.run(lambda p: answer if p.nu else misbehave(p), PAIR, time_limit=1)
    assert statuses(results) == [status, "passed"]
    assert message in results.results[0].message
    assert psutil.Process().children() == before


@posix
@pytest.mark.parametrize(
    ("script", "status", "message"),
    [
        ("echo oh no >&2; exit 3", "crashed", "status 3\noh no"),
        ("echo working", "malformed", "one JSON object"),
        ("yes", "malformed", "printed more than"),
        ("""echo '{"coef": [0], "intercep": 0}'""", "malformed", "intercep: Extra"),
        ("""echo '{"unsupported": "not yet"}'""", "skipped", "not yet"),
    ],
)
def test_a_misbehaving_program_costs_one_case(script, status, message):
    results = conformance.run(conformance.Command(["sh", "-c", script]), PAIR)
    assert statuses(results) == [status] * 2
    assert message in results.results[0].message
    assert not results.passed


def test_a_time_out_stops_a_program_and_its_children_on_every_system(tmp_path):
    script = (
        "import pathlib, subprocess, sys\n"
        "child = subprocess.Popen([sys.executable, '-c', 'import time; time.sleep(100)'])\n"
        "pathlib.Path(sys.argv[1]).write_text(str(child.pid))\n"
        "child.wait()"
    )
    command = conformance.Command([sys.executable, "-c", script, tmp_path / "pid"])
    assert statuses(conformance.run(command, PAIR[:1], time_limit=3)) == ["timed out"]
    with suppress(psutil.NoSuchProcess):
        child = psutil.Process(int((tmp_path / "pid").read_text()))
        assert psutil.wait_procs([child], timeout=1)[0] or child.status() == "zombie"


def test_importing_a_solver_in_a_spawned_process_is_not_timed(tmp_path, monkeypatch):
    (tmp_path / "slow_import.py").write_text(
        "import multiprocessing, time\n"
        "time.sleep(3 * (multiprocessing.current_process().name != 'MainProcess'))\n"
        "def solve(p): return {'unsupported': 'no'}\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    spawn = multiprocessing.get_context("spawn")
    monkeypatch.setattr(multiprocessing, "get_context", lambda method: spawn)
    assert statuses(conformance.run("slow_import:solve", PAIR[:1], time_limit=3)) == ["skipped"]


@posix
def test_a_time_out_also_stops_what_a_function_started(tmp_path):
    words = ["sh", "-c", f"trap '' TERM; sleep 100 & echo $! > {tmp_path}/pid; wait"]
    results = conformance.run(lambda p: subprocess.run(words), PAIR[:1], time_limit=0.5)
    assert statuses(results) == ["timed out"]
    time.sleep(0.2)
    living = {p.pid for p in psutil.process_iter(["status"]) if p.info["status"] != "zombie"}
    assert int((tmp_path / "pid").read_text()) not in living


def write_script(folder):
    """A program that declines every problem, and gives its first argument as the reason."""
    folder.mkdir(exist_ok=True)
    windows = sys.platform == "win32"
    path = folder / ("solver.bat" if windows else "solver")
    path.write_text(
        "@echo unsupported %~1\n" if windows else '#!/bin/sh\nprintf "unsupported %s" "$1"\n'
    )
    path.chmod(0o755)
    return path


@pytest.mark.parametrize(
    ("folder", "written", "argument"),
    [
        ("tools", "{}", ""),
        ("tools", "{} --quiet", "--quiet"),
        ("tools", "'{}'", ""),
        ("Program Files", "{}", ""),
        ("Program Files", '"{}" "two words"', "two words"),
        ("Program Files", "'{}' 'C:\\temp\\new'", "C:\\temp\\new"),
        ("O'Neil #1", "{}", ""),
        ("O'Neil #1", '"{}" --quiet', "--quiet"),
    ],
)
def test_a_path_runs_as_this_system_writes_it(folder, written, argument, tmp_path):
    command = conformance.Command(written.format(write_script(tmp_path / folder)))
    [result] = conformance.run(command, PAIR[:1]).results
    assert (result.status, result.message) == ("skipped", argument)
    assert conformance.Command(str(command)).words == command.words


def test_a_script_runs_by_its_bare_name(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(write_script(tmp_path).parent), prepend=os.pathsep)
    assert statuses(conformance.run(conformance.Command("solver"), PAIR[:1])) == ["skipped"]


NUMBERS = st.floats() | st.integers(-(10**400), 10**400)
VALUES = st.recursive(NUMBERS | st.none() | st.text(max_size=3), st.lists, max_leaves=4)
REPLIES = st.fixed_dictionaries(
    {"coef": st.lists(st.floats(-1e101, 1e101), min_size=16, max_size=16) | VALUES},
    optional={"intercept": st.floats() | VALUES, "epsilon": st.floats() | VALUES},
)


@settings(max_examples=200)
@given(st.binary() | REPLIES.map(lambda reply: json.dumps(reply).encode()), st.sampled_from(PAIR))
def test_fuzzed_answers_fail_with_a_reason(content, case):
    result = grade(case, content, 1e-6)
    assert result.status in ("wrong", "malformed")
    assert 0 < len(result.message) < 1000


def test_deep_nesting_is_malformed():
    assert grade(PAIR[0], b'{"coef":' + b"[" * 10**6, 1e-6).status == "malformed"


@pytest.mark.skipif(not shutil.which("node"), reason="Node.js is not installed")
def test_a_program_in_another_language(cli):
    command = f'node "{ASSETS / "example_solver.js"}"'
    run = cli("conformance", "--command", command, "--name", "*-svr.[elpz]*", "--json")
    counts = json.loads(run.out)["counts"]
    assert (run.status, set(counts)) == (0, {"passed", "skipped"})
    assert counts["passed"] == counts["skipped"] >= 10
