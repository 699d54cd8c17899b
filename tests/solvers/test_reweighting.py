import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import KERNELS, wavy

import tubefit
from tubefit import problems
from tubefit.solvers.reweighting import quartiles, reweight


def with_outliers(n=60):
    x = np.linspace(-10, 10, n)
    y = np.sinc(x / np.pi) + 0.05 * np.random.default_rng(0).standard_normal(n)
    y[[7, 25, 48]] += [2, -2, 2]
    return x[:, None], y


def test_quartiles_follow_hazens_rule():
    assert quartiles(np.array([0.0, 1, 2, 3, 10]), np.ones(5)) == (0.75, 4.75)


@given(st.lists(st.tuples(st.floats(-100, 100), st.integers(1, 5)), min_size=1, max_size=12))
def test_weighted_quartiles_are_those_of_the_repeated_values(pairs):
    values, counts = map(np.array, zip(*pairs, strict=True))
    expected = np.quantile(values.repeat(counts), [0.25, 0.75], method="hazen")
    np.testing.assert_allclose(quartiles(values, counts.astype(float)), expected, atol=1e-12)


def test_weights_that_sum_to_one_still_count_every_row():
    values = np.array([0.0, 1, 2, 3, 10])
    np.testing.assert_allclose(quartiles(values, np.full(5, 0.2)), (0.75, 4.75))


@pytest.mark.parametrize("epsilon", [0, 0.1])
def test_weights_are_the_ramp_of_the_first_rounds_residuals(epsilon):
    X, y = wavy(200)
    y[:30] += np.linspace(0.3, 1.5, 30)
    found = reweight(problems.EpsilonLSSVR(X, y, C=10, epsilon=epsilon))
    residuals = y - found.rounds[0].solution.predict(X)
    scale = np.ptp(np.quantile(residuals, [0.25, 0.75], method="hazen")) / (2 * 0.6745)
    expected = np.clip((3 - abs(residuals) / scale) / 0.5, 1e-4, 1)
    assert expected.min() == 1e-4
    assert ((expected > 1e-4) & (expected < 1)).any()
    np.testing.assert_allclose(found.weights, expected, atol=1e-9)


def test_only_the_outliers_lose_weight():
    X, y = with_outliers()
    kernel = problems.Gaussian(gamma=0.05)
    found = reweight(problems.EpsilonLSSVR(X, y, kernel=kernel, C=1, epsilon=0.3))
    assert np.flatnonzero(found.weights < 1).tolist() == [7, 25, 48]


@pytest.mark.parametrize("kernel", KERNELS)
def test_each_round_can_be_checked_and_cross_checked(kernel):
    X, y = wavy(30)
    y[3] += 5
    problem = problems.EpsilonLSSVR(X, y, kernel=KERNELS[kernel], sample_weight=np.arange(30) % 5)
    found = reweight(problem)
    assert found.weights[3] == 1e-4
    assert [fit.problem.name for fit in found.rounds] == ["epsilon-lssvr", "epsilon-wlssvr"]
    for fit in found.rounds:
        assert tubefit.check(*fit, tol=1e-9).verdict == "optimal"
        assert tubefit.cross_check(fit.problem).passed


def test_residuals_without_spread_keep_their_weights_and_say_so():
    y = np.array([1.0] * 9 + [4.0])
    with pytest.warns(UserWarning, match="every robust weight stays 1"):
        found = reweight(problems.EpsilonLSSVR(np.zeros((10, 1)), y, epsilon=0))
    assert (found.weights == 1).all()


def test_another_model_is_refused():
    with pytest.raises(TypeError, match="must be an EpsilonLSSVR, got NuSVR"):
        reweight(problems.NuSVR(*wavy()))
