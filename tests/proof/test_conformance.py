"""The shipped suite, and the three ways of running a solver against it."""

import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
import time
from collections import Counter
from unittest import SkipTest
from xml.etree import ElementTree

import numpy as np
import psutil
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tubefit
from tubefit import conformance, problems
from tubefit.validation.conformance import generate
from tubefit.validation.conformance.protocol import request_for
from tubefit.validation.conformance.runner import ASSETS, grade

CASES = conformance.cases()
NAMED = {case.name: case for case in CASES}
PAIR = [NAMED["epsilon-svr.gaussian"], NAMED["nu-svr.gaussian"]]
posix = pytest.mark.skipif(sys.platform != "linux", reason="forks, and runs sh")


def stored(case):
    return {key: getattr(case.solution, key) for key in ("coef", "intercept", "epsilon")}


def statuses(results):
    return [result.status for result in results.results]


def test_the_suite_is_small_proved_and_varied():
    assert len(CASES) >= 200
    assert sum(path.stat().st_size for path in ASSETS.rglob("*")) < 3e6
    assert all(case.proved and case.upper - case.lower <= case.upper / 10**25 for case in CASES)
    assert [case.name for case in CASES if case.recheck()] == []
    assert {case.problem.name for case in CASES} == set(problems.MODELS)
    assert {case.problem.kernel.name for case in CASES} == set(problems.KERNELS)
    counts = Counter(tag for case in CASES for tag in case.tags)
    wanted = (
        "ordinary duplicate-rows singular-kernel no-free-vector no-support-vector epsilon-zero "
        "extreme-c extreme-nu extreme-scale weights non-unique"
    )
    assert min(counts[tag] for tag in wanted.split()) >= 10


def test_the_shipped_files_are_what_the_generator_makes():
    names = {f"{model}.{variant}": (model, variant) for model, variant in generate.names()}
    assert set(NAMED) == set(names)
    for name, recipe in names.items():
        case = generate.case_for(*recipe)
        shipped = NAMED[name]
        assert (case.document.problem, case.tags) == (shipped.document.problem, shipped.tags)
        assert max(case.lower, shipped.lower) <= min(case.upper, shipped.upper)
    for name in generate.SCHEMAS:
        assert json.loads((ASSETS / f"{name}.schema.json").read_text()) == generate.schema(name)


def test_the_ends_of_each_interval_are_optimal_and_what_lies_beyond_is_not():
    loose = [case for case in CASES if not case.unique.intercept and case.problem.nu is None]
    assert len(loose) >= 10
    for case in loose:
        low, high = case.intervals.intercept
        answers = (stored(case) | {"intercept": b} for b in (low, high, low - 0.01, high + 0.01))
        graded = [grade(case, json.dumps(answer).encode(), 1e-9).status for answer in answers]
        assert graded == ["passed", "passed", "wrong", "wrong"], case


@pytest.mark.parametrize("method", ["auto", "active-set"])
def test_our_solvers_pass_at_the_strictest_level(method):
    results = conformance.run(method, CASES, level="strict", time_limit=None)
    assert results.counts["passed"] == len(CASES), results


def altered(**changes):
    return lambda p: tubefit.solve(p.replace(**{k: f(p) for k, f in changes.items()}))


def mangled(change):
    return lambda p: change(tubefit.solve(p))


BUGS = {
    "flipped sign": (mangled(lambda s: (-s.coef, s.intercept)), "ordinary"),
    "rho for intercept": (mangled(lambda s: (s.coef, -s.intercept)), "ordinary"),
    "wrong tube": (mangled(lambda s: (s.coef, s.intercept, s.epsilon / 2)), "ordinary"),
    "four digits": (mangled(lambda s: (s.coef.round(4), round(s.intercept, 4))), "ordinary"),
    "all zero": (lambda p: (np.zeros(p.n_samples), 0.0), "ordinary"),
    "C over N": (altered(C=lambda p: p.C / p.n_samples), "ordinary"),
    "another nu": (altered(nu=lambda p: p.nu * 0.99), "ordinary"),
    "weights ignored": (altered(sample_weight=lambda p: None), "weights"),
}


@pytest.mark.parametrize(("solver", "tag"), BUGS.values(), ids=BUGS)
def test_planted_bugs_fail(solver, tag):
    chosen = [case for case in CASES if tag in case.tags and case.problem.name == "nu-svr"]
    with_a_tube = [case for case in chosen if case.solution.epsilon > 0]
    results = conformance.run(solver, with_a_tube[:3], time_limit=None)
    assert statuses(results) == ["wrong"] * 3
    assert not results


