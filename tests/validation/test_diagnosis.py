from collections import Counter

import diagnosis as benchmark
import early_stops
import mistakes
import numpy as np
import pytest
import specimens
from samples import make, wavy
from sklearn.metrics.pairwise import laplacian_kernel

from tubefit import check, problems, solve


def total(kinds, solver, cases):
    return sum((benchmark.tally(kind, solver, cases, 20_000) for kind in kinds), Counter())


@pytest.mark.parametrize("solver", [specimens.exact, specimens.libsvm])
def test_listed_mistakes_are_rejected_and_named(solver):
    counts = total(mistakes.LISTED | mistakes.MORE_LISTED, solver, 4)
    assert counts["rejected"] == counts["accepted"] == counts["cases"]
    assert counts["named"] >= 0.95 * counts["cases"]


def test_unlisted_mistakes_are_seldom_given_a_cause():
    counts = total([kind for kind in mistakes.UNLISTED if "SMO" not in kind], specimens.exact, 2)
    assert counts["rejected"] == counts["cases"]
    assert counts["misnamed"] <= 0.1 * counts["cases"]


def test_early_stops_are_named_from_their_numbers_alone():
    counts = total(early_stops.EARLY_STOPS, specimens.exact, 12)
    assert counts["named"] >= 0.8 * counts["cases"]


@pytest.mark.parametrize(
    ("model", "change", "mistake", "values"),
    [
        ("epsilon-svr", {"C": 0.3}, "another-C", {"C": 0.3}),
        ("epsilon-lssvr", {"C": 2}, "another-C", {"C": 2}),
        ("nu-elr", {"total_C": 1}, "C-against-C/N", {"C": 1 / 400}),
        ("nu-svr", {"nu": 0.3}, "another-nu", {"nu": 0.3}),
        ("epsilon-wlssvr", {"epsilon": 0.2}, "another-epsilon", {"epsilon": 0.2}),
        ("nu-svr", {"kernel": problems.Gaussian(1.5)}, "gamma-convention", {"gamma": 1.5}),
        ("epsilon-svr", {"kernel": problems.Gaussian(7.7)}, "another-gamma", {"gamma": 7.7}),
        ("epsilon-wlssvr", {"weights": None}, "ignored-weights", {}),
    ],
)
def test_the_value_that_was_used_is_recovered(model, change, mistake, values):
    p = make(model, *wavy(400), kernel=problems.Gaussian(3.0))
    diagnosis = check(p, solve(p.replace(**change))).diagnosis
    assert diagnosis.mistake == mistake
    assert diagnosis.values == pytest.approx(values, rel=1e-3)
    assert diagnosis.gap < 1e-4


def test_mistakes_in_the_kernel_matrix():
    X, y = wavy()
    p = make("nu-elr", X, y, kernel=problems.RandomFeatures(40))
    averaged = p.replace(X=p.gram.matrix() / 40, kernel=problems.Precomputed())
    assert check(p, solve(averaged)).diagnosis.mistake == "kernel-scale"

    p = make("epsilon-svr", X, y + 3)
    ones_added = problems.ELR(p.gram.matrix() + 1, p.y, kernel=problems.Precomputed())
    assert check(p, solve(ones_added).coef).diagnosis.mistake == "penalised-intercept"

    p = make("epsilon-svr", X + 1e4, y)
    single = p.replace(X=p.X.astype(np.float32))
    assert check(p, solve(single)).diagnosis.mistake == "single-precision"


def test_mistakes_made_after_solving():
    p = make("nu-svr", *wavy(), C=100)
    s = solve(p)
    answers = {
        "wrong-intercept": (s.coef, s.intercept + 0.1),
        "wrong-epsilon": (s.coef, s.intercept, 2 * s.epsilon),
        "rounded-answer": (s.coef.round(3), s.intercept),
        "single-precision": (s.coef.astype(np.float32), s.intercept),
        "unknown": (np.roll(s.coef, 1),),
        "stopped-early": (np.zeros(40),),
    }
    for mistake, answer in answers.items():
        assert check(p, *answer).diagnosis.mistake == mistake
    assert check(p, -s.coef, diagnose=False).diagnosis is None


