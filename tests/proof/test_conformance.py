"""The shipped suite, and the three ways of running a solver against it."""

import hashlib
import json
import multiprocessing
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from collections import Counter
from contextlib import suppress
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
from tubefit.validation.conformance.grading import grade
from tubefit.validation.conformance.protocol import json_request, text_request
from tubefit.validation.conformance.selection import ASSETS

CASES = conformance.cases(including=["ridge"])
SMALL = [case for case in CASES if "medium" not in case.tags]
NAMED = {case.name: case for case in CASES}
PAIR = [NAMED["epsilon-svr.gaussian"], NAMED["nu-svr.gaussian"]]
posix = pytest.mark.skipif(sys.platform != "linux", reason="forks, and runs sh")


def stored(case):
    return {key: getattr(case.solution, key) for key in ("coef", "intercept", "epsilon")}


def statuses(results):
    return [result.status for result in results.results]


def test_the_suite_is_small_proved_and_varied():
    assert sum(path.stat().st_size for path in ASSETS.rglob("*")) < 4e6
    provable = [case for case in CASES if case.problem.n_samples <= 1000]
    assert all(case.proved and case.upper - case.lower <= case.upper / 10**25 for case in provable)
    assert [case.name for case in CASES if case.recheck(prove=False)] == []
    assert {case.problem.name for case in CASES} == set(problems.MODELS)
    assert {case.problem.kernel.name for case in CASES} == set(problems.KERNELS)
    counts = Counter(tag for case in CASES for tag in case.tags)
    wanted = (
        "ordinary duplicate-rows singular-kernel no-free-vector no-support-vector epsilon-zero "
        "extreme-c extreme-nu extreme-scale weights non-unique"
    )
    assert min(counts[tag] for tag in wanted.split()) >= 10


def test_every_model_has_medium_cases_in_the_default_run():
    medium = [case.problem for case in CASES if "medium" in case.tags]
    rows = [problem.n_samples for problem in medium]
    assert (min(rows), max(rows)) == (300, 2000)
    assert min(Counter(problem.name for problem in medium)[model] for model in problems.MODELS) >= 4
    default = {case.name for case in conformance.cases()}
    assert default == {name for name in NAMED if not name.startswith("ridge")}


def test_the_first_release_can_be_pinned_and_is_sent_as_it_was():
    pinned = conformance.cases("since-0.1")
    sent = [json.loads(json_request(case.problem)) for case in pinned]
    # What version 0.1 itself sent for its cases.
    digest = hashlib.sha256(json.dumps(sorted(map(json.dumps, sent))).encode()).hexdigest()
    assert (len(pinned), digest[:16]) == (260, "7b3de6e469077944")


def test_the_shipped_files_are_what_the_generator_makes():
    names = {f"{model}.{variant}": (model, variant) for model, variant in generate.names()}
    assert set(NAMED) == set(names)
    for name, recipe in names.items():
        assert json_request(generate.problem_for(*recipe)) == json_request(NAMED[name].problem)
    for shipped in SMALL:
        case = generate.case_for(*names[shipped.name])
        assert case.tags == shipped.tags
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
    results = conformance.run(method, level="strict", time_limit=None)
    assert results.counts["passed"] == len(CASES), results


def as_pairs(problem):
    solution = tubefit.solve(problem)
    rows = solution.support
    return {
        "index": rows + 1,
        "index_base": 1,
        "coef": solution.coef[rows],
        "intercept": solution.intercept,
    }


def as_weights(problem):
    if problem.gram.features is None:
        raise conformance.Unsupported("no explicit features")
    solution = tubefit.solve(problem)
    return {"w": solution.w, "intercept": solution.intercept}


def as_fitted(problem):
    return {"fitted": tubefit.solve(problem).predict(problem.X)}


