"""The mistakes that diagnosis.py plants in the answers to seeded problems."""

from dataclasses import replace

import numpy as np
from scipy.spatial.distance import cdist
from specimens import draw, exact, libsvm, smo

from tubefit import problems

WITH_INTERCEPT = ("epsilon-svr", "nu-svr", "epsilon-lssvr", "epsilon-wlssvr")
TWINS = {"elr": "epsilon-svr", "nu-elr": "nu-svr", "epsilon-svr": "elr", "nu-svr": "nu-elr"}


# Each gives a problem, and a function from a solver to that solver's mistaken answer.


def _factor(random, most):
    return random.uniform(1.25, most) ** random.choice([-1, 1])


def _solving(problem, other):
    return problem, lambda solver: solver(other)


def _with_signs(problem, *signs):
    return problem, lambda solver: [
        s * part for s, part in zip(signs, solver(problem), strict=True)
    ]


def _twin(problem):
    twin = problems.MODELS[TWINS[problem.name]]
    return _solving(problem, twin(problem.gram, problem.y, **problem.hyperparameters))


def flipped_sign(random):
    return _with_signs(draw(random), -1, random.choice([-1, 1]))


def c_against_c_over_n(random):
    p = draw(random)
    small = p.replace(C=p.C / p.n_samples)
    return _solving(p, small) if random.random() < 0.5 else _solving(small, p)


def another_c(random):
    p = draw(random)
    return _solving(p, p.replace(C=p.C * _factor(random, 10)))


def another_nu(random):
    p = draw(random, ("nu-elr", "nu-svr"))
    return _solving(p, p.replace(nu=min(p.nu * _factor(random, 2), 1)))


def another_epsilon(random):
    p = draw(random, ("elr", "epsilon-svr", "epsilon-lssvr", "epsilon-wlssvr"))
    return _solving(p, p.replace(epsilon=p.epsilon * _factor(random, 2)))


def missing_intercept(random):
    if random.random() < 0.5:
        return _twin(draw(random, ("epsilon-svr", "nu-svr")))
    return _with_signs(draw(random, WITH_INTERCEPT), 1, 0)


def unwanted_intercept(random):
    return _twin(draw(random, ("elr", "nu-elr")))


def intercept_sign(random):
    return _with_signs(draw(random, WITH_INTERCEPT), 1, -1)


def gamma_convention(random):
    p = draw(random, kernels=("gaussian",))
    gamma = p.kernel.gamma
    other = random.choice([gamma / 2, 2 * gamma, 1 / gamma, 0.5 / gamma**2, 1 / gamma**2])
    return _solving(p, p.replace(kernel=replace(p.kernel, gamma=other)))


def single_precision(random):
    """LIBSVM's own kernel is single; inputs far from 0 make that matter at any tolerance."""
    p = draw(random, ("epsilon-svr", "nu-svr"), ("linear",))
    p = p.replace(X=p.X + 10 ** random.uniform(2, 3), C=10 ** random.uniform(-1, 0.5))
    return p, lambda solver: libsvm(p, 1e-9 if solver is exact else 1e-3)


def stopped_early(random):
    p = draw(random)
    options = {"method": "smo", "tol": 10 ** random.uniform(-5, -1)}
    return p, lambda solver: exact(p, **options) if solver is exact else libsvm(p)


def _scaled(random, centre, spread):
    """As R's packages do it: the coefficients and the intercept stay in the scaled units."""
    p = draw(random, kernels=("gaussian", "linear", "polynomial"))
    sizes = 10 ** random.uniform(-0.5, 0.5, p.X.shape[1])
    p = p.replace(X=(p.X + random.uniform(-1, 1)) * sizes, y=(p.y + 0.3) * _factor(random, 5))
    scaled = {"X": (p.X - centre(p.X)) / spread(p.X), "y": (p.y - centre(p.y)) / spread(p.y)}
    names = [("X", "y"), ("X",), ("y",)][random.choice(3, p=[0.5, 0.3, 0.2])]
    return _solving(p, p.replace(**{name: scaled[name] for name in names}))


def standardised(random):
    ddof = random.integers(2)
    return _scaled(random, lambda a: a.mean(axis=0), lambda a: a.std(axis=0, ddof=ddof))


def min_max_scaled(random):
    if random.random() < 0.5:
        return _scaled(random, lambda a: a.min(axis=0), lambda a: np.ptp(a, axis=0))
    return _scaled(random, lambda a: a.min(0) + np.ptp(a, 0) / 2, lambda a: np.ptp(a, 0) / 2)


def wrong_box(random):
    """The budget C N nu is as stated."""
    p = draw(random, ("nu-elr", "nu-svr"))
    factor = max(_factor(random, 10), p.nu * 1.05)
    return _solving(p, p.replace(C=p.C * factor, nu=p.nu / factor))


