"""SymPy accepts each derivation, rejects it with a planted error, and it matches the code."""

import re
from copy import deepcopy
from dataclasses import replace

import cvxpy as cp
import numpy as np
import pytest
import sympy
from samples import make, wavy

from tubefit import formulations, problems, solve
from tubefit.lessons import models
from tubefit.lessons.algebra import FEATURES, ROWS, Algebra
from tubefit.lessons.derivations import WEIGHT_RULE, derive
from tubefit.lessons.document import System
from tubefit.lessons.prose import explanation
from tubefit.lessons.verification import STEPS, Checker, verify
from tubefit.solvers.reweighting import weighted_problem

MODELS = list(models.MODELS)
OPPOSITES = {"+": "−", "−": "+", "≤": "≥", "≥": "≤"}
CVXPY_NAMES = {"w": "w", "b": "b", "epsilon": "ε", "xi": "ξᵢ", "xi_star": "ξᵢ*"}
CVXPY_NAMES |= {"alpha": "αᵢ", "alpha_star": "αᵢ*", "eta": "ηᵢ", "eta_star": "ηᵢ*", "delta": "δ"}


def with_line(text, step, index, formula):
    lines = list(getattr(text, step))
    lines[index] = lines[index]._replace(formula=formula)
    return replace(text, **{step: tuple(lines)})


def wrong_signs(text, step):
    """The derivation with each sign of one step flipped in turn."""
    for index, line in enumerate(getattr(text, step)):
        for sign in re.finditer("[+−≤≥]", line.formula):
            before, after = line.formula[: sign.start()], line.formula[sign.end() :]
            leading = before.endswith(("= ", "< ", "> ", "≤ ", "∧ ")) or not before
            formula = before + ("" if leading else OPPOSITES[sign[0]]) + after
            yield formula, with_line(text, step, index, formula)


def test_every_tube_model_has_a_derivation():
    assert set(MODELS) == set(problems.MODELS) - {"ridge"}


@pytest.mark.parametrize("model", MODELS)
def test_sympy_accepts_every_step(model):
    verdicts = dict(verify(derive(model)))
    assert [step for step, holds in verdicts.items() if not holds] == []
    assert set(STEPS) - set(verdicts) <= {"recovery", "nu_property", "lone_row"}


@pytest.mark.parametrize("model", MODELS)
def test_the_displayed_formulas_are_the_checked_ones(model):
    parts = [part for section in explanation(model).sections for part in section.parts]
    shown = {line.formula for part in parts if isinstance(part, tuple) for line in part}
    text = derive(model)
    given = ("fit", "primal", "shorthand", "errors", "diagonal")
    steps = {*given, *STEPS} - {"system"}
    checked = {line.formula for step in steps for line in getattr(text, step)}
    assert shown - {line.formula for line in WEIGHT_RULE} == checked
    assert [part for part in parts if isinstance(part, System)] == [text.system]


@pytest.mark.parametrize(
    ("model", "step"),
    [("nu-elr", step) for step in ("lagrangian", "stationarity", "regrouped", "slackness")]
    + [("epsilon-wlssvr", step) for step in ("substituted", "dual", "compact_dual", "recovery")]
    + [("nu-svr", step) for step in ("kkt", "best_length", "limits", "face", "face_slopes")]
    + [("epsilon-lssvr", "descent"), ("epsilon-lssvr", "pair"), ("elr", "pair")],
)
def test_sympy_rejects_every_wrong_sign(model, step):
    planted = dict(wrong_signs(derive(model), step))
    assert planted
    assert [formula for formula, text in planted.items() if STEPS[step](Checker(text))] == []


@pytest.mark.parametrize("model", ["nu-svr", "epsilon-wlssvr"])
def test_sympy_rejects_every_wrong_entry_of_the_linear_system(model):
    text = derive(model)
    for i, row in enumerate(text.system.matrix):
        for j in range(len(row) + 1):
            wrong = deepcopy(text.system)
            entries, place = (wrong.matrix[i], j) if j < len(row) else (wrong.right, i)
            entries[place] = "1" if entries[place] == "0" else f"−({entries[place]})"
            assert not STEPS["system"](Checker(replace(text, system=wrong)))


@pytest.mark.parametrize(
    ("step", "index", "formula"),
    [("kkt", 1, "ξᵢ ≥ 0 ∧ ξᵢ* ≥ 0"), ("lone_row", 1, "κ = 2 Kᵢᵢ"), ("descent", 0, "ρᵢ = dᵢ tᵢ")],
)
def test_sympy_rejects_a_missing_condition_or_a_wrong_term(step, index, formula):
    assert not STEPS[step](Checker(with_line(derive("nu-elr"), step, index, formula)))


@pytest.mark.parametrize(
    "claim",
    [
        "0 < uᵢ < C ⇔ rᵢ = ε",  # The "iff" of (17).
        "0 < αᵢ* < C ⇒ fᵢ − tᵢ = ε",  # Its side of the tube.
        "αᵢ + αᵢ* = |uᵢ|",  # True only while the tube is open.
        "uᵢ = C ⇒ rᵢ > ε",
        "uᵢ > 2 C ⇒ rᵢ = ε",  # Vacuous.
    ],
)
def test_sympy_rejects_a_false_or_empty_case(claim):
    text = with_line(derive("nu-elr"), "cases", 0, claim)
    assert not Checker(text).implies(text.cases[:1])


