"""The errata's counterexamples. Each computes what the printed formula gives, and what is right.

Most right answers come from `solve`. Printed formulas are taken at their word, in CVXPY or NumPy.
"""

from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np
from numpy.typing import ArrayLike

from tubefit import problems
from tubefit.problems import Solution
from tubefit.problems.arrays import Floats
from tubefit.problems.offsets import intercept_interval
from tubefit.solvers import solve
from tubefit.solvers.reweighting import reweight


class Outcome(NamedTuple):
    printed: str
    correct: str


def _show(values: Any) -> str:
    numbers = [f"{round(float(value), 3) + 0:g}".replace("-", "−") for value in np.ravel(values)]
    return numbers[0] if len(numbers) == 1 else f"({', '.join(numbers)})"


def _both(name: str, printed: Any, correct: Any) -> Outcome:
    return Outcome(f"${name} = {_show(printed)}$", f"${name} = {_show(correct)}$")


def _fit(model: str, t: ArrayLike, h: ArrayLike = 1.0, **settings: Any) -> Solution:
    """The optimum with one feature, whose values are h."""
    H = np.broadcast_to(h, np.shape(t))[:, None]
    return solve(problems.MODELS[model](H, t, kernel=problems.Linear(), **settings))


def _w(solution: Solution) -> Floats:
    return solution.predictor.weights


def _minimise(objective: Any, *constraints: Any) -> cp.Problem:
    program = cp.Problem(cp.Minimize(objective), list(constraints))
    program.solve(solver=cp.CLARABEL)
    return program


def _equation_19(t: float, nu: float = 0.5, *, printed_T: bool = False) -> tuple[float, float]:
    """(alpha, alpha*) for one row with h = 1 and C = 1, the budget being an equality."""
    z = cp.Variable(2)
    T = np.array([t, -t] if printed_T else [-t, t])
    _minimise(cp.square(z[1] - z[0]) / 2 - T @ z, z >= 0, z <= 1, cp.sum(z) == nu)
    alpha, alpha_star = np.asarray(z.value)
    return alpha, alpha_star


def _equation_22(M: Floats, sign: float = 1.0) -> Floats:
    ones = np.ones((len(M), 1))
    return np.block([[M, sign * ones], [ones.T, np.zeros((1, 1))]])


def absolute_errors() -> Outcome:
    t, w = np.array([0.0, 0.0, 3.0]), cp.Variable()
    _minimise(cp.norm1(w - t))
    return _both("w", w.value, np.linalg.lstsq(np.ones((3, 1)), t)[0])


def epsilon_as_a_variable() -> Outcome:
    w, epsilon = cp.Variable(), cp.Variable()
    _minimise(cp.square(w) / 2 + cp.pos(cp.abs(2 - w) - epsilon), epsilon >= 0)
    return _both("w", w.value, _w(_fit("elr", [2.0], epsilon=0.5)))


def shared_slack() -> Outcome:
    t, w, epsilon = np.array([3.0, 2.0]), cp.Variable(), cp.Variable(nonneg=True)
    xi = cp.Variable(2, nonneg=True)
    objective = cp.square(w) / 2 + epsilon + cp.sum(xi)
    program = _minimise(objective, w - t <= epsilon + xi, t - w <= epsilon + xi)
    return _both("P", program.value, _fit("nu-elr", t).objective)


def inputs_for_features() -> Outcome:
    x, solution = 1.0, _fit("nu-elr", [3.0], h=2.0)
    return _both("w", solution.coef * x, _w(solution))


def sign_of_the_dual() -> Outcome:
    solution = _fit("nu-elr", [2.0])
    (u,) = solution.coef
    return _both("P", u * u / 2 - 2 * u, solution.objective)


def budget_as_an_equality() -> Outcome:
    overlapping, (u,) = _equation_19(0.25), _fit("nu-elr", [0.25]).coef
    return _both("(α, α*)", overlapping, (max(-u, 0), max(u, 0)))


def equality_beyond_one() -> Outcome:
    alpha, alpha_star = _equation_19(2.0, nu=1.5)
    w, epsilon = cp.Variable(), cp.Variable(nonneg=True)
    _minimise(cp.square(w) / 2 + 1.5 * epsilon + cp.pos(cp.abs(2 - w) - epsilon))
    return _both("w", alpha_star - alpha, w.value)


def sign_of_the_fit() -> Outcome:
    alpha, alpha_star = _equation_19(2.0)
    return _both("f", alpha - alpha_star, _fit("nu-elr", [2.0]).predict([[1.0]]))


def intercept_never_hurts() -> Outcome:
    without, with_one = (_show(_fit(name, [3.0, 2.0]).objective) for name in ("nu-elr", "nu-svr"))
    return Outcome(
        f"nu-SVR does worse than nu-ELR's $P = {without}$", f"nu-SVR has $P = {with_one}$"
    )


