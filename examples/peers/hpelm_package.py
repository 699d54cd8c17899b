"""hpelm's ELM. From this folder: tubefit conformance --solver hpelm_package:solve"""

import numpy as np
from hpelm import ELM

from tubefit import conformance

# hpelm's function, and the sign of its argument: its "sigm" is 1 / (1 + exp(z)).
ACTIVATIONS = {"sigmoid": ("sigm", -1), "sin": (np.sin, 1), "exp": (np.exp, -1)}


def solve(problem):
    kernel, inputs = problem.kernel, problem.X.shape[1]
    if problem.name != "ridge" or problem.epsilon or (problem.sample_weight != 1).any():
        raise conformance.Unsupported("only ridge with no tube, without weights")
    elm = ELM(inputs, 1, norm=1 / problem.C)
    if kernel.name == "linear":
        elm.add_neurons(inputs, "lin")
    elif kernel.name == "elm" and kernel.activation in ACTIVATIONS:
        function, sign = ACTIVATIONS[kernel.activation]
        elm.add_neurons(kernel.n_hidden, function, sign * kernel.weights, sign * kernel.biases)
    else:
        raise conformance.Unsupported("only linear, sigmoid, sin and exp nodes")
    elm.train(problem.X, problem.y[:, None])
    return {"w": elm.nnet.get_B().ravel()}
