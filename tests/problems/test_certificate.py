"""Optimal means the gap and condition (17), however wild a few targets are."""

import numpy as np
import pytest
from samples import make, raw_columns, toy, wave, wavy

import tubefit
from tubefit import problems
from tubefit.problems import Gaussian, Linear, certify
from tubefit.solvers import primal

ABSOLUTE = [name for name, model in problems.MODELS.items() if not model.squared_loss]
FILL = 9.96921e36
X, y = wave(200)


def with_wild(model, values, **arguments):
    targets = y.copy()
    targets[: len(values)] = values
    return make(model, X, targets, **({"kernel": Gaussian(5.0)} | arguments))


def tamed(values):
    return 100.0 * np.sign(values)


WILD = {
    "one": [1e12],
    "a fill value": [FILL],
    "several kinds": [FILL, -999999999, 1e20, FILL, -9999],
    "a sixth of the rows": [FILL] * 33,
}


@pytest.mark.parametrize("values", WILD.values(), ids=WILD)
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("model", ABSOLUTE)
def test_moving_rows_further_out_changes_no_solution_and_no_verdict(model, weighted, values):
    weights = {"sample_weight": 1 + np.arange(len(y)) % 3} if weighted else {}
    near, far = (with_wild(model, v, **weights) for v in (tamed(values), values))
    best, found = tubefit.solve(near), tubefit.solve(far)
    assert found.converged
    np.testing.assert_allclose(found.predict(X), best.predict(X), atol=1e-5)
    assert certify(far, best.coef).meets(1e-9)

    # These rows are right, so only the others are left to show that the model is poor.
    for share in (0.0, 0.999):
        poor = share * best.coef
        poor[: len(values)] = best.coef[: len(values)]
        before, after = (certify(problem, near.dual.repair(poor)) for problem in (near, far))
        assert not after.meets(1e-6)
        if len(values) < len(y) / 10:
            assert after.trimmed_gap == pytest.approx(before.trimmed_gap, rel=0.1)


def test_the_gap_alone_would_pass_a_useless_model():
    problem = with_wild("elr", [FILL])
    found = certify(problem, np.eye(len(y))[0])
    assert found.gap < 1e-30
    assert found.violation > 0.1
    assert not found.meets(0.1)


def test_many_wild_targets_within_reach_of_a_large_c_are_still_not_usual():
    problem = with_wild("elr", [999999999] * 33, kernel=Linear(), C=1e7)
    assert problem.dual.usual_target < 5


def test_a_wild_row_must_itself_be_at_its_bound():
    problem = with_wild("elr", [FILL])
    coef = tubefit.solve(problem).coef.copy()
    coef[0] = 0
    assert certify(problem, coef).violations[0] == pytest.approx(1)


@pytest.mark.parametrize(("model", "nu"), [("nu-elr", 1 / 200), ("nu-svr", 2 / 200)])
def test_a_tube_that_may_reach_a_wild_row_is_not_stretched_towards_it(model, nu):
    near, far = (tubefit.solve(with_wild(model, [value], nu=nu)) for value in (100, FILL))
    assert far.converged
    assert far.epsilon == pytest.approx(near.epsilon, rel=0.01)
    np.testing.assert_allclose(far.predict(X), near.predict(X), atol=0.01)


@pytest.mark.parametrize("model", ["nu-elr", "nu-svr", "epsilon-lssvr", "ridge"])
def test_a_fit_that_must_follow_a_wild_target_is_judged_on_its_scale(model):
    solution = tubefit.solve(with_wild(model, [1e12], nu=1e-3))
    assert solution.converged
    assert max(solution.epsilon, solution.flatness) > 1e10


