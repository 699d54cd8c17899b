import json
import pickle
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import KERNELS, make, toy, wavy
from sklearn.svm import SVR

from tubefit import check, problems, reference, solve

every_model = pytest.mark.parametrize("model", problems.MODELS)
# One wrong answer and many right ones: the first two rows are the same.
TWINS = problems.EpsilonSVR([[0], [0], [1]], [1, 1, 0], kernel=problems.Linear(), C=10)


@every_model
@pytest.mark.parametrize("kernel", KERNELS)
def test_accepts_the_optimum_and_rejects_a_step_away(model, kernel):
    p = make(model, *wavy(), kernel=KERNELS[kernel], sample_weight=np.arange(40) % 3)
    s = solve(p)
    report = check(p, s)
    assert (report.verdict, report.diagnosis) == ("optimal", None)
    assert report.kkt < 1e-6
    assert check(p, s.coef)
    wrong = check(p, 0.9 * s.coef)
    assert wrong.verdict == "not optimal"
    assert not wrong
    assert wrong.lower < s.objective < wrong.upper
    assert wrong.kkt > 1e-3


@every_model
@pytest.mark.parametrize("form", ["primal", "dual"])
def test_accepts_interior_point_answers_as_the_backend_gives_them(model, form):
    X, y = wavy(30)
    p = make(model, np.vstack([X, X[:8]]), np.append(y, y[:8]), kernel=problems.Gaussian(2.0))
    raw = reference(p, form, refine=False)
    report = check(p, raw)
    assert report.verdict == "optimal"
    assert report.kkt < 1e-3


@pytest.mark.parametrize("coef", [(0, 0.8, -0.8), (0.4, 0.4, -0.8)])
def test_accepts_each_of_several_optimal_coefficients(coef):
    assert check(TWINS, coef).verdict == "optimal"


@pytest.mark.parametrize(
    ("coef", "broken"), [((11, -10.2, -0.8), "box"), ((0.5, 0.5, -0.8), "sum")]
)
def test_infeasible_coefficients_fail_though_they_predict_optimally(coef, broken):
    report = check(TWINS, coef)
    assert report.upper == pytest.approx(0.32)
    assert report.verdict == "not optimal"
    assert report.violations[broken] > 0.05


def test_an_overspent_budget_fails():
    p = make("nu-svr", *toy())
    report = check(p, solve(p.replace(nu=0.6)).coef)
    assert report.violations["budget"] == pytest.approx(0.2)
    assert not report


def test_an_unspent_budget_shows_in_the_kkt_residual():
    p = make("nu-svr", *toy())
    assert check(p, solve(p.replace(nu=0.4))).kkt == pytest.approx(0.2)


def test_the_intercept_is_tested_by_membership_of_its_interval():
    p = problems.NuSVR(np.eye(4), [0, 1, 3, 10], kernel=problems.Precomputed(), C=0.1)
    coef = solve(p).coef
    verdicts = [check(p, coef, b).passed for b in (1.54, 1.55, 2.52, 2.7, 3.5, 5.45, 5.46)]
    assert verdicts == [False, True, True, True, True, True, False]
    assert check(p, coef, 5.95).prediction_error >= 0.5


def test_a_constant_target_has_a_zero_optimum():
    p = problems.NuSVR(toy()[0], np.full(20, 5.0))
    report = check(p, np.zeros(20))
    assert (report.verdict, report.intercept, report.epsilon) == ("optimal", 5, 0)
    assert check(p, 1e-14 * np.sin(np.arange(20)), 5.0, 0.0)
    assert not check(p, np.zeros(20), 5.01)


@pytest.mark.parametrize("offset", [0, 1e9])
def test_an_offset_does_not_hide_a_wrong_intercept_at_a_zero_optimum(offset):
    X, y = toy()
    p = problems.EpsilonSVR(X, y / 100 + offset)
    assert check(p, np.zeros(20), offset)
    assert check(p, np.zeros(20), offset + 0.2).diagnosis.mistake == "wrong-intercept"


