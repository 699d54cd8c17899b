"""Sequential minimal optimisation, with second-order choice of the pair.

Problem: the shared dual (see `tubefit.solvers`).

Method: move two rows at a time, to the least objective on their line within the box. The first
is from the steepest pair that the constraints allow, and its partner is the row that gains the
most. With no intercept, a row may also move alone. Steps are cheap, but converge only linearly,
and slowly where the kernel is ill-conditioned or C is large.

Source: Fan, Chen and Lin, "Working set selection using second order information for training
support vector machines", JMLR 6 (2005), which is LIBSVM's rule. Here it works on u rather than on
alpha and alpha*. steps.py has the steps, and rounds.py decides where and for how long they run.
"""

from tubefit.solvers.smo.narration import PairStep
from tubefit.solvers.smo.rounds import approach, solve
from tubefit.solvers.smo.steps import best_partner, move_row, steepest_moves, take_steps

__all__ = [
    "PairStep",
    "approach",
    "best_partner",
    "move_row",
    "solve",
    "steepest_moves",
    "take_steps",
]
