import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from samples import make, wavy

from tubefit import check, problems, solve

SCRIPT = Path(__file__).parents[2] / "benchmarks" / "diagnosis.py"
planting = SimpleNamespace(**runpy.run_path(str(SCRIPT)))


@pytest.mark.parametrize("solver", [planting.exact, planting.libsvm])
def test_planted_mistakes_are_rejected_and_named(solver):
    counts = {name: planting.tally(name, solver, 6, 20_000) for name in planting.MISTAKES}
    assert all(count["rejected"] == count["accepted"] == 6 for count in counts.values()), counts
    assert sum(count["named"] for count in counts.values()) >= 0.95 * 6 * len(counts), counts


@pytest.mark.parametrize(
    ("model", "change", "mistake", "values"),
    [
        ("epsilon-svr", {"C": 0.3}, "another-C", {"C": 0.3}),
        ("epsilon-lssvr", {"C": 2}, "another-C", {"C": 2}),
        ("nu-elr", {"total_C": 1}, "C-against-C/N", {"C": 1 / 400}),
        ("nu-svr", {"nu": 0.3}, "another-nu", {"nu": 0.3}),
        ("epsilon-wlssvr", {"epsilon": 0.2}, "another-epsilon", {"epsilon": 0.2}),
        ("nu-svr", {"kernel": problems.Gaussian(1.5)}, "gamma-convention", {"gamma": 1.5}),
        ("epsilon-svr", {"kernel": problems.Gaussian(7.7)}, "another-gamma", {"gamma": 7.7}),
        ("epsilon-wlssvr", {"weights": None}, "ignored-weights", {}),
    ],
)
def test_the_value_that_was_used_is_recovered(model, change, mistake, values):
    p = make(model, *wavy(400), kernel=problems.Gaussian(3.0))
    diagnosis = check(p, solve(p.replace(**change))).diagnosis
    assert diagnosis.mistake == mistake
    assert diagnosis.values == pytest.approx(values, rel=1e-3)
    assert diagnosis.gap < 1e-4


def test_mistakes_in_the_kernel_matrix():
    X, y = wavy()
    p = make("nu-elr", X, y, kernel=problems.RandomFeatures(40))
    averaged = p.replace(X=p.gram.matrix() / 40, kernel=problems.Precomputed())
    assert check(p, solve(averaged)).diagnosis.mistake == "kernel-scale"

    p = make("epsilon-svr", X, y + 3)
    ones_added = problems.ELR(p.gram.matrix() + 1, p.y, kernel=problems.Precomputed())
    assert check(p, solve(ones_added).coef).diagnosis.mistake == "penalised-intercept"

    p = make("epsilon-svr", X + 1e4, y)
    single = p.replace(X=p.X.astype(np.float32))
    assert check(p, solve(single)).diagnosis.mistake == "single-precision"


def test_mistakes_made_after_solving():
    p = make("nu-svr", *wavy(), C=100)
    s = solve(p)
    answers = {
        "wrong-intercept": (s.coef, s.intercept + 0.1),
        "wrong-epsilon": (s.coef, s.intercept, 2 * s.epsilon),
        "rounded-answer": (s.coef.round(3), s.intercept),
        "single-precision": (s.coef.astype(np.float32), s.intercept),
        "unknown": (np.roll(s.coef, 1),),
        "stopped-early": (np.zeros(40),),
    }
    for mistake, answer in answers.items():
        assert check(p, *answer).diagnosis.mistake == mistake
    assert check(p, -s.coef, diagnose=False).diagnosis is None


def test_an_ambiguous_answer_gets_both_explanations():
    p = make("nu-svr", *wavy(10), kernel=problems.Gaussian(50.0), nu=0.05)
    diagnosis = check(p, solve(p.replace(nu=0.025))).diagnosis
    assert "C = 0.5" in diagnosis.message
    assert "nu = 0.025" in diagnosis.message