def test_an_ambiguous_answer_gets_both_explanations():
    p = make("nu-svr", *wavy(10), kernel=problems.Gaussian(50.0), nu=0.05)
    diagnosis = check(p, solve(p.replace(nu=0.025))).diagnosis
    assert "C = 0.5" in diagnosis.message
    assert "nu = 0.025" in diagnosis.message
    untouched = check(make("elr", *wavy(), C=50), np.zeros(40)).diagnosis
    assert "swapped. Equally, the solver may have stopped" in untouched.message


def raw_columns():
    X, y = wavy(60)
    return make("epsilon-svr", X * [1, 5, 0.3] + 2, 7 * y + 20, kernel=problems.Gaussian(0.5))


@pytest.mark.parametrize(
    ("mistake", "scaling"),
    [
        ("standardised", lambda a: (a.mean(axis=0), a.std(axis=0, ddof=1))),
        ("min-max-scaled", lambda a: (a.min(axis=0), np.ptp(a, axis=0))),
    ],
)
def test_internal_scaling_is_named_in_either_units_and_from_predictions(mistake, scaling):
    p = raw_columns()
    (low, span), (centre, spread) = scaling(p.X), scaling(p.y)
    s = solve(p.replace(X=(p.X - low) / span, y=(p.y - centre) / spread))
    for answer in (
        {"coef": s.coef, "intercept": s.intercept},
        {"coef": spread * s.coef, "intercept": spread * s.intercept + centre},
        {"fitted": spread * s.predict(s.problem.X) + centre},
    ):
        diagnosis = check(p, answer).diagnosis
        assert diagnosis.mistake == mistake
        assert "with X and y" in diagnosis.message


def test_swapped_parameters_a_wrong_box_and_the_sign_of_epsilon():
    p = make("nu-svr", *wavy(), C=0.8, nu=0.3)
    swapped = check(p, solve(p.replace(C=0.3, nu=0.8))).diagnosis
    assert (swapped.mistake, swapped.values) == ("swapped-parameters", {"C": 0.3, "nu": 0.8})
    boxed = check(p, solve(p.replace(C=0.4, nu=0.6))).diagnosis
    assert (boxed.mistake, boxed.values) == ("wrong-box", {"box": 0.4})
    p = make("epsilon-svr", *wavy())
    one_sided = solve(p.replace(y=p.y - 0.1, epsilon=0))
    assert check(p, one_sided.coef, one_sided.intercept).diagnosis.mistake == "epsilon-sign"


def test_a_box_that_some_coefficients_started_beyond():
    """OpenCV's nu-SVR starts its coefficients at C, and then boxes them at 1."""
    X, y = wavy(100)
    p = make("nu-svr", X, 10 * y, C=3, nu=0.2)
    untouched = p.replace(C=1, nu=0.5, sample_weight=np.where(np.arange(100) < 15, 3, 1))
    diagnosis = check(p, solve(untouched)).diagnosis
    assert (diagnosis.mistake, diagnosis.values) == ("wrong-box", {"box": 1})


def unknown_because(problem, *answer):
    diagnosis = check(problem, *answer).diagnosis
    assert diagnosis.mistake == "unknown"
    assert "?" not in diagnosis.message
    return diagnosis.message


def test_an_unknown_cause_comes_with_what_is_odd():
    p = make("epsilon-svr", *wavy(80), kernel=problems.Gaussian(2.0), C=3)
    laplacian = p.replace(X=laplacian_kernel(p.X, gamma=2.0), kernel=problems.Precomputed())
    assert "break condition (17)" in unknown_because(p, solve(laplacian))
    jittered = p.replace(X=p.gram.matrix() + 0.02 * np.eye(80), kernel=problems.Precomputed())
    assert "0.02 were added to K's diagonal" in unknown_because(p, solve(jittered))
    shortened = solve(p.replace(sample_weight=np.arange(80) < 70))
    assert "every row is solved for but 7" in unknown_because(p, shortened)
    misread = solve(p.replace(y=np.where(np.arange(80) == 5, -3, p.y)))
    assert "every row is solved for but 5" in unknown_because(p, misread)
    halved = solve(p.replace(sample_weight=np.arange(80) % 2, epsilon=0.2))
    assert "whose coefficients are 0" in unknown_because(p.replace(epsilon=0.2), halved)
    assert "rising function of y" in unknown_because(p, solve(p.replace(y=np.tanh(p.y))))
    assert "at exactly -1.5" in unknown_because(p, *specimens.smo(p, "lopsided box"))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("model", ["epsilon-svr", "nu-svr"])
