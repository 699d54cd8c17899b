"""epsilon-WLSSVR: epsilon-LSSVR with a weight on each row's loss. WLSSVR is epsilon = 0.

Equation numbers are those of Karal, Sigma J Eng Nat Sci 42(2), 2024, 578-589.
Its e_s is r here, its alpha_s is u, its delta_s is v, and its C is each row's cost c.
"""

import cvxpy as cp

from tubefit.formulations.declaration import Declaration
from tubefit.formulations.symbols import Symbols


def primal(symbols: Symbols) -> Declaration:
    """Equation (20), for fixed weights v."""
    H, t, c, v, epsilon = symbols.H, symbols.t, symbols.c, symbols.v, symbols.epsilon
    N, L = H.shape
    w, r = cp.Variable(L, name="w"), cp.Variable(N, name="r")
    xi, xi_star = cp.Variable(N, name="xi"), cp.Variable(N, name="xi_star")
    b = cp.Variable(name="b")
    return Declaration(
        symbols,
        cp.sum_squares(w) / 2 + cp.multiply(c, v) @ (xi**2 + xi_star**2) / 2,
        ("residual", t - (H @ w + b) == r, "u"),
        ("below_tube", -r <= epsilon + xi, "alpha"),
        ("above_tube", r <= epsilon + xi_star, "alpha_star"),
    )


def dual(symbols: Symbols) -> Declaration:
    """Equations (22) and (23)."""
    t, c, v, epsilon = symbols.t, symbols.c, symbols.v, symbols.epsilon
    u = cp.Variable(len(t), name="u")
    cv = cp.multiply(c, v)
    return Declaration(
        symbols,
        symbols.quadratic(u) / 2 + cp.sum(u**2 / cv) / 2 - t @ u + epsilon * cp.norm1(u),
        ("balance", cp.sum(u) == 0, "b"),
    )
