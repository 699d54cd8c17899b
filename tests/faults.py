"""Faults for the cross-check to catch on nu-SVR. Each is a function of pytest's monkeypatch."""

from dataclasses import replace
from functools import partial

import numpy as np
from cvxpy.reductions.solvers.conic_solvers.clarabel_conif import CLARABEL
from cvxpy.reductions.solvers.solving_chain import SolvingChain

from tubefit import problems
from tubefit.formulations import FORMS, nu_elr, nu_svr


def declare_with(change, monkeypatch):
    """Both forms get the same wrong symbols, so they are still each other's duals."""
    for form in FORMS:
        right = getattr(nu_svr, form)
        monkeypatch.setattr(nu_svr, form, lambda s, right=right: right(replace(s, **change(s))))


def declare_nu_elr(monkeypatch):
    for form in FORMS:
        monkeypatch.setattr(nu_svr, form, getattr(nu_elr, form))


def zeros_from(monkeypatch, *backends):
    """Each of these backends says "optimal", and gives 0 for every variable and multiplier."""
    invert = SolvingChain.invert

    def zeroed(chain, *arguments):
        solution = invert(chain, *arguments)
        if chain.solver.name().lower() in backends:
            solution.status = "optimal"
            for values in solution.primal_vars, solution.dual_vars:
                values.update({key: np.zeros_like(value) for key, value in values.items()})
        return solution

    monkeypatch.setattr(SolvingChain, "invert", zeroed)


def halve_the_budget(monkeypatch):
    right = problems.models.Dual
    halved = lambda budget, **fields: right(budget=budget and budget / 2, **fields)  # noqa: E731
    monkeypatch.setattr(problems.models, "Dual", halved)


def make_clarabel_raise(monkeypatch):
    def refuse(*arguments, **options):
        raise TypeError("Clarabel: unrecognized solver setting 'accept_unknown'.")

    monkeypatch.setattr(CLARABEL, "solve_via_data", refuse)


FAULTS = {
    "half of nu": partial(declare_with, lambda s: {"nu": s.nu / 2}),
    "C over N": partial(declare_with, lambda s: {"C": s.C / len(s.t)}),
    "minus t": partial(declare_with, lambda s: {"t": -s.t}),
    "nu-ELR's declarations": declare_nu_elr,
    "backends that return zeros": lambda monkeypatch: zeros_from(monkeypatch, "clarabel", "osqp"),
    "half the solvers' budget": halve_the_budget,
    "a backend that raises": make_clarabel_raise,
}
