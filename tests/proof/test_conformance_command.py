"""Running the suite from a test or the command line, and exporting it."""

import json
import subprocess
import sys
from unittest import SkipTest
from xml.etree import ElementTree

import pytest
from shipped_cases import BUGS, CASES, NAMED, PAIR, decline

import tubefit
from tubefit import conformance
from tubefit.validation.conformance.protocol import text_request
from tubefit.validation.conformance.selection import ASSETS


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
