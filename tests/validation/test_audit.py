import numpy as np
import pandas as pd
import pytest
from samples import wavy
from scipy import sparse
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Lasso, Ridge, RidgeCV
from sklearn.metrics.pairwise import laplacian_kernel, rbf_kernel
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, TargetEncoder
from sklearn.svm import SVR, LinearSVR, NuSVR

from tubefit import audit

X, y = wavy()
TIGHT = {"tol": 1e-10, "max_iter": 10**6}
CONVERGED = [
    SVR(C=0.5, **TIGHT),
    SVR(kernel="linear", C=0.3, epsilon=0.2, **TIGHT),
    SVR(kernel="poly", degree=2, gamma="auto", coef0=0.5, **TIGHT),
    SVR(kernel=laplacian_kernel, **TIGHT),
    SVR(epsilon=10),
    NuSVR(nu=0.3, gamma=2.0, **TIGHT),
    Ridge(alpha=0.3),
    Ridge(alpha=2, fit_intercept=False),
    RidgeCV(alphas=[0.2, 5]),
    KernelRidge(alpha=0.3),
    KernelRidge(kernel="chi2", gamma=0.5),
    KernelRidge(kernel="rbf"),
    KernelRidge(kernel="polynomial", degree=2, gamma=0.5),
    KernelRidge(kernel="laplacian", alpha=2),
    LinearSVR(epsilon=0.1, intercept_scaling=3, random_state=0, **TIGHT),
    LinearSVR(fit_intercept=False, random_state=0, **TIGHT),
    LinearSVR(loss="squared_epsilon_insensitive", epsilon=0.1, C=2, **TIGHT),
]


@pytest.mark.parametrize("weights", [None, 1 + np.arange(40) % 3, np.arange(40) % 3])
@pytest.mark.parametrize("estimator", CONVERGED, ids=lambda e: type(e).__name__)
def test_converged_models_pass_and_fail_on_other_targets(estimator, weights):
    fitted = clone(estimator).fit(X, y, sample_weight=weights)
    assert audit(fitted, X, y, weights).verdict == "optimal"
    assert audit(fitted, X, 30 * y[::-1], weights).verdict == "not optimal"


@pytest.mark.parametrize("weights", [None, np.arange(40) % 3])
@pytest.mark.parametrize("estimator", [SVR(**TIGHT), KernelRidge()])
def test_precomputed_kernels(estimator, weights):
    K = rbf_kernel(X)
    fitted = clone(estimator).set_params(kernel="precomputed").fit(K, y, sample_weight=weights)
    assert audit(fitted, K, y, weights)


def test_pipelines_searches_frames_and_sparse_rows():
    frame = pd.DataFrame(100 * X, columns=list("abc"))
    pipeline = make_pipeline(StandardScaler(), "passthrough", make_pipeline(NuSVR(**TIGHT)))
    assert audit(pipeline.fit(frame, y), frame, pd.DataFrame(y))
    assert audit(GridSearchCV(SVR(**TIGHT), {"C": [0.1, 1]}, cv=2).fit(X, y), X, y)
    rows = sparse.csr_matrix(X * (X > 0.3))
    assert audit(SVR(**TIGHT).fit(rows, y), rows, y)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("estimator", [SVR(), NuSVR(C=10), LinearSVR(max_iter=20, random_state=0)])
def test_unconverged_models_stopped_early(estimator):
    report = audit(estimator.fit(X, y), X, y)
    assert (report.verdict, report.diagnosis.mistake) == ("not optimal", "stopped-early")


def test_linear_svr_is_judged_by_its_own_objective():
    fitted = LinearSVR(C=0.1, random_state=0, **TIGHT).fit(X, y + 50)
    report = audit(fitted, X, y + 50)
    penalty = (fitted.coef_ @ fitted.coef_ + fitted.intercept_[0] ** 2) / 2
    assert report.upper == pytest.approx(penalty + 0.1 * abs(y + 50 - fitted.predict(X)).sum())
    assert report.passed
    assert "penalises its intercept" in str(report)
    fitted.intercept_ += 0.1
    assert audit(fitted, X, y + 50).verdict == "not optimal"