def side_of_the_tube() -> Outcome:
    solution = _fit("nu-elr", [2.0])
    return _both("f − t", solution.epsilon, -solution.residuals)


def one_way_only() -> Outcome:
    fits = [_fit("elr", [t], epsilon=1.0) for t in (1.0, 2.0)]
    residuals, alphas = _show([fit.residuals for fit in fits]), _show([fit.coef for fit in fits])
    return Outcome(f"$r = {residuals}$ equals $ε$, so $0 < α* < 1$ in both", f"$α* = {alphas}$")


def sign_of_the_targets() -> Outcome:
    return _both("(α, α*)", _equation_19(2.0, printed_T=True), _equation_19(2.0))


def two_meanings_of_C() -> Outcome:
    t = [3.0, 2.0]
    return _both("w", _w(_fit("nu-elr", t, C=1.0)), _w(_fit("nu-elr", t, total_C=1.0)))


def transposed_block() -> Outcome:
    H = np.array([[1.0], [2.0], [3.0], [4.0]])
    M_WU, z_U = H[:2] @ H[2:].T, np.ones(2)
    return _both("ρ + T_W", M_WU.T @ z_U, M_WU @ z_U)


def no_ratio_test() -> Outcome:
    t, z = np.array([3.0, 2.0]), cp.Variable(2)
    program = _minimise(cp.square(cp.sum(z)) / 2 - t @ z, cp.sum(z) == 1)
    return Outcome(f"(21) is {program.status}", f"$α* = {_show(_fit('nu-elr', t).coef)}$")


def sign_of_lambda() -> Outcome:
    in_22, in_lagrangian = (
        np.linalg.solve(_equation_22(np.ones((1, 1)), sign), [2.0, 0.5])[1] for sign in (1, -1)
    )
    return Outcome(
        f"$λ = {_show(in_lagrangian)}$ from the Lagrangian, but $λ = {_show(in_22)}$ from (22)",
        f"$λ = ε = {_show(_fit('nu-elr', [2.0]).epsilon)}$",
    )


def singular_system() -> Outcome:
    two_rows = _equation_22(np.ones((2, 2)))
    return Outcome(
        f"the matrix of (22) has full rank, {len(two_rows)}",
        f"its rank is {np.linalg.matrix_rank(two_rows)}",
    )


def closed_tube() -> Outcome:
    problem = problems.NuELR(np.eye(2), [0.25, 0.0], kernel=problems.Linear(), nu=1.0)
    solution = solve(problem)
    return Outcome(
        f"at least $N ν = {_show(problem.n_samples * problem.nu)}$ support vectors",
        f"{len(solution.support)} support vector, with $ε = {_show(solution.epsilon)}$",
    )


def C_stays() -> Outcome:
    small, large = (_show(_w(_fit("nu-elr", [2.0], C=C))) for C in (1.0, 2.0))
    return Outcome(f"$w = {small}$ whatever $C$ is", f"$w = {large}$ at $C = 2$")


def error_from_multiplier() -> Outcome:
    solution = _fit("epsilon-lssvr", [0.0, 1.0], h=0.0, epsilon=1.0)
    problem, u = solution.problem, solution.coef[0]
    high, low = problem.y[0] - np.array(intercept_interval(problem.dual, problem.y, 1.0))
    printed = u / problem.C + solution.epsilon * np.sign(u)
    return Outcome(f"$r₁ = {_show(printed)}$", f"any ${_show(low)} ≤ r₁ ≤ {_show(high)}$")


def intercept_from_every_row() -> Outcome:
    solution = _fit("epsilon-lssvr", [0.0, 1.0, 4.0], h=0.0, epsilon=1.5)
    u, problem = solution.coef, solution.problem
    each = problem.y - u / problem.C - solution.epsilon * np.sign(u)
    return Outcome(
        f"$b = {_show(each)}$ from the three rows",
        f"$b = {_show(solution.intercept)}$; the second row has $u₂ = {_show(u[1])}$",
    )


def _sixty_rows(C: float) -> problems.Problem:
    x = np.linspace(-3, 3, 60)
    return problems.EpsilonLSSVR(x[:, None], np.sinc(x) + np.sin(40 * x + 1) / 10, C=C, epsilon=0)


def nothing_is_pruned() -> Outcome:
    solution = reweight(_sixty_rows(C=1.0)).solution
    rows = solution.problem.n_samples
    return Outcome(f"fewer than {rows} support vectors", f"{len(solution.support)} support vectors")


def flat_is_not_sparse() -> Outcome:
    large, small = (solve(_sixty_rows(C)) for C in (10.0, 0.01))
    return Outcome(
        f"$‖w‖$ falls from {_show(large.flatness)} to {_show(small.flatness)}, so fewer than "
        f"{len(large.support)} support vectors remain",
        f"{len(small.support)} remain",
    )
