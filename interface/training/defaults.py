"""Hyperparameters for a user who gave none, from a quick look at a sample of the rows.

Everything is chosen by one estimate: the leave-one-out error of a least-squares fit, which has a
closed form. Kernels are tried from smooth to sharp, and at each the costs from low to high.
"""

import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg

from tubefit.files.encoding import Dataset
from tubefit.problems.arrays import EPS, Floats, Rows
from tubefit.problems.kernels import (
    Gaussian,
    Kernel,
    Linear,
    Precomputed,
    RandomFeatures,
    dense,
    gram_of,
)
from tubefit.scaling import DEFAULT_EPSILON, standardisation
from tubefit.support.threads import one_blas_thread
from tubefit.training.fitting import cost_unit, has_intercept, has_squared_loss

Options = dict[str, Any]

_ROWS, _SMALL_SHARE = 400, 0.5
_COSTS = [float(f"{digit}e{power}") for power in range(-2, 6) for digit in (1, 3)] + [1e6]
_ENTERING = (
    0.1,
    1,
    10,
    1e3,
)  # C times an eigenvalue, as its direction goes from unfitted to fitted.
_LEAST_ERROR = 1e-3  # So that an exact fit still has a cost.
_GAMMAS = (0.3, 1, 3, 10, 30, 100, 300, 1000)  # Times `default_gamma`.
# Times the inputs' spread, the hidden weights' scale runs from nearly straight nodes to ones about
# as sharp as the last of the _GAMMAS. Sigmoids suit steps and tables, and sines waves and bumps.
_SMOOTHEST_NODES, _OCTAVES = 0.25, 10
_ACTIVATIONS = ("sigmoid", "sin")
_HIDDEN = (1, 2, 3, 5, 8, 12, 20, 30, 50, 100)
# Past this product of C and the largest eigenvalue, doubles may not certify a gap of 1e-9.
_STIFFEST = 1e7
# Likewise for the C of an absolute loss, in standard deviations of the target.
_STEEPEST, _STEEPEST_GAUSSIAN = 10.0, 50.0
# A more flexible model must earn its place: small gains on a small sample are mostly luck.
_PRICE_OF_A_STEP = 1.01
# Once a kernel's error is this many times the least so far, sharper ones only fit the noise.
_OVERFITTED = 1.25


class _Sample(NamedTuple):
    """`y` is in units of `deviation`, and `share` is the sample's share of all the weight."""

    rows: Rows
    X: Any
    y: Floats
    weight: Floats
    deviation: float
    share: float


class _Trial(NamedTuple):
    """`steps` is its distance, along C or n_hidden, from the choice that needs no evidence."""

    error: float
    steps: int
    options: Options


def suggest(
    name: str, dataset: Dataset, make_kernel: Callable[..., Kernel], given: Options
) -> Options:
    """The options `given`, and a value for each that is left open.

    C has a meaning only beside a kernel, so if it is given the kernel is not fitted to the data.
    The plain ELM's n_hidden counts as its C.
    """
    kernel, fixed = make_kernel(), {}
    if kernel.name in ("gaussian", "polynomial"):
        fixed["gamma"] = default_gamma(kernel.name, dataset)
    if name in ("elr", "epsilon-svr", "epsilon-lssvr", "epsilon-wlssvr"):
        fixed["epsilon"] = DEFAULT_EPSILON(standardisation(dataset.y, dataset.sample_weight)[1])
    if given.keys() & ({"n_hidden"} if name == "elm" else {"C", "total_C"}):
        return fixed | given
    sample = _sample(name, dataset)
    trials_of = _sizes if name == "elm" else _costs
    best = _Trial(np.inf, 0, {})
    with one_blas_thread:
        for ladder in _ladders(kernel, dataset, given):
            least = np.inf
            for step, shape in enumerate(ladder):
                trials = trials_of(name, sample, make_kernel, fixed | shape)
                for error, steps, options in trials:
                    priced = error * _PRICE_OF_A_STEP ** (step + steps)
                    if priced < best.error:
                        best = _Trial(priced, steps, options)
                error = min((trial.error for trial in trials), default=np.inf)
                least = min(least, error)
                if error > _OVERFITTED * least:
                    break
    return best.options | given


