import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest
from samples import wavy
from scipy import sparse
from sklearn.compose import TransformedTargetRegressor
from sklearn.linear_model import Ridge
from sklearn.metrics import make_scorer, mean_pinball_loss
from sklearn.metrics.pairwise import laplacian_kernel, rbf_kernel
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from tubefit import ConvergenceWarning, problems, solvers
from tubefit.estimators import MODELS, SVR, NuELR, NuSVR, PathSearchCV, Scaled

GRID = {"C": [0.1, 3, 30], "nu": [0.2, 0.7], "gamma": [0.5, 2]}
X, y = wavy(45)


def assert_agrees(estimator, grid, X=X, y=y, fit=None, **options):
    options.setdefault("cv", 3)
    ours = PathSearchCV(estimator, grid, **options).fit(X, y, **(fit or {}))
    theirs = GridSearchCV(estimator, grid, **options).fit(X, y, **(fit or {}))
    assert ours.cv_results_["params"] == theirs.cv_results_["params"]
    for key, column in theirs.cv_results_.items():
        if key.endswith("test_score") and not key.startswith("rank"):
            np.testing.assert_allclose(ours.cv_results_[key], column, rtol=1e-7, atol=1e-9)
        elif key.startswith("param_"):
            assert ours.cv_results_[key].tolist() == column.tolist()
    assert (ours.best_index_, ours.best_params_) == (theirs.best_index_, theirs.best_params_)
    np.testing.assert_array_equal(ours.predict(X), theirs.predict(X))
    assert ours.score(X, y) == theirs.score(X, y)
    return ours, theirs


@pytest.mark.parametrize("model", MODELS)
def test_it_picks_what_grid_search_picks(model):
    estimator = MODELS[model]()
    axes = GRID | {"epsilon": [0.01, 0.3], "n_hidden": [5, 12]}
    axes.pop("gamma" if "n_hidden" in estimator.get_params() else "n_hidden")
    ours, theirs = assert_agrees(estimator, {k: axes[k] for k in axes if hasattr(estimator, k)})
    ranks = [search.cv_results_["rank_test_score"] for search in (ours, theirs)]
    np.testing.assert_array_equal(*ranks)


@pytest.mark.parametrize("seed", range(4))
def test_ties_fall_as_they_do_in_grid_search(seed):
    # With no noise the tube closes and no row reaches its bound: these are all one model.
    inputs = wavy(24, seed=seed)[0]
    grid = {"C": [10, 30, 100], "nu": [0.5, 0.8, 1.0]}
    ours, theirs = assert_agrees(NuSVR(gamma=10), grid, inputs, inputs.sum(axis=1))
    assert np.ptp(theirs.cv_results_["mean_test_score"]) < 1e-9
    assert ours.best_score_ == theirs.best_score_


def test_an_exact_tie_goes_to_the_first():
    ours, _ = assert_agrees(SVR(), {"C": [3, 1, 2], "epsilon": [50]})
    assert ours.cv_results_["rank_test_score"].tolist() == [1, 1, 1]


def test_scaling_is_learnt_inside_each_fold():
    raw = pd.DataFrame(X * [1, 1e3, 1e-3], columns=list("abc"), index=np.arange(45)[::-1])
    raw.iloc[0, 0] = 5  # Scaling by all the rows would squeeze this column in every fold.
    pipeline = Pipeline([("scale", MinMaxScaler()), ("model", NuSVR())])
    estimator = TransformedTargetRegressor(pipeline, transformer=StandardScaler())
    grid = {f"regressor__model__{name}": values for name, values in GRID.items()}
    ours, _ = assert_agrees(estimator, grid, raw, pd.Series(1e4 * y, index=raw.index))
    assert list(ours.feature_names_in_) == list("abc")


@pytest.mark.parametrize("model", ["epsilon-svr", "epsilon-wlssvr", "elr"])
def test_scaled_keeps_epsilon_in_the_targets_units_in_every_fold(model):
    grid = {"estimator__C": [0.3, 3], "estimator__epsilon": [50, 400]}
    weights = {"sample_weight": np.arange(45) % 4}
    assert_agrees(Scaled(MODELS[model]()), grid, X * [1, 1e3, 1e-3], 1e3 * y + 1e5, fit=weights)


