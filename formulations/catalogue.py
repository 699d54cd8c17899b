"""Finds the declaration of a problem."""

from collections.abc import Callable

from tubefit.formulations import (
    elr,
    epsilon_lssvr,
    epsilon_svr,
    epsilon_wlssvr,
    nu_elr,
    nu_svr,
    ridge,
)
from tubefit.formulations.declaration import Declaration
from tubefit.formulations.symbols import Symbols
from tubefit.problems import Problem
from tubefit.problems.models import require_problem

Formulation = Callable[[Symbols], Declaration]

FORMS = ("primal", "dual")
SIGNS = {"primal": 1.0, "dual": -1.0}
"""What turns each form's minimum into the model's objective."""

_MODULES = {
    "elr": elr,
    "nu-elr": nu_elr,
    "epsilon-svr": epsilon_svr,
    "nu-svr": nu_svr,
    "epsilon-lssvr": epsilon_lssvr,
    "epsilon-wlssvr": epsilon_wlssvr,
    "ridge": ridge,
}


def formulation(problem: Problem, form: str) -> Formulation:
    """The function that declares this form of the problem's model."""
    require_problem(problem)
    if form not in FORMS:
        raise ValueError(f"form must be one of {FORMS}, got {form!r}")
    if problem.name not in _MODULES:
        raise ValueError(f"there is no CVXPY declaration of {problem.name}")
    function: Formulation = getattr(_MODULES[problem.name], form)
    return function


def declare(problem: Problem, form: str = "dual") -> Declaration:
    """The problem's primal or dual in CVXPY, unsolved and in the data's own units."""
    return formulation(problem, form)(Symbols.of(problem))
