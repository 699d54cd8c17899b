"""The CVXPY side shares only the data and the kernel with the solvers and the certificate."""

import ast
import copy
import math
import sys
from pathlib import Path

import pytest
from samples import KERNELS, make, wavy

from tubefit import formulations, problems, solve
from tubefit.formulations import FORMS, check_duality, declare, nu_svr, units
from tubefit.formulations.catalogue import formulation

SHARED = {
    "tubefit.problems": {"Problem", "EpsilonWLSSVR"},
    "tubefit.problems.models": {"require_problem"},
    "tubefit.problems.predictor": {"Predictor"},
}
SHARED_WHOLE = ("formulations", "support", "problems.arrays", "problems.kernels")


def forbidden_imports(source):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (each.name for each in node.names if each.name.startswith("tubefit"))
        elif isinstance(node, ast.ImportFrom):
            module = node.module or ""
            ours = node.level or module.startswith("tubefit")
            if ours and not module.removeprefix("tubefit.").startswith(SHARED_WHOLE):
                yield from {each.name for each in node.names} - SHARED.get(module, set())


def forbidden_calls(problem):
    """Use all of the CVXPY side on a problem without its dual, and see whose code runs."""
    bare, modules = copy.copy(problem), set()
    del vars(bare)["dual"]
    sys.setprofile(lambda frame, *_: modules.add(frame.f_globals.get("__name__") or ""))
    try:
        for form in FORMS:
            declare(bare, form)
            assert next(units.outcomes(bare, form, "clarabel", math.inf)).values
        report = check_duality(*(formulation(bare, form) for form in FORMS), bare)
        report.primal.predict(problem.X)
    finally:
        sys.setprofile(None)
    others = "solvers", "validation", "problems.certificate", "problems.dual", "problems.offsets"
    return {name for name in modules if name.startswith(tuple(f"tubefit.{o}" for o in others))}


def test_it_imports_only_the_data_and_the_kernel():
    files = list(Path(formulations.__file__).parent.glob("*.py"))
    assert len(files) > len(problems.MODELS)
    assert [name for file in files for name in forbidden_imports(file.read_text("utf-8"))] == []


@pytest.mark.parametrize("model", problems.MODELS)
def test_it_runs_without_the_shared_dual_the_certificate_or_a_solver(model):
    kernel = KERNELS["gaussian" if problems.MODELS[model].has_intercept else "elm"]
    assert forbidden_calls(make(model, *wavy(8), kernel=kernel)) == set()


def test_these_guards_can_fail(monkeypatch):
    lines = "from tubefit.problems import Problem, certify\nimport tubefit.solvers"
    assert set(forbidden_imports(lines)) == {"certify", "tubefit.solvers"}
    problem, right = problems.NuSVR(*wavy(8)), nu_svr.dual
    solve(problem)
    monkeypatch.setattr(nu_svr, "dual", lambda symbols: solve(problem) and right(symbols))
    assert "tubefit.problems.certificate" in forbidden_calls(problem)
    monkeypatch.setattr(units, "target_unit", lambda problem: problem.dual.spread)
    with pytest.raises(AttributeError, match="dual"):
        forbidden_calls(problem)
