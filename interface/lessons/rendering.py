"""One document, rendered for the terminal, for LaTeX slides and for GitHub."""

import re
import textwrap
from collections.abc import Callable, Iterator, Sequence

from tubefit.lessons.document import Document, Facts, Line, Lines, System
from tubefit.lessons.notation import to_latex

_LATEX_SPECIALS = str.maketrans({character: "\\" + character for character in "%&#_"})


def inline(prose: str, formula: Callable[[str], str], words: Callable[[str], str] = str) -> str:
    """Render the $formulas$ in some prose one way, and the words between them another."""
    pieces = prose.split("$")
    return "".join((formula if place % 2 else words)(piece) for place, piece in enumerate(pieces))


def printed_rows(lines: Lines) -> Iterator[tuple[Line, bool]]:
    """Each printed row of some formulas, and whether it continues the one above."""
    for line in lines:
        first, *rest = line.formula.split("\n")
        yield line._replace(formula=first), False
        yield from ((Line(formula), True) for formula in rest)


def _blocks(
    document: Document,
    heading: Callable[[str], str],
    prose: Callable[[str], str],
    formulas: Callable[[Lines], str],
    facts: Callable[[Facts], str],
    system: Callable[[System], str],
) -> Iterator[str]:
    yield from map(prose, document.introduction)
    for section in document.sections:
        yield heading(section.title)
        for part in section.parts:
            if isinstance(part, str):
                yield prose(part)
            elif isinstance(part, System):
                yield system(part)
            else:
                yield facts(part) if isinstance(part, dict) else formulas(part)


def to_text(document: Document, width: int = 80) -> str:
    """Plain Unicode text."""

    def prose(text: str, lead: str = "") -> str:
        # No-break spaces keep each formula on one line.
        text = inline(text, lambda formula: formula.replace(" ", "\xa0"))
        wrapped = textwrap.fill(
            text,
            width,
            initial_indent=lead,
            subsequent_indent=" " * len(lead),
            break_on_hyphens=False,
            break_long_words=False,
        )
        return wrapped.replace("\xa0", " ")

    def formulas(lines: Lines) -> str:
        rows = [
            (row.label, "    " * continues + row.formula, inline(row.note, str))
            for row, continues in printed_rows(lines)
        ]
        left = max(len(label) + 2 * bool(label) for label, _, _ in rows)
        middle = max((len(formula) for _, formula, note in rows if note), default=0)
        return "\n".join(
            f"    {label:{left}}{formula:{middle}}    {note}".rstrip()
            for label, formula, note in rows
        )

    def facts(items: Facts) -> str:
        names = {name: inline(name, str) for name in items}
        left = max(map(len, names.values()))
        return "\n".join(prose(text, f"  {names[name]:{left}}  ") for name, text in items.items())

    def system(equations: System) -> str:
        def bracketed(*columns: Sequence[str]) -> list[str]:
            padded = (
                [entry.ljust(max(map(len, column))) for entry in column] for column in columns
            )
            return [f"[ {'  '.join(row)} ]" for row in zip(*padded, strict=True)]

        matrix = bracketed(*zip(*equations.matrix, strict=True))
        rows = zip(matrix, bracketed(equations.unknowns), bracketed(equations.right), strict=True)
        return "\n".join(
            f"    {left} {unknown} {'=' if place == len(matrix) // 2 else ' '} {right}"
            for place, (left, unknown, right) in enumerate(rows)
        )

    def heading(title: str, rule: str = "─") -> str:
        return f"\n{title}\n{rule * min(len(title), width)}"

    blocks = _blocks(document, heading, prose, formulas, facts, system)
    return "\n\n".join([heading(document.title, "═").lstrip(), *blocks]) + "\n"


def _aligned(lines: Lines) -> str:
    def words(text: str) -> str:
        return inline(text, to_latex, lambda piece: rf"\text{{{piece}}}" if piece else "")

    rows = []
    for row, continues in printed_rows(lines):
        label = rf"{words(row.label)} \quad " if row.label else ""
        indent = r"\qquad " if continues else ""
        note = rf" && \quad {words(row.note)}" if row.note else ""
        rows.append(f"{label}& {indent}{to_latex(row.formula)}{note}")
    return "\\begin{aligned}\n" + " \\\\\n".join(rows) + "\n\\end{aligned}"


def _matrices(system: System) -> str:
    def bracketed(rows: list[list[str]]) -> str:
        entries = " \\\\\n".join(" & ".join(map(to_latex, row)) for row in rows)
        return f"\\begin{{bmatrix}}\n{entries}\n\\end{{bmatrix}}"

    unknowns, right = ([[entry] for entry in side] for side in (system.unknowns, system.right))
    return f"{bracketed(system.matrix)}\n{bracketed(unknowns)} =\n{bracketed(right)}"


def to_markdown(document: Document) -> str:
    """Markdown in the two forms that GitHub hands to MathJax untouched: $`...`$ and ```math."""

    def prose(text: str) -> str:
        return inline(text, lambda formula: f"$`{to_latex(formula)}`$")

    def heading(name: str) -> str:
        return f"{prose(name)}:" if "$" in name else f"**{name}:**"

    blocks = _blocks(
        document,
        lambda title: f"## {title}",
        prose,
        lambda lines: f"```math\n{_aligned(lines)}\n```",
        lambda items: "\n".join(f"- {heading(name)} {prose(text)}" for name, text in items.items()),
        lambda system: f"```math\n{_matrices(system)}\n```",
    )
    return "\n\n".join([f"# {document.title}", *blocks]) + "\n"


def to_slides(document: Document) -> str:
    """A whole Beamer document, one frame a section, whose frames need nothing beyond amsmath."""

    def words(text: str) -> str:
        return re.sub(r'"(.*?)"', r"``\1''", text.translate(_LATEX_SPECIALS))

    def prose(text: str) -> str:
        return inline(text, lambda formula: f"${to_latex(formula)}$", words)

    def frame(title: str) -> str:
        return rf"\begin{{frame}}{{{words(title)}}}"

    def facts(items: Facts) -> str:
        entries = "".join(f"\\item[{prose(key)}] {prose(text)}\n" for key, text in items.items())
        return f"\\begin{{description}}[Paper gives]\n{entries}\\end{{description}}"

    blocks = _blocks(
        document,
        lambda title: f"\\end{{frame}}\n\n{frame(title)}",
        lambda text: prose(text) + r"\par\smallskip",
        lambda lines: f"\\[\n{_aligned(lines)}\n\\]".replace(r"\sum", r"\sum\nolimits"),
        facts,
        lambda system: f"\\[\n{_matrices(system)}\n\\]",
    )
    opening = [
        r"\documentclass[aspectratio=169,9pt]{beamer}",
        r"\usefonttheme[onlymath]{serif}",
        r"\setbeamertemplate{navigation symbols}{}",
        r"\begin{document}",
        "",
        frame(document.title),
    ]
    return "\n".join([*opening, *blocks, r"\end{frame}", "", r"\end{document}", ""])
