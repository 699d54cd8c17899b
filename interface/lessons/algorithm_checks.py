"""SymPy's check of the two algorithms' formulas, starting from the dual in u alone."""

import re
from typing import Any

import sympy

from tubefit.lessons.algebra import Algebra
from tubefit.lessons.derivations import Derivation
from tubefit.lessons.document import Lines


def _algebra(text: Derivation, *more: Lines) -> Algebra:
    """Here u is the unknown, and w follows from it."""
    defining = [
        *text.fit,
        text.shorthand[-1],
        *text.diagonal,
        *(x for lines in more for x in lines),
    ]
    return Algebra(["w = Σᵢ uᵢ hᵢ", *(line.formula for line in defining)])


def _vanishes(value: Any) -> bool:
    return bool(sympy.expand(sympy.numer(sympy.together(value))) == 0)


def _holds(claim: Any) -> bool:
    """An equation, perhaps given the value of one symbol."""
    given = {}
    if isinstance(claim, sympy.Implies):
        premise, claim = claim.args
        given = {premise.lhs: premise.rhs}
    return isinstance(claim, sympy.Eq) and _vanishes((claim.lhs - claim.rhs).xreplace(given))


def _signed(algebra: Algebra, formula: str) -> Any:
    """A formula of the dual, while each coefficient keeps its sign."""
    return algebra.read(formula.removeprefix("D = ").replace("|uᵢ|", "sᵢ uᵢ"))


def descent(text: Derivation) -> bool:
    algebra = _algebra(text, text.descent)
    before = _signed(algebra, text.compact_dual[0].formula)
    step = dict(zip(algebra.each_row("uᵢ"), algebra.each_row("uᵢ + θ dᵢ"), strict=True))
    error = before.xreplace(step) - before - algebra.read("Δ")
    if text.model.intercept:  # The direction keeps the sum of the coefficients.
        error = error.xreplace({algebra.read("d₀"): algebra.read("d₀ − Σᵢ dᵢ")})
    return _vanishes(error)


def best_length(text: Derivation) -> bool:
    algebra = Algebra([text.descent[-1].formula])
    return all(_holds(algebra.read(line.formula)) for line in text.best_length)


def limits(text: Derivation) -> bool:
    return all(_holds(Algebra().read(line.formula)) for line in text.limits)


def face(text: Derivation) -> bool:
    """M is the dual, plus each constraint but the box times its multiplier."""
    algebra = _algebra(text, text.face)
    objective, *constraints = (_signed(algebra, line.formula) for line in text.compact_dual)
    for constraint in constraints[not text.model.squared :]:
        multiplier = algebra.read("b" if isinstance(constraint, sympy.Eq) else "ε")
        objective += multiplier * (constraint.lhs - constraint.rhs)
    return _vanishes(algebra.read("M") - objective)


def _multipliers(text: Derivation) -> list[str]:
    return [name for name in text.variables if name in ("b", "ε")]


def face_slopes(text: Derivation) -> bool:
    read = _algebra(text, text.face).read
    chains = [re.split(r"\s= ", line.formula) for line in text.face_slopes]
    expected = [f"∂M/∂{name}" for name in ("uᵢ", *_multipliers(text))]
    return [chain[0] for chain in chains] == expected and all(
        zero == "0" and all(_vanishes(read(slope) - read(form)) for form in forms)
        for slope, *forms, zero in chains
    )


def system(text: Derivation) -> bool:
    """Each row of (22) is the slope of M in that row's unknown."""
    read, written = _algebra(text, text.face).read, text.system
    return written.unknowns == ["u₀", "u₁", *_multipliers(text)] and all(
        _vanishes(
            sum(read(entry) * read(x) for entry, x in zip(row, written.unknowns, strict=True))
            - read(right)
            - read(f"∂M/∂{unknown}")
        )
        for row, unknown, right in zip(written.matrix, written.unknowns, written.right, strict=True)
    )


def _holds_along(text: Derivation, claims: Lines, directions: list[tuple[int, int, int]]) -> bool:
    """Whether the claims hold in each of these directions, which have an entry for each row."""
    algebra = _algebra(text, text.descent)
    symbols = algebra.each_row("dᵢ")
    return all(
        _vanishes((claim.lhs - claim.rhs).subs(zip(symbols, direction, strict=True)))
        for claim in (algebra.read(line.formula) for line in claims)
        for direction in directions
    )


def pair(text: Derivation) -> bool:
    allowed = [(i, j, 0) for i in (1, -1) for j in (1, -1) if i == -j or not text.model.intercept]
    return _holds_along(text, text.pair, allowed)


def lone_row(text: Derivation) -> bool:
    return _holds_along(text, text.lone_row, [(1, 0, 0), (-1, 0, 0)])


CHECKS = descent, best_length, limits, face, face_slopes, system, pair, lone_row
