"""Ridge regression with a tube: epsilon-LSSVR without its intercept.

At epsilon = 0 it is ridge regression with alpha = 1 / C, and on an ELM kernel the regularised ELM.
Each row's cost is c.
"""

import cvxpy as cp

from tubefit.formulations.declaration import Declaration
from tubefit.formulations.symbols import Symbols


def primal(symbols: Symbols) -> Declaration:
    """A squared slack is never negative at the optimum, unasked."""
    H, t, c, epsilon = symbols.H, symbols.t, symbols.c, symbols.epsilon
    N, L = H.shape
    w, r = cp.Variable(L, name="w"), cp.Variable(N, name="r")
    xi, xi_star = cp.Variable(N, name="xi"), cp.Variable(N, name="xi_star")
    return Declaration(
        symbols,
        cp.sum_squares(w) / 2 + c @ (xi**2 + xi_star**2) / 2,
        ("residual", t - H @ w == r, "u"),
        ("below_tube", -r <= epsilon + xi, "alpha"),
        ("above_tube", r <= epsilon + xi_star, "alpha_star"),
    )


def dual(symbols: Symbols) -> Declaration:
    """With no intercept and no cap on u, nothing constrains it."""
    t, c, epsilon = symbols.t, symbols.c, symbols.epsilon
    u = cp.Variable(len(t), name="u")
    return Declaration(
        symbols,
        symbols.quadratic(u) / 2 + cp.sum(u**2 / c) / 2 - t @ u + epsilon * cp.norm1(u),
    )
