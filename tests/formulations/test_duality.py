"""`check_duality` and `solve`, on the manual's three variants and on mistaken duals."""

from dataclasses import replace
from types import SimpleNamespace

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from samples import KERNELS, make, wavy
from test_docs import ROOT, scripts

import tubefit
from tubefit import problems
from tubefit.formulations import FORMS, Declaration, check_duality, epsilon_svr, nu_svr, solve
from tubefit.formulations.catalogue import formulation

X, y = wavy(30)
NEW = wavy(10, seed=1)[0]
PROBLEM = problems.NuSVR(X, y, kernel=KERNELS["gaussian"], nu=0.43)


@pytest.fixture(scope="module")
def page():
    names = {}
    exec(scripts(ROOT / "docs" / "own-formulation.md")["python"], names)
    return SimpleNamespace(**names)


def edited(right, objective=lambda objective, v, s: objective, **constraints):
    """`right` with another objective, and with constraints replaced or (by None) dropped."""

    def wrong(symbols):
        found = right(symbols)
        v = SimpleNamespace(**found.variables)
        parts = found.constraints | {k: f and f(v, symbols) for k, f in constraints.items()}
        return Declaration(
            symbols,
            objective(found.problem.objective.expr, v, symbols),
            *(
                (name, part, found.multipliers.get(name, "new"))
                for name, part in parts.items()
                if part is not None
            ),
        )

    return wrong


@pytest.mark.parametrize("unit", [1e-3, 1, 1e4])
@pytest.mark.parametrize("model", problems.MODELS)
def test_each_built_in_dual_passes(model, unit):
    C = 1.0 if problems.MODELS[model].squared_loss else unit
    problem = make(model, X, y * unit, kernel=KERNELS["elm"], C=C, epsilon=0.1 * unit)
    report = check_duality(*(formulation(problem, form) for form in FORMS), problem)
    assert (report.passed, bool(report), report.faults) == (True, True, ()), report
    optimum = tubefit.solve(problem).objective
    assert (report.primal_value, -report.dual_value) == pytest.approx((optimum, optimum), rel=1e-6)


def test_a_tube_that_holds_every_row_passes():
    assert check_duality(epsilon_svr.primal, epsilon_svr.dual, problems.EpsilonSVR(X, y, epsilon=9))


MISTAKES = {
    "half the budget": (
        {"budget": lambda v, s: cp.sum(v.alpha + v.alpha_star) <= s.c.sum() * s.nu / 2},
        ("budget",),
    ),
    "twice the budget": (
        {"budget": lambda v, s: cp.sum(v.alpha + v.alpha_star) <= s.c.sum() * s.nu * 2},
        ("budget",),
    ),
    "C over N": ({"alpha_cap": lambda v, s: v.alpha <= s.c / 30}, ("alpha_cap",)),
    "a loose cap": ({"alpha_cap": lambda v, s: v.alpha <= 2 * s.c}, ("alpha_cap",)),
    "alpha for alpha*": ({"coef": lambda v, s: v.u == v.alpha - v.alpha_star}, ("coef",)),
    "one too many": ({"extra": lambda v, s: v.u[:15].sum() == 0}, ("extra",)),
    "no balance": ({"balance": None}, ("b",)),
    "no budget": ({"budget": None}, ("epsilon",)),
    "no cap": ({"alpha_star_cap": None}, ("xi_star",)),
    "no sign": ({"alpha_sign": None}, ("alpha",)),
    "no half": ({"objective": lambda f, v, s: f + s.quadratic(v.u) / 2}, ("objective",)),
    "the sign of t": ({"objective": lambda f, v, s: f + 2 * s.t @ v.u}, ("objective", "u")),
    "maximised": ({"objective": lambda f, v, s: -f}, ("objective",)),
    "not convex": ({"extra": lambda v, s: cp.norm1(v.u) == 1}, ("extra",)),
}


@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_mistake_fails_and_is_named(mistake):
    changes, faults = MISTAKES[mistake]
    report = check_duality(nu_svr.primal, edited(nu_svr.dual, **changes), PROBLEM)
    assert (bool(report), report.faults) == (False, faults), report
    assert all(name in report.explanation for name in faults)
    assert f"{report.primal_value:.9g}, dual {report.dual_value:.9g}" in repr(report)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"xi_sign": None}, "unbounded"),
        ({"extra": lambda v, s: v.epsilon <= -1}, "infeasible"),
        ({"objective": lambda f, v, s: -f}, "not convex.*negate"),
    ],
)
def test_a_declaration_without_an_optimum_is_explained(changes, words):
    wrong = edited(nu_svr.primal, **changes)
    report = check_duality(wrong, nu_svr.dual, PROBLEM)
    assert (report.passed, report.primal) == (False, None)
    assert f"The primal is {words.split('.')[0]}" in report.explanation
    with pytest.raises(ValueError, match=words):
        solve(wrong, PROBLEM)