@pytest.mark.parametrize(
    ("fitted", "rows", "message"),
    [
        (Lasso().fit(X, y), X, "got Lasso"),
        (Ridge(positive=True).fit(X, y), X, "positive=True"),
        (Ridge().fit(X, np.column_stack([y, y])), X, "one target"),
        (SVR(), X, "not fitted"),
        (SVR().fit(X, y), X[::-1], "not those of X"),
        (SVR().fit(X[:30], y[:30]), X, "the model had 30"),
        (SVR().fit(X, y), X[:, :2], "2 columns"),
        (SVR(kernel="sigmoid").fit(X, y), X, "indefinite"),
        (KernelRidge().fit(X, y), 2 * X, "not those of X"),
        (KernelRidge().fit(X, np.column_stack([y, y])), X, "one target"),
    ],
)
def test_what_cannot_be_audited_is_named(fitted, rows, message):
    with pytest.raises((ValueError, TypeError), match=message):
        audit(fitted, rows, y)


def test_a_transformed_target_is_judged_as_the_regressor_saw_it():
    model = TransformedTargetRegressor(SVR(tol=1e-9), transformer=StandardScaler())
    model.fit(X, 100 * y)
    assert audit(model, X, 100 * y).verdict == "optimal"
    assert audit(model, X, y).verdict == "not optimal"


LEVELS = pd.DataFrame({"kind": np.array(list("abcd"))[np.arange(40) % 4], "x": X[:, 0]})


def target_encoding(seed):
    if "deprecated" in TargetEncoder().get_params().values():
        encoder = TargetEncoder(cv=KFold(5, shuffle=True, random_state=seed))
    else:
        encoder = TargetEncoder(random_state=seed)
    return make_column_transformer((encoder, ["kind"]), remainder="passthrough")


@pytest.mark.parametrize("estimator", [SVR(**TIGHT), Ridge(), KernelRidge()])
def test_a_step_that_hands_on_other_values_in_fitting(estimator):
    seeded = make_pipeline(target_encoding(0), StandardScaler(), clone(estimator)).fit(LEVELS, y)
    assert audit(seeded, LEVELS, y).verdict == "optimal"
    unseeded = make_pipeline(target_encoding(None), clone(estimator)).fit(LEVELS, y)
    with pytest.raises(ValueError, match=r"no verdict.*random and not kept"):
        audit(unseeded, LEVELS, y)


def test_a_seeded_encoder_excuses_neither_an_early_stop_nor_other_data():
    loose = make_pipeline(target_encoding(0), SVR(tol=0.1)).fit(LEVELS, y)
    assert audit(loose, LEVELS, y).diagnosis.mistake == "stopped-early"
    with pytest.raises(ValueError, match="not those of X"):
        audit(loose, LEVELS[::-1], y)


@pytest.mark.parametrize(
    "estimator", [SVR(kernel="precomputed", **TIGHT), KernelRidge(kernel="precomputed")]
)
def test_a_kernel_in_single_precision_is_audited_and_the_matrix_is_named(estimator):
    S = X.astype(np.float32)
    report = audit(clone(estimator).fit(S @ S.T, y), S @ S.T, y, tol=1e-5)
    assert report.verdict == "optimal"
    assert "diagonal" in report.notes[0]


@pytest.mark.parametrize(
    "estimator", [LinearSVR(random_state=0, **TIGHT), SVR(kernel="linear", **TIGHT)]
)
def test_wide_sparse_rows_stay_sparse(estimator):
    rows = sparse.random_array((40, 10**5), density=1e-4, random_state=0, format="csr")
    report = audit(clone(estimator).fit(rows, y), rows, y)
    assert report.verdict == "optimal"
    assert sparse.issparse(report.problem.X)
