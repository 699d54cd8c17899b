import json
from dataclasses import replace

import numpy as np
import pytest
from faults import FAULTS, zeros_from
from samples import make, toy, wavy

from tubefit import cross_check, problems, solve
from tubefit.formulations import backends, nu_svr, units
from tubefit.problems import EpsilonSVR, Linear, NuSVR, Precomputed
from tubefit.validation import comparison

PROBLEM = NuSVR(*toy())
COMPARISONS = "substitution", "strong duality", "solutions"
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


def outcomes(found):
    return {name: each.verdict for name, each in found.comparisons.items()}


def verdicts(found):
    return {name: entry.verdict for name, entry in found.entries.items()}


@pytest.mark.parametrize("model", problems.MODELS)
def test_everything_agrees(model):
    started = []
    found = cross_check(make(model, *toy(), kernel=problems.Gaussian()), on_start=started.append)
    assert found.passed
    assert verdicts(found) == dict.fromkeys(started, "agrees")
    assert len(started) == 8
    assert outcomes(found) == dict.fromkeys(COMPARISONS, "holds")


@pytest.mark.parametrize("lie", LIES)
def test_a_lying_solver_fails(monkeypatch, lie):
    plant(monkeypatch, LIES[lie])
    found = cross_check(PROBLEM)
    assert (found.verdict, bool(found)) == ("failed", False)
    assert [name for name, verdict in verdicts(found).items() if verdict != "agrees"] == ["smo"]
    assert "* " in repr(found)


@pytest.mark.parametrize("fault", FAULTS)
def test_a_planted_fault_fails(monkeypatch, fault):
    FAULTS[fault](monkeypatch)
    assert cross_check(NuSVR(*wavy(60)), methods=["auto"]).verdict == "failed"


def test_a_backends_row_is_its_own_answer_whatever_the_solvers_were_told(monkeypatch):
    right = solve(NuSVR(*wavy(60))).objective
    FAULTS["half the solvers' budget"](monkeypatch)
    found = cross_check(NuSVR(*wavy(60)), methods=["auto"])
    assert found.entries["auto"].objective < 0.9 * right
    assert [run.objective for run in found.references] == pytest.approx([right] * 4, rel=1e-5)
    assert f"{right:.7f}"[:-1] in repr(found)


def test_substitution_alone_names_the_constraint_that_is_wrong(monkeypatch):
    right = nu_svr.dual
    monkeypatch.setattr(nu_svr, "dual", lambda s: right(replace(s, nu=s.nu / 2)))
    found = cross_check(PROBLEM, backends=(), methods=["auto"])
    assert (found.verdict, outcomes(found)) == ("failed", {"substitution": "fails"})
    assert found.comparisons["substitution"].error == pytest.approx(0.5)
    assert "substitution FAILS by 5e-01" in repr(found)
    assert "the dual's constraint budget" in repr(found)


@pytest.mark.parametrize("factor", [0.5, 2])
def test_strong_duality_alone_fails_on_a_wrong_dual(monkeypatch, factor):
    right = nu_svr.dual
    monkeypatch.setattr(nu_svr, "dual", lambda s: right(replace(s, nu=factor * s.nu)))
    found = cross_check(PROBLEM, methods=())
    assert (found.verdict, outcomes(found)["strong duality"]) == ("failed", "fails")


def test_the_solutions_alone_fail_if_the_backend_is_given_other_data(monkeypatch):
    right = units.outcomes
    monkeypatch.setattr(
        "tubefit.validation.reference.outcomes", lambda p, *rest: right(p.replace(C=1.001), *rest)
    )
    expected = {"substitution": "holds", "strong duality": "holds", "solutions": "fails"}
    assert outcomes(cross_check(PROBLEM, methods=["auto"])) == expected


@pytest.mark.parametrize("backend", backends.BACKENDS)
@pytest.mark.parametrize("form", ["primal", "dual"])
def test_zeros_from_one_backend_are_not_excused_by_the_other(monkeypatch, backend, form):
    zeros_from(monkeypatch, backend)
    found = cross_check(PROBLEM, forms=[form], methods=["auto"])
    assert not found.passed
    assert found.entries[f"{form}/{backend}"].objective == 0


def test_an_inaccurate_backend_has_fallen_short_whatever_its_status(monkeypatch):
    loose = backends.Backend(1e-5, {"eps_abs": 1e-3, "eps_rel": 1e-3, "polishing": False})
    monkeypatch.setitem(backends._KNOWN, "osqp", loose)
    found = cross_check(PROBLEM, forms=["dual"], methods=["auto"])
    assert found.entries["dual/osqp"].solution.backend_status == "optimal"
    assert (found.verdict, verdicts(found)["dual/osqp"]) == ("passed", "fell short")
    alone = cross_check(PROBLEM, forms=["dual"], backends=["osqp"], methods=["auto"])
    assert alone.verdict == "inconclusive"


