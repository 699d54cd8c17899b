"""The formulas of the active-set method and of SMO. `algorithm_checks` checks these very ones."""

from tubefit.lessons.document import Line, Lines, System, lines, terms
from tubefit.lessons.models import Model


def descent(model: Model) -> Lines:
    """Definitions, and last the change in the dual that they give."""
    slope = "rᵢ − sᵢ ε" + f" − uᵢ/{model.cost}" * model.squared
    return (
        Line("ρᵢ = dᵢ rᵢ" if model.free_tube else f"ρᵢ = dᵢ ({slope})", "row $i$'s rate"),
        Line("R = Σᵢ ρᵢ", "the rate of descent"),
        Line("κ = Σᵢⱼ dᵢ dⱼ Kᵢⱼ" + f" + Σᵢ dᵢ²/{model.cost}" * model.squared, "the curvature"),
        Line("Δ = −θ R + ½ θ² κ", "the change in $D$"),
    )


def best_length() -> Lines:
    return Line("Δ = ½ κ (θ − R/κ)² − ½ R²/κ"), Line("θ = R/κ ⇒ Δ = −½ R²/κ", "the best length")


def limits(model: Model) -> Lines:
    spent = "θ = (C N ν − Σᵢ sᵢ uᵢ)/Σᵢ sᵢ dᵢ ⇒ Σᵢ sᵢ (uᵢ + θ dᵢ) = C N ν"
    return lines(
        Line("θ = −uᵢ/dᵢ ⇒ uᵢ + θ dᵢ = 0", label="zero"),
        not model.squared and Line("θ = (C − sᵢ uᵢ)/(sᵢ dᵢ) ⇒ sᵢ (uᵢ + θ dᵢ) = C", label="bound"),
        model.free_tube and Line(spent, label="budget"),
    )


def face(model: Model) -> Lines:
    formula = terms(
        "M = ½ Σᵢⱼ uᵢ uⱼ Kᵢⱼ − Σᵢ tᵢ uᵢ",
        "+ ε (Σᵢ sᵢ uᵢ − C N ν)" if model.free_tube else "+ ε Σᵢ sᵢ uᵢ",
        model.squared and f"+ ½ Σᵢ uᵢ²/{model.cost}",
        model.intercept and "+ b Σᵢ uᵢ",
    )
    return (Line(formula),)


def face_slopes(model: Model) -> Lines:
    own = "sᵢ ε" + f" + uᵢ/{model.cost}" * model.squared
    slope = f"Σⱼ Kᵢⱼ uⱼ{' + b' * model.intercept} + {own} − tᵢ"
    return lines(
        Line(f"∂M/∂uᵢ = {slope}\n= {own} − rᵢ = 0"),
        model.intercept and Line("∂M/∂b = Σᵢ uᵢ = 0"),
        model.free_tube and Line("∂M/∂ε = Σᵢ sᵢ uᵢ − C N ν = 0"),
    )


def diagonal(model: Model) -> Lines:
    return lines(
        model.squared and Line(f"qᵢ = Kᵢᵢ + 1/{model.cost}", "the diagonal, with its ridge")
    )


def _diagonal(model: Model, row: str) -> str:
    return f"q{row}" if model.squared else f"K{row}{row}"


def system(model: Model) -> System:
    """(22), with rows 0 and 1 free and row 2 fixed."""
    free = "₀₁"
    matrix = [[_diagonal(model, i) if i == j else f"K{i}{j}" for j in free] for i in free]
    unknowns = [f"u{i}" for i in free]
    right = [f"t{i} − K{i}₂ u₂" + f" − s{i} ε" * (not model.free_tube) for i in free]
    borders = [("b", ["1", "1"], "−u₂")] * model.intercept
    borders += [("ε", ["s₀", "s₁"], "C N ν − s₂ u₂")] * model.free_tube
    for unknown, border, total in borders:
        border += ["0"] * (len(matrix) - len(border))
        matrix = [[*row, entry] for row, entry in zip(matrix, border, strict=True)]
        matrix.append([*border, "0"])
        unknowns.append(unknown)
        right.append(total)
    return System(matrix, unknowns, right)


def pair(model: Model) -> Lines:
    coupling = "− 2 Kᵢⱼ" if model.intercept else "+ 2 dᵢ dⱼ Kᵢⱼ"
    return (
        Line("R = ρᵢ + ρⱼ", label="a pair"),
        Line(f"κ = {_diagonal(model, 'ᵢ')} + {_diagonal(model, 'ⱼ')} {coupling}"),
    )


def lone_row(model: Model) -> Lines:
    return () if model.intercept else (Line("R = ρᵢ", label="one row"), Line("κ = Kᵢᵢ"))