def test_a_wild_target_of_tiny_weight_hides_nothing_under_squared_loss():
    weights = np.where(np.arange(len(y)) == 0, 1e-15, 1.0)
    problem = with_wild("ridge", [1e15], epsilon=0, sample_weight=weights)
    useless = certify(problem, np.eye(len(y))[0])
    assert useless.gap < 1e-9
    assert not useless.meets(1e-6)
    best = np.linalg.solve(
        weights[:, None] * problem.gram.matrix() + np.eye(len(y)), weights * problem.y
    )
    assert certify(problem, best).meets(1e-9)


def test_two_heavy_rows_that_disagree_hide_nothing():
    inputs, targets = np.vstack([X[:1], X]), np.r_[-1, 1, y[1:]]
    weights = np.r_[1e9, 1e9, np.ones(len(y) - 1)]
    problem = make("elr", inputs, targets, kernel=Gaussian(5.0), sample_weight=weights)
    useless = certify(problem, np.r_[-1e9, 1e9, np.zeros(len(y) - 1)], tol=1e-6)
    assert useless.gap < 1e-6
    assert not useless.meets(1e-6)


@pytest.mark.parametrize("C", [1e-3, 1e4])
@pytest.mark.parametrize("model", problems.MODELS)
def test_on_ordinary_data_the_gap_decides(model, C):
    problem = make(model, *wavy(), kernel=Gaussian(2.0), C=C)
    best, noise = tubefit.solve(problem).coef, np.random.default_rng(0).standard_normal(40)
    for size in (0, 1e-12, 1e-8, 1e-4):
        for change in (noise, np.eye(40)[3], -best / abs(best).max()):
            found = certify(problem, best + size * abs(best).max() * change)
            assert found.shortfall == found.gap


@pytest.mark.parametrize("model", ABSOLUTE)
@pytest.mark.parametrize("kernel", [Linear(), Gaussian(50.0)])
@pytest.mark.parametrize(
    "targets", [np.exp(-(((X[:, 0] - 0.5) / 0.01) ** 2)), 1e3 * (np.arange(len(y)) % 25 == 0)]
)
def test_a_narrow_peak_and_rare_events_can_be_certified(model, kernel, targets):
    assert tubefit.solve(make(model, X, targets, kernel=kernel, epsilon=0)).converged


def test_the_unit_of_the_solvers_ignores_wild_targets_but_not_a_squared_loss():
    assert with_wild("nu-svr", [FILL]).dual.spread < 5
    assert with_wild("nu-svr", [FILL] * 33).dual.spread < 8
    assert with_wild("ridge", [FILL]).dual.spread == FILL


def test_noise_on_a_constant_target_is_no_violation():
    problem = problems.NuSVR(toy()[0], np.full(20, 5.0))
    assert certify(problem, 1e-14 * np.sin(np.arange(20)), 5.0, 0.0).violation < 1e-9


@pytest.mark.parametrize("size", [1e8, 1e15])
@pytest.mark.parametrize("model", problems.MODELS)
def test_the_gap_of_a_pair_bounds_the_proved_one(model, size):
    problem = make(model, *raw_columns(size, 40), kernel=Linear())
    coef, w = list(primal.candidates(problem))[-1]
    proof = tubefit.prove(problem, coef)
    for error, optimal in ((0, True), (1e-3, False)):
        weights = w * [1, 1 + error, 1]
        found = certify(problem, coef, w=weights)
        least, _ = proof.true_gap(coef, found.intercept, found.epsilon, w=weights)
        assert least <= found.gap + 1e-15
        assert found.meets(1e-9) == optimal
        assert found.flatness == pytest.approx(np.linalg.norm(weights))
    assert not certify(problem, coef * 0.999, w=w).meets(1e-9)


def test_weights_are_checked():
    with pytest.raises(ValueError, match="linear or ELM kernel"):
        certify(problems.NuSVR(*toy()), np.zeros(20), w=[1, 2])
    with pytest.raises(ValueError, match="w has 1 entries, but there are 2"):
        certify(problems.NuSVR(*toy(), kernel=Linear()), np.zeros(20), w=[1])
