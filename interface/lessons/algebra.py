"""Reads the lessons' formulas into SymPy, for a few rows whose data are all symbols."""

from collections.abc import Iterable
from functools import cache
from itertools import pairwise, product
from typing import Any

import sympy

from tubefit.lessons.notation import split_name, tokens

ROWS = 3
FEATURES = 2

_VECTORS = "wh"
_POSITIVE = "Cv"
_RELATIONS = {"=": "==", "≤": "<=", "≥": ">=", "<": "<", ">": ">"}
_FUNCTIONS = {"max": sympy.Max, "min": sympy.Min}
_ENDS_A_PRODUCT = {*_RELATIONS, *"+−),∧⇒⇔", ""}

Indices = dict[str, int]


@cache
def _symbol(letter: str, star: str, rows: tuple[int, ...]) -> Any:
    name = letter + star + "".join(map(str, rows))
    if letter in _VECTORS:
        return sympy.ImmutableMatrix(sympy.symbols(f"{name}_:{FEATURES}", real=True))
    return (
        sympy.Symbol(name, positive=True) if letter in _POSITIVE else sympy.Symbol(name, real=True)
    )


class Algebra:
    """The meaning of formulas, given definitions such as "rᵢ = tᵢ − fᵢ"."""

    def __init__(self, definitions: Iterable[str] = ()) -> None:
        self._definitions = {"N": ("", str(ROWS))}
        self._values: dict[tuple[str, tuple[int, ...]], Any] = {}
        for definition in definitions:
            name, body = definition.split(" = ", 1)
            letter, indices, star = split_name(name)
            self._definitions[letter + star] = indices, body

    def read(self, formula: str, **indices: int) -> Any:
        """An expression or a statement. Unless given, i is row 0 and j is row 1."""
        reader = _Reader(self, tokens(formula))
        value = reader.statement({"i": 0, "j": 1} | indices)
        reader.expect("")
        return value

    def each_row(self, formula: str) -> list[Any]:
        """The formula at every row i, without repeats, and with vectors taken apart."""
        values = (self.read(formula, i=i) for i in range(ROWS))
        return list(dict.fromkeys(part for value in values for part in components(value)))

    def value(self, name: str, at: Indices) -> Any:
        letter, indices, star = split_name(name)
        key, rows = letter + star, tuple(int(at.get(index, index)) for index in indices)
        if key not in self._definitions:
            return _symbol(letter, star, rows)
        if (key, rows) not in self._values:
            own, body = self._definitions[key]
            self._values[key, rows] = self.read(body, **dict(zip(own, rows, strict=True)))
        return self._values[key, rows]


def components(value: Any) -> list[Any]:
    return list(value) if isinstance(value, sympy.MatrixBase) else [value]


class _Reader:
    """Recursive descent, from the loosest operator to the tightest."""

    def __init__(self, algebra: Algebra, words: list[str]) -> None:
        self._algebra, self._words, self._place = algebra, [*words, ""], 0
        self._closing = ""

    def _peek(self) -> str:
        return self._words[self._place]

    def _take(self, *choices: str) -> str:
        """The next token if it is one of these, or else ""."""
        word = self._peek() if self._peek() in choices else ""
        self._place += bool(word)
        return word

    def expect(self, word: str) -> None:
        if self._peek() != word:
            raise ValueError(f"expected {word!r} at {self._peek()!r} in {' '.join(self._words)}")
        self._take(word)

    def statement(self, at: Indices) -> Any:
        left = self._conjunction(at)
        if arrow := self._take("⇒", "⇔"):
            connective = sympy.Implies if arrow == "⇒" else sympy.Equivalent
            return connective(left, self._conjunction(at), evaluate=False)
        return left

    def _conjunction(self, at: Indices) -> Any:
        left = self._comparison(at)
        return sympy.And(left, self._conjunction(at)) if self._take("∧") else left

    def _comparison(self, at: Indices) -> Any:
        sides, signs = [self._sum(at)], []
        while sign := self._take(*_RELATIONS):
            signs.append(_RELATIONS[sign])
            sides.append(self._sum(at))
        links = [
            sympy.Rel(left, right, sign, evaluate=False)
            for sign, (left, right) in zip(signs, pairwise(sides), strict=True)
        ]
        return sympy.And(*links) if links else sides[0]

    def _sum(self, at: Indices) -> Any:
        total = -self._product(at) if self._take("−") else self._product(at)
        while sign := self._take("+", "−"):
            total += self._product(at) * (1 if sign == "+" else -1)
        return total

    def _product(self, at: Indices) -> Any:
        total = self._power(at)
        while self._peek() not in _ENDS_A_PRODUCT and self._peek() != self._closing:
            operator, factor = self._take("·", "/"), self._power(at)
            if operator == "·":
                total = total.dot(factor)
            else:
                total = total / factor if operator else total * factor
        return total

    def _power(self, at: Indices) -> Any:
        base = self._atom(at)
        return base**2 if self._take("²") else base

    def _atom(self, at: Indices) -> Any:
        word = self._take(self._peek())
        if word == "½" or word[0].isdigit():
            return sympy.Rational("1/2" if word == "½" else word)
        if word == "(":
            return self._enclosed(")", at)
        if word == "|":
            return sympy.Abs(self._enclosed(word, at), evaluate=False)
        if word == "‖":
            return self._enclosed(word, at).norm()
        if word in _FUNCTIONS:
            self.expect("(")
            return _FUNCTIONS[word](self._enclosed(",", at), self._enclosed(")", at))
        if word[0] == "∂":
            variable = self._atom(at)
            slopes = [self._algebra.value(word[1], at).diff(part) for part in components(variable)]
            return sympy.ImmutableMatrix(slopes) if variable.is_Matrix else slopes[0]
        if word[0] == "Σ":
            return self._series(split_name(word)[1], at)
        if not word[0].isalpha():
            raise ValueError(f"unexpected {word!r} in {' '.join(self._words)}")
        return self._algebra.value(word, at)

    def _enclosed(self, closing: str, at: Indices) -> Any:
        outer, self._closing = self._closing, closing
        value = self._sum(at)
        self.expect(closing)
        self._closing = outer
        return value

    def _series(self, indices: str, at: Indices) -> Any:
        start, terms = self._place, []
        for rows in product(range(ROWS), repeat=len(indices)):
            self._place = start
            terms.append(self._product(at | dict(zip(indices, rows, strict=True))))
        return sum(terms[1:], terms[0])
