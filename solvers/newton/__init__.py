"""Proximal semismooth Newton.

Problem: the shared dual (see `tubefit.solvers`). Its faces may be singular, so it is solved as a
sequence of problems with the proximal term damping / 2 |u - centre|^2, whose damping falls.

Method: that term smooths the primal. The tube's edge becomes a band of width damping * C, whose
rows are the free ones, and a Newton step on the smoothed primal is system (22) with the damping on
its diagonal. Any number of rows may change status in one step, and no tableau is stored. So it
suits many rows on a kernel of low rank, squared loss, and faces too large for pivots.

Source: Li, Sun and Toh, "A highly efficient semismooth Newton augmented Lagrangian method for
solving Lasso problems", SIAM J. Optim. 28 (2018), applied here to the tube. steps.py has the step,
schedule.py the damping and the end, and start.py the beginning. face.py solves the step's linear
system: by a factorisation, woodbury.py or conjugate_gradients.py.
"""

from tubefit.solvers.newton.schedule import approach, finish
from tubefit.solvers.newton.start import Start

__all__ = ["Start", "approach", "finish"]
