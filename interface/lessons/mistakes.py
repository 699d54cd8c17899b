"""Where the two papers are wrong as printed."""

from collections.abc import Callable
from typing import NamedTuple

from tubefit.lessons import counterexamples as run
from tubefit.lessons.document import Document, Section


class Erratum(NamedTuple):
    title: str
    printed: str
    correct: str
    example: str = ""
    counterexample: Callable[[], run.Outcome] | None = None
    """None for a slip of the pen, which has nothing to compute."""


_ONE_ROW = "One row with $h = 1$ and $t = 2$."
_TWO_ROWS = "Two rows with $h = 1$ and $t = (3, 2)$."

NU_ELR = (
    Erratum(
        "(1): the loss of ELM",
        "ELM minimises absolute errors, and $h(xᵢ)$ is the output of one hidden node.",
        "ELM minimises squared errors, and $h(xᵢ)$ holds the outputs of all the nodes.",
        "Three rows with $h = 1$ and $t = (0, 0, 3)$.",
        run.absolute_errors,
    ),
    Erratum(
        "(4): epsilon among the constraints",
        "$ε ≥ 0$ is a constraint, as if $ε$ were an unknown.",
        "In ELR, $ε$ is given. As an unknown it would widen for free until it held every row.",
        f"{_ONE_ROW} The given $ε$ is 0.5.",
        run.epsilon_as_a_variable,
    ),
    Erratum(
        "(5) and (7): one slack for both sides",
        "Both tube constraints use $ξᵢ$.",
        "The second uses $ξᵢ*$. The optimum is the same either way, but the printed form has the "
        "dual box $αᵢ + αᵢ* ≤ C/N$, which is not that of (6) and (10).",
        f"{_TWO_ROWS} The two agree.",
        run.shared_slack,
    ),
    Erratum(
        "after (6): the kernel, and a reference",
        "The kernel is the pair $φ(xᵢ), φ(xⱼ)$, and the inequality is said to be in (2).",
        "The kernel is the inner product $φ(xᵢ)·φ(xⱼ)$, and the inequality is in (6).",
    ),
    Erratum(
        "(9): inputs in place of features",
        "$w = Σᵢ (αᵢ* − αᵢ) xᵢ$",
        "$w = Σᵢ (αᵢ* − αᵢ) h(xᵢ)$",
        "One row with $x = 1$, $h = 2$ and $t = 3$.",
        run.inputs_for_features,
    ),
    Erratum(
        "before (10): what is substituted into",
        "Putting (9) into the primal objective leaves (10), so their minima would be equal.",
        "(9) goes into the Lagrangian (8), and (10) is the negative of the result.",
        _ONE_ROW,
        run.sign_of_the_dual,
    ),
    Erratum(
        "after (10): the budget as an equality",
        "The budget can simply be made an equality.",
        "That gives the right $u$, but unspent budget is parked in both $αᵢ$ and $αᵢ*$. So count "
        "support vectors from $u$, and never impose the equality on $Σᵢ |uᵢ|$.",
        "One row with $h = 1$ and $t = 0.25$.",
        run.budget_as_an_equality,
    ),
    Erratum(
        "after (10): the equality needs nu at most 1",
        "No condition is attached to the equality.",
        "It relies on $ν ≤ 1$, the paper's range. Beyond that it changes the fit.",
        f"{_ONE_ROW} Take $ν = 1.5$.",
        run.equality_beyond_one,
    ),
    Erratum(
        "(11): the sign of the fit",
        "The coefficients of $f$ are $αᵢ − αᵢ*$.",
        "They are $αᵢ* − αᵢ$, as in (9).",
        _ONE_ROW,
        run.sign_of_the_fit,
    ),
    Erratum(
        "after (11): nu-SVR called sub-optimal",
        "The extra dual constraint of nu-SVR makes its solution worse.",
        "That constraint is a free intercept, so with one kernel nu-SVR's primal optimum is never "
        "the larger. Neither optimum says which model predicts better.",
        _TWO_ROWS,
        run.intercept_never_hurts,
    ),
    Erratum(
        "(17): the side of the tube",
        "The cases use $fᵢ − tᵢ$ for both $αᵢ$ and $αᵢ*$.",
        "For $αᵢ*$ they use $tᵢ − fᵢ$.",
        f"{_ONE_ROW} Its $α*$ is free.",
        run.side_of_the_tube,
    ),
    Erratum(
        "(17): equivalences",
        "Each case holds in both directions.",
        "The multiplier implies the residual's case. A row on the edge can have any multiplier.",
        "ELR with $ε = 1$ on one row with $h = 1$: first with $t = 1$, then with $t = 2$.",
        run.one_way_only,
    ),
    Erratum(
        "(18) and (19): the sign of the targets",
        "$T$ stacks $t$ above $−t$.",
        "It stacks $−t$ above $t$. This error swaps $α$ with $α*$ and so cancels the one in (11): "
        "mending only one of the two negates the fit.",
        _ONE_ROW,
        run.sign_of_the_targets,
    ),
    Erratum(
        "after (19): two meanings of C",
        "$C/N$ is renamed $C$, so a quoted $C$ can mean either.",
        "They need two names. In tubefit, C is the cost per row and total_C is the $C$ of (7).",
        f"{_TWO_ROWS} Read the $C = 1$ of (7) as the renamed one.",
        run.two_meanings_of_C,
    ),
    Erratum(
        "(20) and (21): transposes",
        "The cross term is $z_Uᵀ M_WU z_W$ and $ρ = M_WUᵀ z_U − T_W$. $A$ is a column, and $T_W$ "
        "is listed twice among the parts of $T$.",
        "The cross term is $z_Wᵀ M_WU z_U$ and $ρ = M_WU z_U − T_W$. $A$ is a row, and one of "
        "those parts is $T_U$. The printed products exist only if $W$ and $U$ are equally large, "
        "and are wrong even then.",
        "Four rows with $h = (1, 2, 3, 4)$; $α*$ is free in the first two and 1 in the others.",
        run.transposed_block,
    ),
    Erratum(
        "(20) and (21): no box",
        "The free multipliers are found with no bounds on them.",
        "The step must stop at the first bound in its way, which is a ratio test.",
        f"{_TWO_ROWS} Both $α*$ are free.",
        run.no_ratio_test,
    ),
    Erratum(
        "(22): the sign of lambda",
        "The Lagrangian subtracts $λ$ times the constraint, but (22) adds it.",
        "Add it in both, and $λ$ is the tube's half-width. $z_W$ is the same either way.",
        _ONE_ROW,
        run.sign_of_lambda,
    ),
    Erratum(
        "after (22): a singular system",
        "(22) can always be solved, and the objective strictly falls.",
        "$M_WW$ is only semidefinite, so (22) can be singular; then follow a null direction that "
        "does not climb, as far as a bound. A singular $M_WW$ alone is not enough to cause this.",
        f"{_TWO_ROWS} Both $α*$ are free.",
        run.singular_system,
    ),
    Erratum(
        "the nu-property",
        "$ν$ is a lower bound on the fraction of support vectors.",
        "Only while $ε > 0$.",
        "Two rows with orthonormal features, $t = (0.25, 0)$ and $ν = 1$.",
        run.closed_tube,
    ),
    Erratum(
        "the prose: what nu replaces",
        "$ν$ takes the place of $C$.",
        "It takes the place of $ε$, and $C$ must still be tuned: the paper's own grid has 150 "
        "points for nu-ELR and 15 for ELR.",
        _ONE_ROW,
        run.C_stays,
    ),
)

