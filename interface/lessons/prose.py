"""The prose around a derivation's formulas: why each step is taken."""

from tubefit.lessons import algorithm_prose
from tubefit.lessons.derivations import WEIGHT_RULE, Derivation, derive
from tubefit.lessons.document import Document, Section
from tubefit.lessons.glossary import with_glossary
from tubefit.lessons.models import Model


def explanation(name: str) -> Document:
    """The derivation of the model with this name and of its two solvers, ready to render."""
    text = derive(name)
    steps = [_primal, _lagrangian, _stationarity, _substitution, _dual, _compact_dual]
    steps += [_slackness, _kkt, _cases, _recovery]
    steps += [_nu_property] * text.model.free_tube + [_weights] * text.model.weighted
    checked = (
        "SymPy checks each step below from the primal, on three rows whose data are all symbols. "
        "Every symbol and abbreviation is listed at the end."
    )
    sections = [step(text) for step in (*steps, *algorithm_prose.STEPS)]
    document = Document(
        f"The derivation of {text.model.title}",
        (*_introduction(text.model), checked),
        tuple(
            section._replace(title=f"{number}. {section.title}")
            for number, section in enumerate(sections, start=1)
        ),
    )
    return with_glossary(document)


def _introduction(model: Model) -> tuple[str, ...]:
    features = (
        "which a kernel gives implicitly"
        if model.intercept
        else "the outputs of a hidden layer that is drawn at random and never trained"
    )
    width = (
        "The model chooses $ε$ itself, guided by $ν$, where $0 < ν ≤ 1$."
        if model.free_tube
        else "The half-width $ε ≥ 0$ is given."
    )
    sources = (
        "The formulas of the epsilon-LSSVR paper are reconstructed from its prose; the errata say "
        "which. The CVXPY code cites its numbers; elsewhere (17) and (22) are the nu-ELR paper's."
        if model.squared
        else "Numbers such as (17) are those of the nu-ELR paper, which writes $β$ for $w$."
    )
    return (
        f"{model.title} fits a tube of half-width $ε$ around a function that is as flat as "
        f"possible, and pays only for the points outside it. {width}",
        f"There are $N$ rows. Row $i$ has a target $tᵢ$ and a vector of features $hᵢ$, {features}. "
        f"$C > 0$ is the cost per row. {sources}",
    )


def _primal(text: Derivation) -> Section:
    model = text.model
    why = (
        "A small $‖w‖$ keeps the fit flat. The slack $ξᵢ$ is how far a target lies below the tube, "
        "and $ξᵢ*$ how far above; they turn a loss with corners into linear constraints. "
    )
    if model.squared:
        why += "They are squared, so a negative slack would gain nothing and needs no constraint. "
    if model.weighted:
        why += "The weights $vᵢ > 0$ are held fixed until they are chosen, below. "
    if model.free_tube:
        why += (
            "Widening the tube costs $C N ν$ per unit. (The paper's (5) and (7) write $C$ for our "
            "$C N$.) "
        )
    unknowns = ", ".join(f"${name}$" for name in text.variables)
    return Section(
        "The primal",
        (
            f"The fit is linear in the features, with {'an' if model.intercept else 'no'} "
            "intercept.",
            text.fit,
            why.strip(),
            text.primal,
            f"The objective is $P$, and the unknowns are {unknowns}. Beside each constraint stands "
            "its multiplier.",
        ),
        source="primal",
    )


def _lagrangian(text: Derivation) -> Section:
    why = (
        "Give each constraint a price, its multiplier, which is never negative, and subtract price "
        "times room to spare. That is the Lagrangian $ℒ$. At a feasible point $ℒ ≤ P$, so for any "
        "prices the least $ℒ$ is a lower bound on the optimum. The problem is convex with linear "
        "constraints, so the best prices make that bound exact."
    )
    return Section("The Lagrangian", (why, text.lagrangian))


def _stationarity(text: Derivation) -> Section:
    slacks = (
        "The last two make each multiplier proportional to its slack."
        if text.model.squared
        else "The last two share the cost $C$ between two multipliers, so neither can exceed it."
    )
    return Section(
        "Stationarity",
        (
            "$ℒ$ is convex in the unknowns, which are now unconstrained, so it is least where "
            "every derivative is zero.",
            text.stationarity,
            f"The first says that $w$ is a combination of the rows' features. {slacks}",
        ),
    )


def _substitution(text: Derivation) -> Section:
    slacks = (
        f"each slack is its multiplier over ${text.model.cost.strip('()')}$"
        if text.model.squared
        else "every bracket that multiplies an unknown is zero"
    )
    return Section(
        "Substitution",
        (
            "Name two quantities that keep appearing, and collect the terms of $ℒ$ by unknown.",
            text.shorthand,
            text.regrouped,
            f"By stationarity $w = Σᵢ uᵢ hᵢ$, {'$Σᵢ uᵢ = 0$, ' * text.model.intercept}and "
            f"{slacks}. Only multipliers remain, and the features appear only through the kernel.",
            text.substituted,
        ),
    )


def _dual(text: Derivation) -> Section:
    why = (
        "The best lower bound maximises $ℒ$, so it minimises $D = −ℒ$. For any feasible pair "
        "$P + D ≥ 0$: this is the duality gap, which is zero exactly at the optimum. "
    )
    why += (
        "Nothing bounds the multipliers above; the squared term restrains them instead."
        if text.model.squared
        else "The multipliers that have dropped out must still not be negative, which bounds the "
        "others."
    )
    return Section("The dual", (why, text.dual), source="" if text.model.squared else "dual")


