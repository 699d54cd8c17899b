"""The notation that every formula is written in, and its translation into LaTeX.

A formula is a string such as "0 < uᵢ < C ⇒ rᵢ = ε". The terminal prints it as it is, `to_latex`
translates it token by token, and `algebra` reads the same tokens into SymPy. A name is one letter,
with its indices and perhaps a star. Σᵢ sums the product that follows it.
"""

import re

NAME = r"[A-Za-zℒΔαβγδεηθκλνξρσφ](?:_[A-Z]+|[ᵢⱼ₀₁₂]*)\*?"
_TOKEN = re.compile(rf"max|min|∂[ℒM]/∂|Σ[ᵢⱼ]+|{NAME}|\d+(?:\.\d+)?|\S")

_LATEX = {
    "ℒ": r"\mathcal{L}",
    "Δ": r"\Delta",
    "α": r"\alpha",
    "β": r"\beta",
    "γ": r"\gamma",
    "δ": r"\delta",
    "ε": r"\varepsilon",
    "η": r"\eta",
    "θ": r"\theta",
    "κ": r"\kappa",
    "λ": r"\lambda",
    "ν": r"\nu",
    "ξ": r"\xi",
    "ρ": r"\rho",
    "σ": r"\sigma",
    "φ": r"\varphi",
    "Σ": r"\sum",
    "max": r"\max",
    "min": r"\min",
    "∂ℒ/∂": r"\partial \mathcal{L} / \partial",
    "∂M/∂": r"\partial M / \partial",
    "½": r"\tfrac{1}{2}",
    "−": "-",
    "·": r"\cdot",
    "∈": r"\in",
    "≠": r"\ne",
    "≤": r"\le",
    "≥": r"\ge",
    "∧": r"\;\wedge\;",
    "⇒": r"\;\Rightarrow\;",
    "⇔": r"\;\Leftrightarrow\;",
    # The braces keep a bracket from growing to the height of its whole formula in MathML.
    "(": "{(",
    ")": ")}",
}
_BARS = {"|": "vert", "‖": "Vert"}
_SHORT = 20  # A formula of this many characters fits on any line, and reads better whole.
_BREAKS = set("=≤≥<>+−∧⇒⇔")
_POWERS = {"²": "^{2}", "ᵀ": r"^{\top}"}
_INDICES = str.maketrans("ᵢⱼ₀₁₂", "ij012", "_")


def tokens(formula: str) -> list[str]:
    return _TOKEN.findall(formula)


def split_name(name: str) -> tuple[str, str, str]:
    """The letter, indices and star of a name: "αᵢ*" gives "α", "i" and "*"."""
    return name[0], name[1:].rstrip("*").translate(_INDICES), "*" * name.endswith("*")


def pieces(formula: str) -> list[str]:
    """The formula cut wherever a line may break: before each operator that no bracket holds."""
    if len(formula) <= _SHORT:
        return [formula]
    found, depth, open_bars, previous = [""], 0, set[str](), ""
    for token in tokens(formula):
        if token in _BREAKS and previous and previous not in _BREAKS and not (depth or open_bars):
            found.append("")
        depth += (token == "(") - (token == ")")
        open_bars ^= {token} & set(_BARS)
        found[-1] += f"{token} "
        previous = token
    return found


def to_latex(formula: str) -> str:
    """LaTeX that pdfLaTeX, GitHub's MathJax and latex2mathml all accept."""
    words: list[str] = []
    open_bars: set[str] = set()
    for token in tokens(formula):
        if token in _BARS:
            open_bars ^= {token}
            words.append(rf"{{\l{_BARS[token]}" if token in open_bars else rf"\r{_BARS[token]}}}")
        elif token in _POWERS:
            base = words.pop()
            words.append((f"{{{base}}}" if "^" in base else base) + _POWERS[token])
        elif re.fullmatch(rf"Σ[ᵢⱼ]+|{NAME}", token):
            letter, indices, star = split_name(token)
            below = f"_{{{indices}}}" if indices else ""
            words.append(_LATEX.get(letter, letter) + below + (r"^{\ast}" if star else ""))
        else:
            words.append(_LATEX.get(token, token))
    return " ".join(words)