def test_the_heat_map_shows_every_score_and_stars_the_best():
    search = PathSearchCV(Scaled(NuSVR()), {f"estimator__{k}": GRID[k] for k in GRID}).fit(X, y)
    *panels, _ = search.heat_map().axes
    assert [axes.get_title() for axes in panels] == ["gamma = 0.5", "gamma = 2"]
    assert (panels[0].get_xlabel(), panels[0].get_ylabel()) == ("C", "nu")
    shown = np.array([axes.images[0].get_array() for axes in panels])
    scores = search.cv_results_["mean_test_score"].reshape(3, 2, 2)
    np.testing.assert_array_equal(shown, scores.transpose(1, 2, 0))
    C, gamma, nu = np.unravel_index(search.best_index_, scores.shape)
    assert panels[gamma].lines[0].get_xydata().tolist() == [[C, nu]]


def test_a_list_of_grids_may_swap_the_estimator():
    grid = [
        {"model": [NuELR(n_hidden=20)], "model__total_C": [10, 1000]},
        {"model": [SVR()], "model__epsilon": [0.1, 0.2], "scale": [MinMaxScaler(), "passthrough"]},
        {"model": [Ridge()], "model__alpha": [0.1, 1]},
    ]
    assert_agrees(Pipeline([("scale", StandardScaler()), ("model", SVR())]), grid)


@pytest.mark.parametrize(
    "scoring",
    [
        "r2",
        "neg_mean_squared_error",
        "neg_root_mean_squared_error",
        "neg_mean_absolute_error",
        "explained_variance",
        make_scorer(mean_pinball_loss, greater_is_better=False, alpha=0.9),
    ],
)
def test_scorers_with_sample_weights(scoring):
    assert_agrees(NuSVR(), GRID, fit={"sample_weight": np.arange(45) % 4}, scoring=scoring)


def test_a_scorer_may_inspect_the_estimator():
    assert_agrees(NuSVR(), GRID, scoring=lambda model, X, y: model.score(X, y) - model.flatness_)


def test_weights_reach_a_wrapped_estimator():
    weights, grid = np.arange(45) % 4, {"C": [1, 10]}
    wrapped = Pipeline([("outer", TransformedTargetRegressor(Pipeline([("inner", SVR())])))])
    nested = PathSearchCV(wrapped, {"outer__regressor__inner__C": grid["C"]}).fit(X, y, weights)
    bare = PathSearchCV(SVR(), grid).fit(X, y, weights)
    assert nested.best_score_ == bare.best_score_
    np.testing.assert_array_equal(nested.predict(X), bare.predict(X))


def test_groups_and_other_kernels():
    grid = {"C": [0.1, 3], "nu": [0.2, 0.7]}
    folds = {"cv": GroupKFold(3), "fit": {"groups": np.arange(45) % 7}}
    assert_agrees(NuSVR(kernel="precomputed"), grid, rbf_kernel(X), **folds)
    assert_agrees(NuSVR(), grid | {"kernel": ["linear", "poly", laplacian_kernel]}, **folds)


def test_one_path_for_each_fold_and_gamma_and_no_prediction_per_candidate(monkeypatch):
    paths, solve_path, steps = [], solvers.solve_path, []

    def spy(problem, settings, **options):
        paths.append((problem.kernel.gamma, len(settings)))
        return solve_path(problem, settings, **options)

    monkeypatch.setattr(solvers, "solve_path", spy)
    monkeypatch.delattr(problems.Predictor, "predict")
    search = PathSearchCV(NuSVR(), GRID, cv=3, refit=False)
    search.fit(X, y, progress=steps.append)
    assert paths == [(0.5, 6)] * 3 + [(2, 6)] * 3
    assert steps == [6] * 6
    assert search.cv_results_["max_gap"].max() <= 1e-9
    assert not hasattr(search, "predict")


