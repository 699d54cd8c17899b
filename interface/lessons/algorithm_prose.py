"""The prose around the two algorithms' formulas: why each step is taken."""

from tubefit.lessons.derivations import Derivation
from tubefit.lessons.document import Section
from tubefit.lessons.models import Model


def _line(text: Derivation) -> Section:
    why = (
        "Both solvers start at $u = 0$ and lower $D$ by steps from $u$ to $u + θ d$, with a "
        "direction $d$ and a length $θ ≥ 0$. Let $sᵢ$ be the sign of $uᵢ$ or, at zero, the sign "
        "that it is about to take. While no sign changes, $|uᵢ| = sᵢ uᵢ$ and $D$ is a parabola in "
        "$θ$."
    )
    if text.model.intercept:
        why += " A direction must keep $Σᵢ dᵢ = 0$, so the $b$ in each residual cancels from $R$."
    best = "A direction descends if $R > 0$. Completing the square shows how far it pays to go."
    return Section("A step along a line", (why, text.descent, best, text.best_length))


def _ratio_test(text: Derivation) -> Section:
    model = text.model
    why = "A step cannot always go that far. A shrinking coefficient stops at zero, where its sign "
    why += "would change."
    if not model.squared:
        why += " A growing one stops at its bound $C$."
    if model.free_tube:
        why += " A step that spends more than it frees stops when the budget runs out."
    after = (
        "The step takes the least of the lengths that apply, and of $R/κ$. This is the ratio test. "
        "If a limit is already reached, the length is zero."
    )
    return Section("The ratio test", (why, text.limits, after), source="ratio-test")


def _face(text: Derivation) -> Section:
    model = text.model
    held = "at zero" if model.squared else "at zero or at their bound"
    why = (
        f"Guess which coefficients lie {held}, and fix them there. The others are the free set "
        "$W$, each with its sign. One such guess is called a face. On it $D$ is a plain quadratic"
    )
    equations = ["$b$ for $Σᵢ uᵢ = 0$"] * model.intercept
    equations += ["$ε$ for the budget, held as an equation"] * model.free_tube
    if equations:
        why += f". Its Lagrangian $M$ takes the multiplier {' and '.join(equations)}."
    else:
        why += ", which we call $M$."
    where = "beyond its edge by its own pull" if model.squared else "exactly on its edge"
    after = (
        f"The first equation puts each free row {where}, as (17) asks. So the best point of a face "
        "obeys (17) on every free row, and only the fixed rows can be wrong."
    )
    best = "The best point of the face is where its derivatives are zero, for each $i ∈ W$."
    parts = why, text.face, best, text.face_slopes, after
    return Section("The active-set method: one face", parts)


def _system(text: Derivation) -> Section:
    model = text.model
    why = (
        "Those equations are linear. With what is known moved to the right they are the nu-ELR "
        "paper's (22), written in $u$ for this model. Here rows 0 and 1 are free, and row 2 is "
        "fixed."
    )
    after = "Each further free row adds an equation and an unknown. "
    if model.free_tube:
        after += "Until the budget is spent, $ε = 0$, and its row and column are left out. "
    after += (
        "The ridge on the diagonal gives the system exactly one solution."
        if model.squared
        else "If the free rows' features are dependent, the matrix can be singular. Then $κ = 0$ "
        "along some direction, which the step follows downhill until the ratio test stops it."
    )
    parts = why, text.diagonal, text.system, after
    return Section("The linear system (22)", tuple(filter(None, parts)), source="system")


def _zero_length(model: Model) -> str:
    if not (model.intercept or model.free_tube):
        return "A step has zero length if a free row already stands at the limit that it heads for."
    causes = ["$Σᵢ uᵢ = 0$"] * model.intercept + ["a spent budget"] * model.free_tube
    settled = ["$b$"] * model.intercept + ["$ε$"] * model.free_tube
    return (
        f"Some steps have zero length: {' and '.join(causes)} can leave a few free rows no way to "
        f"move. Such a step still settles {' and '.join(settled)}, and so shows which row to free "
        "next. A free row that already stands at the limit that it heads for gives one too."
    )


def _active_set(text: Derivation) -> Section:
    model = text.model
    stopped = "If a row stopped the step, fix it there"
    if model.free_tube:
        stopped += "; if the budget did, hold it as an equation"
    test = "After a whole step, free the fixed row that is furthest from where (17) wants it. "
    if model.free_tube:
        test += "But if $ε < 0$, let the budget go instead. "
    steps = {
        "Solve": "Solve (22), and let $d$ lead from $u$ to its solution, so that $R/κ = 1$.",
        "Move": f"Go as far as the ratio test allows. {stopped}. Then solve again.",
        "Test": f"{test}Then solve again.",
        "Stop": "If nothing is left to free, the KKT conditions hold and $u$ is optimal.",
    }
    ends = (
        "Each step that moves lowers $D$, so the method cannot return to the best point of a face "
        "that it has left, and there are only so many faces. It starts with no row free."
    )
    parts = steps, ends, _zero_length(model)
    return Section("The active-set method: the loop", parts, source="active-set")


def _smo_moves(text: Derivation) -> Section:
    model = text.model
    why = (
        "Sequential minimal optimisation (SMO) solves no system. It moves as few coefficients as "
        "it can, each up ($dᵢ = 1$) or down ($dᵢ = −1$), and leaves the rest. "
    )
    why += (
        "To keep $Σᵢ uᵢ = 0$ it needs two rows, one up and one down."
        if model.intercept
        else "With no intercept, it may move one row or two."
    )
    if model.free_tube:
        why += " Once the budget is spent, one coefficient can grow only if another shrinks."
    if not model.squared:
        why += " A coefficient at its bound can only shrink."
    update = (
        "The update adds $θ dᵢ$ to $uᵢ$ and $θ dⱼ$ to $uⱼ$, where $θ$ is $R/κ$ unless the ratio "
        "test cuts it short. Two columns of $K$ then bring every residual up to date."
    )
    parts = why, text.pair + text.lone_row, update
    return Section("SMO: the update", parts, source="smo-update")


def _smo_choice(text: Derivation) -> Section:
    model = text.model
    partner = (
        "Keep one row $i$ of that move. As its partner $j$ take the row that promises the greatest "
        "fall in $D$, which is $½ R²/κ$, among those that can move the other way."
    )
    if not model.intercept:
        partner += " Row $i$ goes alone if it may, and if that promises more."
    if model.free_tube and not model.intercept:
        partner += (
            " But if it grows on a spent budget, its partner must shrink, and moves as the other "
            "row of the steepest move would have."
        )
    steps = {
        "Steepest": "A row can make four kinds of move: up or down, growing or shrinking. Find the "
        "row of greatest rate $ρᵢ$ for each kind. From those, form the allowed move of "
        "greatest $R$.",
        "Partner": partner,
        "Stop": "If no allowed move has $R > 0$, nothing descends: (17) holds and $u$ is optimal.",
    }
    after = (
        "A step is far cheaper than solving (22), but it disturbs rows that were already right. So "
        "SMO may only approach the optimum, and it stops once the duality gap is small enough."
    )
    return Section("SMO: which rows", (steps, after), source="smo-choice")


STEPS = _line, _ratio_test, _face, _system, _active_set, _smo_moves, _smo_choice
