"""Each model's derivation, written once. `verification` checks these very formulas."""

import re
from dataclasses import dataclass

from tubefit.lessons import algorithms
from tubefit.lessons.document import Line, Lines, System, lines, terms
from tubefit.lessons.models import MODELS, Model

# A recipe for choosing the weights, which follows from nothing; a test ties it to the code.
WEIGHT_RULE = (
    Line("eᵢ = (3 − |rᵢ|/σ)/(3 − 2.5)", "a ramp"),
    Line("vᵢ = min(1, max(0.0001, eᵢ))"),
)


@dataclass(frozen=True)
class Derivation:
    """The formulas of one model, in the order that they are taught. `prose` adds the why."""

    model: Model
    fit: Lines
    variables: tuple[str, ...]
    primal: Lines
    """The objective P, then each constraint with its multiplier as the note."""
    lagrangian: Lines
    stationarity: Lines
    shorthand: Lines
    regrouped: Lines
    substituted: Lines
    dual: Lines
    compact_dual: Lines
    slackness: Lines
    kkt: Lines
    cases: Lines
    expansion: Lines
    errors: Lines
    recovery: Lines
    nu_property: Lines
    descent: Lines
    best_length: Lines
    limits: Lines
    face: Lines
    face_slopes: Lines
    diagonal: Lines
    system: System
    pair: Lines
    lone_row: Lines


def derive(name: str) -> Derivation:
    """The derivation of the model with this name, such as "nu-elr"."""
    if name not in MODELS:
        raise ValueError(f"model must be one of {', '.join(MODELS)}, got {name!r}")
    model = MODELS[name]
    return Derivation(
        model=model,
        fit=lines(
            Line("fᵢ = w·hᵢ + b" if model.intercept else "fᵢ = w·hᵢ", "fitted value"),
            Line("rᵢ = tᵢ − fᵢ", "residual"),
        ),
        variables=("w", *["b"] * model.intercept, *["ε"] * model.free_tube, "ξᵢ", "ξᵢ*"),
        primal=_primal(model),
        lagrangian=_lagrangian(model),
        stationarity=_stationarity(model),
        shorthand=lines(Line("uᵢ = αᵢ* − αᵢ", "coefficient"), Line("Kᵢⱼ = hᵢ·hⱼ", "kernel")),
        regrouped=_regrouped(model),
        substituted=_substituted(model),
        dual=_dual(model),
        compact_dual=_compact_dual(model),
        slackness=_slackness(model),
        kkt=_kkt(model),
        cases=_cases(model),
        expansion=lines(Line("w·hᵢ = Σⱼ uⱼ Kᵢⱼ")),
        errors=lines(_recovers(model) and Line("gᵢ = tᵢ − w·hᵢ", "known once $u$ is")),
        recovery=_recovery(model),
        nu_property=_nu_property(model),
        descent=algorithms.descent(model),
        best_length=algorithms.best_length(),
        limits=algorithms.limits(model),
        face=algorithms.face(model),
        face_slopes=algorithms.face_slopes(model),
        diagonal=algorithms.diagonal(model),
        system=algorithms.system(model),
        pair=algorithms.pair(model),
        lone_row=algorithms.lone_row(model),
    )


def _recovers(model: Model) -> bool:
    return model.intercept or model.free_tube


def _objective(model: Model) -> str:
    if model.squared:
        return f"½ ‖w‖² + ½ C Σᵢ {'vᵢ ' * model.weighted}(ξᵢ² + ξᵢ*²)"
    return f"½ ‖w‖² + {'C N ν ε + ' * model.free_tube}C Σᵢ (ξᵢ + ξᵢ*)"


def _primal(model: Model) -> Lines:
    return lines(
        Line(f"P = {_objective(model)}", label="minimise"),
        Line("fᵢ − tᵢ ≤ ε + ξᵢ", "$αᵢ$", label="subject to"),
        Line("tᵢ − fᵢ ≤ ε + ξᵢ*", "$αᵢ*$"),
        not model.squared and Line("ξᵢ ≥ 0", "$ηᵢ$"),
        not model.squared and Line("ξᵢ* ≥ 0", "$ηᵢ*$"),
        model.free_tube and Line("ε ≥ 0", "$δ$"),
    )


def _lagrangian(model: Model) -> Lines:
    formula = terms(
        f"ℒ = {_objective(model)}",
        "− Σᵢ αᵢ (ε + ξᵢ + tᵢ − fᵢ)",
        "− Σᵢ αᵢ* (ε + ξᵢ* − tᵢ + fᵢ)",
        not model.squared and "− Σᵢ (ηᵢ ξᵢ + ηᵢ* ξᵢ*)",
        model.free_tube and "− δ ε",
    )
    return (Line(formula),)


