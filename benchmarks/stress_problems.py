"""Seeded problems that combine everything known to upset a solver."""

from typing import Any

import numpy as np

from tubefit import problems
from tubefit.problems.arrays import Floats
from tubefit.problems.kernels import ACTIVATIONS


def generate(seed: int) -> problems.Problem:
    random = np.random.default_rng(seed)

    def between(low: float, high: float) -> float:
        return float(np.exp(random.uniform(np.log(low), np.log(high))))

    def sometimes(chance: float) -> bool:
        return bool(random.random() < chance)

    n, inputs = int(between(1, 501)), int(between(1, 13))
    X = random.random((n, inputs))
    if sometimes(0.15):
        X = np.round(3 * X) / 3
    if sometimes(0.15):
        X[:, random.integers(inputs)] = random.integers(2)
    if sometimes(0.3):
        copies = random.random(n) < 0.4
        X[copies] = X[random.integers(n, size=copies.sum())]
        if sometimes(0.5):
            X[copies] += between(1e-14, 1e-4) * random.standard_normal((copies.sum(), inputs))

    y = np.sin(X @ random.normal(0, 3, inputs))
    y += random.choice([0, 0.01, 0.1, 0.1, 1]) * random.standard_normal(n)
    if sometimes(0.15):
        y = np.round(2 * y) / 2
    if sometimes(0.15):
        y += (random.random(n) < 0.1) * between(10, 1e4) * random.standard_normal(n)
    if sometimes(0.04):
        y[:] = y[0]
    scale = between(1e-9, 1e9) if sometimes(0.4) else 1.0
    offset = random.choice([-1, 1]) * between(1e-9, 1e9) if sometimes(0.25) else 0.0

    model = problems.MODELS[random.choice(list(problems.MODELS))]
    arguments: dict[str, Any] = {"C": between(1e-6, 1e6)}
    if model.name.startswith("nu"):
        whole = random.integers(1, n + 1) / n
        arguments["nu"] = random.choice([between(1e-3, 1), random.uniform(1e-3, 1), whole, 1.0])
    else:
        arguments["epsilon"] = 0.0 if sometimes(0.2) else scale * between(1e-3, 1)
    if model is problems.EpsilonWLSSVR:
        arguments["weights"] = np.where(random.random(n) < 0.2, 1e-4, random.uniform(0.1, 1, n))
    if sometimes(0.3):
        weight = random.integers(0, 4, n) if sometimes(0.5) else 10 ** random.uniform(-6, 6, n)
        weight[random.integers(n)] = 1
        arguments["sample_weight"] = weight

    kernel: problems.Kernel
    match random.integers(5):
        case 0:
            kernel = problems.Gaussian(between(1e-3, 1e3))
        case 1:
            kernel = problems.Linear()
        case 2:
            kernel = problems.Polynomial(
                int(random.integers(1, 5)), between(0.1, 2), random.random()
            )
        case 3:
            activation = str(random.choice(ACTIVATIONS))
            kernel = problems.RandomFeatures(int(between(1, 1001)), activation, seed)
        case _:
            kernel, X = problems.Precomputed(), _exact_gram(X)
    return model(X, scale * y + offset, kernel=kernel, **arguments)


def _exact_gram(X: Floats) -> Floats:
    """Inputs on a binary grid make the products exact, so the matrix is truly semidefinite."""
    features = np.round(np.column_stack([X, np.sin(5 * X)]) * 2**20) / 2**20
    return features @ features.T
