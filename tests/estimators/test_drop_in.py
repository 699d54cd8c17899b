"""SVR and NuSVR beside scikit-learn's."""

import numpy as np
import pytest
from samples import wavy
from scipy import sparse
from sklearn import svm
from sklearn.metrics.pairwise import laplacian_kernel, rbf_kernel
from sklearn.model_selection import cross_val_score

from tubefit import estimators

pytestmark = pytest.mark.parametrize("name", ["SVR", "NuSVR"])

ATTRIBUTES = [
    "support_",
    "support_vectors_",
    "dual_coef_",
    "intercept_",
    "coef_",
    "shape_fit_",
    "fit_status_",
    "n_features_in_",
]


def assert_same_model(name, X, y, sample_weight=None, **parameters):
    ours = getattr(estimators, name)(**parameters).fit(X, y, sample_weight)
    theirs = getattr(svm, name)(tol=1e-9, **parameters).fit(X, y, sample_weight)
    # LIBSVM keeps its kernel in single precision.
    np.testing.assert_allclose(ours.predict(X), theirs.predict(X), atol=1e-5)
    assert type(ours.n_iter_) is type(theirs.n_iter_)
    assert hasattr(ours, "coef_") == hasattr(theirs, "coef_")
    assert ours.n_support_.tolist() == [len(theirs.support_)]
    for attribute in ATTRIBUTES:
        if not hasattr(theirs, attribute):
            continue
        a, b = getattr(ours, attribute), getattr(theirs, attribute)
        assert sparse.issparse(a) == sparse.issparse(b), attribute
        a, b = (v.toarray() if sparse.issparse(v) else np.asarray(v) for v in (a, b))
        np.testing.assert_allclose(a, b, atol=1e-3, strict=True, err_msg=attribute)


def test_parameters_and_defaults_differ_only_in_accuracy(name):
    ours, theirs = getattr(estimators, name)(), getattr(svm, name)()
    assert ours.get_params() == theirs.get_params() | {"tol": 1e-9}


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix, sparse.csr_array])
@pytest.mark.parametrize(
    "parameters",
    [
        {},
        {"gamma": "auto", "C": 5},
        {"gamma": 3, "shrinking": False, "cache_size": 10, "max_iter": -1},
        {"kernel": "linear"},
        {"kernel": "poly"},
        {"kernel": "poly", "degree": 2, "coef0": 1.5, "gamma": "auto"},
    ],
    ids=str,
)
def test_same_model_and_attributes(name, parameters, container):
    X, y = wavy()
    assert_same_model(name, container(X - 0.5), y, **parameters)


def test_sample_weights(name):
    assert_same_model(name, *wavy(), np.linspace(0.1, 3, 40), gamma=2)


def test_precomputed_kernel(name):
    X, y = wavy()
    K = rbf_kernel(X, gamma=2)
    assert_same_model(name, K, y, kernel="precomputed")
    make = getattr(estimators, name)
    np.testing.assert_allclose(
        cross_val_score(make(kernel="precomputed"), K, y), cross_val_score(make(gamma=2), X, y)
    )


def test_callable_kernel(name):
    assert_same_model(name, *wavy(), kernel=laplacian_kernel)


def test_callable_kernel_on_strings(name):
    def shared_letters(A, B):
        return np.array([[len(set(a) & set(b)) for b in B] for a in A])

    words = ["tube", "fit", "kernel", "dual", "primal", "gap", "slack"]
    assert_same_model(name, words, [len(word) for word in words], kernel=shared_letters)


@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
def test_wide_sparse_input(name, kernel):
    X = sparse.random_array((40, 3000), density=0.02, format="csr", rng=0)
    assert_same_model(name, X, wavy()[1], kernel=kernel)


def test_sparse_input_too_wide_for_a_dense_copy(name):
    X = sparse.random_array((300, 10**7), density=1e-6, format="csr", rng=0)  # 24 GB if dense.
    y = wavy(300)[1]
    assert getattr(estimators, name)(kernel="linear").fit(X, y).score(X, y) > 0.5


def test_coef_is_read_only(name):
    fitted = getattr(estimators, name)(kernel="linear").fit(*wavy())
    with pytest.raises(ValueError, match="read-only"):
        fitted.coef_[0, 0] = 1


def test_verbose_prints_the_gap(name, capsys):
    getattr(estimators, name)(verbose=True).fit(*wavy())
    assert "relative gap" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"kernel": "sigmoid"}, "tanh.* is indefinite"),
        ({"kernel": "poly", "coef0": -1}, "coef0 = -1 makes the kernel indefinite"),
        ({"kernel": "cubic"}, "kernel must be .* got 'cubic'"),
        ({"gamma": "wide"}, "gamma must be .* got 'wide'"),
        ({"gamma": 0}, "gamma must be .* got 0"),
        ({"C": np.inf}, "C must be .* got inf"),
        ({"max_iter": -2}, "max_iter must be .* got -2"),
    ],
)
def test_refusals_name_the_argument(name, parameters, message):
    with pytest.raises(ValueError, match=message):
        getattr(estimators, name)(**parameters).fit(*wavy())