def swapped_parameters(random):
    p = draw(random, kernels=("gaussian",)).replace(C=random.uniform(0.1, 1))
    if random.random() < 0.4:
        return _solving(p, p.replace(C=p.kernel.gamma, kernel=problems.Gaussian(p.C)))
    tube = "nu" if p.nu else "epsilon"
    return _solving(p, p.replace(C=getattr(p, tube), **{tube: p.C}))


MORE_LISTED = {
    "standardised": standardised,
    "min-max-scaled": min_max_scaled,
    "wrong-box": wrong_box,
    "swapped-parameters": swapped_parameters,
}
LISTED = {
    "flipped-sign": flipped_sign,
    "C-against-C/N": c_against_c_over_n,
    "another-C": another_c,
    "another-nu": another_nu,
    "another-epsilon": another_epsilon,
    "missing-intercept": missing_intercept,
    "unwanted-intercept": unwanted_intercept,
    "intercept-sign": intercept_sign,
    "gamma-convention": gamma_convention,
    "single-precision": single_precision,
    "stopped-early": stopped_early,
}


# Mistakes that the diagnosis has no name for. The honest answer to each is "unknown".


def _buggy(bug):
    def mistake(random):
        p = draw(random, ("epsilon-svr",), ("gaussian",))
        p = p.replace(C=10 ** random.uniform(-1, 1))
        answer, sound = smo(p, bug, random), smo(p)
        answer = exact(p) if np.array_equal(answer[0], sound[0]) else answer  # The bug never bit.
        return p, lambda solver: answer

    return mistake


def _other_matrix(matrix, models=tuple(problems.MODELS)):
    """`matrix` takes X, gamma and the generator."""

    def mistake(random):
        p = draw(random, models, ("gaussian",))
        K = matrix(p.X, p.kernel.gamma, random)
        return _solving(p, p.replace(X=K, kernel=problems.Precomputed()))

    return mistake


def _other_data(name, change):
    def mistake(random):
        p = draw(random, kernels=("gaussian", "polynomial", "linear"))
        p = p if name == "X" else draw(random)
        return _solving(p, p.replace(**{name: change(getattr(p, name), random)}))

    return mistake


def _spoiled(change):
    def mistake(random):
        p = draw(random)

        def answer(solver):
            coef, intercept = solver(p)
            return change(coef), intercept

        return p, answer

    return mistake


def _on_some_rows(choose):
    def mistake(random):
        p = draw(random, ("elr", "epsilon-svr", "nu-svr", "epsilon-lssvr"))
        kept = choose(p.n_samples, random)
        part = type(p)(p.gram.subset(kept), p.y[kept], **p.hyperparameters)

        def answer(solver):
            coef = np.zeros(p.n_samples)
            coef[kept], intercept = solver(part)
            return coef, intercept

        return p, answer

    return mistake


def other_loss(random):
    kinds = [problems.EpsilonSVR, problems.EpsilonLSSVR][:: random.choice([-1, 1])]
    p = draw(random, (kinds[0].name,))
    return _solving(p, kinds[1](p.gram, p.y, **p.hyperparameters))


def unasked_weights(random):
    p = draw(random)
    other = p.replace(sample_weight=random.uniform(0.3, 1.7, p.n_samples))
    return p, lambda solver: exact(other)


def higher_degree(random):
    p = draw(random, kernels=("polynomial",))
    return _solving(p, p.replace(kernel=replace(p.kernel, degree=3)))


def other_hidden_layer(random):
    p = draw(random, kernels=("elm",))
    return _solving(p, p.replace(kernel=problems.RandomFeatures(60, seed=p.kernel.seed + 1)))


def _gaussian(X, gamma):
    return np.exp(-gamma * cdist(X, X, "sqeuclidean"))


def _low_rank(X, gamma, random):
    values, vectors = np.linalg.eigh(_gaussian(X, gamma))
    return (vectors[:, -12:] * values[-12:].clip(0)) @ vectors[:, -12:].T


def _matern(X, gamma, random):
    distances = np.sqrt(6 * gamma) * cdist(X, X)
    return (1 + distances) * np.exp(-distances)


def _whitened(X, random):
    return np.linalg.svd(X - X.mean(axis=0), full_matrices=False)[0] * len(X) ** 0.5


def _with_two_swapped(y, random):
    order, pair = np.arange(len(y)), random.choice(len(y), 2, replace=False)
    order[pair] = pair[::-1]
    return y[order]


