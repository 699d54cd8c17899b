import numpy as np
import pytest
from numpy.testing import assert_allclose
from samples import KERNELS, make, toy, wavy
from sklearn.datasets import load_diabetes

from tubefit import check, problems
from tubefit.formulations import BACKENDS, FORMS, backends, declare, reference, solving
from tubefit.problems import ConvergenceWarning, EpsilonSVR, Linear, NuSVR, Precomputed

every_model = pytest.mark.parametrize("model", problems.MODELS)
every_form = pytest.mark.parametrize("form", FORMS)


def certified(problem, *arguments, **options):
    solution = reference(problem, *arguments, **options)
    assert solution.converged
    assert check(problem, solution, tol=1e-9, diagnose=False).passed
    return solution


@every_model
@every_form
@pytest.mark.parametrize("backend", BACKENDS)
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


@pytest.mark.parametrize("epsilon", [0.0, 0.1])
def test_the_rounding_of_a_large_intercept_does_not_spoil_an_interpolation(epsilon):
    X, y = wavy(8)
    certified(EpsilonSVR(X, y + 1e6, kernel=KERNELS["gaussian"], C=1e4, epsilon=epsilon))


@pytest.mark.parametrize("form", FORMS)
def test_huge_inputs(form):
    X, y = toy()
    solution = certified(NuSVR(1e4 * X, y, kernel=Linear()), form)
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


def test_a_backends_false_optimum_is_not_believed(monkeypatch):
    monkeypatch.setitem(backends._SETTINGS, "osqp", {"eps_abs": 0.1, "polishing": False})
    with pytest.warns(ConvergenceWarning, match="relative gap of"):
        solution = reference(NuSVR(*toy()), backend="osqp", refine=False)
    assert (solution.backend_status, solution.status) == ("optimal", "stalled")


def test_a_backend_that_gives_up_is_not_covered_for(monkeypatch):
    monkeypatch.setattr(backends, "run", lambda *_: backends.Answer("unbounded"))
    with pytest.warns(ConvergenceWarning):
        solution = reference(NuSVR(*toy()))
    assert (solution.backend_status, solution.converged) == ("unbounded", False)


@pytest.mark.parametrize("backend", BACKENDS)
def test_time_limit(backend):
    with pytest.warns(ConvergenceWarning, match="time limit"):
        solution = reference(NuSVR(*wavy(300), C=100), backend=backend, time_limit=1e-6)
    assert solution.status == "time_limit"
    assert solution.gap > 1e-9


def test_a_gap_beyond_double_precision_is_admitted():
    X, y = toy()
    with pytest.warns(ConvergenceWarning, match="double precision"):
        solution = reference(NuSVR(X, y, kernel=Linear(), C=1e11))
    assert 1e-9 < solution.gap < 1e-3


@pytest.mark.parametrize("function", [declare, reference])
def test_what_cannot_fit_is_refused(function):
    with pytest.raises(MemoryError, match="240,000 rows"):
        function(NuSVR(*wavy(240_000, inputs=8)))


@pytest.mark.parametrize(
    "wrong", [{"form": "both"}, {"backend": "scs"}, {"tol": 0}, {"time_limit": -1}]
)
def test_bad_arguments_are_named(wrong):
    ((name, value),) = wrong.items()
    with pytest.raises(ValueError, match=f"{name} .*{value}"):
        reference(NuSVR(*toy()), **wrong)


@pytest.mark.parametrize("brief_steps", [500, 1])
def test_a_brief_osqp_run_is_refined_or_followed_by_a_full_one(brief_steps, monkeypatch):
    monkeypatch.setattr(solving, "_WIDE", 0)
    monkeypatch.setitem(backends._BRIEF, "max_iter", brief_steps)
    certified(make("epsilon-svr", *wavy(400), C=100), "primal", "osqp")
