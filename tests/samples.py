"""Small seeded problems that many tests share."""

import numpy as np

from tubefit import problems

KERNELS = {
    "gaussian": problems.Gaussian(gamma=2.0),
    "linear": problems.Linear(),
    "polynomial": problems.Polynomial(degree=2),
    "elm": problems.RandomFeatures(n_hidden=40, seed=1),
}


def toy():
    i = np.arange(20)
    return np.column_stack([np.sin(i), np.cos(3 * i)]), np.sin(2 * i) + np.sin(i)


def wavy(n=40, inputs=3, seed=0):
    random = np.random.default_rng(seed)
    X = random.random((n, inputs))
    return X, np.sin(4 * X[:, 0]) + X[:, -1] + 0.2 * random.standard_normal(n)


def make(model, X, y, *, nu=0.5, epsilon=0.1, **arguments):
    """The problem named `model`, given whichever of nu and epsilon it takes."""
    tube = {"nu": nu} if model.startswith("nu") else {"epsilon": epsilon}
    if model == "epsilon-wlssvr":
        arguments.setdefault("weights", 1 / (1 + np.arange(len(y)) % 4))
    return problems.MODELS[model](X, y, **tube, **arguments)


def wave(n=1500):
    i = np.arange(n)
    X = np.column_stack([0.618034 * i % 1, 0.414214 * i % 1])
    return X, np.sin(6 * X[:, 0]) + 0.05 * np.sin(977 * i)


def raw_columns(size=1e8, n=200):
    """A year, an amount of this `size`, and a column of size 1."""
    i = np.arange(n)
    X = np.column_stack([2000 + i % 16, size * (1.1 + np.sin(i)), np.cos(3 * i)])
    return X, X @ [0.3, 2 / size, 5] + np.sin(7 * i)
