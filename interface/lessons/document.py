"""A text with mathematics in it, before it is rendered. Prose marks its formulas with $...$."""

import re
from dataclasses import dataclass
from typing import NamedTuple


class Line(NamedTuple):
    """A displayed formula, with prose to its right (`note`) and to its left (`label`)."""

    formula: str
    note: str = ""
    label: str = ""


Lines = tuple[Line, ...]
Facts = dict[str, str]
"""Short pieces of prose, each under its own heading."""


@dataclass(frozen=True)
class System:
    """matrix @ unknowns = right, each entry a formula."""

    matrix: list[list[str]]
    unknowns: list[str]
    right: list[str]


def lines(*candidates: Line | bool) -> Lines:
    """The lines among these, so that `condition and Line(...)` leaves one out."""
    return tuple(line for line in candidates if isinstance(line, Line))


def terms(*candidates: str | bool) -> str:
    """One formula over several printed lines."""
    return "\n".join(term for term in candidates if isinstance(term, str))


class Section(NamedTuple):
    title: str
    parts: tuple[str | Lines | Facts | System, ...]
    source: str = ""
    """The code that does the same thing, by its name in `listings`."""
    scene: str = ""
    """What there is to play with, if the section is for the browser alone."""

    @property
    def anchor(self) -> str:
        """Its address in a page, without its number so that it is the same in every lesson."""
        return self.scene or "-".join(
            re.findall(r"\w+", re.sub(r"^\d+\. ", "", self.title).lower())
        )


class Document(NamedTuple):
    title: str
    introduction: tuple[str, ...]
    sections: tuple[Section, ...]

    def __str__(self) -> str:
        from tubefit.lessons.rendering import to_text

        return to_text(self)

    def _repr_markdown_(self) -> str:
        """Jupyter typesets plain dollar signs, and not GitHub's two forms."""
        from tubefit.lessons.rendering import to_markdown

        page = to_markdown(self).replace("$`", "$").replace("`$", "$")
        return page.replace("```math", "$$").replace("```", "$$")
