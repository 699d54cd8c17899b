"""What scikit-learn's users expect of every estimator."""

import math
import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from samples import KERNELS, toy, wavy
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.utils.estimator_checks import check_estimator

import tubefit
from tubefit import estimators, problems, solvers
from tubefit.estimators import MODELS, NuELR, NuSVR, PathSearchCV, Scaled
from tubefit.estimators.parallel import run_tasks

WRAPPERS = [Scaled(estimators.SVR()), PathSearchCV(NuSVR(), {"C": [1, 10]}, cv=2)]


@pytest.mark.filterwarnings("ignore::UserWarning:tubefit")
@pytest.mark.parametrize(
    "estimator", [*(make() for make in MODELS.values()), *WRAPPERS], ids=lambda e: type(e).__name__
)
def test_every_check_of_scikit_learn_runs_and_passes(estimator, monkeypatch):
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")  # Without it, one check skips itself.
    results = check_estimator(estimator)
    assert {result["status"] for result in results} == {"passed"}
    assert "check_sample_weight_equivalence_on_sparse_data" in {r["check_name"] for r in results}


@pytest.mark.parametrize("model", MODELS)
def test_pipeline_and_grid_search_on_a_dataframe(model):
    X, y = wavy(60)
    frame = pd.DataFrame(1e3 * X, columns=list("abc"))
    pipeline = make_pipeline(MinMaxScaler().set_output(transform="pandas"), MODELS[model]())
    name = f"{pipeline.steps[-1][0]}__{'n_hidden' if model == 'elm' else 'C'}"
    search = GridSearchCV(pipeline, {name: [1, 10]}, cv=2, error_score="raise").fit(frame, y)
    assert search.score(frame, y) > 0.6
    assert list(search.best_estimator_[-1].feature_names_in_) == list("abc")
    with pytest.raises(ValueError, match="feature names"):
        search.best_estimator_[-1].predict(frame[list("bac")])


@pytest.mark.parametrize("model", MODELS)
def test_sparse_input_gives_the_dense_fit(model):
    X, y = wavy()
    X[X < 0.4] = 0
    fitted = MODELS[model]().fit(sparse.coo_array(X), y)
    expected = MODELS[model]().fit(X, y).predict(X)
    np.testing.assert_allclose(fitted.predict(sparse.csc_matrix(X)), expected, atol=1e-7)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("model", sorted(MODELS.keys() - {"elm"}))
def test_sparse_input_is_never_made_dense(model, kernel):
    X = sparse.random_array((60, 10**5), density=1e-4, format="csr", rng=0)
    grid, y = {"estimator__C": [1, 10]}, wavy(60)[1]
    search = PathSearchCV(Scaled(MODELS[model](kernel=kernel)), grid, cv=2)
    search.fit(X[:, :2000], y)  # Compiling takes memory too.
    tracemalloc.start()
    predictions = search.fit(X, y).predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * math.prod(X.shape) / 3
    assert np.corrcoef(predictions, y)[0, 1] > 0.7


def test_scaled_keeps_the_zeros_of_sparse_input():
    X, y = wavy()
    X = X * (X > 0.4) * [1, 50, -3] + [7, 0, 0]  # No zeros; zeros; zeros among negative numbers.
    fitted = Scaled(NuSVR(gamma=2)).fit(sparse.csr_array(X), y)
    vectors = fitted.estimator_.support_vectors_.toarray()
    np.testing.assert_array_equal(vectors[:, 1:] == 0, X[fitted.estimator_.support_, 1:] == 0)
    dense = Scaled(NuSVR(gamma=2)).fit(X, y)  # A shift changes no distance.
    for model in (fitted, dense):
        for rows in (X, sparse.csr_matrix(X)):
            np.testing.assert_allclose(model.predict(rows), dense.predict(X), atol=1e-7)