def test_backends_that_a_wild_target_defeats_leave_the_check_inconclusive():
    X, y = wavy()
    y[0] = 1e12
    found = cross_check(EpsilonSVR(X, y), methods=["auto"])
    assert found.verdict == "inconclusive"
    assert {run.verdict for run in found.references} == {"fell short"}
    assert (outcomes(found)["substitution"], outcomes(found)["solutions"]) == ("holds", "undecided")


def test_any_installed_solver_is_a_backend():
    found = cross_check(PROBLEM, backends=["SCS"], methods=["auto"])
    assert verdicts(found) == dict.fromkeys(["primal/scs", "dual/scs", "auto"], "agrees")


def test_the_textbook_method_sits_out_a_problem_that_is_too_large_for_it():
    found = cross_check(problems.Ridge(*wavy(2001), kernel=Linear()), forms=(), time_limit=5)
    assert (found.verdict, verdicts(found)["textbook"]) == ("passed", "no answer")


def test_wrong_weights_fail_even_if_the_judge_is_fooled(monkeypatch):
    plant(monkeypatch, lambda s: replace(s, coef=0.99 * s.coef))
    approval = comparison.check(PROBLEM, solve(PROBLEM), tol=1e-9)
    monkeypatch.setattr(comparison, "check", lambda *_, **__: approval)
    assert verdicts(cross_check(PROBLEM))["smo"] == "disagrees"
    assert outcomes(cross_check(PROBLEM, forms=()))["solutions"] == "fails"


def test_the_same_answer_passes_if_it_admits_stopping_short(monkeypatch):
    plant(monkeypatch, lambda s: replace(LIES["coefficients"](s), status="max_iter"))
    found = cross_check(PROBLEM)
    assert found.passed
    assert verdicts(found)["smo"] == "stopped short"


def test_a_method_that_stalls_far_from_the_optimum_is_no_pass(monkeypatch):
    plant(monkeypatch, lambda s: replace(s, coef=s.coef / 2, status="stalled"))
    found = cross_check(PROBLEM, backends=())
    assert (found.verdict, verdicts(found)["smo"]) == ("inconclusive", "gave up")


def test_a_crashing_method_fails(monkeypatch):
    plant(monkeypatch, lambda _: 1 / 0)
    found = cross_check(PROBLEM)
    assert (found.verdict, verdicts(found)["smo"]) == ("failed", "crashed")


@pytest.mark.parametrize(
    ("error", "row", "verdict"),
    [(TypeError, "crashed", "failed"), (MemoryError, "no answer", "passed")],
)
def test_a_backend_that_raises_is_excused_only_for_memory(monkeypatch, error, row, verdict):
    right = backends.run

    def fragile(declaration, backend, seconds):
        if backend == "osqp":
            raise error("<b>no</b>")
        return right(declaration, backend, seconds)

    monkeypatch.setattr(backends, "run", fragile)
    found = cross_check(PROBLEM, methods=["auto"])
    assert (found.verdict, verdicts(found)["dual/osqp"]) == (verdict, row)
    assert f"{error.__name__}: <b>no</b>" in repr(found)
    assert "<b>" not in found._repr_html_()
    json.dumps(found.to_dict(), allow_nan=False)


def test_nothing_at_the_optimum_is_no_pass():
    found = cross_check(NuSVR(*wavy(300), C=100), time_limit=1e-6)
    assert (found.verdict, found.passed) == ("inconclusive", False)
    assert set(verdicts(found).values()) == {"stopped short"}


def test_different_optimal_coefficients_agree(monkeypatch):
    plant(monkeypatch, lambda s: replace(s, coef=np.array([0, 0.8, -0.8])))
    found = cross_check(EpsilonSVR([[0], [0], [1]], [1, 1, 0], kernel=Linear(), C=10))
    assert found.entries["dual/clarabel"].solution.coef == pytest.approx([0.4, 0.4, -0.8], abs=1e-6)
    assert set(verdicts(found).values()) == {"agrees"}


def test_different_optimal_intercepts_agree(monkeypatch):
    plant(monkeypatch, lambda s: replace(s, certificate=problems.certify(s.problem, s.coef, 2.52)))
    found = cross_check(NuSVR(np.eye(4), [0, 1, 3, 10], kernel=Precomputed(), C=0.1))
    assert found.entries["auto"].solution.intercept == pytest.approx(3.5)
    assert set(verdicts(found).values()) == {"agrees"}


def test_terminal_notebook_and_json_show_every_run():
    found = cross_check(PROBLEM)
    runs = json.loads(json.dumps(found.to_dict(), allow_nan=False))["runs"]
    assert [run["objective"] for run in runs] == pytest.approx([8.631174] * 8)
    for text in (repr(found), found._repr_html_()):
        assert text.count("8.63117") == 8
        assert all(name in text for name in COMPARISONS)
        assert all(name in text for name in found.entries)


@pytest.mark.parametrize(
    "wrong",
    [{"forms": "dual"}, {"backends": ["abacus"]}, {"methods": ["newton"]}, {"time_limit": 0}],
)
def test_bad_arguments_are_refused_and_not_shown_as_failures(wrong):
    with pytest.raises(ValueError, match=next(iter(wrong)).removesuffix("s")):
        cross_check(PROBLEM, **wrong)