def _compact_dual(text: Derivation) -> Section:
    why = (
        "Lowering $αᵢ$ and $αᵢ*$ together leaves $uᵢ$ alone, breaks no constraint and never raises "
        "$D$. So one of the two can be taken as zero, and then $αᵢ + αᵢ* = |uᵢ|$. The solvers work "
        "on this form, which has half the variables."
    )
    after = (
        "The last term of $D$ is a ridge on the kernel's diagonal, so $u$ is unique. At $ε = 0$ "
        f"this is {'W' * text.model.weighted}LSSVR, one linear system. "
        if text.model.squared
        else ""
    )
    after += (
        "The budget on $Σᵢ |uᵢ|$, like a lasso's, sets many coefficients to exactly zero."
        if text.model.free_tube
        else "The corner of $ε |uᵢ|$, like a lasso's, sets many coefficients to exactly zero."
    )
    source = "dual" if text.model.squared else ""  # Their paper states the dual in u.
    return Section("One coefficient a row", (why, text.compact_dual, after), source)


def _slackness(text: Derivation) -> Section:
    why = (
        "At the optimum $ℒ = P$, so each term that was subtracted is zero: a constraint with room "
        "to spare has no price."
    )
    if not text.model.squared:
        why += " Stationarity has replaced the multipliers that the dual dropped."
    return Section("Complementary slackness", (why, text.slackness))


def _kkt(text: Derivation) -> Section:
    why = (
        "Together, the conditions so far are the Karush-Kuhn-Tucker (KKT) conditions. The problem "
        "is convex with linear constraints, so a point is optimal exactly when some multipliers "
        "make all of them hold, for every row."
        ' Read $∧$ as "and".'
    )
    after = "They are what a solver must reach. The next section restates them one row at a time."
    return Section("The KKT conditions", (why, text.kkt, after))


def _cases(text: Derivation) -> Section:
    if text.model.squared:
        why = (
            "A positive $αᵢ*$ makes its constraint tight, so $rᵢ = ε + ξᵢ*$, and stationarity "
            "makes that slack proportional to $αᵢ*$; likewise below the tube. This is the "
            "counterpart of (17), and here the cases do run both ways."
        )
        after = (
            "Rows inside the tube drop out of the model. The rest are the support vectors. Each "
            "pulls in proportion to its distance, without limit, which is why outliers matter so "
            "much to a squared loss."
        )
    else:
        why = (
            "A positive $αᵢ*$ makes its constraint tight, so $rᵢ = ε + ξᵢ*$. An $αᵢ*$ below $C$ "
            "forces $ξᵢ* = 0$, so $rᵢ ≤ ε$. The same holds for $αᵢ$ below the tube. Together:"
        )
        after = (
            "Read these from left to right only: a row on the edge can be in any of the three "
            "cases. Rows with $uᵢ ≠ 0$ are the support vectors, and none pulls harder than $C$."
        )
    return Section("The three cases of (17)", (why, text.cases, after))


def _recovery(text: Derivation) -> Section:
    model = text.model
    predict = (
        "Predictions need only the kernel and the support vectors, at a new input as at a training "
        "row."
    )
    if not text.recovery:
        nothing = "There is no intercept and $ε$ is given, so nothing else is left to recover."
        return Section("Recovering the fit", (predict, text.expansion, nothing))
    missing = ["the intercept"] * model.intercept + ["epsilon"] * model.free_tube
    why = (
        f"The dual does not contain {' or '.join(missing)}. "
        + ("Any support vector" if model.squared else "A free row lies on an edge, and so it")
        + " gives an equation; the other rows give bounds."
    )
    after = (
        "With no such row, every value within all the bounds is optimal, so two correct solvers "
        "can disagree."
    )
    if model.free_tube:
        after = (
            "With too few free rows, anything within all the bounds is optimal, so two correct "
            "solvers can disagree. Always $ε ≥ 0$, and $ε = 0$ if some of the budget is unspent."
        )
    return Section(
        f"Recovering {' and '.join(missing)}",
        (predict, text.expansion + text.errors, why, text.recovery, after),
    )


def _nu_property(text: Derivation) -> Section:
    return Section(
        "The nu-property",
        (
            "Think of $C N ν$ as a budget, of which no row can spend more than $C$.",
            text.nu_property,
            "So at most $N ν$ rows lie outside the tube. While $ε > 0$, it takes at least $N ν$ "
            "support vectors to spend the budget. Once the tube has closed to $ε = 0$, which can "
            "happen well before $ν = 1$, only the first bound holds.",
        ),
    )


def _weights(text: Derivation) -> Section:
    return Section(
        "Choosing the weights",
        (
            "Fit once with every $vᵢ = 1$. Estimate the noise $σ$ as the interquartile range of "
            "that fit's residuals over 1.349, which outliers barely move. Then fit again with",
            WEIGHT_RULE,
            "A row keeps its full weight up to $2.5 σ$ and has almost none beyond $3 σ$; the floor "
            "keeps $1/vᵢ$ finite. This rule is a recipe: each fit is optimal for its weights, but "
            "the weights are not the optimum of anything.",
        ),
    )
