"""SymPy's check of every step of a derivation, starting from the primal alone.

Identities are expanded to zero. The cases and what follows from them are implications, proved by
reducing the KKT conditions and the claim's negation to linear inequalities that cannot all hold.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from itertools import product
from typing import Any

import sympy
from sympy.core.relational import Relational

from tubefit.lessons import algorithm_checks
from tubefit.lessons.algebra import ROWS, Algebra, components
from tubefit.lessons.derivations import Derivation
from tubefit.lessons.document import Lines
from tubefit.lessons.inequalities import possible

_ROW_SYMBOLS = ("tᵢ", "αᵢ", "αᵢ*", "ξᵢ", "ξᵢ*", "ηᵢ", "ηᵢ*")


def verify(derivation: Derivation) -> Iterator[tuple[str, bool]]:
    """Each step's name, and whether it follows from the steps before it."""
    checker = Checker(derivation)
    for step, holds in STEPS.items():
        if getattr(derivation, step):
            yield step, holds(checker)


def _is_zero(value: Any) -> bool:
    return all(sympy.expand(part) == 0 for part in components(value))


def _slack(constraint: Any) -> Any:
    """What an inequality holds at or above zero, or an equation at zero."""
    if isinstance(constraint, sympy.Eq):
        return sympy.expand(constraint.lhs - constraint.rhs)
    return -1 if constraint is sympy.false else sympy.expand(constraint.gts - constraint.lts)


def _normal_forms(constraints: Iterable[Any]) -> set[Any]:
    """Constraints in a form that compares equal if they differ only in how they are arranged."""
    return {
        frozenset((slack, -slack)) if isinstance(link, sympy.Eq) else slack
        for constraint in constraints
        for link in sympy.And.make_args(constraint)
        if link is not sympy.true
        for slack in components(_slack(link))
    }


def _equation(value: Any) -> Any:
    return sympy.Eq(value, 0, evaluate=False)