_SIXTY_ROWS = "60 points of a rippled sinc, with a Gaussian kernel and $ε = 0$."

EPSILON_LSSVR = (
    Erratum(
        "near (14): the error from its multiplier",
        "Each row's error is a function of its multiplier.",
        "Only where $uᵢ ≠ 0$. Elsewhere the error is anywhere in the tube.",
        "Two rows with $K = 0$, $t = (0, 1)$ and $ε = 1$, so that $u = 0$.",
        run.error_from_multiplier,
    ),
    Erratum(
        "after (18): the intercept",
        "$b$ follows from (13), with no word on which rows to use.",
        "Only support vectors determine $b$. With none, it is an interval.",
        "Three rows with $K = 0$, $t = (0, 1, 4)$ and $ε = 1.5$.",
        run.intercept_from_every_row,
    ),
    Erratum(
        "after (18): a reference",
        "The LSSVR model is (8).",
        "It is (3); (8) is the derivative of the loss.",
    ),
    Erratum(
        "Table 1: epsilon-WLSSVR at zero width",
        "With $ε = 0$, epsilon-WLSSVR is WPLSSVR.",
        "It is WLSSVR, which is only the first round of WPLSSVR, before any pruning.",
        _SIXTY_ROWS,
        run.nothing_is_pruned,
    ),
    Erratum(
        "the results: flatness read as sparsity",
        "A smaller $‖w‖$ means a sparser model.",
        "It means a smoother one.",
        f"{_SIXTY_ROWS} Lower $C$ from 10 to 0.01.",
        run.flat_is_not_sparse,
    ),
)