def _slack_slope(model: Model, star: str) -> str:
    if model.squared:
        return f"C {'vᵢ ' * model.weighted}ξᵢ{star} − αᵢ{star}"
    return f"C − αᵢ{star} − ηᵢ{star}"


def _stationarity(model: Model) -> Lines:
    return lines(
        Line("∂ℒ/∂w = w − Σᵢ (αᵢ* − αᵢ) hᵢ = 0"),
        model.intercept and Line("∂ℒ/∂b = −Σᵢ (αᵢ* − αᵢ) = 0"),
        model.free_tube and Line("∂ℒ/∂ε = C N ν − Σᵢ (αᵢ + αᵢ*) − δ = 0"),
        Line(f"∂ℒ/∂ξᵢ = {_slack_slope(model, '')} = 0"),
        Line(f"∂ℒ/∂ξᵢ* = {_slack_slope(model, '*')} = 0"),
    )


def _regrouped(model: Model) -> Lines:
    half_cost = f"½ C {'vᵢ ' * model.weighted}"
    formula = terms(
        "ℒ = ½ ‖w‖² − w·Σᵢ uᵢ hᵢ + Σᵢ tᵢ uᵢ" + " − b Σᵢ uᵢ" * model.intercept,
        "+ ε (C N ν − Σᵢ (αᵢ + αᵢ*) − δ)" if model.free_tube else "− ε Σᵢ (αᵢ + αᵢ*)",
        *(
            f"+ Σᵢ ξᵢ{star} ({half_cost}ξᵢ{star} − αᵢ{star})"
            if model.squared
            else f"+ Σᵢ ξᵢ{star} ({_slack_slope(model, star)})"
            for star in ("", "*")
        ),
    )
    return (Line(formula),)


def _substituted(model: Model) -> Lines:
    formula = terms(
        "ℒ = −½ Σᵢⱼ uᵢ uⱼ Kᵢⱼ + Σᵢ tᵢ uᵢ",
        not model.free_tube and "− ε Σᵢ (αᵢ + αᵢ*)",
        model.squared and f"− ½ Σᵢ (αᵢ² + αᵢ*²)/{model.cost}",
    )
    return (Line(formula),)


def _dual_objective(model: Model, size: str, square: str) -> Line:
    formula = terms(
        "D = ½ Σᵢⱼ uᵢ uⱼ Kᵢⱼ − Σᵢ tᵢ uᵢ",
        not model.free_tube and f"+ ε Σᵢ {size}",
        model.squared and f"+ ½ Σᵢ {square}/{model.cost}",
    )
    return Line(formula, label="minimise")


def _program(objective: Line, *constraints: Line | bool) -> Lines:
    first, *rest = lines(*constraints)
    return objective, first._replace(label="subject to"), *rest


def _dual(model: Model) -> Lines:
    return _program(
        _dual_objective(model, "(αᵢ + αᵢ*)", "(αᵢ² + αᵢ*²)"),
        Line("αᵢ ≥ 0") if model.squared else Line("0 ≤ αᵢ ≤ C", "from $ηᵢ ≥ 0$"),
        Line("αᵢ* ≥ 0") if model.squared else Line("0 ≤ αᵢ* ≤ C", "from $ηᵢ* ≥ 0$"),
        model.free_tube and Line("Σᵢ (αᵢ + αᵢ*) ≤ C N ν", "from $δ ≥ 0$"),
        model.intercept and Line("Σᵢ uᵢ = 0", "from $∂ℒ/∂b = 0$"),
    )


def _compact_dual(model: Model) -> Lines:
    return _program(
        _dual_objective(model, "|uᵢ|", "uᵢ²"),
        not model.squared and Line("|uᵢ| ≤ C", "the box"),
        model.free_tube and Line("Σᵢ |uᵢ| ≤ C N ν", "the budget"),
        model.intercept and Line("Σᵢ uᵢ = 0"),
    )


def _slackness(model: Model) -> Lines:
    return lines(
        Line("αᵢ (ε + ξᵢ + rᵢ) = 0"),
        Line("αᵢ* (ε + ξᵢ* − rᵢ) = 0"),
        not model.squared and Line("(C − αᵢ) ξᵢ = 0"),
        not model.squared and Line("(C − αᵢ*) ξᵢ* = 0"),
        model.free_tube and Line("(C N ν − Σᵢ (αᵢ + αᵢ*)) ε = 0"),
    )


