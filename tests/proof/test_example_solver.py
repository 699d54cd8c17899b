"""The example C solver passes the suite, and each bug planted in it is caught."""

import json
import os
import shutil
import subprocess

import pytest
from planted_bugs import BUGS

from tubefit import conformance
from tubefit.validation.conformance.selection import ASSETS

COMPILER = shutil.which(os.environ.get("CC", "cc")) or shutil.which("gcc")
SOLVED_MODELS = ("epsilon-svr", "nu-svr", "epsilon-lssvr", "epsilon-wlssvr")
pytestmark = pytest.mark.skipif(not COMPILER, reason="there is no C compiler; set CC to name one")
CASES = {case.name: case for case in conformance.cases()}


def compile_example(folder, bug=None):
    source = (ASSETS / "example_solver.c").read_text()
    if bug:
        assert source.count(bug.right) == 1
        source = source.replace(bug.right, bug.wrong)
    (folder / "solver.c").write_text(source)
    program = folder / "solver.exe"
    subprocess.run([COMPILER, "-O1", folder / "solver.c", "-o", program, "-lm"], check=True)
    return conformance.Command(program, protocol="text")


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    return compile_example(tmp_path_factory.mktemp("example"))


def test_the_correct_program_passes(example):
    results = conformance.run(example, time_limit=300)
    assert results.passed, results
    solved = {result.case for result in results.results if result.status == "passed"}
    assert solved == {name for name, case in CASES.items() if case.problem.name in SOLVED_MODELS}


def test_the_correct_program_passes_random_problems(example, tmp_path):
    results = conformance.fuzz(example, 40, seed=0, time_limit=300, folder=tmp_path)
    assert results.passed, results


@pytest.mark.parametrize("bug", BUGS.values(), ids=BUGS)
def test_a_planted_bug_is_caught(bug, example, tmp_path):
    witness, limit = [CASES[bug.witness]], 300
    if bug.hangs:
        limit = 1 + 10 * conformance.run(example, witness).results[0].seconds
    [result] = conformance.run(compile_example(tmp_path, bug), witness, time_limit=limit).results
    assert result.status in (("timed out", "wrong", "malformed") if bug.hangs else ("wrong",))


def test_a_cache_bug_needs_the_medium_cases(tmp_path):
    program = compile_example(
        tmp_path, BUGS["cache: a hit does not refresh the row, so its partner evicts it"]
    )
    assert conformance.run(program, conformance.cases("since-0.1", "ordinary"))


def test_the_command_runs_it_by_its_path(example, cli):
    options = ("--protocol", "text", "--name", "*.linear", "--json")
    run = cli("conformance", "--command", example.words[0], *options)
    assert (run.status, json.loads(run.out)["counts"]) == (0, {"passed": 4, "skipped": 3})


def test_a_program_sent_the_wrong_form_says_so(example):
    results = conformance.run(conformance.Command(example.words), [CASES["nu-svr.linear"]])
    assert "--protocol text" in results.results[0].message
