"""Each model's derivation, written once. `verification` checks these very formulas.

The six models differ in three ways: a free intercept, a tube of free width, and a squared loss.
"""

from dataclasses import dataclass
from typing import NamedTuple

from tubefit.lessons.document import Line, Lines


class Model(NamedTuple):
    title: str
    intercept: bool
    free_tube: bool = False
    squared: bool = False
    weighted: bool = False

    @property
    def cost(self) -> str:
        """Row i's cost, as one factor."""
        return "(C vᵢ)" if self.weighted else "C"


MODELS = {
    "elr": Model("ELR", intercept=False),
    "nu-elr": Model("nu-ELR", intercept=False, free_tube=True),
    "epsilon-svr": Model("epsilon-SVR", intercept=True),
    "nu-svr": Model("nu-SVR", intercept=True, free_tube=True),
    "epsilon-lssvr": Model("epsilon-LSSVR", intercept=True, squared=True),
    "epsilon-wlssvr": Model("epsilon-WLSSVR", intercept=True, squared=True, weighted=True),
}

# A recipe for choosing the weights, which follows from nothing; a test ties it to the code.
WEIGHT_RULE = "vᵢ = min(1, max(0.0001, (3 − |rᵢ|/s)/(3 − 2.5)))"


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
    cases: Lines
    expansion: Lines
    errors: Lines
    recovery: Lines
    nu_property: Lines


def derive(name: str) -> Derivation:
    """The derivation of the model with this name, such as "nu-elr"."""
    if name not in MODELS:
        raise ValueError(f"model must be one of {', '.join(MODELS)}, got {name!r}")
    model = MODELS[name]
    return Derivation(
        model=model,
        fit=_lines(
            Line("fᵢ = w·hᵢ + b" if model.intercept else "fᵢ = w·hᵢ", "fitted value"),
            Line("rᵢ = tᵢ − fᵢ", "residual"),
        ),
        variables=("w", *["b"] * model.intercept, *["ε"] * model.free_tube, "ξᵢ", "ξᵢ*"),
        primal=_primal(model),
        lagrangian=_lagrangian(model),
        stationarity=_stationarity(model),
        shorthand=_lines(Line("uᵢ = αᵢ* − αᵢ", "coefficient"), Line("Kᵢⱼ = hᵢ·hⱼ", "kernel")),
        regrouped=_regrouped(model),
        substituted=_substituted(model),
        dual=_dual(model),
        compact_dual=_compact_dual(model),
        slackness=_slackness(model),
        cases=_cases(model),
        expansion=_lines(Line("w·hᵢ = Σⱼ uⱼ Kᵢⱼ")),
        errors=_lines(_recovers(model) and Line("gᵢ = tᵢ − w·hᵢ", "known once $u$ is")),
        recovery=_recovery(model),
        nu_property=_nu_property(model),
    )


def _lines(*lines: Line | bool) -> Lines:
    return tuple(line for line in lines if isinstance(line, Line))


def _terms(*terms: str | bool) -> str:
    """One formula over several printed lines."""
    return "\n".join(term for term in terms if isinstance(term, str))


def _recovers(model: Model) -> bool:
    return model.intercept or model.free_tube


def _objective(model: Model) -> str:
    if model.squared:
        return f"½ ‖w‖² + ½ C Σᵢ {'vᵢ ' * model.weighted}(ξᵢ² + ξᵢ*²)"
    return f"½ ‖w‖² + {'C N ν ε + ' * model.free_tube}C Σᵢ (ξᵢ + ξᵢ*)"


def _primal(model: Model) -> Lines:
    return _lines(
        Line(f"P = {_objective(model)}", label="minimise"),
        Line("fᵢ − tᵢ ≤ ε + ξᵢ", "$αᵢ$", label="subject to"),
        Line("tᵢ − fᵢ ≤ ε + ξᵢ*", "$αᵢ*$"),
        not model.squared and Line("ξᵢ ≥ 0", "$ηᵢ$"),
        not model.squared and Line("ξᵢ* ≥ 0", "$ηᵢ*$"),
        model.free_tube and Line("ε ≥ 0", "$δ$"),
    )


