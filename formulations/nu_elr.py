"""nu-ELR: a tube whose width is a variable, and no intercept.

Equation numbers are those of "Extreme Learning Regression for nu Regularization".
Its beta is w here, its C/N is each row's cost c, and so its C is the sum of c.
"""

import cvxpy as cp

from tubefit.formulations.declaration import Declaration
from tubefit.formulations.symbols import Symbols


def primal(symbols: Symbols) -> Declaration:
    """Equation (7), with xi* in the second constraint. The multipliers are those of (8)."""
    H, t, c, nu = symbols.H, symbols.t, symbols.c, symbols.nu
    N, L = H.shape
    w, r = cp.Variable(L, name="w"), cp.Variable(N, name="r")
    xi, xi_star = cp.Variable(N, name="xi"), cp.Variable(N, name="xi_star")
    epsilon = cp.Variable(name="epsilon")
    return Declaration(
        symbols,
        cp.sum_squares(w) / 2 + c.sum() * nu * epsilon + c @ (xi + xi_star),
        ("residual", t - H @ w == r, "u"),
        ("below_tube", -r <= epsilon + xi, "alpha"),
        ("above_tube", r <= epsilon + xi_star, "alpha_star"),
        ("xi_sign", xi >= 0, "eta"),
        ("xi_star_sign", xi_star >= 0, "eta_star"),
        ("epsilon_sign", epsilon >= 0, "delta"),
    )


def dual(symbols: Symbols) -> Declaration:
    """Equation (10). Then w = H'u by (9), and f = Ku."""
    t, c, nu = symbols.t, symbols.c, symbols.nu
    N = len(t)
    alpha, alpha_star = cp.Variable(N, name="alpha"), cp.Variable(N, name="alpha_star")
    u = cp.Variable(N, name="u")
    return Declaration(
        symbols,
        symbols.quadratic(u) / 2 - t @ u,
        ("coef", u == alpha_star - alpha, "r"),
        ("budget", cp.sum(alpha + alpha_star) <= c.sum() * nu, "epsilon"),
        ("alpha_cap", alpha <= c, "xi"),
        ("alpha_star_cap", alpha_star <= c, "xi_star"),
        ("alpha_sign", alpha >= 0, "slack"),
        ("alpha_star_sign", alpha_star >= 0, "slack_star"),
    )