def test_the_notation_means_what_it_looks_like():
    x, y, t0, t1, t2 = sympy.symbols("x y t0 t1 t2", real=True)
    read = Algebra(["dᵢ = tᵢ − x"]).read
    assert read("−½ x² + 3 (x − y)/y") == -(x**2) / 2 + 3 * (x - y) / y
    assert read("2 Σᵢ y dᵢ + N").expand() == (2 * y * (t0 + t1 + t2 - 3 * x) + 3).expand()
    assert read("|x| |y| + dⱼ").doit() == abs(x) * abs(y) + t1 - x
    with pytest.raises(ValueError, match="expected"):
        read("(x + y")


def random_point(model, seed):
    """A problem with random data, and a random value for each symbol of its derivation."""
    random = np.random.default_rng(seed)
    values = {name: random.uniform(0.1, 1) for name in ("C", "ν", "ε", "b")}
    values |= {name: random.uniform(0.1, 2, ROWS) for name in ("vᵢ", "αᵢ", "αᵢ*")}
    values |= {name: random.normal(size=ROWS) for name in ("tᵢ", "ξᵢ", "ξᵢ*")}
    values |= {"w": random.normal(size=FEATURES), "hᵢ": random.normal(size=(ROWS, FEATURES))}
    settings = {"C": values["C"], "nu": values["ν"], "epsilon": values["ε"]}
    if model == "epsilon-wlssvr":
        settings["weights"] = values["vᵢ"]
    problem = make(model, values["hᵢ"], values["tᵢ"], kernel=problems.Linear(), **settings)
    return problem, values


def agrees_with_cvxpy(text, model, form, seed):
    """Whether objective and constraints take the same values in both, at one random point."""
    problem, values = random_point(model, seed)
    declared, each_row = formulations.declare(problem, form), Checker(text).each_row
    point = {
        symbol: number
        for name, value in values.items()
        for symbol, number in zip(each_row(name), np.ravel(value), strict=True)
    }

    def evaluate(expressions):
        return np.array([float(expression.xreplace(point)) for expression in expressions])

    for name, variable in declared.variables.items():
        symbols = each_row(CVXPY_NAMES.get(name, f"{name}ᵢ"))
        variable.value = evaluate(symbols).reshape(variable.shape)
    split = "alpha" in declared.variables
    lines = text.primal if form == "primal" else text.dual if split else text.compact_dual

    # Each side's constraints, as the numbers that must be at most, or exactly, zero.
    ours, theirs = [], []
    for line in lines[1:]:
        for link in (link for row in each_row(line.formula) for link in sympy.And.make_args(row)):
            equation = isinstance(link, sympy.Eq)
            (excess,) = evaluate([link.lhs - link.rhs if equation else link.lts - link.gts])
            ours.append((equation, abs(excess) if equation else excess))
    for name, constraint in declared.constraints.items():
        equation, excess = isinstance(constraint, cp.constraints.Equality), constraint.expr.value
        if declared.multipliers[name] in ("r", "u"):  # It only defines u or r.
            if not np.allclose(excess, 0):
                return False
            continue
        theirs += [(equation, abs(each) if equation else each) for each in np.ravel(excess)]
        if form == "primal":
            multiplier = f"${CVXPY_NAMES[declared.multipliers[name]]}$"
            (line,) = (line for line in lines if line.note == multiplier)
            if not np.allclose(evaluate(r.lts - r.gts for r in each_row(line.formula)), excess):
                return False
    objective = evaluate(each_row(lines[0].formula.split(" = ")[1]))
    return (
        np.allclose(objective, declared.problem.objective.value, rtol=1e-12, atol=1e-12)
        and len(ours) == len(theirs)
        and np.allclose(sorted(ours), sorted(theirs), rtol=1e-12, atol=1e-12)
    )


@pytest.mark.parametrize("form", ["primal", "dual"])
@pytest.mark.parametrize("model", MODELS)
def test_the_text_is_the_cvxpy_declaration(model, form):
    assert all(agrees_with_cvxpy(derive(model), model, form, seed) for seed in range(3))


@pytest.mark.parametrize(
    ("model", "form", "step"),
    [
        ("nu-svr", "dual", "dual"),
        ("elr", "primal", "primal"),
        ("epsilon-lssvr", "dual", "compact_dual"),
    ],
)
def test_a_wrong_sign_in_the_text_breaks_the_tie(model, form, step):
    planted = dict(wrong_signs(derive(model), step))
    assert planted
    assert [key for key, text in planted.items() if agrees_with_cvxpy(text, model, form, 0)] == []


def test_a_wrong_sign_in_the_code_breaks_the_tie(monkeypatch):
    right = formulations.nu_elr.dual
    monkeypatch.setattr(formulations.nu_elr, "dual", lambda s: right(replace(s, t=-s.t)))
    assert not agrees_with_cvxpy(derive("nu-elr"), "nu-elr", "dual", 0)


def test_the_weight_rule_is_the_one_that_is_run():
    X, y = wavy(60)
    y[:12] += np.linspace(0.5, 1.5, 12)
    first = solve(problems.EpsilonLSSVR(X, y))
    low, high = np.quantile(first.residuals, [0.25, 0.75], method="hazen")
    read = Algebra(line.formula for line in WEIGHT_RULE).read
    rule = read("vᵢ").subs(read("σ"), (high - low) / 1.349)
    weights = np.array([float(rule.subs(read("rᵢ"), r)) for r in first.residuals])
    np.testing.assert_allclose(weights, weighted_problem(first).weights, rtol=1e-9)
    assert len(set(weights)) > 2
