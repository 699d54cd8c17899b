"""Answers that are not one coefficient for each row."""

import numpy as np
import pytest
from samples import KERNELS, make, wavy
from scipy import sparse

from tubefit import check, problems, solve

every_model = pytest.mark.parametrize("model", problems.MODELS)


@every_model
@pytest.mark.parametrize("kernel", ["linear", "elm"])
def test_weights_are_judged_by_their_own_objective(model, kernel):
    p = make(model, *wavy(), kernel=KERNELS[kernel], sample_weight=np.arange(40) % 3)
    s = solve(p)
    assert check(p, w=s.predictor.weights, intercept=s.intercept).verdict == "optimal"
    assert check(p, {"w": s.predictor.weights[None]}).verdict == "optimal"
    assert check(p, w=s.predictor.weights, intercept=s.intercept + 0.2).verdict == "not optimal"
    report = check(p, w=0.9 * s.predictor.weights, diagnose=False)
    assert report.verdict == "not optimal"
    assert report.upper == pytest.approx(check(p, 0.9 * s.coef, diagnose=False).upper)
    assert report.lower == pytest.approx(s.objective)


def test_weights_that_no_training_row_shows_still_count():
    X, y = wavy()
    p = problems.Ridge(np.column_stack([X, 0 * y]), y, kernel=problems.Linear())
    s = solve(p)
    report = check(p, w=s.predictor.weights + np.array([0, 0, 0, 1]))
    assert (report.verdict, report.upper) == ("not optimal", pytest.approx(s.objective + 0.5))


@every_model
@pytest.mark.parametrize("kernel", KERNELS)
def test_predictions_get_the_gap_of_the_model_behind_them(model, kernel):
    p = make(model, *wavy(), kernel=KERNELS[kernel], sample_weight=np.arange(40) % 3)
    s = solve(p)
    assert check(p, fitted=s.predict(p.X)).verdict == "optimal"
    assert check(p, fitted=s.predict(p.X).astype(np.float32)).verdict == "optimal"
    shrunk = 0.99 * p.gram.matrix() @ s.coef + s.intercept
    report = check(p, fitted=shrunk, diagnose=False)
    behind = check(p, 0.99 * s.coef, s.intercept, diagnose=False)
    assert report.verdict == "not optimal"
    assert report.upper - s.objective == pytest.approx(behind.upper - s.objective, rel=0.02)


def test_predictions_may_use_any_optimal_intercept():
    p = problems.NuSVR(np.eye(4), [0, 1, 3, 10], kernel=problems.Precomputed(), C=0.1)
    coef = solve(p).coef
    verdicts = [check(p, fitted=coef + b).passed for b in (1.5, 1.55, 2.7, 5.45, 5.5)]
    assert verdicts == [False, True, True, True, False]


def test_predictions_that_no_model_gives_fail_though_their_loss_is_optimal():
    p = make("epsilon-svr", *wavy(), kernel=problems.Linear(), epsilon=0.4)
    s = solve(p)
    fitted = s.predict(p.X)
    fitted[np.abs(s.residuals).argmin()] += 1e-3  # Still deep inside the tube.
    report = check(p, fitted=fitted)
    assert report.verdict == "not optimal"
    assert "nearest model" in report.notes[0]


@every_model
@pytest.mark.parametrize("size", [0, 1e-300, 1e20, 1e99])
def test_wild_weights_and_predictions_are_rejected_quietly(model, size, recwarn):
    p = make(model, *wavy(10), kernel=problems.Linear())
    assert check(p, w=np.full(3, size)).verdict == "not optimal"
    assert check(p, fitted=size * np.cos(np.arange(10))).verdict == "not optimal"
    assert not recwarn


def test_a_zero_optimum_in_every_form():
    p = problems.EpsilonSVR(wavy()[0], np.full(40, 5.0), kernel=problems.Linear())
    assert check(p, w=np.zeros(3), intercept=5.05)
    assert check(p, fitted=np.full(40, 5.05))
    assert check(p, [], 5.05, index=[])
    assert not check(p, fitted=np.full(40, 5.2))
    assert not check(p, fitted=5 + 0.05 * p.X[:, 0])


INNER = problems.ELR(np.eye(4), [0, 0.5, -0.7, 0], kernel=problems.Precomputed())


def test_an_index_counts_from_its_stated_or_only_possible_base():
    assert check(INNER, (0.4, -0.6), index=[1, 2], index_base=0)
    assert check(INNER, {"coef": [[-0.6], [0.4]], "index": [3.0, 2.0], "index_base": 1})
    assert not check(INNER, [0.4, -0.6], index=[1, 2], index_base=1)
    assert check(INNER, [0, 0.4, -0.6], index=[0, 1, 2])
    assert check(INNER, [0.4, -0.6, 0], index=[2, 3, 4])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"coef": [0.4, -0.6], "index": [1, 2]}, "give index_base"),
        ({"coef": [1, 1], "index": [0, 4]}, "0 to 3 or 1 to 4"),
        ({"coef": [1], "index": [0], "index_base": 1}, "rows are 1 to 4"),
        ({"coef": [1], "index": [0], "index_base": 2}, "0 or 1"),
        ({"coef": [1, 1], "index": [0, 0]}, "more than once"),
        ({"coef": [1, 1], "index": [0, 1.5]}, "whole row numbers"),
        ({"coef": [1, 1], "index": [False, True]}, "whole row numbers"),
        ({"coef": [1, 1], "index": [0]}, "index has 1 entries"),
        ({"coef": [0] * 4, "index_base": 1}, "no index"),
        ({"w": [0] * 4}, "linear or ELM kernel"),
        ({"fitted": [0] * 3}, "each training row"),
        ({"coef": [0] * 4, "fitted": [0] * 4}, "got coef and fitted"),
    ],
)
def test_a_form_that_is_wrong_or_ambiguous_is_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        check(INNER, **arguments)


def test_an_intercept_among_the_weights_is_pointed_out():
    with pytest.raises(ValueError, match="give it apart"):
        check(make("epsilon-svr", *wavy(), kernel=problems.Linear()), w=np.ones(4))


@pytest.mark.parametrize("kernel", ["linear", "gaussian", "polynomial"])
def test_sparse_rows_get_the_verdict_and_diagnosis_of_dense_ones(kernel):
    X, y = wavy()
    dense = make("epsilon-svr", X * (X > 0.4), y, kernel=KERNELS[kernel])
    p = dense.replace(X=sparse.csr_array(dense.X))
    s = solve(dense)
    assert check(p, s)
    assert check(p, fitted=s.predict(dense.X))
    for wrong in (solve(dense.replace(C=0.3)).coef, np.roll(s.coef, 1)):
        assert check(p, wrong).diagnosis.mistake == check(dense, wrong).diagnosis.mistake