def default_gamma(kernel: str, dataset: Dataset) -> float:
    """For the Gaussian kernel, a width at which typical rows are alike: K is about 0.55."""
    return 0.3 / _total_variance(dataset) if kernel == "gaussian" else 1 / dataset.encoding.width


def weight_scales(dataset: Dataset) -> list[float]:
    """The powers of 2 that suit the inputs' spread, as factors on the hidden weights."""
    first = round(math.log2(_SMOOTHEST_NODES / math.sqrt(_total_variance(dataset))))
    return [float(f"{2.0**power:.3g}") for power in range(first, first + _OCTAVES)]


def _total_variance(dataset: Dataset) -> float:
    """The sum of the inputs' variances, or 1 if they are all constant."""
    X, weight = dataset.X, dataset.sample_weight
    share = np.full(X.shape[0], 1 / X.shape[0]) if weight is None else weight / weight.sum()
    mean = share @ X
    if isinstance(X, np.ndarray):
        X, mean = X - mean, np.zeros_like(mean)  # Spares raw inputs the cancellation below.
    return max(float((share @ X**2 - mean**2).sum()), 0.0) or 1.0


def _ladders(kernel: Kernel, dataset: Dataset, given: Options) -> Iterator[list[Options]]:
    """The kernel's open options, in lists that run from smooth to sharp."""
    if isinstance(kernel, Gaussian) and "gamma" not in given:
        gamma = default_gamma(kernel.name, dataset)
        yield [{"gamma": float(f"{factor * gamma:.3g}")} for factor in _GAMMAS]
    elif isinstance(kernel, RandomFeatures) and kernel.activation in _ACTIVATIONS:
        scales = [given["weight_scale"]] if "weight_scale" in given else weight_scales(dataset)
        for activation in [given["activation"]] if "activation" in given else _ACTIVATIONS:
            yield [{"activation": activation, "weight_scale": scale} for scale in scales]
    else:
        yield [{}]


def _sample(name: str, dataset: Dataset) -> _Sample:
    """Distinct rows, since a row left out must not be predicted from its own copy."""
    mean, deviation = standardisation(dataset.y, dataset.sample_weight)
    y = (dataset.y - (mean if dataset.encoding.scaled or has_intercept(name) else 0)) / deviation
    random = np.random.default_rng(0)
    # One random combination of the inputs tells rows apart, be they dense or sparse.
    fingerprint = (dataset.X * np.random.default_rng(1).random(dataset.X.shape[1])).sum(axis=1)
    pairs = np.column_stack([y, fingerprint])
    _, firsts, copies = np.unique(pairs, axis=0, return_index=True, return_inverse=True)
    weight = np.bincount(copies.ravel(), dataset.sample_weight).astype(np.float64)
    drawn = random.permutation(np.flatnonzero(weight))[:_ROWS]
    rows, share = firsts[drawn], weight[drawn].sum() / weight.sum()
    return _Sample(rows, dataset.X[rows], y[rows], weight[drawn], deviation, share)


