import numpy as np
import pytest
from samples import KERNELS, wavy
from scipy.linalg import lapack

import tubefit
from tubefit import problems
from tubefit.solvers.pruning import prune, stages
from tubefit.solvers.reweighting import reweight


def lssvr(X, y, C=10.0, **arguments):
    return problems.EpsilonLSSVR(X, y, C=C, epsilon=0, **arguments)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("kernel", KERNELS)
def test_stages_equal_fitting_each_subset_from_nothing(kernel, weighted):
    X, y = wavy(60)
    y[[4, 9]] += 3
    kept, sizes = np.arange(60), []
    for stage in stages(lssvr(X, y, kernel=KERNELS[kernel]), weighted=weighted):
        subset = lssvr(X[kept], y[kept], kernel=KERNELS[kernel])
        coef = (reweight(subset).solution if weighted else tubefit.solve(subset)).coef
        np.testing.assert_array_equal(stage.kept, kept)
        np.testing.assert_allclose(stage.solution.coef[kept], coef, atol=1e-7)
        sizes.append(len(kept))
        kept = np.sort(kept[abs(coef).argsort()[3:]])
    assert sizes == list(range(60, 0, -3))


@pytest.mark.parametrize("C", [1e-6, 1, 1e6, 1e9])
@pytest.mark.parametrize("kernel", KERNELS)
def test_every_round_is_certified(kernel, C):
    X, y = wavy(50)
    y[4] += 3
    problem = lssvr(X, 1e3 + y, C, kernel=KERNELS[kernel])
    rounds = prune(problem, weighted=True, step=0.2, max_degradation=np.inf).rounds
    assert len(rounds) == 10
    for fit in rounds:
        assert fit.solution.gap <= 1e-9
        assert tubefit.check(*fit, tol=1e-9).verdict == "optimal"


def test_every_round_can_be_cross_checked():
    rounds = prune(lssvr(*wavy(30)), weighted=True, step=0.4, max_degradation=np.inf).rounds
    assert [tubefit.cross_check(fit.problem).passed for fit in rounds] == [True] * 6


@pytest.mark.parametrize("weighted", [False, True])
def test_the_matrix_is_factorised_once_and_updates_need_no_refinement(monkeypatch, weighted):
    calls, factorise = [], lapack.dpotrf
    monkeypatch.setattr(lapack, "dpotrf", lambda *a, **k: calls.append(1) or factorise(*a, **k))
    problem = lssvr(*wavy(100), sample_weight=1 + np.arange(100) % 3)
    later = stages(problem, weighted=weighted)
    next(later)  # The first stage only ranks the rows.
    calls.clear()
    fits = [fit.solution for stage in later for fit in stage.rounds]
    assert len(fits) == (38 if weighted else 19)
    assert len(calls) == 1
    assert {(fit.method, fit.iterations) for fit in fits} == {("cholesky", 1)}


@pytest.mark.parametrize("weighted", [False, True])
def test_an_integer_weight_equals_repeating_the_row_at_every_stage(weighted):
    X, y = wavy(40)
    y[[5, 6]] += 3
    counts = np.arange(40) % 4
    once = stages(lssvr(X, y, sample_weight=counts), weighted=weighted, min_samples=10)
    repeated = lssvr(X.repeat(counts, axis=0), y.repeat(counts))
    for a, b in zip(once, stages(repeated, weighted=weighted, min_samples=10), strict=True):
        assert a.solution.problem.sample_weight.sum() == len(b.kept)
        np.testing.assert_allclose(a.solution.predict(X), b.solution.predict(X), atol=1e-9)


def test_weights_that_sum_to_one_prune_like_no_weights():
    X, y = wavy(50)
    shares = stages(lssvr(X, y, C=500, sample_weight=np.full(50, 1 / 50)))
    for a, b in zip(shares, stages(lssvr(X, y)), strict=True):
        np.testing.assert_array_equal(a.kept, b.kept)


def test_outliers_go_last_unweighted_and_early_weighted():
    X, y = wavy(60)
    y[[4, 9]] += 5
    assert {4, 9} <= set(list(stages(lssvr(X, y)))[-2].kept)
    assert not {4, 9} & set(list(stages(lssvr(X, y), weighted=True))[3].kept)


@pytest.mark.parametrize("validation", [None, wavy(30, seed=1)])
def test_the_result_is_the_last_stage_within_the_allowed_rmse(validation):
    data = wavy(80)
    found = prune(lssvr(*data), max_degradation=0.1, validation=validation)
    X, y = validation or data
    rmse = [np.sqrt(np.mean((y - stage.solution.predict(X)) ** 2)) for stage in found.stages]
    np.testing.assert_allclose(found.rmse, rmse)
    assert max(rmse[:-1]) <= 1.1 * rmse[0] < rmse[-1]
    assert found.solution is found.stages[-2].solution


def test_ties_are_discarded_by_index():
    first, second, *_ = stages(lssvr(wavy(20)[0], np.full(20, 5.0)), step=0.25)
    assert not first.solution.coef.any()
    assert second.kept.tolist() == list(range(5, 20))


def test_many_rows_of_few_features_need_no_square_matrix():
    problem = lssvr(*wavy(100_000), kernel=problems.Linear())
    assert [len(stage.kept) for stage in stages(problem, step=0.5)] == [100_000, 50_000]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"step": 0}, "step must be in"),
        ({"max_degradation": -1}, "max_degradation must be in"),
        ({"min_samples": 0}, "min_samples must be at least 1"),
        ({"validation": (np.zeros((3, 3)), np.zeros(2))}, "validation y has 2 entries"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        prune(lssvr(*wavy()), **arguments)


def test_a_tube_is_refused():
    with pytest.raises(ValueError, match=r"epsilon must be 0, got 0\.1"):
        prune(problems.EpsilonLSSVR(*wavy()))
