"""ELR: a tube of given width, and no intercept.

Equation numbers are those of "Extreme Learning Regression for nu Regularization".
Its beta is w here, and its C is each row's cost c.
"""

import cvxpy as cp

from tubefit.formulations.declaration import Declaration
from tubefit.formulations.symbols import Symbols


def primal(symbols: Symbols) -> Declaration:
    """Equation (4), in which epsilon is a given constant and not, as printed, a variable."""
    H, t, c, epsilon = symbols.H, symbols.t, symbols.c, symbols.epsilon
    N, L = H.shape
    w, r = cp.Variable(L, name="w"), cp.Variable(N, name="r")
    xi, xi_star = cp.Variable(N, name="xi"), cp.Variable(N, name="xi_star")
    return Declaration(
        symbols,
        cp.sum_squares(w) / 2 + c @ (xi + xi_star),
        ("residual", t - H @ w == r, "u"),
        ("below_tube", -r <= epsilon + xi, "alpha"),
        ("above_tube", r <= epsilon + xi_star, "alpha_star"),
        ("xi_sign", xi >= 0, "eta"),
        ("xi_star_sign", xi_star >= 0, "eta_star"),
    )


def dual(symbols: Symbols) -> Declaration:
    """The dual of (4). It is (10) with the budget replaced by a price, epsilon."""
    t, c, epsilon = symbols.t, symbols.c, symbols.epsilon
    N = len(t)
    alpha, alpha_star = cp.Variable(N, name="alpha"), cp.Variable(N, name="alpha_star")
    u = cp.Variable(N, name="u")
    return Declaration(
        symbols,
        symbols.quadratic(u) / 2 - t @ u + epsilon * cp.sum(alpha + alpha_star),
        ("coef", u == alpha_star - alpha, "r"),
        ("alpha_cap", alpha <= c, "xi"),
        ("alpha_star_cap", alpha_star <= c, "xi_star"),
        ("alpha_sign", alpha >= 0, "slack"),
        ("alpha_star_sign", alpha_star >= 0, "slack_star"),
    )
