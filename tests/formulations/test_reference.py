import _thread
import threading
from dataclasses import replace

import cvxpy as cp
import numpy as np
import pytest
from cvxpy.reductions.solvers.solving_chain import SolvingChain
from faults import zeros_from
from numpy.testing import assert_allclose
from samples import KERNELS, make, toy, wavy
from scipy import sparse
from sklearn.datasets import load_diabetes

from tubefit import check, problems, reference
from tubefit.formulations import BACKENDS, FORMS, backends, declare, nu_svr
from tubefit.problems import ConvergenceWarning, EpsilonSVR, Linear, NuSVR, Precomputed

every_model = pytest.mark.parametrize("model", problems.MODELS)
every_form = pytest.mark.parametrize("form", FORMS)


def certified(problem, *arguments, tol=1e-9):
    solution = reference(problem, *arguments, tol=tol)
    assert solution.converged
    assert check(problem, solution, tol=tol, diagnose=False).passed
    return solution


@every_model
@every_form
@pytest.mark.parametrize("backend", [*BACKENDS, "scs"])
def test_every_form_and_backend_reaches_the_optimum(model, form, backend):
    solution = certified(make(model, *wavy(), kernel=KERNELS["gaussian"]), form, backend)
    assert solution.method == f"{form}/{backend}"
    assert solution.raw_gap < 1e-4
    inside = np.abs(solution.residuals) < solution.epsilon - 1e-9
    assert inside.any()
    assert not solution.coef[inside].any()


@every_model
@every_form
@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_units_change_nothing_even_before_refinement(model, form, unit):
    X, y = wavy()
    plain = make(model, X, y, kernel=KERNELS["gaussian"])
    offset = 1e4 * plain.has_intercept
    C = 1.0 if plain.squared_loss else unit
    scaled = make(model, X, (y + offset) * unit, kernel=plain.kernel, C=C, epsilon=0.1 * unit)
    expected = certified(plain).objective * unit**2
    assert certified(scaled, form).objective == pytest.approx(expected, rel=1e-9, abs=0)
    raw = reference(scaled, form, refine=False, tol=1e-7)
    assert raw.gap == raw.raw_gap
    assert np.count_nonzero(raw.coef) == len(y)
    assert raw.objective == pytest.approx(expected, rel=1e-7, abs=0)


@every_model
@pytest.mark.parametrize("C", [1e-4, 1e4])
@pytest.mark.parametrize("kernel", KERNELS)
def test_extreme_costs_on_duplicated_and_weighted_rows(model, C, kernel):
    X, y = wavy(30)
    X[20:], y[25:] = X[:10], y[5:10]
    weights = np.array([0, 1, 0.01, 3, 1] * 6)
    solution = certified(make(model, X, y, kernel=KERNELS[kernel], C=C, sample_weight=weights))
    assert not solution.coef[weights == 0].any()


@every_model
@every_form
@pytest.mark.parametrize("n", [1, 2])
def test_one_and_two_rows(model, form, n):
    certified(make(model, *wavy(n), kernel=KERNELS["elm"]), form)


@every_model
@every_form
def test_a_zero_optimum_is_exact(model, form):
    X, y = wavy(10)
    y = 0 * y if model.startswith("nu") else y
    solution = certified(make(model, X, y, kernel=KERNELS["gaussian"], epsilon=5.0), form)
    assert solution.objective == 0
    assert not solution.coef.any()


@every_model
def test_a_kernel_that_is_zero(model):
    certified(make(model, np.zeros((4, 4)), [0, 1, 3, 10], kernel=Precomputed()))
    certified(make(model, np.zeros((2, 3)), [1, 3], kernel=Linear()))


@pytest.mark.parametrize("activation", ["sigmoid", "sin", "hardlim", "exp"])
def test_more_hidden_nodes_than_rows(activation):
    certified(problems.NuELR(*wavy(), kernel=problems.RandomFeatures(activation=activation), C=10))


@every_form
def test_huge_inputs(form):
    X, y = toy()
    solution = certified(NuSVR(1e4 * X, y, kernel=Linear()), form, tol=1e-8)
    assert solution.objective == pytest.approx(8.873052, abs=1e-6)
    assert_allclose(solution.values()["w"], [1.04503e-4, -1.72636e-5], rtol=1e-5)


def test_inputs_far_from_the_origin():
    i = np.arange(20)
    solution = certified(EpsilonSVR(1000 + i[:, None] / 7, np.sin(i), kernel=Linear()))
    assert solution.objective == pytest.approx(10.106185, abs=1e-6)
    assert solution.values()["w"] == pytest.approx([-0.125958], abs=1e-6)


@every_form
def test_the_fitted_tube(form):
    solution = certified(NuSVR(*toy()), form)
    assert (solution.epsilon, solution.objective) == pytest.approx((0.566953, 8.631174), abs=1e-6)


def test_a_gram_matrix_with_rounded_negative_eigenvalues():
    X, y = toy()
    certified(NuSVR((1e3 * X) @ (1e3 * X).T, y, kernel=Precomputed(), C=1e-2))


def test_large_targets_are_not_called_unbounded():
    X, y = (array[:60] for array in load_diabetes(return_X_y=True))
    plain, scaled = certified(NuSVR(X, y)), certified(NuSVR(X, 1e6 * y, C=1e6))
    assert_allclose(scaled.predict(X), 1e6 * plain.predict(X), rtol=1e-8)


