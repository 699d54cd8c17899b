"""Correct solvers, stopped early, for diagnosis.py. Each gives a problem and an answer."""

import numpy as np
from scipy.optimize import minimize
from scipy.sparse.linalg import cg
from specimens import draw, exact, libsvm, smo

from tubefit.formulations import declare

LIBSVM_MODELS = ("epsilon-svr", "nu-svr")


def _steps(random, most):
    return int(most ** random.random())


def libsvm_loose(random):
    p = draw(random, LIBSVM_MODELS)
    return p, libsvm(p, tol=10 ** random.uniform(-3, -0.5))


def libsvm_limited(random):
    p = draw(random, LIBSVM_MODELS)
    return p, libsvm(p, max_iter=_steps(random, 3 * p.n_samples))


def _ours_limited(method):
    def stop(random):
        p = draw(random)
        return p, exact(p, method=method, max_iter=_steps(random, 3 * p.n_samples))

    return stop


def ours_loose(random):
    p, method = draw(random), str(random.choice(["auto", "smo", "active-set"]))
    return p, exact(p, method=method, tol=10 ** random.uniform(-4, -0.5))


def _backend(name, options):
    def stop(random):
        p = draw(random)
        declared = declare(p, "dual")
        declared.problem.solve(solver=name, **options(random))
        return p, (declared.coef(), None)

    return stop


def coordinate_descent(random):
    """LIBLINEAR's dual method."""
    p = draw(random, ("elr", "ridge"))
    Q, coef = p.gram.matrix() + np.diag(p.dual.ridge), np.zeros(p.n_samples)
    for _ in range(_steps(random, 100)):
        for i in random.permutation(p.n_samples):
            free = Q[i, i] * coef[i] + p.y[i] - Q[i] @ coef
            size = min(max(abs(free) - p.epsilon, 0) / Q[i, i], p.dual.bound[i])
            coef[i] = np.sign(free) * size
    return p, (coef, 0.0)


def projected_gradient(random):
    p = draw(random, ("elr", "ridge"))
    Q, coef = p.gram.matrix() + np.diag(p.dual.ridge), np.zeros(p.n_samples)
    rate = 1 / np.linalg.norm(Q, 2)
    for _ in range(10 * _steps(random, 1000)):
        free = coef + rate * (p.y - Q @ coef)
        coef = np.sign(free) * np.clip(abs(free) - rate * p.epsilon, 0, p.dual.bound)
    return p, (coef, 0.0)


def plain_smo(random):
    p = draw(random, ("epsilon-svr",))
    return p, smo(p, steps=_steps(random, 10 * p.n_samples))


def _by_scipy(method, limit):
    def stop(random):
        p = draw(random, ("elr",))
        K, rows = p.gram.matrix(), p.n_samples

        def dual(z):
            coef = z[:rows] - z[rows:]
            slope = K @ coef - p.y
            value = coef @ (slope - p.y) / 2 + p.epsilon * z.sum()
            return value, np.concatenate([slope, -slope]) + p.epsilon

        limits = {"bounds": [(0, p.C)] * 2 * rows, "options": {limit: 5 * _steps(random, 100)}}
        z = minimize(dual, np.zeros(2 * rows), jac=True, method=method, **limits).x
        return p, (z[:rows] - z[rows:], 0.0)

    return stop


def conjugate_gradients(random):
    p = draw(random, ("ridge",)).replace(epsilon=0)
    Q = p.gram.matrix() + np.diag(p.dual.ridge)
    return p, (cg(Q, p.y, rtol=1e-14, maxiter=_steps(random, 30))[0], 0.0)


def greedy_descent(random):
    """Coordinate descent on the coefficient that would move furthest."""
    p = draw(random, ("elr",))
    K, coef = p.gram.matrix(), np.zeros(p.n_samples)
    for _ in range(_steps(random, 10 * p.n_samples)):
        free = coef + (p.y - K @ coef) / K.diagonal()
        best = np.sign(free) * np.clip(abs(free) - p.epsilon / K.diagonal(), 0, p.C)
        i = abs(best - coef).argmax()
        coef[i] = best[i]
    return p, (coef, 0.0)


def libsvm_on_other_models(random):
    p = draw(random, ("elr", "nu-elr", "epsilon-lssvr"))
    return p, libsvm(p, max_iter=_steps(random, 3 * p.n_samples))


EARLY_STOPS = {
    "LIBSVM, tolerance 1e-3 to 0.3": libsvm_loose,
    "LIBSVM, max_iter": libsvm_limited,
    "tubefit smo, max_iter": _ours_limited("smo"),
    "tubefit active-set, max_iter": _ours_limited("active-set"),
    "tubefit auto, max_iter": _ours_limited("auto"),
    "tubefit, tolerance 1e-4 to 0.3": ours_loose,
    "OSQP, tolerance 1e-5 to 1e-2": _backend(
        "OSQP",
        lambda r: (
            dict.fromkeys(["eps_abs", "eps_rel"], 10 ** r.uniform(-5, -2)) | {"polishing": False}
        ),
    ),
    "Clarabel, max_iter": _backend("CLARABEL", lambda r: {"max_iter": int(r.integers(2, 10))}),
    "coordinate descent": coordinate_descent,
    "projected gradient": projected_gradient,
    "first-order SMO": plain_smo,
    "L-BFGS-B": _by_scipy("L-BFGS-B", "maxiter"),
    "SCS, tolerance 1e-4 to 1e-2": _backend(
        "SCS", lambda r: dict.fromkeys(["eps_abs", "eps_rel"], 10 ** r.uniform(-4, -2))
    ),
}
HELD_BACK_STOPS = {
    "conjugate gradients": conjugate_gradients,
    "greedy coordinate descent": greedy_descent,
    "truncated Newton": _by_scipy("TNC", "maxfun"),
    "LIBSVM, other models": libsvm_on_other_models,
    "OSQP, max_iter": _backend("OSQP", lambda r: {"max_iter": 25 * _steps(r, 20)}),
}