def _kkt(model: Model) -> Lines:
    def both(formula: str) -> str:
        """For the lower edge and for the upper."""
        return formula + " ∧ " + re.sub("([αηξ]ᵢ)", r"\1*", formula)

    boxed, width = not model.squared, model.free_tube
    return lines(
        Line("−rᵢ ≤ ε + ξᵢ ∧ rᵢ ≤ ε + ξᵢ*", label="feasible"),
        boxed and Line(both("ξᵢ ≥ 0") + " ∧ ε ≥ 0" * width),
        Line(both("αᵢ ≥ 0"), label="no negative price"),
        boxed and Line(both("ηᵢ ≥ 0") + " ∧ δ ≥ 0" * width),
        Line("w = Σᵢ uᵢ hᵢ" + " ∧ Σᵢ uᵢ = 0" * model.intercept, label="stationary"),
        Line(both("αᵢ + ηᵢ = C" if boxed else f"αᵢ = {model.cost.strip('()')} ξᵢ")),
        width and Line("Σᵢ (αᵢ + αᵢ*) + δ = C N ν"),
        Line("αᵢ (ε + ξᵢ + rᵢ) = 0 ∧ αᵢ* (ε + ξᵢ* − rᵢ) = 0", label="complementary"),
        boxed and Line(both("ηᵢ ξᵢ = 0") + " ∧ δ ε = 0" * width),
    )


def _cases(model: Model) -> Lines:
    if model.squared:
        return (
            Line("uᵢ = 0 ⇔ |rᵢ| ≤ ε", label="inside"),
            Line("uᵢ > 0 ⇔ rᵢ > ε", label="above"),
            Line(f"uᵢ > 0 ⇒ rᵢ = uᵢ/{model.cost} + ε"),
            Line("uᵢ < 0 ⇔ rᵢ < −ε", label="below"),
            Line(f"uᵢ < 0 ⇒ rᵢ = uᵢ/{model.cost} − ε"),
        )
    return (
        Line("uᵢ = 0 ⇒ |rᵢ| ≤ ε", "inside the tube, or on its edge", label="zero"),
        Line("0 < uᵢ < C ⇒ rᵢ = ε", "on the upper edge", label="free"),
        Line("−C < uᵢ < 0 ⇒ rᵢ = −ε", "on the lower edge"),
        Line("uᵢ = C ⇒ rᵢ ≥ ε", "on or above the upper edge", label="at the bound"),
        Line("uᵢ = −C ⇒ rᵢ ≤ −ε", "on or below the lower edge"),
    )


def _recovery(model: Model) -> Lines:
    if model.squared:
        return (
            Line(f"uᵢ > 0 ⇒ b = gᵢ − uᵢ/{model.cost} − ε", label="exactly"),
            Line(f"uᵢ < 0 ⇒ b = gᵢ − uᵢ/{model.cost} + ε"),
            Line("uᵢ = 0 ⇒ gᵢ − ε ≤ b ≤ gᵢ + ε", label="bounds"),
        )
    if not model.intercept:
        return lines(
            model.free_tube and Line("0 < |uᵢ| < C ⇒ ε = |gᵢ|", label="exactly"),
            model.free_tube and Line("|uᵢ| < C ⇒ ε ≥ |gᵢ|", label="bounds"),
            model.free_tube and Line("|uᵢ| > 0 ⇒ ε ≤ |gᵢ|"),
        )
    both_free = "0 < uᵢ < C ∧ −C < uⱼ < 0"
    return lines(
        Line("0 < uᵢ < C ⇒ b + ε = gᵢ", label="exactly"),
        Line("−C < uⱼ < 0 ⇒ b − ε = gⱼ"),
        model.free_tube and Line(f"{both_free} ⇒ b = ½ (gᵢ + gⱼ)"),
        model.free_tube and Line(f"{both_free} ⇒ ε = ½ (gᵢ − gⱼ)"),
        Line("uᵢ < C ⇒ b + ε ≥ gᵢ", label="bounds"),
        Line("uᵢ > 0 ⇒ b + ε ≤ gᵢ"),
        Line("uᵢ > −C ⇒ b − ε ≤ gᵢ"),
        Line("uᵢ < 0 ⇒ b − ε ≥ gᵢ"),
    )


def _nu_property(model: Model) -> Lines:
    claims = (
        Line("|rᵢ| > ε ⇒ |uᵢ| = C", "a row outside spends $C$"),
        Line("ε > 0 ⇒ αᵢ + αᵢ* = |uᵢ|", "no row is beyond both edges"),
        Line("ε > 0 ⇒ Σᵢ (αᵢ + αᵢ*) = C N ν", "the whole budget is spent"),
    )
    return claims if model.free_tube else ()
