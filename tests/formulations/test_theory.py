"""What the mathematics promises of the optima, and their agreement with LIBSVM."""

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from samples import KERNELS, make, wavy
from sklearn import svm
from sklearn.kernel_ridge import KernelRidge
from sklearn.preprocessing import KernelCenterer

from tubefit import problems, reference, solve
from tubefit.formulations import declare

X, y = wavy(50)
NEW = wavy(20, seed=1)[0]
GAUSSIAN = problems.Gaussian(gamma=6.0)
FAMILIES = [("nu-elr", "elr"), ("nu-svr", "epsilon-svr")]


@pytest.fixture(params=[reference, solve])
def fit(request):
    """Solves so tightly that w, and not only the objective, has six digits."""

    def run(model, inputs=X, targets=y, kernel=GAUSSIAN, **arguments):
        return request.param(make(model, inputs, targets, kernel=kernel, **arguments), tol=1e-12)

    return run


def libsvm_coef(model, K, targets):
    model.set_params(kernel="precomputed", tol=1e-9).fit(K, targets)
    coef = np.zeros(len(targets))
    coef[model.support_] = model.dual_coef_[0]
    return coef


@pytest.mark.parametrize("model", ["nu-elr", "nu-svr"])
@pytest.mark.parametrize("nu", [0.01, 0.14, 0.33, 0.5, 0.9, 1.0])
def test_nu_bounds_the_errors_and_the_support(fit, model, nu):
    solution = fit(model, nu=nu)
    beyond, m = np.abs(solution.residuals) - solution.epsilon, round(nu * len(y), 9)
    assert (beyond > 1e-7).sum() <= m <= (beyond >= -1e-7).sum()
    assert len(solution.support) >= m or solution.epsilon < 1e-9


def test_nu_does_not_bound_the_support_once_the_tube_closes(fit):
    solution = fit("nu-elr", np.eye(2), [0.25, 0.0], problems.Linear(), nu=1.0)
    assert_allclose([*solution.coef, solution.epsilon], [0.25, 0, 0], atol=1e-9)


@pytest.mark.parametrize(("free", "fixed"), FAMILIES)
def test_a_nu_model_is_the_fixed_model_at_its_own_epsilon(fit, free, fixed):
    chosen = fit(free, nu=0.37)
    assert_allclose(fit(fixed, epsilon=chosen.epsilon).coef, chosen.coef, atol=1e-4)


@pytest.mark.parametrize(("free", "fixed"), FAMILIES)
def test_nu_of_one_is_no_tube(fit, free, fixed):
    assert_allclose(fit(free, nu=1.0).coef, fit(fixed, epsilon=0.0).coef, atol=1e-4)


@pytest.mark.parametrize(("C", "nu"), [(1.0, 0.3), (100.0, 0.9)])
def test_the_budget_may_be_an_equality_in_split_form(C, nu):
    problem = problems.NuELR(X, y, kernel=GAUSSIAN, C=C, nu=nu)
    dual = declare(problem)
    spent = cp.sum(dual.variables["alpha"] + dual.variables["alpha_star"]) == C * len(y) * nu
    value = cp.Problem(dual.problem.objective, [*dual.problem.constraints, spent]).solve("CLARABEL")
    assert -value == pytest.approx(reference(problem).objective, rel=1e-7)


def test_an_intercept_never_raises_the_optimum(fit):
    assert fit("nu-svr").objective < fit("nu-elr").objective


@pytest.mark.parametrize("model", problems.MODELS)
def test_a_whole_weight_repeats_its_row(fit, model):
    counts = np.arange(len(y)) % 3
    ones = {"weights": None} if model == "epsilon-wlssvr" else {}
    weighted = fit(model, sample_weight=counts, **ones)
    repeated = fit(model, X.repeat(counts, axis=0), y.repeat(counts), **ones)
    assert weighted.objective == pytest.approx(repeated.objective, rel=1e-10)
    assert_allclose(weighted.predict(NEW), repeated.predict(NEW), atol=1e-5)


@pytest.mark.parametrize("model", ["epsilon-lssvr", "epsilon-wlssvr"])
def test_least_squares_coefficients_are_soft_thresholded_residuals(fit, model):
    solution = fit(model, C=5.0)
    r = solution.residuals
    assert_allclose(solution.coef, solution.problem.cost * (r - r.clip(-0.1, 0.1)), atol=1e-5)
    K = solution.problem.gram.matrix()
    assert solution.flatness**2 == pytest.approx(solution.coef @ K @ solution.coef)


def test_wlssvr_is_one_linear_system(fit):
    solution = fit("epsilon-wlssvr", C=5.0, epsilon=0.0)
    Q = solution.problem.gram.matrix() + np.diag(1 / (5.0 * solution.problem.weights))
    ones = np.ones((len(y), 1))
    expected = np.linalg.solve(np.block([[Q, ones], [ones.T, 0]]), np.append(y, 0))
    assert_allclose([*solution.coef, solution.intercept], expected, atol=1e-5)


@pytest.mark.parametrize(
    ("model", "peer"), [("epsilon-svr", svm.SVR(epsilon=0.1)), ("nu-svr", svm.NuSVR(nu=0.5))]
)
def test_svr_agrees_with_libsvm(fit, model, peer):
    peer.set_params(C=2.0, gamma=GAUSSIAN.gamma, tol=1e-9).fit(X, y)
    solution = fit(model, C=2.0)
    assert_allclose(solution.predict(NEW), peer.predict(NEW), atol=1e-5)
    assert solution.intercept == pytest.approx(peer.intercept_[0], abs=1e-5)


@pytest.mark.parametrize(
    ("model", "peer"), [("elr", svm.SVR(epsilon=0.1)), ("nu-elr", svm.NuSVR(nu=0.5))]
)
def test_elr_agrees_with_libsvm_on_mirrored_rows(fit, model, peer):
    solution = fit(model, kernel=KERNELS["elm"], C=2.0)
    H = solution.problem.gram.features
    mirrored = np.vstack([H, -H])
    coef = libsvm_coef(peer.set_params(C=1.0), mirrored @ mirrored.T, np.append(y, -y))
    assert_allclose(solution.predict(X), H @ (mirrored.T @ coef), atol=1e-4)


@pytest.mark.parametrize("model", ["epsilon-lssvr", "epsilon-wlssvr"])
def test_least_squares_agrees_with_libsvm_on_the_ridged_kernel(fit, model):
    solution = fit(model, C=2.0)
    Q = solution.problem.gram.matrix() + np.diag(1 / solution.problem.cost)
    assert_allclose(solution.coef, libsvm_coef(svm.SVR(C=1e3, epsilon=0.1), Q, y), atol=1e-5)


def test_lssvr_is_centred_kernel_ridge(fit):
    solution = fit("epsilon-lssvr", C=2.0, epsilon=0.0)
    K = KernelCenterer().fit_transform(solution.problem.gram.matrix())
    peer = KernelRidge(alpha=0.5, kernel="precomputed").fit(K, y - y.mean())
    assert_allclose(solution.coef, peer.dual_coef_, atol=1e-5)