def test_a_long_path_is_split(monkeypatch):
    monkeypatch.setattr("tubefit.estimators.search._LONGEST_PATH", 4)
    assert_agrees(NuSVR(), GRID)


def test_it_can_be_nested_and_pickled():
    grid = {"C": [0.1, 3]}
    ours, theirs = PathSearchCV(SVR(), grid, cv=2), GridSearchCV(SVR(), grid, cv=2)
    np.testing.assert_array_equal(cross_val_score(ours, X, y), cross_val_score(theirs, X, y))
    assert pickle.loads(pickle.dumps(ours.fit(X, y))).score(X, y) == ours.score(X, y)
    assert "best_estimator_" in ours._repr_html_()


def test_fits_that_fall_short_are_counted():
    with pytest.warns(ConvergenceWarning) as caught:
        search = PathSearchCV(NuSVR(max_iter=1), {"C": [10, 100]}, refit=False).fit(X, y)
    assert "10 of the search's 10 fits stopped short" in str(caught[-1].message)
    assert search.cv_results_["max_gap"].min() > 1e-9


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"param_grid": {"nu": [0.5, 2]}}, ValueError, "nu must be in .* got 2"),
        ({"param_grid": {"epsilon": [0.1]}}, ValueError, "Invalid parameter 'epsilon'"),
        ({"param_grid": []}, ValueError, "nothing to fit"),
        ({"scoring": ["r2", "explained_variance"]}, TypeError, "scoring must be one"),
        ({"refit": "r2"}, TypeError, "refit must be True or False"),
        ({"scheduler": ""}, ValueError, "scheduler must be an address"),
        ({"n_jobs": 0}, ValueError, "jobs must be positive"),
    ],
)
def test_bad_arguments_are_named(options, error, message):
    with pytest.raises(error, match=message):
        PathSearchCV(NuSVR(), GRID).set_params(**options).fit(X, y)


def test_hidden_layers_of_one_width_are_scored_apart():
    layers = [problems.RandomFeatures(8, seed=seed).hidden_layer(3) for seed in (1, 2)]
    kernels = [problems.RandomFeatures(weights=w, biases=b) for w, b in layers]
    assert_agrees(NuELR(), {"kernel": kernels, "C": [1, 10]})


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix])
def test_wide_inputs_whose_folds_share_one_matrix(container):
    wide = container(sparse.random_array((45, 300), density=0.3, rng=0).toarray())
    grid = {"C": [0.1, 3], "gamma": ["scale", "auto", 0.02], "kernel": ["rbf", "poly"]}
    assert_agrees(NuSVR(), grid, wide, fit={"sample_weight": np.arange(45) % 4})


def test_a_kernel_function_is_evaluated_once_for_all_folds():
    calls = []

    def kernel(A, B, gamma):
        calls.append(gamma)
        return rbf_kernel(A, B, gamma=gamma)

    grid = {"C": [0.1, 3], "kernel": [partial(kernel, gamma=gamma) for gamma in (0.5, 2)]}
    found = PathSearchCV(NuSVR(), grid, refit=False).fit(X.tolist(), y.tolist())
    assert calls == [0.5, 2]
    expected = PathSearchCV(NuSVR(), {"C": [0.1, 3], "gamma": [0.5, 2]}).fit(X, y)
    assert found.best_score_ == pytest.approx(expected.best_score_)


@pytest.mark.parametrize("scoring", [None, lambda model, X, y: model.score(X, y)])
def test_a_precomputed_kernel_is_checked_once_and_whole(monkeypatch, scoring):
    checked, gram_of = [], problems.models.gram_of

    def spy(kernel, K):
        checked.append(len(K))
        return gram_of(kernel, K)

    monkeypatch.setattr(problems.models, "gram_of", spy)
    search = PathSearchCV(SVR(kernel="precomputed"), {"C": [0.1, 3]}, scoring=scoring, refit=False)
    search.fit(K := rbf_kernel(X), y)
    assert checked == [45]
    K[0, -1] = K[-1, 0] = 2
    with pytest.raises(ValueError, match="indefinite"):
        search.set_params(cv=[(np.arange(30), np.arange(30, 45))]).fit(K, y)