def test_a_loose_osqp_answer_at_large_cost_is_rejected():
    from tubefit.formulations import declare

    x = np.linspace(-10, 10, 200)
    p = problems.NuELR(x[:, None], np.sinc(x / np.pi), total_C=1e4, nu=1)
    declared = declare(p, "dual")
    declared.problem.solve(solver="OSQP", eps_abs=1e-2, eps_rel=1e-2, polishing=False)
    assert declared.problem.status == "optimal"
    assert check(p, declared.coef()).verdict == "not optimal"


@pytest.mark.parametrize(
    ("model", "given", "broken"),
    [
        ("elr", {"intercept": 0.01}, "intercept"),
        ("epsilon-svr", {"epsilon": 0.2}, "epsilon"),
        ("nu-svr", {"epsilon": -0.1}, "epsilon"),
    ],
)
def test_offsets_that_the_model_forbids_fail_and_leave_the_bounds_true(model, given, broken):
    p = make(model, *toy())
    s = solve(p)
    report = check(p, s, **given)
    assert report.verdict == "not optimal"
    assert report.violations[broken] > 1e-3
    assert report.lower - 1e-8 <= s.objective <= report.upper + 1e-8


def test_split_multipliers_are_judged_as_they_are():
    p = make("epsilon-svr", *toy(), C=100)
    coef = solve(p).coef
    alpha, alpha_star = np.maximum(-coef, 0), np.maximum(coef, 0)
    assert check(p, alpha=alpha, alpha_star=alpha_star)
    extra = np.where(abs(coef) < 90, 1.0, 0.0)
    for change in (extra, -extra):
        report = check(p, alpha=alpha + change, alpha_star=alpha_star + change)
        assert (report.verdict, report.diagnosis.mistake) == ("not optimal", "wrong-split")


def test_both_multipliers_may_be_positive_where_epsilon_is_zero():
    p = problems.NuELR([[1.0]], [0.25], kernel=problems.Linear())
    assert check(p, alpha=[0.125], alpha_star=[0.375])


@given(
    model=st.sampled_from(list(problems.MODELS)),
    unit=st.sampled_from([1e-9, 1e-3, 1e4, 1e9]),
    offset=st.sampled_from([0, -1e3, 1e6]),
    shrink=st.sampled_from([1, 1 - 1e-10, 1 - 1e-3, 0.5]),
)
def test_units_and_offset_change_no_verdict(model, unit, offset, shrink):
    p = make(model, *toy(), kernel=problems.Gaussian())
    s, offset = solve(p), offset * p.has_intercept
    changes = {"y": (p.y + offset) * unit, "C": 1 if p.squared_loss else unit}
    scaled = p.replace(**changes, **({} if p.nu else {"epsilon": 0.1 * unit}))
    before = check(p, shrink * s.coef, s.intercept, diagnose=False)
    after = check(scaled, shrink * s.coef * unit, (s.intercept + offset) * unit, diagnose=False)
    assert after.verdict == before.verdict
    assert after.kkt == pytest.approx(before.kkt, abs=1e-8)


def test_undecided_where_doubles_cannot_hold_the_optimum():
    X, y = toy()
    p = problems.EpsilonSVR(X, y + 1e13)
    s = solve(p.replace(y=p.y - 1e13))
    report = check(p, s.coef, s.intercept + 1e13)
    assert (report.verdict, report.diagnosis.mistake) == ("undecided", "precision")
    assert check(p, s.coef, s.intercept + 1e13 + 0.5).verdict == "not optimal"


@every_model
def test_the_prediction_bound_holds(model):
    p = make(model, *wavy(), kernel=problems.Gaussian(2.0))
    best, X = solve(p, tol=1e-12), wavy(200, seed=1)[0]
    for shrink, shift in [(0.999, 0), (0.9, 0), (1, 0.05)]:
        report = check(p, shrink * best.coef, best.intercept + shift)
        f = problems.Predictor.of(p.gram, shrink * best.coef, report.intercept).predict(X)
        assert np.abs(f - best.predict(X)).max() <= report.prediction_error * (1 + 1e-9) < 3


def test_the_worst_row_is_the_one_that_was_spoiled():
    p = problems.ELR(np.eye(4), [0, 0.5, -0.7, 3], kernel=problems.Precomputed())
    report = check(p, [0, 0.4, -0.3, 1])
    worst = report.worst_rows[0]
    assert (worst.row, worst.multiplier) == (2, "alpha")
    assert (worst.residual, worst.share) == pytest.approx((-0.4, 1))
    assert (worst.expected, report.kkt) == ("-0.1", pytest.approx(0.3 / p.dual.usual_target))


