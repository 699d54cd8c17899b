"""Random problems, and the shrinking of the ones that a solver fails."""

import hashlib
import json
import sys
from pathlib import Path

import numpy as np
import pytest

import tubefit
from tubefit import conformance, problems
from tubefit.validation.conformance.isolation import split_command
from tubefit.validation.conformance.protocol import json_request
from tubefit.validation.conformance.selection import draws
from tubefit.validation.conformance.shrinking import shrink

FORGETFUL = """
import tubefit

def solve(problem):
    '''Reverses the sign of every coefficient after the twelfth.'''
    solution = tubefit.solve(problem)
    coef = solution.coef.copy()
    coef[12:] *= -1
    return coef, solution.intercept
"""


def drawn(count, seed, tags=(), without=(), including=()):
    return list(draws(count, seed, tags, without, including))


def test_a_seed_gives_the_same_problems_on_every_system():
    sent = [json.loads(json_request(draw.problem)) for draw in drawn(100, 7, including="ridge")]
    assert hashlib.sha256(json.dumps(sent).encode()).hexdigest()[:16] == "d93216280db3c644"
    assert {each["problem"]["model"] for each in sent} == set(problems.MODELS)
    rows = [len(each["problem"]["y"]) for each in sent]
    assert min(rows) <= 3
    assert max(rows) > 400
    assert json_request(drawn(1, 8)[0].problem) != json_request(drawn(1, 7)[0].problem)


def test_tags_choose_the_random_problems():
    for draw in drawn(10, 0, tags=["nu-svr", "weights"], without=["elm"]):
        assert (draw.problem.name, draw.problem.kernel.name != "elm") == ("nu-svr", True)
        assert (draw.problem.sample_weight != 1).any()
    assert "ridge" not in {draw.problem.name for draw in drawn(50, 0)}
    with pytest.raises(ValueError, match="no random problem fits"):
        drawn(1, 0, tags=["linear", "gaussian"])


def test_our_solver_passes_and_nothing_is_saved(tmp_path):
    options = {"level": "strict", "time_limit": None, "folder": tmp_path / "out"}
    results = conformance.fuzz("auto", 100, seed=1, **options)
    assert results.counts == {"passed": 100}, results
    assert "seed 1" in str(results)
    assert not (tmp_path / "out").exists()


def test_a_fresh_seed_is_reported_and_repeats_the_run():
    def names(seed):
        results = conformance.fuzz(lambda p: {"unsupported": "no"}, 5, seed=seed, time_limit=None)
        return results.seed, [result.case for result in results.results]

    first = names(None)
    assert names(first[0]) == first
    assert len({names(None)[0] for _ in range(3)}) > 1


def test_a_failure_is_shrunk_saved_and_replayed(cli, tmp_path, monkeypatch):
    (tmp_path / "forgetful.py").write_text(FORGETFUL)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    options = ("--random", 8, "--seed", 2, "--tag", "epsilon-lssvr", "--save", "my failures")
    run = cli("conformance", "--solver", "forgetful:solve", *options, "--time-limit", 300)
    assert run.status == 1
    replay = next(line for line in run.out.splitlines() if line.startswith("tubefit conformance"))
    words = split_command(replay)
    problem = tubefit.load_case(words[-1]).problem
    assert problem.X.shape == (13, 1)
    assert Path(words[-1]).with_suffix(".input").read_bytes() == json_request(problem)
    assert replay in tubefit.load_case(words[-1]).document.notes
    again = cli(*words[1:])
    assert again.status == 1
    assert again.out.count("expected") >= 1
    assert cli("conformance", "--solver", "auto", *words[4:]).status == 0


def test_a_crash_shrinks_to_a_crash(tmp_path):
    def solver(problem):
        return 1 / 0 if problem.n_samples > 4 else (problem.y, 1.0)

    options = {"tags": ["nu-svr"], "time_limit": None, "folder": tmp_path}
    first = conformance.fuzz(solver, 4, seed=3, **options).groups["crashed"][0]
    assert "rows=5," in first.details
    assert "MODULE:FUNCTION" in first.replay


def test_shrinking_stops_on_time_and_still_saves_the_case(tmp_path):
    options = {"shrink_time": 0, "time_limit": None, "folder": tmp_path}
    [result] = conformance.fuzz(lambda p: 1 / 0, 1, seed=0, **options).results
    assert "a smaller one may fail too" in result.origin
    [case] = conformance.cases(source=tmp_path)
    assert json_request(case.problem) == json_request(drawn(1, 0)[0].problem)


def test_a_failure_that_does_not_recur_stays_a_failure(tmp_path):
    calls = []

    def solver(problem):
        calls.append(problem)
        return 1 / 0 if len(calls) == 1 else tubefit.solve(problem)

    results = conformance.fuzz(solver, 1, seed=0, shrink_time=0, time_limit=None, folder=tmp_path)
    assert "comes and goes" in results.failures[0].origin


@pytest.mark.parametrize("kernel", [problems.RandomFeatures(9), problems.Gaussian(1.2345), None])
def test_shrinking_keeps_only_what_matters(kernel):
    X = np.sin(np.arange(120.0)).reshape(40, 3)
    y, weights = np.cos(np.arange(40.0)), np.linspace(0.5, 2, 40)
    y[[7, 31]] = 8.765, -6.543
    if kernel is None:
        kernel, X = problems.Precomputed(), X @ X.T
    problem = problems.EpsilonWLSSVR(X, y, kernel=kernel, C=3.21, weights=weights)
    small = shrink(problem, lambda p: np.ptp(p.y) > 12)
    assert (small.y.tolist(), small.C, small.weights.tolist()) == ([9, -7], 3, [1, 1])
    assert small.X.shape[1] == (2 if kernel.name == "precomputed" else 1)
    assert getattr(small.kernel, "n_hidden", 1) == getattr(small.kernel, "gamma", 1) == 1