def _costs(
    name: str, sample: _Sample, make_kernel: Callable[..., Kernel], shape: Options
) -> list[_Trial]:
    """Kernel ridge regression at each cost worth trying, with that cost as the model's C."""
    kernel = make_kernel(**shape)
    if isinstance(kernel, Linear) and sample.X.shape[1] < len(sample.y) - 1:
        spectrum, basis, costs = _linear_spectrum(sample, centred=has_intercept(name))
        steepest, usual = math.inf, 0
    else:
        spectrum, basis, costs = _kernel_spectrum(sample, kernel)
        steepest = _STEEPEST_GAUSSIAN if isinstance(kernel, Gaussian) else _STEEPEST
        # That a small sample of wide rows shows no signal says little about all of them.
        usual = _COSTS.index(1) if sample.share < _SMALL_SHARE else 0
    trials: list[_Trial] = []
    for rung, C in enumerate(costs):
        error = _left_out(sample, basis, 1 / (1 + C * spectrum))
        if not has_squared_loss(name):
            # At an error r the squared loss has the slope C r, and the absolute loss C.
            C = float(f"{C * max(error, _LEAST_ERROR):.1g}")
            if trials and steepest < C:
                break
        C = float(f"{C * cost_unit(name, sample.deviation):.6g}")
        trials.append(_Trial(error, abs(rung - usual), shape | {"C": C}))
    return trials


def _kernel_spectrum(sample: _Sample, kernel: Kernel) -> tuple[Floats, Floats, list[float]]:
    """The weighted K's eigenvalues and eigenvectors, and the costs that doubles can resolve."""
    if isinstance(kernel, Precomputed):
        K = dense(sample.X[:, sample.rows])
    else:
        K = gram_of(kernel.bind(sample.X, sample.weight), sample.X).matrix()
    diagonal = float(np.average(K.diagonal(), weights=sample.weight))
    size = 10.0 ** round(math.log10(diagonal)) if diagonal > 0 else 1.0
    root = np.sqrt(sample.weight)
    spectrum, basis = linalg.eigh(K * np.outer(root, root), driver="evd", check_finite=False)
    costs = [cost / size for cost in _COSTS]
    resolved = [cost for cost in costs if cost * spectrum[-1] / sample.share < _STIFFEST]
    return spectrum.clip(0), basis, resolved or costs[:1]


def _linear_spectrum(sample: _Sample, centred: bool) -> tuple[Floats, Floats, list[float]]:
    """The same from X itself, since K would lose a small raw column beside a large one.

    The solvers work from X too, so no cost is too stiff. The costs are those at which some
    direction of X comes into the fit, however far apart they are.
    """
    X = dense(sample.X)
    X = X - np.average(X, axis=0, weights=sample.weight) if centred else X
    basis, singular, _ = linalg.svd(X * np.sqrt(sample.weight)[:, None], check_finite=False)
    squares = np.square(singular[singular > EPS * len(X) * singular[0]])
    entering = np.outer(_ENTERING, 1 / squares)
    halves = np.unique(np.round(2 * np.log10(entering)))  # Of a power of ten.
    costs = [float(f"{10 ** (half / 2):.1g}") for half in halves]
    return np.pad(squares, (0, len(X) - len(squares))), basis, costs or [1.0]


def _sizes(
    name: str, sample: _Sample, make_kernel: Callable[..., Kernel], shape: Options
) -> list[_Trial]:
    """The plain ELM at each number of hidden nodes that the sample can support."""
    trials: list[_Trial] = []
    for size in (n for n in _HIDDEN if n == 1 or 2 * n <= len(sample.y)):
        kernel = make_kernel(**shape, n_hidden=size)
        if isinstance(kernel, RandomFeatures):
            basis = linalg.qr(kernel.features(sample.X) * np.sqrt(sample.weight)[:, None])[0]
            error = _left_out(sample, basis, 1.0 * (np.arange(len(basis)) >= size))
            trials.append(_Trial(error, len(trials), shape | {"n_hidden": size}))
    return trials


def _left_out(sample: _Sample, basis: Floats, unfitted: Floats) -> float:
    """The leave-one-out RMSE of a fit that leaves the share `unfitted` of each basis vector."""
    residuals = basis @ (unfitted * (basis.T @ (np.sqrt(sample.weight) * sample.y)))
    errors = residuals / np.maximum(np.square(basis) @ unfitted, EPS)
    return float(np.sqrt(errors @ errors / sample.weight.sum()))
