"""The code that a lesson shows beside its formulas, and what that code's short names mean."""

import ast
import inspect
import textwrap
from collections.abc import Callable
from importlib import import_module
from typing import Any, NamedTuple

from tubefit.lessons.document import Facts
from tubefit.solvers import smo, textbook

_DECLARATION_NAMES = {
    "cp": "CVXPY",
    "H": "the features, whose row $i$ is $hᵢ$",
    "L": "the number of features",
    "c": "each row's cost",
    "cv": "that cost times the row's weight",
    "nu": "$ν$",
    "xi": "$ξ$",
    "quadratic": "the double sum over $K$",
}
_SOLVER_NAMES = {
    "np": "NumPy",
    "dual": "the dual's data",
    "Q": "$K$, with any ridge added to its diagonal",
    "A": "the equality constraints' rows",
    "T": "the transpose",
    "b": "the intercept, or 0 if there is none",
    "n": "a number of rows",
    "k": "a row",
    "EPS": "the rounding error of a double",
    "SMALLEST": "a tiny positive number",
    "BUDGET": "a stand-in row for the budget",
    "slack": "the unspent budget",
    "way_i": "$dᵢ$",
    "way_j": "$dⱼ$",
    "KINDS": "the four kinds of move: up or down, growing (even) or shrinking (odd)",
    "GROW_DOWN": "the first kind that is down",
    "NONE": "no row, or no move",
    "_STEEPEST": "a cap on the rates",
    "K": "the kernel rows that have been computed",
    "LazyRows": "the kernel matrix, whose rows are computed on first use",
    "flat": "the least curvature that rounding can tell from none",
    "like": "a number in the precision of another",
    "ranked": "a value with its row packed into the last bits, so one maximum finds both",
}


class Listing(NamedTuple):
    caption: str
    code: str
    names: Facts


def names_in(code: str) -> set[str]:
    """Every name that the code reads or sets."""
    nodes = list(ast.walk(ast.parse(code)))
    plain = {node.id for node in nodes if isinstance(node, ast.Name)}
    return plain | {node.attr for node in nodes if isinstance(node, ast.Attribute)}


def _listing(caption: str, meanings: Facts, *functions: Callable[..., Any]) -> Listing:
    sources = (inspect.getsource(inspect.unwrap(function)) for function in functions)
    code = "\n\n".join(map(textwrap.dedent, sources))
    used = names_in(code)
    return Listing(caption, code, {name: text for name, text in meanings.items() if name in used})


def listings(model: str) -> dict[str, Listing]:
    """By the names that sections give as their `source`."""
    declarations = import_module(f"tubefit.formulations.{model.replace('-', '_')}")
    declared = (
        "The same in CVXPY, a Python library for convex problems, as tubefit runs it. A constraint "
        "is (name, condition, multiplier)."
    )
    solved = "From {}, which serves every model, so it has cases that this one may lack."
    solvers: dict[str, list[Callable[..., Any]]] = {
        "ratio-test": [textbook.ratio_test],
        "system": [textbook.Face.system, textbook.solve_face],
        "active-set": [textbook.iterate],
        "smo-update": [smo.move_row, smo.take_steps],
        "smo-choice": [smo.steepest_moves, smo.best_partner],
    }
    return {
        form: _listing(declared, _DECLARATION_NAMES, getattr(declarations, form))
        for form in ("primal", "dual")
    } | {
        name: _listing(solved.format(functions[0].__module__), _SOLVER_NAMES, *functions)
        for name, functions in solvers.items()
    }