def test_failures_of_one_kind_are_printed_together():
    chosen = conformance.cases("ordinary", "nu-svr")
    results = conformance.run(BUGS["rho for intercept"][0], chosen, time_limit=None)
    assert {result.mistake for result in results.failures} == {"intercept-sign"}
    assert str(results).startswith(f"{len(chosen)} wrong (intercept-sign)")
    assert all(case.name in str(results) for case in chosen)
    assert max(map(len, str(results).splitlines()[:-1])) <= 80


def test_an_answer_is_held_to_the_proved_bounds(tmp_path):
    content = PAIR[0].document.model_dump()
    content["bounds"] |= {"lower": "1", "upper": "1"}
    (tmp_path / "case.json").write_text(json.dumps(content))
    assert statuses(conformance.run("auto", conformance.cases(source=tmp_path))) == ["wrong"]


def test_a_solver_is_sent_the_problem_alone():
    assert set(json.loads(request_for(PAIR[0]))) == {"format", "version", "problem"}


def decline(problem):
    raise conformance.Unsupported("no")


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


@posix
@pytest.mark.parametrize("as_command", [True, False])
def test_a_time_out_also_stops_what_the_solver_started(as_command, tmp_path):
    words = ["sh", "-c", f"trap '' TERM; sleep 100 & echo $! > {tmp_path}/pid; wait"]
    solver = conformance.Command(words) if as_command else lambda p: subprocess.run(words)
    assert statuses(conformance.run(solver, PAIR[:1], time_limit=0.5)) == ["timed out"]
    time.sleep(0.2)
    living = {p.pid for p in psutil.process_iter(["status"]) if p.info["status"] != "zombie"}
    assert int((tmp_path / "pid").read_text()) not in living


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
    command = shlex.join(["node", str(ASSETS / "example_solver.js")])
    run = cli("conformance", "--command", command, "--name", "*-svr.[elpz]*", "--json")
    counts = json.loads(run.out)["counts"]
    assert (run.status, set(counts)) == (0, {"passed", "skipped"})
    assert counts["passed"] == counts["skipped"] >= 10


def test_assert_solves_passes_fails_and_skips():
    conformance.assert_solves(tubefit.solve, PAIR[0], level="strict")
    with pytest.raises(AssertionError, match=r"epsilon-svr\.gaussian: wrong"):
        conformance.assert_solves(BUGS["flipped sign"][0], PAIR[0])
    with pytest.raises(SkipTest):
        conformance.assert_solves(decline, PAIR[0])


@pytest.mark.parametrize("name", ["sklearn", "libsvm", "cvxpy-osqp", "cvxpy-clarabel"])
def test_other_libraries_are_called_correctly(name):
    kernels = ("linear", "polynomial", "precomputed", "gaussian", "elm-sin", "zero-weights")
    chosen = [NAMED[f"{model}.{kind}"] for model in ("epsilon-svr", "nu-svr") for kind in kernels]
    results = conformance.run(name, chosen, level="loose", time_limit=None)
    assert results.passed, results


def test_the_command_with_a_module_json_and_junit(cli, tmp_path, monkeypatch):
    (tmp_path / "noisy_solver.py").write_text(
        "import tubefit\n"
        "def solve(p):\n"
        "    print('chatter')\n"
        "    if p.name == 'elr': raise tubefit.conformance.Unsupported('\\x1b[2J<')\n"
        "    if p.name == 'nu-elr': return 0 * p.y\n"
        "    return tubefit.solve(p) if p.squared_loss else 1 / 0\n"
    )
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    options = ("--solver", "noisy_solver:solve", "--name", "*.gaussian", "--junit", "out.xml")
    run = cli("conformance", *options, "--json")
    assert run.status == 1
    assert json.loads(run.out)["counts"] == {"skipped": 1, "wrong": 1, "crashed": 2, "passed": 2}
    suite = ElementTree.parse("out.xml").find("testsuite")
    assert [suite.get(key) for key in ("tests", "failures", "errors", "skipped")] == list("6121")
    assert len(suite.findall("testcase/error")) == 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "give one of"),
        (["--solver", "svm"], "module:function or one of"),
        (["--solver", "absent_module:f"], "cannot load"),
        (["--command", "./absent-program"], "program that can run"),
        (["--solver", "auto", "--tag", "weigths"], "no case is tagged 'weigths'"),
        (["--solver", "auto", "--tag", "elr", "--without", "elr"], "none of the"),
    ],
)
def test_bad_options(arguments, message, cli):
    run = cli("conformance", *arguments)
    assert run.status == 2
    assert message in run.err


def test_only_proving_needs_flint():
    script = """
import sys
sys.modules["flint"] = None
import tubefit
case = tubefit.conformance.cases(name="nu-svr.gaussian")[0]
assert not case.recheck() and tubefit.conformance.run("auto", [case], time_limit=None).passed
tubefit.prove(case.problem)
"""
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert 'pip install ".[proofs]"' in run.stderr.splitlines()[-1]