_INTRODUCTION = (
    'The nu-ELR paper is "Extreme Learning Regression for nu Regularization". Its (2), (3), (8), '
    "(10) and (12) to (16) are right. The epsilon-LSSVR paper is Karal, Sigma J Eng Nat Sci 42(2), "
    "2024, 578-589. Every result below is computed when this text is generated.",
    "We write $w$ for the first paper's $β$, $u = α* − α$, $r = t − f$, and $P$ for the primal "
    "optimum. In (18) to (22), $z$ stacks $α$ above $α*$, with matrix $M$ and targets $T$; $W$ is "
    "its free entries and $U$ those at the upper bound. Unless stated, an example is nu-ELR with "
    "$ν = 0.5$ and a cost of 1 per row.",
)

_RECONSTRUCTED = Section(
    "epsilon-LSSVR: which formulas are reconstructed",
    (
        "Our copy of this paper has its prose but none of its displayed formulas. So all of "
        "(1) to (25) are reconstructed, and the entries that follow judge the prose alone.",
        {
            "Stated": "The squared loss outside a tube; the three cases of the multiplier's sign; "
            "LSSVR as the case $ε = 0$; the thresholds 2.5 and 3, and a scale from the "
            "interquartile range.",
            "Derived": "The Lagrangian (9), its conditions (10) to (14), the duals (17), (18), "
            "(22) and (23), and the intercept, all from the reconstructed primal.",
            "Assumed": "The factor $C/2$ on the loss, as is usual for LSSVR. In (24) and (25), the "
            "linear ramp, its floor of 0.0001 and the divisor 1.349, as is usual for weighted "
            "LSSVR; Hazen's quartiles; and a single refit.",
        },
    ),
)


def errata() -> Document:
    """Every erratum, with its counterexample run now."""
    return Document(
        "Errata in the two papers",
        _INTRODUCTION,
        (
            *(_section("nu-ELR", erratum) for erratum in NU_ELR),
            _RECONSTRUCTED,
            *(_section("epsilon-LSSVR", erratum) for erratum in EPSILON_LSSVR),
        ),
    )


def _section(paper: str, erratum: Erratum) -> Section:
    facts = {"As printed": erratum.printed, "Correct": erratum.correct}
    if erratum.counterexample:
        printed, correct = erratum.counterexample()
        facts |= {"Example": erratum.example, "Paper gives": printed, "In fact": correct}
    return Section(f"{paper}, {erratum.title}", (facts,))