def test_a_constant_target():
    solution = certified(NuSVR(toy()[0], np.full(20, 5.0)))
    assert (solution.intercept, solution.epsilon, len(solution.support)) == (5, 0, 0)


@pytest.mark.parametrize("refine", [False, True])
def test_a_backends_false_optimum_is_neither_believed_nor_rescued(monkeypatch, refine):
    loose = backends.Backend(1e-5, {"eps_abs": 1e-2, "eps_rel": 1e-2, "polishing": False})
    monkeypatch.setitem(backends._KNOWN, "osqp", loose)
    with pytest.warns(ConvergenceWarning, match="relative gap of"):
        solution = reference(NuSVR(*toy()), backend="osqp", refine=refine)
    assert (solution.backend_status, solution.status) == ("optimal", "stalled")
    assert solution.gap == solution.raw_gap


@every_form
def test_zeros_are_not_refined_into_an_answer(monkeypatch, form):
    zeros_from(monkeypatch, "clarabel")
    with pytest.warns(ConvergenceWarning):
        solution = reference(problems.EpsilonLSSVR(*toy(), epsilon=0), form)
    assert not solution.coef.any()


def test_a_declaration_that_is_slightly_wrong_is_not_refined_into_the_right_answer(monkeypatch):
    """Its answer has the right rows at each bound, so that sharpening alone would succeed."""
    right = nu_svr.dual
    monkeypatch.setattr(nu_svr, "dual", lambda s: right(replace(s, t=s.t * (1 + 1e-3))))
    with pytest.warns(ConvergenceWarning):
        assert not reference(NuSVR(*toy())).converged


@every_form
def test_an_unrefined_answer_is_the_backends_own(form):
    problem = NuSVR(*toy())
    solution = reference(problem, form, "osqp", refine=False, tol=1e-5)
    own = solution.outcome.values
    assert solution.coef.tolist() == own["u"].tolist()
    assert (solution.intercept, solution.epsilon) == (own["b"], own["epsilon"])
    plain = declare(problem, form)
    assert solution.outcome.value == pytest.approx(plain.problem.solve("CLARABEL"), rel=1e-6)
    for name in own.keys() - {"w"}:  # w is in another basis.
        assert_allclose(own[name], plain.values()[name], atol=1e-4, err_msg=name)


def test_a_backend_that_gives_up_is_not_covered_for(monkeypatch):
    monkeypatch.setattr(
        backends, "run", lambda d, *_: backends.BackendOutcome(d.symbols, "unbounded")
    )
    with pytest.warns(ConvergenceWarning, match="unbounded"):
        solution = reference(EpsilonSVR(*toy(), epsilon=5))  # Although u = 0 is optimal.
    assert (solution.backend_status, solution.converged) == ("unbounded", False)


@pytest.mark.skipif("HIGHS" not in cp.installed_solvers(), reason="needs highspy")
def test_highs_is_a_backend_in_either_case():
    assert certified(NuSVR(*toy()), "dual", "HiGHS").method == "dual/highs"


@every_form
@pytest.mark.parametrize("columns", [5, 300])
def test_sparse_inputs(form, columns):
    X = sparse.random_array((30, columns), density=0.2, format="csr", random_state=0)
    dense = certified(NuSVR(X.toarray(), wavy(30)[1], kernel=Linear()), form)
    found = certified(NuSVR(X, wavy(30)[1], kernel=Linear()), form)
    assert found.objective == pytest.approx(dense.objective, rel=1e-9)


@pytest.mark.parametrize("backend", BACKENDS)
def test_time_limit(backend):
    with pytest.warns(ConvergenceWarning, match="time limit"):
        solution = reference(NuSVR(*wavy(300), C=100), backend=backend, time_limit=1e-6)
    assert solution.status == "time_limit"
    assert solution.gap > 1e-9


def test_a_gap_beyond_double_precision_is_admitted():
    X, y = toy()
    with pytest.warns(ConvergenceWarning, match="relative gap of"):
        solution = reference(NuSVR(X, y, kernel=Linear(), C=1e11))
    assert 1e-9 < solution.gap < 1e-3


@pytest.mark.parametrize("function", [declare, reference])
def test_what_cannot_fit_is_refused(function):
    with pytest.raises(MemoryError, match="240,000 rows"):
        function(NuSVR(*wavy(240_000, inputs=8)))


@pytest.mark.parametrize(
    "wrong", [{"form": "both"}, {"backend": "abacus"}, {"tol": 0}, {"time_limit": -1}]
)
def test_bad_arguments_are_named(wrong):
    ((name, value),) = wrong.items()
    with pytest.raises(ValueError, match=f"{name} .*{value}"):
        reference(NuSVR(*toy()), **wrong)


def test_ctrl_c_is_heard_while_a_backend_is_still_at_work(monkeypatch):
    released, finished = threading.Event(), []

    def deaf(*arguments, **options):
        _thread.interrupt_main()  # Unlike a real signal, it does not end the wait below.
        finished.append(released.wait(timeout=20))

    monkeypatch.setattr(SolvingChain, "solve_via_data", deaf)
    with pytest.raises(KeyboardInterrupt) as raised:
        reference(NuSVR(*toy()))
    assert not finished
    assert "deaf" not in [entry.name for entry in raised.traceback]
    released.set()
