import json
from dataclasses import replace

import numpy as np
import pytest
from faults import FAULTS
from samples import wavy

from tubefit import problems, solve
from tubefit.validation import comparison

X, y = wavy(30)


@pytest.fixture
def write(tmp_path):
    def written(*columns):
        table = np.column_stack(columns)
        header = ",".join(f"x{i}" for i in range(table.shape[1]))
        np.savetxt(tmp_path / "data.csv", table, delimiter=",", header=header, comments="")
        return tmp_path / "data.csv"

    return written


def test_every_model_passes_in_one_table(cli, write):
    result = cli("verify", write(X, y), "--hidden", 20)
    assert result.status == 0
    assert "scaled to [0, 1]" in result.err
    assert result.out.count("objective") == 1
    assert result.out.count(": passed") == result.out.count("primal/osqp ") == len(problems.MODELS)
    assert result.out.splitlines()[-1].startswith("PASSED")


@pytest.mark.parametrize("unit", [1e-9, 1, 1e9])
def test_the_table_fits_a_terminal(cli, write, unit):
    options = "--model", "nu-elr", "--time-limit", 1e-6
    lines = cli("verify", write(X, y * unit), *options).out.splitlines()
    assert any(line.endswith("stopped short") for line in lines)
    assert max(map(len, lines)) <= 80


def test_without_a_file_it_verifies_diabetes(cli):
    result = cli("verify", "--model", "nu-svr", "--kernel", "linear", "--target", "bmi", "--json")
    assert result.status == 0
    assert "diabetes" in result.err
    assert "'bmi'" in result.err
    assert json.loads(result.out)["checks"][0]["problem"]["rows"] == 442


@pytest.mark.parametrize("model", ["epsilon-svr", "epsilon-wlssvr"])
def test_the_defaults_state_the_same_problem_in_any_units(cli, write, model):
    def run(unit):
        findings = json.loads(cli("verify", write(X, y * unit), "--model", model, "--json").out)
        assert findings["passed"]
        return findings["checks"][0]["runs"][-1]

    small, large = run(1e-6), run(1e6)
    assert 0 < small["support_vectors"] == large["support_vectors"] < len(y)
    assert large["objective"] == pytest.approx(1e24 * small["objective"])


def test_options_reach_the_problems(cli, write):
    models = ["--model", "nu-svr", "--model", "epsilon-lssvr"]
    options = ["--C", 3, "--nu", 0.2, "--epsilon", 0.3, "--gamma", 4]
    checks = json.loads(cli("verify", write(X, y), *models, *options, "--json").out)["checks"]
    assert checks[0]["problem"].items() >= {"C": 3, "nu": 0.2, "gamma": 4}.items()
    assert checks[1]["problem"].items() >= {"C": 3, "epsilon": 0.3}.items()


@pytest.mark.parametrize(
    ("inputs", "options"), [(X, []), (X @ X.T, ["--kernel", "precomputed", "--no-scale"])]
)
def test_a_large_file_is_sampled_and_then_solved_whole(cli, write, inputs, options):
    result = cli("verify", write(inputs, y), "--model", "nu-svr", "--rows", 12, "--json", *options)
    findings = json.loads(result.out)
    assert (result.status, findings["verdict"]) == (0, "passed")
    assert "sample of 12" in result.err
    assert [findings[part][0]["problem"]["rows"] for part in ("checks", "all_rows")] == [12, 30]


def test_a_wrong_solver_gives_status_1(cli, write, monkeypatch):
    def negated(problem, **options):
        solution = solve(problem, **options)
        return replace(solution, coef=-solution.coef)

    monkeypatch.setattr(comparison, "solve", negated)
    result = cli("verify", write(X, y), "--model", "nu-svr")
    assert result.status == 1
    assert "FAILED for nu-svr" in result.out


@pytest.mark.parametrize("fault", FAULTS)
def test_each_planted_fault_gives_status_1(cli, write, monkeypatch, fault):
    FAULTS[fault](monkeypatch)
    result = cli("verify", write(*wavy(60)), "--model", "nu-svr")
    assert result.status == 1
    assert "FAILED for nu-svr" in result.out
    assert ("TypeError" in result.out) == (fault == "a backend that raises")


def test_another_backend_may_be_named(cli, write):
    result = cli("verify", write(X, y), "--model", "nu-svr", "--backend", "scs")
    assert (result.status, result.out.count("/scs "), result.out.count("osqp")) == (0, 2, 0)


def test_an_unreachable_tolerance_is_no_pass(cli, write):
    result = cli("verify", write(X, y), "--model", "nu-svr", "--tol", 1e-30)
    assert result.status == 1
    assert "INCONCLUSIVE" in result.out


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--model", "svm"], "'svm'"),
        (["--model", "elr", "--nu", 0.5], "--nu"),
        (["--backend", "abacus"], "'abacus'"),
        (["--C", -1], "C must"),
        (["--time-limit", 0], "--time-limit"),
    ],
)
def test_bad_options_give_status_2(cli, write, options, cause):
    result = cli("verify", write(X, y), *options)
    assert (result.status, result.out) == (2, "")
    assert cause in result.err