@pytest.mark.parametrize("container", [np.asarray, pd.DataFrame, sparse.csr_array])
def test_single_precision_input_is_fitted_as_the_doubles_it_equals(container):
    X, y = (part.astype(np.float32) for part in wavy())
    fitted, expected = NuSVR().fit(container(X), y), NuSVR().fit(container(np.float64(X)), y)
    assert fitted.support_vectors_.dtype == np.float64
    np.testing.assert_array_equal(fitted.predict(container(X)), expected.predict(container(X)))


@pytest.mark.parametrize("model", sorted(MODELS.keys() - {"elm"}))
def test_verbose_reports_progress_about_once_a_second(model, monkeypatch, capsys):
    def slow(problem, *, progress, **options):
        for tenth in range(25):
            progress(1000 * tenth, tenth / 10, 7)
        return solve(problem, **options)

    solve = solvers.solve
    monkeypatch.setattr(solvers, "solve", slow)
    MODELS[model](verbose=True).fit(*wavy())
    lines = capsys.readouterr().out.splitlines()
    assert lines[:2] == [f"{s} s: step {s}0,000, 7 rows not yet optimal" for s in (1, 2)]
    assert "relative gap" in lines[-1]


@pytest.mark.parametrize("model", MODELS)
def test_pickles_are_small_and_predict_the_same_bits(model):
    X, y = wavy(400)
    fitted = MODELS[model]().fit(X, y)
    stored = pickle.dumps(fitted)
    assert len(stored) < 70_000  # K takes 1.3 MB, and H 3.2 MB.
    assert isinstance(fitted.predictor_, problems.Predictor)
    np.testing.assert_array_equal(pickle.loads(stored).predict(X), fitted.predict(X))


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("model", ["elr", "nu-elr", "epsilon-svr", "nu-svr", "epsilon-lssvr"])
def test_attributes_are_those_of_the_solution(model, kernel):
    X, y = wavy()
    fitted = MODELS[model](kernel=KERNELS[kernel], C=3).fit(X, y)
    solution = tubefit.solve(problems.MODELS[model](X, y, kernel=KERNELS[kernel], C=3))
    for name in ("gap", "epsilon", "flatness", "objective"):
        assert getattr(fitted, f"{name}_") == getattr(solution, name)
    np.testing.assert_array_equal(fitted.support_, solution.support)
    np.testing.assert_array_equal(fitted.predict(X), solution.predict(X))
    assert tubefit.check(fitted.problem(X, y), solution.coef).verdict == "optimal"


def test_weighted_models_resist_outliers_and_sparse_ones_keep_fewer_rows():
    X, clean = wavy(200)
    y = clean + 8.0 * (np.arange(200) % 20 == 0)
    family = [name for name in MODELS if "lssvr" in name]
    fits = {name: MODELS[name](C=10, gamma=1).fit(X, y) for name in family}
    for plain, robust in [("lssvr", "wlssvr"), ("epsilon-lssvr", "epsilon-wlssvr")]:
        assert fits[robust].score(X, clean) > 0.8 > fits[plain].score(X, clean)
        assert (fits[robust].weights_[::20] == 1e-4).all()
    assert fits["wplssvr"].score(X, clean) > fits["plssvr"].score(X, clean)
    assert [name for name in family if len(fits[name].support_) == 200] == ["lssvr", "wlssvr"]


def test_pruning_can_be_judged_on_validation_data():
    X_val, y_val = wavy(30, seed=1)
    fitted = estimators.PLSSVR().fit(*wavy(100), X_val=X_val, y_val=y_val)
    rmse = np.sqrt(np.mean((fitted.predict(X_val) - y_val) ** 2))
    assert fitted.pruning_rmse_[-2] == pytest.approx(rmse)
    assert fitted.pruning_support_[-2] == len(fitted.support_)
    with pytest.raises(ValueError, match="both X_val and y_val"):
        fitted.fit(*wavy(), X_val=X_val)


