"""Seeded problems for diagnosis.py, and the solvers that answer them."""

import numpy as np
from sklearn.svm import SVR, NuSVR

import tubefit
from tubefit import problems

ROWS = [30, 200]


def draw(
    random, models=tuple(problems.MODELS), kernels=("gaussian", "elm", "polynomial", "linear")
):
    rows, inputs = random.integers(*ROWS), random.integers(2, 8)
    X = random.random((rows, inputs))
    y = np.sin(X @ random.normal(0, 2, inputs)) + X[:, 0] + random.normal(0, 0.2, rows)
    y = (y - y.min()) / np.ptp(y)
    kernel = {
        "gaussian": problems.Gaussian(10 ** random.uniform(-0.7, 1)),
        "elm": problems.RandomFeatures(60, seed=int(random.integers(1000))),
        "polynomial": problems.Polynomial(2, gamma=random.uniform(0.3, 2)),
        "linear": problems.Linear(),
    }[random.choice(kernels)]
    model = str(random.choice(models))
    tube = {"epsilon": random.uniform(0.02, 0.15)}
    if model.startswith("nu"):
        tube = {"nu": random.uniform(0.15, 0.8)}
    if model == "epsilon-wlssvr":
        tube["weights"] = random.uniform(0.2, 1, rows)
    return problems.MODELS[model](X, y, kernel=kernel, C=10 ** random.uniform(-1, 2), **tube)


def exact(problem, **options):
    solution = tubefit.solve(problem, **options)
    return solution.coef, solution.intercept


def libsvm(problem, tol=1e-3, max_iter=10**6):
    """Any of the models by LIBSVM: a ridge gives the squared loss, and mirroring no intercept."""
    K, y, C, rows = problem.gram.matrix(), problem.y, problem.C, problem.n_samples
    if problem.squared_loss:
        K, C = K + np.diag(1 / problem.cost), 1e9
    if not problem.has_intercept:
        K, y, C = np.block([[K, -K], [-K, K]]), np.concatenate([y, -y]), C / 2
    options = {"kernel": "precomputed", "C": C, "tol": tol, "max_iter": max_iter}
    model = (
        NuSVR(nu=problem.nu, **options) if problem.nu else SVR(epsilon=problem.epsilon, **options)
    )
    coef = np.zeros(2 * rows)
    model.fit(K, y)
    coef[model.support_] = model.dual_coef_[0]
    return coef[:rows] - coef[rows:], model.intercept_[0] * problem.has_intercept


def objective(problem, coef, intercept):
    """The primal objective, written apart from the judge."""
    fitted = problem.gram.matrix() @ coef
    distances = np.abs(problem.y - fitted - intercept)
    widths = np.append(distances, 0) if problem.nu else np.array([problem.epsilon])
    outside = np.maximum(distances - widths[:, None], 0)
    loss = (outside**2 / 2 if problem.squared_loss else outside) @ problem.cost
    return coef @ fitted / 2 + (loss + (problem.nu or 0) * problem.cost.sum() * widths).min()


def smo(problem, bug=None, random=None, steps=5000, tol=1e-9):
    """A plain SMO for epsilon-SVR, on the most violating pair, with at most one `bug`."""
    K, rows, C = problem.gram.matrix(), problem.n_samples, problem.C
    signs, alpha = np.repeat([1.0, -1.0], rows), np.zeros(2 * rows)
    edges = np.tile(problem.y, 2) - signs * problem.epsilon  # The intercept that each one asks for.
    bound = np.where((signs < 0) & (bug == "lopsided box"), C / 2, C)
    active, slots = np.ones(2 * rows, bool), {}
    for step in range(steps):
        rising = active & np.where(signs > 0, alpha < bound, alpha > 0)
        falling = active & np.where(signs > 0, alpha > 0, alpha < bound)
        i, j = np.where(rising, edges, -np.inf).argmax(), np.where(falling, edges, np.inf).argmin()
        if edges[i] - edges[j] < tol:
            break
        if bug == "never unshrinks" and step == rows // 4:
            active = (rising & (edges >= edges[j] + (edges[i] - edges[j]) / 2)) | (alpha > 0)
        a, b = i % rows, j % rows
        wanted = (edges[i] - edges[j]) / max(K[a, a] + K[b, b] - 2 * K[a, b], 1e-12)
        room = [
            bound[k] - alpha[k] if up else alpha[k] for k, up in ((i, i < rows), (j, j >= rows))
        ]
        taken = min(wanted, *room)
        alpha[i] += signs[i] * taken
        alpha[j] -= signs[j] * taken
        if bug == "cache collides":
            a, b = (slots.setdefault(k % (rows - 8), k) for k in (a, b))
        if bug == "gradient drifts" and random.random() < 0.05:
            taken = min(wanted, 2 * taken)
        stale = (alpha == 0) & (bug == "stale gradient") & (rows // 4 <= step < rows // 2)
        edges -= taken * np.tile(K[a] - K[b], 2) * ~stale
    free = (alpha > 0) & (alpha < bound)
    intercept = edges[free].mean() if free.any() else (edges[i] + edges[j]) / 2
    return alpha[:rows] - alpha[rows:], intercept