def test_an_equality_turned_round_in_the_dual_passes_with_a_remark():
    turned = edited(nu_svr.dual, balance=lambda v, s: -cp.sum(v.u) == 0)
    report = check_duality(nu_svr.primal, turned, PROBLEM)
    assert report.passed
    assert "minus the primal's b" in report.explanation


@pytest.mark.parametrize(("cap", "passed"), [(1, True), (2, False)])
def test_a_dual_in_other_letters_is_judged_by_its_minimum(cap, passed):
    def dual(s):
        z = cp.Variable(len(s.t), name="<z>")
        parts = cp.sum(z) == 0, cp.abs(z) <= cap * s.c, cp.norm1(z) <= s.c.sum() * s.nu
        named = [(f"c{i}", part, f"m{i}") for i, part in enumerate(parts)]
        return Declaration(s, s.quadratic(z) / 2 - s.t @ z, *named)

    report = check_duality(nu_svr.primal, dual, PROBLEM)
    assert (report.passed, report.faults, "<z>" in report.explanation) == (passed, (), not passed)
    assert "<z>" not in report._repr_html_()
    with pytest.raises(ValueError, match='name the weights "w"'):
        report.dual.predict(NEW)


@pytest.mark.parametrize(
    ("parts", "error", "words"),
    [
        (lambda u: [cp.Minimize(u)], TypeError, "expression to minimise"),
        (lambda u: [u, u >= 0], TypeError, "constraint 1 must be"),
        (lambda u: [u, ("a", u >= 0, "p"), ("a", u <= 1, "q")], ValueError, "named 'a'"),
        (lambda u: [u, ("a", u >= 0, "u")], ValueError, "named 'u'"),
    ],
)
def test_a_malformed_declaration_is_refused(parts, error, words):
    with pytest.raises(error, match=words):
        solve(lambda symbols: Declaration(symbols, *parts(cp.Variable(name="u"))), PROBLEM)


def test_a_declaration_in_place_of_its_function_is_refused():
    with pytest.raises(TypeError, match="must be a function"):
        check_duality(nu_svr.primal, tubefit.formulations.declare(PROBLEM), PROBLEM)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("form", [nu_svr.primal, nu_svr.dual])
def test_a_solved_declaration_predicts_as_the_built_in_model(form, kernel):
    problem = PROBLEM.replace(kernel=KERNELS[kernel], sample_weight=np.arange(30) % 3)
    assert_allclose(
        solve(form, problem).predict(NEW), tubefit.solve(problem).predict(NEW), atol=1e-5
    )


def test_weights_outside_the_span_of_the_rows_are_kept():
    problem = problems.NuSVR([[1.0, 0.0], [2.0, 0.0]], [1, 2], kernel=problems.Linear())
    fit = solve(edited(nu_svr.primal, extra=lambda v, s: v.w[1] == 3), problem)
    assert np.diff(fit.predict([[0, 0], [0, 1]])) == pytest.approx(3)


def test_the_quantile_tube_leaves_a_tenth_of_the_rows_above_it(page):
    beyond = page.y - page.quantile.predict(page.X) - page.problem.epsilon
    assert (beyond > 1e-6).sum() <= 6
    untubed = page.y - solve(page.quantile_primal, page.problem.replace(epsilon=0)).predict(page.X)
    assert (untubed > 1e-6).sum() <= 6 <= (untubed > -1e-6).sum()


def test_rows_inside_their_own_tube_have_no_coefficient(page):
    values = solve(page.widening_primal, page.problem).values
    room = page.widths - abs(values["r"])
    assert abs(values["u"][room > 1e-4]).max() < 1e-6
    assert abs(values["u"][room < -1e-4]) == pytest.approx(page.problem.C)


def test_the_monotone_fit_rises_where_the_plain_one_falls(page):
    assert np.diff(tubefit.solve(page.problem).predict(page.X)).min() < -1e-3
    assert np.diff(page.monotone.primal.predict(page.X)).min() > -1e-7


@pytest.mark.parametrize("variant", ["quantile", "widening", "monotone"])
def test_a_variants_dual_is_no_other_primals(page, variant):
    primal, dual = (getattr(page, f"{variant}_{form}") for form in FORMS)
    assert check_duality(primal, dual, page.problem.replace(C=0.3))
    assert not check_duality(epsilon_svr.primal, dual, page.problem)
    assert not check_duality(primal, lambda s: dual(replace(s, t=-s.t)), page.problem)
