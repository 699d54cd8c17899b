"""A text with mathematics in it, before it is rendered. Prose marks its formulas with $...$."""

from typing import NamedTuple


class Line(NamedTuple):
    """A displayed formula, with prose to its right (`note`) and to its left (`label`)."""

    formula: str
    note: str = ""
    label: str = ""


Lines = tuple[Line, ...]
Facts = dict[str, str]
"""Short pieces of prose, each under its own heading."""


class Section(NamedTuple):
    title: str
    parts: tuple[str | Lines | Facts, ...]
    form: str = ""
    """The CVXPY declaration that states the same thing: "primal", "dual" or none."""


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