class Checker:
    """What follows from a derivation's primal, for comparison with what the derivation says."""

    def __init__(self, derivation: Derivation) -> None:
        self.text = text = derivation
        defining = (*text.fit, *text.shorthand, *text.errors, text.primal[0], *text.lagrangian)
        self.algebra = Algebra(line.formula for line in defining)
        self.read, self.each_row = self.algebra.read, self.algebra.each_row
        self.slacks = {
            multiplier: _slack(constraint)
            for line in text.primal[1:]
            for multiplier, constraint in zip(
                self.each_row(line.note.strip("$")), self.each_row(line.formula), strict=True
            )
        }

    def _rows_of(self, lines: Lines) -> list[Any]:
        return [value for line in lines for value in self.each_row(line.formula)]

    def _right_side(self, lines: Lines) -> Any:
        return self.read(lines[0].formula.split(" = ", 1)[1])

    def _symbols(self, *names: str) -> list[Any]:
        return [symbol for name in names for symbol in self.each_row(name)]

    @cached_property
    def _slopes(self) -> list[Any]:
        return [self.read("ℒ").diff(variable) for variable in self._symbols(*self.text.variables)]

    @cached_property
    def _eliminated(self) -> dict[Any, Any]:
        """Stationarity, solved for everything that the dual does not keep."""
        names = ("w", "ξᵢ", "ξᵢ*") if self.text.model.squared else ("w", "ηᵢ", "ηᵢ*", "δ")
        unknowns = set(self._symbols(*names))
        return {
            unknown: sympy.solve(slope, unknown, simplify=False, check=False)[0]
            for slope in self._slopes
            for unknown in slope.free_symbols & unknowns
        }

    @cached_property
    def _left_over(self) -> list[Any]:
        """The stationarity conditions that eliminate nothing, and so constrain the dual."""
        return [slope for slope in self._slopes if not _is_zero(slope.xreplace(self._eliminated))]

    def _vanishes_when_stationary(self, value: Any) -> bool:
        value = value.xreplace(self._eliminated)
        for condition in self._left_over:
            value = value.xreplace(sympy.solve(condition, self.read("αᵢ"), dict=True)[0])
        return _is_zero(value)

    def lagrangian(self) -> bool:
        penalty = sum(multiplier * slack for multiplier, slack in self.slacks.items())
        return _is_zero(self.read("ℒ") - (self.read("P") - penalty))

    def stationarity(self) -> bool:
        chains = [line.formula.split(" = ") for line in self.text.stationarity]
        return [chain[0] for chain in chains] == [
            f"∂ℒ/∂{variable}" for variable in self.text.variables
        ] and all(
            _is_zero(self.read(slope) - self.read(worked)) and zero == "0"
            for slope, worked, zero in chains
        )

    def regrouped(self) -> bool:
        return _is_zero(self.read("ℒ") - self._right_side(self.text.regrouped))

    def substituted(self) -> bool:
        return self._vanishes_when_stationary(
            self.read("ℒ") - self._right_side(self.text.substituted)
        )

    def dual(self) -> bool:
        derived = [multiplier.xreplace(self._eliminated) >= 0 for multiplier in self.slacks]
        derived += map(_equation, self._left_over)
        return _normal_forms(derived) == _normal_forms(
            self._rows_of(self.text.dual[1:])
        ) and self._vanishes_when_stationary(self.read("ℒ") + self._right_side(self.text.dual))

    def compact_dual(self) -> bool:
        """Overlap between a row's multipliers never helps, and without it the two duals agree."""
        split, compact = (
            sympy.Tuple(self._right_side(lines), *self._rows_of(lines[1:]))
            for lines in (self.text.dual, self.text.compact_dual)
        )
        pairs = list(zip(self.each_row("αᵢ"), self.each_row("αᵢ*"), strict=True))
        sizes = sympy.symbols(f"size:{ROWS}", positive=True)
        overlap = sympy.Symbol("overlap", positive=True)
        for sides in product((0, 1), repeat=ROWS):
            point = {self.read("ε"): sympy.Symbol("width", nonnegative=True)}
            for pair, side, size in zip(pairs, sides, sizes, strict=True):
                point |= {pair[side]: size, pair[1 - side]: sympy.S.Zero}
            (value, *constraints), (same_value, *same) = (
                form.xreplace(point) for form in (split, compact)
            )
            overlapping = point | {alpha: point[alpha] + overlap for alpha in pairs[0]}
            if not (
                _is_zero(value - same_value)
                and _normal_forms(constraints) == _normal_forms(same)
                and sympy.expand(split[0].xreplace(overlapping) - value).is_nonnegative
            ):
                return False
        return True

    def slackness(self) -> bool:
        derived = (
            _equation(multiplier.xreplace(self._eliminated) * slack)
            for multiplier, slack in self.slacks.items()
        )
        return _normal_forms(derived) == _normal_forms(self._rows_of(self.text.slackness))

    def kkt(self) -> bool:
        derived = [*map(_equation, self._slopes)]
        for multiplier, slack in self.slacks.items():
            derived += [slack >= 0, multiplier >= 0, _equation(multiplier * slack)]
        return _normal_forms(derived) == _normal_forms(self._rows_of(self.text.kkt))

    def expansion(self) -> bool:
        return all(
            isinstance(claim, sympy.Eq) and self._vanishes_when_stationary(_slack(claim))
            for claim in self._rows_of(self.text.expansion)
        )

    @cached_property
    def _change_of_variables(self) -> dict[Any, Any]:
        """Makes the KKT conditions linear: multipliers in units of cost, and targets less w.h."""
        changes = {self.read("δ"): self.read("C δ")}
        for name in ("αᵢ", "αᵢ*", "ηᵢ", "ηᵢ*"):
            scaled = self.each_row(f"{self.text.model.cost} {name}")
            changes |= zip(self.each_row(name), scaled, strict=True)
        return changes | dict(zip(self.each_row("tᵢ"), self.each_row("tᵢ + w·hᵢ"), strict=True))

    def _linear(self, statement: Any) -> Any:
        """The statement in terms of linear inequalities alone."""
        units = dict.fromkeys(self._symbols("C", "vᵢ"), sympy.S.One)

        def compare(value: Any, sign: str) -> Any:
            for size in value.atoms(sympy.Abs):
                inner = size.args[0]
                return (compare(inner, ">=") & compare(value.xreplace({size: inner}), sign)) | (
                    compare(inner, "<") & compare(value.xreplace({size: -inner}), sign)
                )
            value = sympy.expand(value.xreplace(self._change_of_variables))
            linear = value.xreplace(units)
            if value != 0 and not sympy.cancel(value / linear).is_positive:
                raise NotImplementedError(f"{value} is not a positive multiple of {linear}")
            if sign == "==":
                return (linear >= 0) & (linear <= 0)
            return sympy.Rel(linear, 0, sign)

        return statement.xreplace(
            {
                link: compare(link.lhs - link.rhs, link.rel_op)
                for link in statement.atoms(Relational)
            }
        )

    @cached_property
    def _kkt(self) -> list[Any]:
        """The KKT conditions, less stationarity in w and b, which no implication needs."""
        names = [name for name in self.text.variables if name not in ("w", "b")]
        conditions = [self.read("ε ≥ 0")]
        conditions += [_equation(slope) for name in names for slope in self.each_row(f"∂ℒ/∂{name}")]
        for multiplier, slack in self.slacks.items():
            conditions += [multiplier >= 0, slack >= 0, (multiplier <= 0) | (slack <= 0)]
        return [self._linear(condition) for condition in conditions]

    def implies(self, lines: Lines) -> bool:
        """Whether every line follows from the KKT conditions, and has a premise that can hold."""
        for line in lines:
            statement = self.read(line.formula)
            claim = self._linear(statement)
            # Conditions on rows that the claim does not mention only slow the search.
            rows = ({self.read(name, i=i) for name in _ROW_SYMBOLS} for i in range(ROWS))
            unrelated = set().union(*(row for row in rows if not row & claim.free_symbols))
            known = [fact for fact in self._kkt if not fact.free_symbols & unrelated]
            premise = statement.args[0] if isinstance(statement, sympy.Implies) else sympy.true
            if possible(~claim, *known) or not possible(self._linear(premise), *known):
                return False
        return True


def _on_text(check: Callable[[Derivation], bool]) -> Callable[[Checker], bool]:
    return lambda checker: check(checker.text)


STEPS: dict[str, Callable[[Checker], bool]] = {
    "lagrangian": Checker.lagrangian,
    "stationarity": Checker.stationarity,
    "regrouped": Checker.regrouped,
    "substituted": Checker.substituted,
    "dual": Checker.dual,
    "compact_dual": Checker.compact_dual,
    "slackness": Checker.slackness,
    "kkt": Checker.kkt,
    "cases": lambda checker: checker.implies(checker.text.cases),
    "expansion": Checker.expansion,
    "recovery": lambda checker: checker.implies(checker.text.recovery),
    "nu_property": lambda checker: checker.implies(checker.text.nu_property),
    **{check.__name__: _on_text(check) for check in algorithm_checks.CHECKS},
}