@pytest.mark.parametrize("limits", [{"tol": 0.2}, {"tol": 0.01}, {"max_iter": 1}, {"max_iter": 40}])
def test_libsvm_cut_short_is_told_from_libsvm_on_another_kernel(model, limits):
    p = make(model, *wavy(300), kernel=problems.Gaussian(2.0), C=10)
    assert check(p, *specimens.libsvm(p, **limits)).diagnosis.mistake == "stopped-early"
    other = p.replace(X=laplacian_kernel(p.X, gamma=2.0), kernel=problems.Precomputed())
    unknown_because(p, *specimens.libsvm(other))


def test_an_active_set_between_steps_has_rows_on_the_other_edge():
    p = make("ridge", *wavy(), kernel=problems.Gaussian(2.0), C=10, epsilon=0.1)
    coef = np.linalg.solve(p.gram.matrix() + np.eye(40) / p.C, p.y - p.epsilon * np.sign(p.y))
    diagnosis = check(p, coef).diagnosis
    assert diagnosis.mistake == "stopped-early"
    assert "opposite to their sign" in diagnosis.message


def test_more_free_rows_than_the_rank_allows_are_a_sign_unless_the_kernel_was_richer():
    p, answer = early_stops.EARLY_STOPS["L-BFGS-B"](np.random.default_rng([33, *b"L-BFGS-B"]))
    assert check(p, *answer).diagnosis.mistake == "stopped-early"
    unknown_because(p, solve(p.replace(kernel=problems.Gaussian(30.0))))


def test_one_step_at_a_tiny_C_is_offered_beside_a_missing_intercept():
    X, y = wavy()
    p = make("epsilon-lssvr", X, y + 1, C=1e-6, epsilon=0)
    assert "stopped after one step" in check(p, p.C * p.y, 0.0).diagnosis.message
    plain = solve(problems.Ridge(p.gram, p.y, C=1, epsilon=0))
    diagnosis = check(p.replace(C=1), plain).diagnosis
    assert diagnosis.mistake == "missing-intercept"
    assert "one step" not in diagnosis.message


@pytest.mark.filterwarnings("ignore::tubefit.problems.ConvergenceWarning")
def test_a_solution_that_says_it_was_cut_short_is_believed():
    p = make("elr", *wavy(), kernel=problems.Gaussian(2.0), C=10)
    diagnosis = check(p, solve(p, "smo", max_iter=3)).diagnosis
    assert diagnosis.mistake == "stopped-early"
    assert "iteration limit" in diagnosis.message


@pytest.mark.parametrize(
    ("change", "mistake"),
    [
        ({"C": 0.07}, "another-C"),
        ({"epsilon": 0.3}, "another-epsilon"),
        ({"C": 1 / 40}, "C-against-C/N"),
    ],
)
def test_weights_alone_are_diagnosed(change, mistake):
    p = make("epsilon-lssvr", *wavy(), kernel=problems.Linear())
    s = solve(p.replace(**change))
    diagnosis = check(p, w=s.w, intercept=s.intercept).diagnosis
    assert (diagnosis.mistake, diagnosis.values) == (mistake, pytest.approx(change, rel=0.01))


def test_mistakes_beside_the_weights():
    X, y = wavy()
    p = make("epsilon-svr", X, y + 3, kernel=problems.Linear())
    s = solve(p)
    *w, b = solve(problems.ELR(np.column_stack([X, 0 * y + 1]), p.y, kernel=p.kernel)).w
    answers = {
        "flipped-sign": (-s.w, s.intercept),
        "intercept-sign": (s.w, -s.intercept),
        "wrong-intercept": (s.w, s.intercept + 0.3),
        "penalised-intercept": (w, b),
        "unknown": (s.w[::-1], s.intercept),
    }
    for mistake, (w, b) in answers.items():
        assert check(p, w=w, intercept=b).diagnosis.mistake == mistake
