import json
from dataclasses import replace

import numpy as np
import pytest
from samples import make, toy, wavy

from tubefit import cross_check, problems, reference, solve
from tubefit.problems import EpsilonSVR, Linear, NuSVR, Precomputed
from tubefit.validation import comparison

PROBLEM = NuSVR(*toy())
LIES = {
    "coefficients": lambda s: replace(s, coef=s.coef * (1 - 1e-5)),
    "another problem": lambda s: replace(solve(s.problem.replace(C=1.01)), problem=s.problem),
    "intercept": lambda s: replace(
        s, certificate=replace(s.certificate, intercept=s.intercept + 0.01)
    ),
    "objective": lambda s: replace(
        s, certificate=replace(s.certificate, upper=s.objective * (1 - 1e-6))
    ),
}


def plant(monkeypatch, tamper):
    """Pass SMO's answer through `tamper`."""

    def planted(problem, method, **options):
        solution = solve(problem, method, **options)
        return tamper(solution) if method == "smo" else solution

    monkeypatch.setattr(comparison, "solve", planted)


def verdicts(found):
    return {name: entry.verdict for name, entry in found.entries.items()}


@pytest.mark.parametrize("model", problems.MODELS)
def test_everything_agrees(model):
    started = []
    found = cross_check(make(model, *toy(), kernel=problems.Gaussian()), on_start=started.append)
    assert found.passed
    assert verdicts(found) == dict.fromkeys(started, "agrees")
    assert len(started) == 7
    assert "/" in found.anchor


@pytest.mark.parametrize("lie", LIES)
def test_a_lying_solver_fails(monkeypatch, lie):
    plant(monkeypatch, LIES[lie])
    found = cross_check(PROBLEM)
    assert (found.verdict, bool(found)) == ("failed", False)
    assert [name for name, verdict in verdicts(found).items() if verdict != "agrees"] == ["smo"]
    assert "smo claims an optimum" in repr(found)


def test_a_lying_reference_fails_and_is_not_the_anchor(monkeypatch):
    lie = LIES["coefficients"]
    monkeypatch.setattr(comparison, "reference", lambda *a, **k: lie(reference(*a, **k)))
    found = cross_check(PROBLEM, forms=["dual"], backends=["clarabel"], methods=["auto"])
    assert verdicts(found) == {"dual/clarabel": "disagrees", "auto": "agrees"}


def test_wrong_weights_fail_even_if_the_judge_is_fooled(monkeypatch):
    plant(monkeypatch, lambda s: replace(s, coef=0.99 * s.coef))
    approval = comparison.check(PROBLEM, reference(PROBLEM), tol=1e-9)
    monkeypatch.setattr(comparison, "check", lambda *_, **__: approval)
    assert verdicts(cross_check(PROBLEM))["smo"] == "disagrees"


def test_the_same_answer_passes_if_it_admits_stopping_short(monkeypatch):
    plant(monkeypatch, lambda s: replace(LIES["coefficients"](s), status="max_iter"))
    found = cross_check(PROBLEM)
    assert found.passed
    assert verdicts(found)["smo"] == "stopped short"


def test_a_crawling_smo_is_cut_short():
    X, y = wavy()
    found = cross_check(NuSVR(X, y, kernel=Linear(), C=1e5), backends=["clarabel"], tol=1e-8)
    assert found.passed
    assert found.entries["smo"].solution.status == "max_iter"


def test_a_crashing_method_fails(monkeypatch):
    plant(monkeypatch, lambda _: 1 / 0)
    found = cross_check(PROBLEM)
    assert (found.verdict, verdicts(found)["smo"]) == ("failed", "crashed")


@pytest.mark.parametrize(
    ("broken", "verdict"), [({"osqp"}, "passed"), ({"osqp", "clarabel"}, "inconclusive")]
)
def test_a_backend_that_raises_is_shown(monkeypatch, broken, verdict):
    def fragile(problem, backend, **options):
        if backend in broken:
            raise RuntimeError("<b>no</b>")
        return reference(problem, backend=backend, **options)

    monkeypatch.setattr(comparison, "reference", fragile)
    found = cross_check(PROBLEM)
    assert (found.verdict, verdicts(found)["dual/osqp"]) == (verdict, "no answer")
    assert "RuntimeError: <b>no</b>" in repr(found)
    assert "<b>" not in found._repr_html_()
    json.dumps(found.to_dict(), allow_nan=False)


def test_nothing_at_the_optimum_is_no_pass():
    found = cross_check(NuSVR(*wavy(300), C=100), time_limit=1e-6)
    assert (found.verdict, found.passed) == ("inconclusive", False)
    assert set(verdicts(found).values()) == {"stopped short"}


def test_different_optimal_coefficients_agree(monkeypatch):
    plant(monkeypatch, lambda s: replace(s, coef=np.array([0, 0.8, -0.8])))
    found = cross_check(EpsilonSVR([[0], [0], [1]], [1, 1, 0], kernel=Linear(), C=10))
    assert found.entries["dual/clarabel"].solution.coef == pytest.approx([0.4, 0.4, -0.8])
    assert set(verdicts(found).values()) == {"agrees"}


def test_different_optimal_intercepts_agree(monkeypatch):
    plant(monkeypatch, lambda s: replace(s, certificate=problems.certify(s.problem, s.coef, 2.52)))
    found = cross_check(NuSVR(np.eye(4), [0, 1, 3, 10], kernel=Precomputed(), C=0.1))
    assert found.entries["auto"].solution.intercept == pytest.approx(3.5)
    assert set(verdicts(found).values()) == {"agrees"}


def test_terminal_notebook_and_json_show_every_run():
    found = cross_check(PROBLEM)
    runs = json.loads(json.dumps(found.to_dict(), allow_nan=False))["runs"]
    assert [run["objective"] for run in runs] == pytest.approx([8.631174] * 7)
    for text in (repr(found), found._repr_html_()):
        assert text.count("8.63117") == 7
        assert all(name in text for name in found.entries)


@pytest.mark.parametrize(
    "wrong", [{"forms": "dual"}, {"backends": ["scs"]}, {"methods": ["newton"]}, {"time_limit": 0}]
)
def test_bad_arguments_are_refused_and_not_shown_as_failures(wrong):
    with pytest.raises(ValueError, match=next(iter(wrong))):
        cross_check(PROBLEM, **wrong)