def _lagrangian(model: Model) -> Lines:
    formula = _terms(
        f"L = {_objective(model)}",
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
    return _lines(
        Line("∂L/∂w = w − Σᵢ (αᵢ* − αᵢ) hᵢ = 0"),
        model.intercept and Line("∂L/∂b = −Σᵢ (αᵢ* − αᵢ) = 0"),
        model.free_tube and Line("∂L/∂ε = C N ν − Σᵢ (αᵢ + αᵢ*) − δ = 0"),
        Line(f"∂L/∂ξᵢ = {_slack_slope(model, '')} = 0"),
        Line(f"∂L/∂ξᵢ* = {_slack_slope(model, '*')} = 0"),
    )


def _regrouped(model: Model) -> Lines:
    half_cost = f"½ C {'vᵢ ' * model.weighted}"
    formula = _terms(
        "L = ½ ‖w‖² − w·Σᵢ uᵢ hᵢ + Σᵢ tᵢ uᵢ" + " − b Σᵢ uᵢ" * model.intercept,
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
    formula = _terms(
        "L = −½ Σᵢⱼ uᵢ uⱼ Kᵢⱼ + Σᵢ tᵢ uᵢ",
        not model.free_tube and "− ε Σᵢ (αᵢ + αᵢ*)",
        model.squared and f"− ½ Σᵢ (αᵢ² + αᵢ*²)/{model.cost}",
    )
    return (Line(formula),)


def _dual_objective(model: Model, size: str, square: str) -> Line:
    formula = _terms(
        "D = ½ Σᵢⱼ uᵢ uⱼ Kᵢⱼ − Σᵢ tᵢ uᵢ",
        not model.free_tube and f"+ ε Σᵢ {size}",
        model.squared and f"+ ½ Σᵢ {square}/{model.cost}",
    )
    return Line(formula, label="minimise")


def _program(objective: Line, *constraints: Line | bool) -> Lines:
    first, *rest = _lines(*constraints)
    return objective, first._replace(label="subject to"), *rest


def _dual(model: Model) -> Lines:
    return _program(
        _dual_objective(model, "(αᵢ + αᵢ*)", "(αᵢ² + αᵢ*²)"),
        Line("αᵢ ≥ 0") if model.squared else Line("0 ≤ αᵢ ≤ C", "from $ηᵢ ≥ 0$"),
        Line("αᵢ* ≥ 0") if model.squared else Line("0 ≤ αᵢ* ≤ C", "from $ηᵢ* ≥ 0$"),
        model.free_tube and Line("Σᵢ (αᵢ + αᵢ*) ≤ C N ν", "from $δ ≥ 0$"),
        model.intercept and Line("Σᵢ uᵢ = 0", "from $∂L/∂b = 0$"),
    )


def _compact_dual(model: Model) -> Lines:
    return _program(
        _dual_objective(model, "|uᵢ|", "uᵢ²"),
        not model.squared and Line("|uᵢ| ≤ C", "the box"),
        model.free_tube and Line("Σᵢ |uᵢ| ≤ C N ν", "the budget"),
        model.intercept and Line("Σᵢ uᵢ = 0"),
    )


def _slackness(model: Model) -> Lines:
    return _lines(
        Line("αᵢ (ε + ξᵢ + rᵢ) = 0"),
        Line("αᵢ* (ε + ξᵢ* − rᵢ) = 0"),
        not model.squared and Line("(C − αᵢ) ξᵢ = 0"),
        not model.squared and Line("(C − αᵢ*) ξᵢ* = 0"),
        model.free_tube and Line("(C N ν − Σᵢ (αᵢ + αᵢ*)) ε = 0"),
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
        return _lines(
            model.free_tube and Line("0 < |uᵢ| < C ⇒ ε = |gᵢ|", label="exactly"),
            model.free_tube and Line("|uᵢ| < C ⇒ ε ≥ |gᵢ|", label="bounds"),
            model.free_tube and Line("|uᵢ| > 0 ⇒ ε ≤ |gᵢ|"),
        )
    both_free = "0 < uᵢ < C ∧ −C < uⱼ < 0"
    return _lines(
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
    lines = (
        Line("|rᵢ| > ε ⇒ |uᵢ| = C", "a row outside spends $C$"),
        Line("ε > 0 ⇒ αᵢ + αᵢ* = |uᵢ|", "no row is beyond both edges"),
        Line("ε > 0 ⇒ Σᵢ (αᵢ + αᵢ*) = C N ν", "the whole budget is spent"),
    )
    return lines if model.free_tube else ()