def test_the_least_squares_condition_is_an_equation_on_each_row():
    p = problems.EpsilonLSSVR(np.zeros((2, 2)), [-1, 1], kernel=problems.Precomputed(), C=2)
    assert check(p, [-1.8, 1.8]).kkt < 1e-15
    wrong = check(p, [-1.6, 1.6], 0.0)
    assert wrong.kkt == pytest.approx(0.1 / p.dual.usual_target)
    assert {row.expected for row in wrong.worst_rows} == {"-0.9", "0.9"}


def test_a_single_precision_slope_is_rejected():
    i = np.arange(20)
    X, y = (1000 + i / 7)[:, None], np.sin(i)
    fitted, coef = SVR(kernel="linear", tol=1e-9).fit(X, y), np.zeros(20)
    coef[fitted.support_] = fitted.dual_coef_[0]
    report = check(problems.EpsilonSVR(X, y, kernel=problems.Linear()), coef, fitted.intercept_)
    assert report.lower <= 10.106185 <= report.upper
    assert (report.verdict, report.diagnosis.mistake) == ("not optimal", "single-precision")


@every_model
@pytest.mark.parametrize("size", [0, 1e-300, 1e-20, 1e20, 1e99])
def test_wild_answers_are_rejected_quietly(model, size, recwarn):
    p = make(model, *toy(), sample_weight=np.arange(20) % 3)
    report = check(p, size * np.cos(np.arange(20)), size, size)
    assert report.verdict == "not optimal"
    json.dumps(report.to_dict(), allow_nan=False)
    assert not recwarn


def test_the_report_has_three_forms():
    p = make("nu-svr", *toy())
    report = pickle.loads(pickle.dumps(check(p, -solve(p).coef)))
    document = json.loads(json.dumps(report.to_dict(), allow_nan=False))
    assert document["diagnosis"]["mistake"] == "flipped-sign"
    assert document["problem"] == {
        **{"model": "nu-svr", "rows": 20, "kernel": "gaussian"},
        **{"C": 1, "nu": 0.5, "gamma": 1},
    }
    for form in (str(report), report._repr_html_()):
        assert all(text in form for text in ("not optimal", "flipped-sign", "Worst rows"))
    assert max(map(len, str(report).splitlines())) <= 80


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"coef": [0, 0]}, "coef has 2 entries.*not support vectors"),
        ({"coef": [0] * 6}, "alpha and alpha_star"),
        ({"coef": np.zeros((3, 2))}, "shape"),
        ({"coef": [[0, 0], [0], 0]}, "real numbers"),
        ({"coef": {"coef": [0, 0, 0], "bias": 1}}, "not 'bias'"),
        ({"coef": SVR()}, "call audit"),
        ({"coef": [0, np.nan, 0]}, "coef contains NaN"),
        ({"coef": [0, 0, 0], "intercept": np.inf}, "intercept"),
        ({"coef": [0, 0, 0], "tol": 0}, "tol"),
        ({"alpha": [0, 0, 0]}, "both alpha and alpha_star"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        check(TWINS, **arguments)


@pytest.mark.parametrize(
    "shaped",
    [
        lambda s, b: (s.coef, b),
        lambda s, b: (list(s.coef), np.array([b]), s.epsilon),
        lambda s, b: (s.coef[:, None], b),
        lambda s, b: {"coef": s.coef[None], "intercept": b},
        lambda s, b: SimpleNamespace(coef=s.coef, intercept=b),
    ],
)
def test_an_answer_is_taken_as_solvers_return_it(shaped):
    p = make("nu-svr", *wavy())
    s = solve(p)
    assert check(p, shaped(s, s.intercept)).verdict == "optimal"
    assert check(p, shaped(s, s.intercept + 1)).diagnosis.mistake == "wrong-intercept"


def test_rows_that_obey_their_conditions_are_not_blamed():
    p = make("epsilon-svr", *wavy())
    report = check(p, solve(problems.ELR(p.gram, p.y, **p.hyperparameters)).coef)
    assert report.diagnosis.mistake == "missing-intercept"
    assert "Worst rows" not in str(report)