@pytest.mark.parametrize("solver", [as_pairs, as_weights, as_fitted])
def test_any_kind_of_answer_passes_if_right_and_fails_if_wrong(solver):
    chosen = [case for case in SMALL if not any(tag.startswith("extreme") for tag in case.tags)]
    results = conformance.run(solver, chosen, time_limit=None)
    assert results.passed, results
    assert results.counts["passed"] > 50
    chosen = [case for case in SMALL if case.name.endswith(".linear")]
    wrong = conformance.run(lambda p: solver(p.replace(C=p.C / 50)), chosen, time_limit=None)
    assert statuses(wrong) == ["wrong"] * len(problems.MODELS)


def test_a_solver_that_has_never_heard_of_ridge_meets_it_only_on_request(cli):
    def least_squares(problem):
        """Takes ridge for the model with an intercept, as one written for version 1 may."""
        if not problem.squared_loss or problem.epsilon != 0:
            raise conformance.Unsupported("only least squares with no tube")
        return tubefit.solve(problems.EpsilonLSSVR(problem.gram, problem.y, **same_cost(problem)))

    def same_cost(problem):
        return {"C": 1, "epsilon": 0, "sample_weight": problem.cost}

    assert conformance.run(least_squares, conformance.cases(name="*.no-tube"), time_limit=None)
    for asked in (
        conformance.cases("ridge", name="*.no-tube"),
        conformance.cases(name="ridge.no-tube"),
        conformance.cases(name="*.no-tube", including="ridge"),
    ):
        results = conformance.run(least_squares, asked, time_limit=None)
        assert [result.case for result in results.failures] == ["ridge.no-tube"]
    assert json.loads(json_request(NAMED["ridge.linear"].problem))["version"] == 2
    for options, count in [
        (["--solver", "tubefit:solve"], 6),
        (["--solver", "tubefit:solve", "--with", "ridge"], 7),
        (["--solver", "auto"], 7),
    ]:
        run = cli("conformance", *options, "--name", "*.linear", "--time-limit", 300, "--json")
        assert json.loads(run.out)["counts"] == {"passed": count}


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
    chosen = [case for case in SMALL if tag in case.tags and case.problem.name == "nu-svr"]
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


def test_a_failure_shows_the_settings_the_constraint_the_rows_and_both_answers():
    names = "medium-300 elm-sin zero-weights gaussian gaussian-larger"
    chosen = [NAMED[f"epsilon-svr.{name}"] for name in names.split()]

    def overshoot(problem):
        solution = tubefit.solve(problem)
        return solution.coef + 3 * problem.C * (np.arange(problem.n_samples) == 5), 0.125

    results = conformance.run(overshoot, chosen, time_limit=None)
    [[first, *_]] = results.groups.values()
    assert first.case == "epsilon-svr.gaussian"
    best, text = PAIR[0].solution, " ".join(str(results).split())
    assert "model=epsilon-svr, rows=16, kernel=gaussian, C=2, epsilon=0.1, gamma=4" in text
    report = tubefit.check(PAIR[0].problem, overshoot(PAIR[0].problem))
    assert len(report.broken) == 2
    assert " ".join(str(report).split()) in text
    assert f"intercept {best.intercept:.10g} 0.125" in text
    assert f"coef[5] {best.coef[5]:.10g} {best.coef[5] + 6:.10g}" in text
    assert "same data" not in text
    assert first.details in str(first)
    assert first.details in [each.text for each in ElementTree.XML(results.to_junit()).iter()]


def test_what_is_not_unique_is_expected_as_a_range():
    case = next(case for case in SMALL if not case.unique.intercept)
    result = grade(case, json.dumps(stored(case) | {"intercept": 99}).encode(), 1e-6)
    low, high = case.intervals.intercept
    assert f"intercept {low:.7g} to {high:.7g} 99" in " ".join(result.details.split())


