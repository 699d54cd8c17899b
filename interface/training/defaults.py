"""Hyperparameters for a user who gave none, from a quick look at a sample of the rows."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import linalg

from tubefit.files.encoding import Dataset
from tubefit.problems import Gaussian, Kernel, Precomputed, RandomFeatures
from tubefit.problems.arrays import EPS, Floats
from tubefit.support.threads import one_blas_thread
from tubefit.training.fitting import cost_unit, default_gamma, target_scaling

_ROWS = 400
_COSTS = (0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0, 300.0, 1e3, 1e4, 1e5, 1e6)
_SHARPNESS = (0.3, 1, 3, 10, 30)
# Past this product of C and the largest eigenvalue, doubles may not certify a gap of 1e-9.
_STIFFEST = 1e7
# Likewise for the C of an absolute loss.
_STEEPEST, _STEEPEST_GAUSSIAN = 10.0, 50.0
_HIDDEN = (1, 2, 3, 5, 8, 12, 20, 30, 50, 100)
# A more flexible model must earn its place: small gains on a small sample are mostly luck.
_PRICE_OF_A_STEP = 1.01


class _Sample(NamedTuple):
    X: Floats
    y: Floats
    weight: Floats
    share: float
    """Of the weight of all rows."""


def suggest(
    name: str, dataset: Dataset, make_kernel: Callable[..., Kernel], given: dict[str, float]
) -> dict[str, float]:
    """C and gamma, or the plain ELM's n_hidden, where they are not `given`.

    They minimise the leave-one-out error of a least-squares fit, which has a closed form.
    """
    kernel = make_kernel()
    gamma = given.get("gamma", default_gamma(kernel.name, dataset))
    if isinstance(kernel, Precomputed) or (name == "elm" and "n_hidden" in given):
        return {}
    if "C" in given or "total_C" in given:
        return {"gamma": gamma}
    sample = _sample(dataset)
    with one_blas_thread:
        if name == "elm":
            return {"n_hidden": _best_size(sample, make_kernel)}
        free = isinstance(kernel, Gaussian) and "gamma" not in given
        trials = [(np.inf, 1.0, gamma)]
        for i, factor in enumerate(_SHARPNESS if free else [1]):
            for j, (cost, error) in enumerate(_errors(sample, make_kernel(gamma=factor * gamma))):
                if "lssvr" not in name:
                    # At an error r the squared loss has the slope C r, and the absolute loss C.
                    cost = float(f"{cost * max(error, 1e-3):.1g}")
                    if cost > (_STEEPEST_GAUSSIAN if isinstance(kernel, Gaussian) else _STEEPEST):
                        continue
                trials.append((error * _PRICE_OF_A_STEP ** (i + j), cost, factor * gamma))
    _, cost, gamma = min(trials)
    cost = float(f"{cost * cost_unit(name, target_scaling(dataset)[1]):.6g}")
    return {"C": cost, "gamma": gamma if "gamma" in given else float(f"{gamma:.3g}")}


def needs_steps(kernel: RandomFeatures, dataset: Dataset) -> bool:
    """Whether the hardlim activation halves this layer's error.

    Sigmoids of inputs in [0, 1] are nearly straight, and cannot follow a curve that turns often.
    """
    sample = _sample(dataset)

    def least_error(kernel: Kernel) -> float:
        return min(error for _, error in _errors(sample, kernel))

    with one_blas_thread:
        error = least_error(kernel)
        # A fit that is already close needs no rescue.
        return error > 0.2 and least_error(replace(kernel, activation="hardlim")) < error / 2


def _sample(dataset: Dataset) -> _Sample:
    """Distinct rows, since a row left out must not be predicted from its own copy."""
    offset, scale = target_scaling(dataset)
    pairs = np.column_stack([(dataset.y - offset) / scale, dataset.X])
    distinct, copies = np.unique(pairs, axis=0, return_inverse=True)
    weight = np.bincount(copies.ravel(), dataset.sample_weight).astype(np.float64)
    rows = np.random.default_rng(0).permutation(np.flatnonzero(weight))[:_ROWS]
    return _Sample(
        distinct[rows, 1:], distinct[rows, 0], weight[rows], weight[rows].sum() / weight.sum()
    )


def _errors(sample: _Sample, kernel: Kernel) -> list[tuple[float, float]]:
    """Each cost that double precision can resolve, with the error of kernel ridge regression."""
    root = np.sqrt(sample.weight)
    K = kernel.matrix(sample.X, sample.X) * np.outer(root, root)
    if not np.isfinite(K).all():
        raise ValueError(f"the {kernel.name} kernel overflows on this data")
    spectrum, basis = linalg.eigh(K, driver="evd", check_finite=False)
    costs = [cost for cost in _COSTS if cost * spectrum[-1] / sample.share < _STIFFEST]
    return [
        (cost, _left_out(sample, basis, 1 / (1 + cost * spectrum.clip(0))))
        for cost in costs or _COSTS[:1]
    ]


def _best_size(sample: _Sample, make_kernel: Callable[..., Kernel]) -> int:
    trials = []
    for step, size in enumerate(n for n in _HIDDEN if n == 1 or 2 * n <= len(sample.y)):
        kernel = make_kernel(n_hidden=size)
        if isinstance(kernel, RandomFeatures):
            basis = linalg.qr(kernel.features(sample.X) * np.sqrt(sample.weight)[:, None])[0]
            error = _left_out(sample, basis, 1.0 * (np.arange(len(basis)) >= size))
            trials.append((error * _PRICE_OF_A_STEP**step, size))
    return min(trials, default=(0, 1))[1]


def _left_out(sample: _Sample, basis: Floats, unfitted: Floats) -> float:
    """The leave-one-out RMSE of a fit that leaves the share `unfitted` of each basis vector."""
    residuals = basis @ (unfitted * (basis.T @ (np.sqrt(sample.weight) * sample.y)))
    errors = residuals / np.maximum(np.square(basis) @ unfitted, EPS)
    return float(np.sqrt(errors @ errors / sample.weight.sum()))
