"""The hand-written solvers. They never load CVXPY, its backends, or LIBSVM.

Every model's dual is a case of

    min 1/2 u'(K + diag(ridge))u - t'u + epsilon |u|_1
    subject to |u_i| <= bound_i,  [sum u = 0],  [|u|_1 <= budget]

so no solver knows the model. The intercept b is the multiplier of sum u = 0. Only nu models have a
*budget*, and its multiplier is their epsilon. Together they are the *offsets*. A row is *free* if
0 < |u_i| < bound_i, and otherwise *fixed*. A *face* is the set of points that have the same free
rows, with the same signs, and the same values on the fixed rows.

With slope = t - (K + diag(ridge))u, the nu-ELR paper's condition (17) says that u is optimal if

    u_i = 0            =>  |slope_i - b| <= epsilon
    u_i is free        =>  sign(u_i) (slope_i - b) = epsilon
    |u_i| = bound_i    =>  sign(u_i) (slope_i - b) >= epsilon

On a face, the middle line and the two constraints are a linear system: the paper's (22).

Read textbook.py first, then plan.py, then the engines: smo/, pivoting/ and newton/.
"""

from tubefit.solvers.driver import METHODS, solve
from tubefit.solvers.path import solve_path

__all__ = ["METHODS", "solve", "solve_path"]