UNLISTED = {
    "Laplacian kernel": _other_matrix(lambda X, gamma, _: np.exp(-gamma * cdist(X, X))),
    "Cauchy kernel": _other_matrix(lambda X, gamma, _: 1 / (1 + gamma * cdist(X, X) ** 2)),
    "jitter on K's diagonal": _other_matrix(
        lambda X, gamma, r: _gaussian(X, gamma) + 10 ** r.uniform(-3, -1) * np.eye(len(X)),
        ("elr", "nu-elr", "epsilon-svr", "nu-svr"),  # Under squared loss it is another C.
    ),
    "another hidden layer": other_hidden_layer,
    "last input left out": _other_data("X", lambda X, _: X[:, :-1]),
    "inputs rounded": _other_data("X", lambda X, r: X.round(r.integers(1, 3))),
    "logarithm of the target": _other_data("y", lambda y, _: np.log1p(y)),
    "last rows left out": _on_some_rows(lambda n, _: np.arange(n - n // 10)),
    "the other loss": other_loss,
    "weights not asked for": unasked_weights,
    "coefficients off by a row": _spoiled(lambda coef: np.roll(coef, 1)),
    "small coefficients dropped": _spoiled(lambda u: u * (abs(u) > 0.2 * abs(u).max())),
    "SMO: lopsided box": _buggy("lopsided box"),
    "SMO: stale gradient": _buggy("stale gradient"),
    "SMO: cache collides": _buggy("cache collides"),
    "Matern kernel": _other_matrix(_matern),
    "city-block distance": _other_matrix(
        lambda X, gamma, _: np.exp(-gamma * cdist(X, X, "cityblock"))
    ),
    "low-rank kernel": _other_matrix(_low_rank),
    "degree one too high": higher_degree,
    "rows of unit length": _other_data("X", lambda X, _: X / np.hypot.reduce(X, 1)[:, None]),
    "inputs whitened": _other_data("X", _whitened),
    "row number as an input": _other_data(
        "X", lambda X, _: np.column_stack([X, np.linspace(0, 1, len(X))])
    ),
    "targets clipped": _other_data("y", lambda y, _: y.clip(*np.quantile(y, [0.1, 0.9]))),
    "targets rounded": _other_data("y", lambda y, _: y.round(1)),
    "two targets swapped": _other_data("y", _with_two_swapped),
    "a random fifth left out": _on_some_rows(lambda n, r: np.sort(r.permutation(n)[n // 5 :])),
    "support listed first": _spoiled(lambda u: u[np.argsort(u == 0, kind="stable")]),
    "coefficients doubled": _spoiled(lambda u: 2 * u),
    "SMO: gradient drifts": _buggy("gradient drifts"),
    "SMO: never unshrinks": _buggy("never unshrinks"),
    "inverse multiquadric kernel": _other_matrix(
        lambda X, gamma, _: (1 + 2 * gamma * cdist(X, X) ** 2) ** -0.5
    ),
    "a linear term added to K": _other_matrix(lambda X, gamma, _: _gaussian(X, gamma) + X @ X.T),
    "K halved": _other_matrix(lambda X, gamma, _: _gaussian(X, gamma) / 2),
    "first input twice": _other_data("X", lambda X, _: np.column_stack([X, X[:, 0]])),
    "square roots of the inputs": _other_data("X", lambda X, _: np.sqrt(X)),
    "X read by columns": _other_data("X", lambda X, _: X.ravel("F").reshape(X.shape)),
    "some inputs read as 0": _other_data("X", lambda X, r: X * (r.random(X.shape) > 0.03)),
    "targets replaced by ranks": _other_data("y", lambda y, _: y.argsort().argsort() / len(y)),
    "some targets read as 0": _other_data("y", lambda y, r: y * (r.random(len(y)) > 0.05)),
    "every second row left out": _on_some_rows(lambda n, _: np.arange(0, n, 2)),
    "first row taken for a header": _on_some_rows(lambda n, _: np.arange(1, n)),
    "signs of the coefficients lost": _spoiled(np.abs),
}
HELD_BACK = {
    "rational quadratic kernel": _other_matrix(
        lambda X, gamma, _: (1 + gamma * cdist(X, X) ** 2 / 2) ** -2
    ),
    "a gamma for each input": _other_matrix(
        lambda X, gamma, r: _gaussian(X * r.uniform(0.5, 1.5, X.shape[1]), gamma)
    ),
    "inputs squashed by tanh": _other_data("X", lambda X, _: np.tanh(2 * X)),
    "first input left out": _other_data("X", lambda X, _: X[:, 1:]),
    "noise on the inputs": _other_data("X", lambda X, r: X + r.normal(0, 0.03, X.shape)),
    "targets off by a row": _other_data("y", lambda y, _: np.roll(y, 1)),
    "targets squared": _other_data("y", lambda y, _: y**2),
    "a bootstrap's rows": _on_some_rows(lambda n, r: np.unique(r.integers(n, size=n))),
    "first three quarters only": _on_some_rows(lambda n, _: np.arange(3 * n // 4)),
    "coefficients in reverse": _spoiled(lambda u: u[::-1]),
}
