"""What each symbol and abbreviation means. A document lists the ones that it uses."""

import re
from collections.abc import Iterator

from tubefit.lessons.document import Document, Facts, Section, System
from tubefit.lessons.notation import NAME, tokens

_PRIMAL = {
    "N": "the number of rows",
    "i, j": "rows, counted from 0",
    "tᵢ": "the target",
    "hᵢ": "the vector of features",
    "w": "the fit's slope along each feature",
    "β": "the nu-ELR paper's name for $w$",
    "b": "the intercept",
    "fᵢ": "the fitted value",
    "rᵢ": "the residual",
    "ε": "the tube's half-width",
    "ν": "the greatest share of the rows that may lie outside the tube",
    "C": "the cost per row",
    "ξᵢ, ξᵢ*": "the slacks: how far a target is below the tube, and above it",
    "vᵢ": "a row's weight, which multiplies its cost",
    "σ": "a robust estimate of the noise",
    "eᵢ": "a row's weight before it is clipped",
    "P": "the primal objective",
}
_DUAL = {
    "ℒ": "the Lagrangian",
    "αᵢ, αᵢ*": "the multipliers of the tube's lower and upper edge",
    "ηᵢ, ηᵢ*": "the multipliers that keep the slacks from being negative",
    "δ": "the multiplier that keeps $ε$ from being negative",
    "uᵢ": "a row's coefficient",
    "Kᵢⱼ": "the kernel: the inner product of two rows' features",
    "D": "the dual objective, which is minimised; at the optimum $P = −D$",
    "gᵢ": "the residual before any intercept",
}
_SOLVERS = {
    "sᵢ": "the sign of a coefficient, 1 or $−1$",
    "dᵢ": "the direction of a step",
    "θ": "its length",
    "ρᵢ": "one row's rate of descent",
    "R": "the whole step's rate of descent",
    "κ": "the curvature of $D$ along the step",
    "Δ": "the change in $D$",
    "W": "the free set: the rows whose coefficients may move",
    "M": "the Lagrangian of the dual on one face",
    "qᵢ": "the kernel's diagonal plus the ridge",
}
_ABBREVIATIONS = {
    "ELR": "extreme learning regression: a tube on random features, with no intercept",
    "SVR": "support vector regression: a tube on a kernel, with an intercept",
    "LSSVR": "least-squares support vector regression",
    "WLSSVR": "weighted least-squares support vector regression",
    "KKT": "the Karush-Kuhn-Tucker conditions, which an optimum obeys",
    "SMO": "sequential minimal optimisation",
    "CVXPY": "a Python library in which convex problems are declared and solved",
    "SymPy": "a Python library for symbolic algebra",
}


def passages(document: Document) -> Iterator[str]:
    """All of a document's text, with each formula between dollar signs."""
    yield from (document.title, *document.introduction)
    for section in document.sections:
        yield section.title
        for part in section.parts:
            if isinstance(part, str):
                yield part
            elif isinstance(part, System):
                yield from (f"${' '.join(row)}$" for row in (*part.matrix, part.right))
            elif isinstance(part, dict):
                yield from (*part, *part.values())
            else:
                yield from (f"${line.formula}$ {line.note}" for line in part)


def letters(text: str) -> set[str]:
    """The letters that the formulas in this text use."""
    names = tokens(" ".join(text.split("$")[1::2]))
    return {name[0] for name in names if re.fullmatch(NAME, name)}


def with_glossary(document: Document) -> Document:
    text = " ".join(passages(document))
    used = letters(text)

    def symbols(meanings: Facts) -> Facts:
        return {f"${name}$": meaning for name, meaning in meanings.items() if name[0] in used}

    words = {
        name: meaning for name, meaning in _ABBREVIATIONS.items() if re.search(rf"\b{name}", text)
    }
    glossary = (
        Section("Symbols of the primal", (symbols(_PRIMAL),)),
        Section("Symbols of the dual", (symbols(_DUAL),)),
        Section("Symbols of the solvers", (symbols(_SOLVERS),)),
        Section("Abbreviations", (words,)),
    )
    return document._replace(sections=document.sections + glossary)
