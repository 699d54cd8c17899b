"""Whether linear inequalities, joined by "and" and "or", can all hold. The arithmetic is exact.

SymPy 1.14's `satisfiable(..., use_lra_theory=True)` is no substitute: it calls some of these
systems impossible when they are not, which would prove false claims.
"""

from collections.abc import Iterable
from fractions import Fraction
from functools import cache
from itertools import product
from typing import Any, NamedTuple

import sympy


class _Inequality(NamedTuple):
    """The sum of coefficient times variable is above 0, or may equal it. "1" is the constant."""

    terms: frozenset[tuple[str, Fraction]]
    strict: bool


def possible(*conditions: Any) -> bool:
    """Tries each side of each "or" in turn, so put the most telling conditions first."""
    return _search(frozenset(), [sympy.to_nnf(each, simplify=False) for each in conditions])


def _search(known: frozenset[_Inequality], conditions: Iterable[Any]) -> bool:
    parts = [part for each in conditions for part in sympy.And.make_args(each)]
    if sympy.false in parts:
        return False
    known |= {_inequality(part) for part in parts if part.is_Relational}
    choices = [part for part in parts if isinstance(part, sympy.Or)]
    return _consistent(known) and (
        not choices or any(_search(known, [side, *choices[1:]]) for side in choices[0].args)
    )


@cache
def _inequality(relation: Any) -> _Inequality:
    terms = sympy.expand(relation.gts - relation.lts).as_coefficients_dict()
    if not all(term.is_Atom for term in terms):
        raise NotImplementedError(f"{relation} is not linear")
    exact = {str(term): Fraction(value.p, value.q) for term, value in terms.items()}
    return _scaled(exact, strict=relation.rel_op in ("<", ">"))


def _scaled(terms: dict[str, Fraction], strict: bool) -> _Inequality:
    """With a largest coefficient of 1, so that repeats compare equal."""
    size = max(map(abs, terms.values()))
    return _Inequality(frozenset((key, a / size) for key, a in terms.items() if a), strict)


def _consistent(inequalities: Iterable[_Inequality]) -> bool:
    """Fourier-Motzkin elimination: a variable exists if each floor is below each ceiling."""
    system = {each: dict(each.terms) for each in inequalities}
    while names := sorted({name for terms in system.values() for name in terms} - {"1"}):
        name = min(names, key=lambda name: sum(name in terms for terms in system.values()))
        floors = [each for each, terms in system.items() if terms.get(name, 0) > 0]
        ceilings = [each for each, terms in system.items() if terms.get(name, 0) < 0]
        for floor, ceiling in product(floors, ceilings):
            a, b = system[floor], system[ceiling]
            terms = {key: b.get(key, 0) * a[name] - a.get(key, 0) * b[name] for key in a | b}
            joined = _scaled(terms, floor.strict or ceiling.strict)
            system[joined] = dict(joined.terms)
        system = {each: terms for each, terms in system.items() if name not in terms}
    return all(terms["1"] > 0 if terms else not each.strict for each, terms in system.items())
