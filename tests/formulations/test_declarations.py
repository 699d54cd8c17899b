"""The declarations, solved by CVXPY alone: no rescaling, and no refinement to hide a mistake."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from samples import KERNELS, make, wavy

from tubefit import problems, reference, solve
from tubefit.formulations import FORMS, Symbols, declare

TIGHT = {"solver": "CLARABEL", "tol_gap_abs": 1e-11, "tol_gap_rel": 1e-11, "tol_feas": 1e-11}


def solved(problem, form):
    declaration = declare(problem, form)
    declaration.problem.solve(**TIGHT)
    return declaration


@pytest.fixture(scope="module", params=problems.MODELS)
def problem(request):
    X, y = wavy(25)
    weights = (1 + np.arange(25)) % 4 / 2
    kernel = problems.Gaussian(gamma=8.0)
    return make(request.param, X, y + 1, kernel=kernel, C=0.7, nu=0.43, sample_weight=weights)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("model", problems.MODELS)
def test_strong_duality(model, kernel):
    problem = make(model, *wavy(30), kernel=KERNELS[kernel], C=3.0)
    primal, dual = solved(problem, "primal"), solved(problem, "dual")
    assert primal.problem.value == pytest.approx(-dual.problem.value, rel=1e-9)
    assert_allclose(primal.values()["w"], dual.values()["w"], atol=1e-5)


@pytest.mark.parametrize("form", FORMS)
def test_value_and_multipliers_agree_with_the_certificate(problem, form):
    declaration = solved(problem, form)
    values = declaration.values()
    certificate = problems.certify(
        problem,
        declaration.coef(),
        float(values.get("b", 0.0)),
        float(values["epsilon"]) if problem.nu else None,
    )
    assert certificate.gap < 1e-8
    optimum = declaration.problem.value * (1 if form == "primal" else -1)
    assert optimum == pytest.approx(certificate.upper, rel=1e-8)


def test_each_multiplier_is_the_other_forms_variable(problem):
    primal, dual = solved(problem, "primal").values(), solved(problem, "dual").values()
    shared = primal.keys() & dual.keys()
    assert shared >= {"w", "u"} | ({"b"} if problem.has_intercept else set())
    assert problem.squared_loss or shared >= {"r", "xi", "xi_star", "alpha", "alpha_star"}
    for name in shared:
        assert_allclose(primal[name], dual[name], atol=1e-5, err_msg=name)


def test_the_remaining_multipliers_are_the_other_forms_slacks():
    problem = problems.NuELR(*wavy(20), kernel=KERNELS["elm"], C=2.0, nu=0.33)
    primal, dual = solved(problem, "primal").values(), solved(problem, "dual").values()
    for star, sign in (("", 1), ("_star", -1)):
        assert_allclose(primal["eta" + star], 2.0 - dual["alpha" + star], atol=1e-5)
        slack = primal["epsilon"] + primal["xi" + star] + sign * primal["r"]
        assert_allclose(dual["slack" + star], slack, atol=1e-5)
    unused = 2.0 * 20 * 0.33 - (dual["alpha"] + dual["alpha_star"]).sum()
    assert primal["delta"] == pytest.approx(unused, abs=1e-6)


def test_a_reference_recovers_the_variables_of_both_forms(problem):
    declared, recovered = solved(problem, "primal").values(), reference(problem).values()
    for name in ("u", "alpha", "alpha_star", "r", "xi", "xi_star"):
        assert_allclose(recovered[name][problem.cost > 0], declared[name], atol=1e-4, err_msg=name)
    assert recovered["b"] == pytest.approx(declared.get("b", 0.0), abs=1e-5)


def test_w_is_in_the_kernels_own_features():
    problem = problems.ELR(*wavy(20), kernel=KERNELS["elm"])
    w = solved(problem, "primal").variables["w"].value
    assert_allclose(w, reference(problem).values()["w"], atol=1e-5)


def test_a_wide_factor_declares_the_same_dual():
    problem = problems.NuSVR(*wavy(220, inputs=6), kernel=problems.Gaussian(gamma=5.0))
    primal, dual = solved(problem, "primal"), solved(problem, "dual")
    assert primal.problem.value == pytest.approx(-dual.problem.value, rel=1e-9)


@pytest.mark.parametrize("kernel", KERNELS)
def test_the_factor_reproduces_the_kernel(kernel):
    problem = problems.NuSVR(*wavy(30), kernel=KERNELS[kernel])
    H = Symbols.of(problem).H
    assert_allclose(H @ H.T, problem.gram.matrix(), atol=1e-12)


@pytest.mark.parametrize(
    ("targets", "w", "epsilon", "optimum"),
    [([2], 0.5, (1.5, 1.5), 0.875), ([0.25], 0.25, (0, 0), 0.03125), ([3, 2], 1, (1, 2), 2.5)],
)
@pytest.mark.parametrize("form", FORMS)
def test_examples_worked_by_hand(targets, w, epsilon, optimum, form):
    problem = problems.NuELR(np.ones((len(targets), 1)), targets, kernel=problems.Linear())
    declaration = solved(problem, form)
    assert abs(declaration.problem.value) == pytest.approx(optimum)
    assert declaration.values()["w"] == pytest.approx([w], abs=1e-5)
    assert epsilon[0] - 1e-5 <= declaration.values()["epsilon"] <= epsilon[1] + 1e-5


def test_an_unsolved_declaration_shows_its_parts_but_has_no_values(problem):
    declaration = declare(problem, "primal")
    assert "above_tube (alpha_star)" in repr(declaration)
    assert declaration.problem.constraints == list(declaration.constraints.values())
    with pytest.raises(ValueError, match="no solution yet"):
        declaration.values()


@pytest.mark.parametrize("form", FORMS)
def test_a_setting_can_be_changed_and_the_problem_solved_again(problem, form):
    declaration = solved(problem, form)
    changes = {"C": 3.0, "nu" if problem.nu else "epsilon": 0.3}
    assert declaration.problem.is_dpp()
    assert declaration.parameters.keys() == changes.keys()
    for name, value in changes.items():
        declaration.problem.param_dict[name].value = value
    optimum = abs(declaration.problem.solve(enforce_dpp=True, **TIGHT))
    assert optimum == pytest.approx(solve(problem.replace(**changes)).objective, rel=1e-8)
