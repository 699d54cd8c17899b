"""scikit-learn's kernel arguments, as tubefit kernels."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from tubefit.problems import Gaussian, Kernel, Linear, Polynomial, Precomputed, RandomFeatures
from tubefit.problems.arrays import as_count

KernelFunction = Callable[[Any, Any], Any]
KernelArgument = str | Kernel | KernelFunction


def kernel_from(parameters: Mapping[str, Any], n_inputs: int) -> Kernel:
    """The kernel that an estimator's parameters name."""
    name, gamma = parameters["kernel"], parameters["gamma"]
    if isinstance(name, Kernel):
        return name
    if isinstance(gamma, str) and gamma != "scale":
        if gamma != "auto":
            raise ValueError(f"gamma must be 'scale', 'auto' or a positive number, got {gamma!r}")
        gamma = 1 / n_inputs
    match name:
        case "rbf" | "gaussian":
            return Gaussian(gamma)
        case "poly" | "polynomial":
            return Polynomial(parameters["degree"], gamma, parameters["coef0"])
        case "linear":
            return Linear()
        case "precomputed":
            return Precomputed()
        case "elm":
            return hidden_layer_from(parameters) if "n_hidden" in parameters else RandomFeatures()
        case "sigmoid":
            raise ValueError(
                "kernel='sigmoid' (tanh) is indefinite, so the problem has no optimum that could "
                "be certified; kernel='elm' is a layer of sigmoid nodes, and is semidefinite"
            )
    raise ValueError(
        "kernel must be 'rbf', 'linear', 'poly', 'elm', 'precomputed', a function or a "
        f"tubefit.problems kernel, got {name!r}"
    )


def hidden_layer_from(parameters: Mapping[str, Any]) -> RandomFeatures:
    """The ELM kernel. An integer `random_state` is its seed; anything else draws one."""
    state = parameters["random_state"]
    if state is None or isinstance(state, np.random.RandomState):
        state = check_random_state(state).randint(2**31 - 1)
    seed = as_count("random_state", state, low=0)
    return RandomFeatures(
        parameters["n_hidden"],
        parameters["activation"],
        seed,
        weight_scale=parameters["weight_scale"],
    )


def kernel_arguments(model: str, kernel: Kernel) -> dict[str, Any]:
    """The parameters that give `kernel` to the estimator named `model`."""
    if model != "elm":
        return {"kernel": kernel}
    if not isinstance(kernel, RandomFeatures):
        raise ValueError(f"the elm model has only the elm kernel, not the {kernel.name} kernel")
    layer = {"n_hidden": kernel.n_hidden, "activation": kernel.activation}
    return layer | {"weight_scale": kernel.weight_scale, "random_state": kernel.seed}