def test_scaled_is_blind_to_units_and_takes_epsilon_in_the_targets():
    X, y = wavy()
    plain = Scaled(estimators.SVR(epsilon=0.2)).fit(X, y)
    raw = X * [1e-6, 1, 1e6] + [0, 50, 0]
    fitted = Scaled(estimators.SVR(epsilon=200)).fit(raw, 1e3 * y + 7)
    np.testing.assert_allclose(fitted.predict(raw), 1e3 * plain.predict(X) + 7)
    outside = abs(y - plain.predict(X)) > 0.2 - 1e-9
    np.testing.assert_array_equal(plain.estimator_.support_, np.flatnonzero(outside))


def test_total_c_is_n_times_c():
    X, y = wavy(40)
    assert NuELR(total_C=80).fit(X, y).objective_ == NuELR(C=2).fit(X, y).objective_
    with pytest.raises(ValueError, match="C or total_C, not both"):
        NuELR(C=2, total_C=80).fit(X, y)


def test_random_state_seeds_the_hidden_layer():
    X, y = wavy()
    states = [3, 3, 4, np.random.RandomState(0), np.random.RandomState(0)]
    flatness = [estimators.ELM(random_state=state).fit(X, y).flatness_ for state in states]
    assert flatness[0] == flatness[1] != flatness[2] != flatness[3] == flatness[4]


@pytest.mark.parametrize("model", MODELS)
def test_later_changes_to_the_training_data_do_not_reach_the_model(model):
    X, y = wavy()
    fitted = MODELS[model]().fit(X, y)
    expected = fitted.predict(X)
    X[:], y[:] = 0, 0
    np.testing.assert_array_equal(fitted.predict(wavy()[0]), expected)


def test_a_failed_fit_leaves_no_model():
    X, y = wavy()
    fitted = NuSVR().fit(X, y)
    with pytest.raises(ValueError, match="nu must be in"):
        fitted.set_params(nu=2).fit(X, y)
    with pytest.raises(NotFittedError):
        fitted.predict(X)


def test_concurrent_fits_give_the_same_bits():
    X, y = wavy(150)

    def predictions(model):
        return MODELS[model]().fit(X, y).predict(X)

    names = list(MODELS) * 2
    expected = [predictions(name) for name in names]
    with ThreadPoolExecutor(4) as threads:
        np.testing.assert_array_equal(list(threads.map(predictions, names)), expected)
    in_processes = dict(run_tasks(predictions, names, jobs=2))
    np.testing.assert_array_equal([in_processes[i] for i in range(len(names))], expected)


@pytest.mark.parametrize("model", ["epsilon-svr", "elr", "epsilon-lssvr", "epsilon-wlssvr"])
def test_the_default_epsilon_follows_the_targets_units_in_scaled(model):
    X = toy()[0]
    y = 1.05 + 0.03 * X[:, 0] - 0.01 * X[:, 1]
    copied = pickle.loads(pickle.dumps(clone(Scaled(MODELS[model]()))))
    # A squared loss at C = 1 shrinks a fit to 20 rows, whatever the tube.
    assert copied.fit(X, y).score(X, y) > (0.89 if "lssvr" in model else 0.97)
    assert copied.estimator_.epsilon_ == pytest.approx(0.1)
    # The same number, once it is given, is in the target's units: this tube holds every row.
    assert Scaled(MODELS[model](epsilon=0.1)).fit(X, y).estimator_.support_.size == 0
    assert MODELS[model]().fit(X, y).epsilon_ == 0.1


def test_ridge_is_kernel_ridge_regression():
    X, y = wavy()
    ours = estimators.Ridge(C=4, kernel="rbf", gamma=2).fit(X, y)
    theirs = KernelRidge(alpha=1 / 4, kernel="rbf", gamma=2).fit(X, y)
    np.testing.assert_allclose(ours.predict(X), theirs.predict(X), atol=1e-8)