def test_a_small_gap_does_not_pass_an_answer_that_breaks_the_conditions():
    X = np.linspace(0, 1, 20)[:, None]
    problem = problems.EpsilonSVR(X, np.r_[1e12, np.sin(6 * X[1:, 0])], C=10)
    lazy = problem.C * np.r_[1, -1, np.zeros(18)], 0.0
    assert tubefit.check(problem, lazy).gap < 1e-9
    case = tubefit.make_case(problem, prove=False)
    assert statuses(conformance.run(lambda p: lazy, [case], time_limit=None)) == ["wrong"]


def test_an_answer_is_held_to_the_proved_bounds(tmp_path):
    content = PAIR[0].document.model_dump()
    content["bounds"] |= {"lower": "1", "upper": "1"}
    (tmp_path / "case.json").write_text(json.dumps(content))
    results = conformance.run("auto", conformance.cases(source=tmp_path), time_limit=None)
    assert statuses(results) == ["wrong"]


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


def test_assert_solves_passes_fails_and_skips():
    conformance.assert_solves(tubefit.solve, PAIR[0], level="strict", time_limit=300)
    with pytest.raises(AssertionError, match=r"epsilon-svr\.gaussian: wrong"):
        conformance.assert_solves(BUGS["flipped sign"][0], PAIR[0], time_limit=None)
    with pytest.raises(SkipTest):
        conformance.assert_solves(decline, PAIR[0], time_limit=None)


@pytest.mark.parametrize("name", ["sklearn", "libsvm", "cvxpy-osqp", "cvxpy-clarabel"])
def test_other_libraries_are_called_correctly(name):
    if name == "libsvm":
        pytest.importorskip("libsvm")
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
    run = cli("conformance", *options, "--time-limit", 300, "--json")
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
        (["--command", "'./unclosed"], "no closing quotation"),
        (["--solver", "auto", "--protocol", "text"], "only with --command"),
        (["--solver", "auto", "--with", "lasso"], "model to include"),
        (["--solver", "auto", "--seed", "1"], "only with --random"),
        (["--solver", "auto", "--random", "0"], "at least 1"),
        (["--solver", "auto", "--random", "1", "--name", "elr.*"], "makes its own problems"),
        (["--solver", "auto", "--random", "1", "--tag", "tiny"], "no random problem is tagged"),
        (["--solver", "auto", "--random", "1", "--save", __file__], "not a folder"),
        (["--solver", "auto", "--junit", "report.json"], "writes a .xml file"),
        (["--export", __file__], "not a folder"),
        (["--export", ASSETS / "cases", "--cases", ASSETS / "cases"], "could overwrite"),
    ],
)
def test_bad_options(arguments, message, cli):
    run = cli("conformance", *arguments)
    assert run.status == 2
    assert message in run.err


def test_one_command_exports_the_shipped_cases(cli, tmp_path):
    run = cli("conformance", "--export", tmp_path / "all")
    assert (run.status, run.out.split()[:2]) == (0, ["wrote", str(len(CASES))])
    exported = conformance.cases(source=tmp_path / "all")
    assert [case.document for case in exported] == [case.document for case in CASES]


def test_exporting_in_other_formats_says_what_they_cannot_hold(cli, tmp_path):
    chosen = ("conformance", "--export", tmp_path, "--name", "*.gaussian", "--json")
    run = cli(*chosen, "--as", "libsvm")
    assert json.loads(run.out) == {"folder": str(tmp_path), "written": 2, "left_out": 5}
    assert "LIBSVM has only" in run.err
    assert cli(*chosen, "--as", "libsvm", "--tag", "elr").status == 2
    assert cli(*chosen, "--as", "mps").status == cli(*chosen, "--as", "text").status == 0
    assert len(list(tmp_path.glob("*.mps"))) == 7
    assert (tmp_path / "nu-svr.gaussian.txt").read_bytes() == text_request(PAIR[1].problem)


def test_exporting_refuses_cases_that_share_a_name(cli, tmp_path):
    for name in ("a.json", "b.json"):
        PAIR[0].save(tmp_path / name)
    run = cli("conformance", "--cases", tmp_path, "--export", tmp_path / "out")
    assert (run.status, "overwrite each other" in run.err) == (2, True)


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
