"""Solves a built-in declaration in units that suit a backend, and converts its answer back.

A backend's tolerances are partly absolute, so it is accurate only if t and u are near 1. A change
of origin and of units is all that happens to its answer.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from time import perf_counter

import numpy as np

from tubefit.formulations import backends
from tubefit.formulations.backends import BackendOutcome
from tubefit.formulations.catalogue import formulation
from tubefit.formulations.symbols import Symbols, setting
from tubefit.problems import Problem

# Dropping an eigenvalue of K may move a fitted value by this share of the backend's tolerance.
_TRUNCATION = 0.1
# The last guess at the size of u is at least this far below the first.
_GUESS_RANGE = 1e3
# An objective below this share of the cheapest way to follow the targets counts as zero.
_ZERO_OBJECTIVE = 1e-3


def outcomes(
    problem: Problem, form: str, backend: str, deadline: float
) -> Iterator[BackendOutcome]:
    """The backend's answer under each guess at the size of u, likeliest first."""
    declaration_of = formulation(problem, form)
    tolerance = backends.backend_named(backend).tolerance
    t_unit, largest_coef = target_unit(problem), _loss_slope(problem)
    negligible = _TRUNCATION * tolerance * min(t_unit / largest_coef, problem.gram.largest)
    symbols = Symbols.of(problem, negligible)
    # An intercept absorbs the offsets of H and t. A column that holds a zero has none beyond its
    # spread, and a Cholesky factor that keeps its zeros is several times faster to solve with.
    H_offset = symbols.H.mean(axis=0) * symbols.H.all(axis=0) * problem.has_intercept
    t_offset = _target_offset(problem)
    symbols = replace(symbols, H=symbols.H - H_offset, t=symbols.t - t_offset)

    for u_unit in _coef_units(symbols, t_unit, problem.squared_loss):
        scaled = replace(
            symbols,
            H=symbols.H * math.sqrt(u_unit / t_unit),
            t=symbols.t / t_unit,
            C=setting("C", problem.C * (t_unit if problem.squared_loss else 1.0) / u_unit),
            epsilon=setting("epsilon", (problem.epsilon or 0.0) / t_unit),
        )
        declaration = declaration_of(scaled)
        found = backends.run(declaration, backend, deadline - perf_counter())
        # The primal's variables and the dual's multipliers are in the units of t, but for w.
        area = t_unit * u_unit
        own, other = (t_unit, u_unit) if form == "primal" else (u_unit, t_unit)
        units = dict.fromkeys(declaration.variables, own) | {"w": math.sqrt(area)}
        values = {name: each * units.get(name, other) for name, each in found.values.items()}
        if "b" in values:
            values["b"] = values["b"] + (t_offset - H_offset @ values["w"])
        yield replace(
            found,
            symbols=symbols,
            value=found.value * area,
            values=values,
            discount=found.discount * area,
        )


def target_unit(problem: Problem) -> float:
    """The size of the targets, leaving out any offset that an intercept absorbs."""
    t = problem.y[problem.sample_weight > 0]
    return float(np.abs(t - _target_offset(problem)).max() or np.abs(t).max() or 1.0)


def objective_scale(problem: Problem, objective: float) -> float:
    """What a difference between objectives is relative to: `objective`, unless that is about 0."""
    unit, largest = target_unit(problem), problem.gram.largest
    cheapest = unit * min(_loss_slope(problem), unit / largest if largest else math.inf)
    return max(abs(objective), _ZERO_OBJECTIVE * cheapest)


def _target_offset(problem: Problem) -> float:
    return float(np.median(problem.y[problem.sample_weight > 0])) if problem.has_intercept else 0.0


def _loss_slope(problem: Problem) -> float:
    """How large a coefficient the loss allows, for a residual the size of the targets."""
    cost = problem.C * float(problem.sample_weight.max())
    return cost * (target_unit(problem) if problem.squared_loss else 1.0)


def _coef_units(symbols: Symbols, t_unit: float, squared_loss: bool) -> list[float]:
    """u is as large as the loss lets it be, unless the kernel can fit the targets with less."""
    by_loss = float(np.mean(np.asarray(symbols.c.value) * symbols.v)) * (
        t_unit if squared_loss else 1.0
    )
    largest = float(np.vecdot(symbols.H, symbols.H).max())
    by_kernel = min(t_unit / largest if largest else math.inf, by_loss / _GUESS_RANGE)
    return [by_loss, math.sqrt(by_loss * by_kernel), by_kernel]
