"""The lssvr package. From this folder: tubefit conformance --solver lssvr_package:solve"""

from lssvr import LSSVR

from tubefit import conformance


def solve(problem):
    if problem.name != "epsilon-lssvr" or problem.epsilon or (problem.sample_weight != 1).any():
        raise conformance.Unsupported("only epsilon-lssvr with no tube, without weights")
    if problem.kernel.name == "gaussian":
        model, X = LSSVR(C=problem.C, kernel="rbf", gamma=problem.kernel.gamma), problem.X
    elif problem.gram.features is not None:
        model, X = LSSVR(C=problem.C, kernel="linear"), problem.gram.features
    else:
        raise conformance.Unsupported("no polynomial or precomputed kernel")
    model.fit(X, problem.y)
    return model.alphas, model.bias
