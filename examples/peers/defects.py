"""The smallest cases of docs/scoreboard.md, each beside the optimum: python defects.py"""

import cv2
import hpelm
import lssvr
import numpy as np
import sklearn.svm
import sklearnex.svm

import tubefit
from tubefit import problems


def opencv_nu_svr(C, nu):
    X, y = np.float32([[0], [1], [2], [3]]), np.float32([0, 100, 200, 300])
    svm = cv2.ml.SVM_create()
    svm.setType(cv2.ml.SVM_NU_SVR)
    svm.setKernel(cv2.ml.SVM_LINEAR)
    svm.setC(C)
    svm.setNu(nu)
    svm.train(X, cv2.ml.ROW_SAMPLE, y)
    return problems.NuSVR(X, y, kernel=problems.Linear(), C=C, nu=nu), svm.predict(X)[1].ravel()


def lssvr_linear(unit):
    X, y = unit * np.array([[1.0], [2.0], [3.0]]), np.array([1.0, 3.0, 2.0])
    problem = problems.EpsilonLSSVR(X, y, kernel=problems.Linear(), C=2, epsilon=0)
    return problem, lssvr.LSSVR().fit(X, y).predict(X)


def lssvr_gaussian(C):
    X, y = np.array([[0.0], [1.0], [2.0], [3.0]]), np.array([0.0, 1.0, 0.0, 1.0])
    problem = problems.EpsilonLSSVR(X, y, kernel=problems.Gaussian(0.1), C=C, epsilon=0)
    return problem, lssvr.LSSVR(C=C, kernel="rbf", gamma=0.1).fit(X, y).predict(X)


def hpelm_with(function):
    elm = hpelm.ELM(1, 1)
    elm.add_neurons(1, function)
    elm.train(np.array([[0.0], [1.0]]), np.array([[0.0], [1.0]]))
    return "trained"


def constant_target(library):
    X = np.array([[0.0], [1.0]])
    return library.SVR().fit(X, [5.0, 5.0]).predict(X)


def attempt(label, case, argument):
    try:
        print(f"{label}: {case(argument)}")
    except (KeyError, ValueError) as error:
        print(f"{label}: {error!r}")


def show(case, **settings):
    problem, fitted = case(**settings)
    optimal = tubefit.solve(problem).predict(problem.X)
    print(
        f"{case.__name__} {settings}\n  returned {fitted.round(3)}\n  optimal  {optimal.round(3)}"
    )


if __name__ == "__main__":
    # Each group starts with a setting at which the package is right.
    for C, nu in ((1, 0.5), (100, 0.5), (0.5, 0.9)):
        show(opencv_nu_svr, C=C, nu=nu)
    for unit in (1, 1000):
        show(lssvr_linear, unit=unit)
    for C in (1, 1e4):
        show(lssvr_gaussian, C=C)
    for function in ("tanh", np.tanh):
        attempt(f"hpelm with {function!r}", hpelm_with, function)
    for library in (sklearn.svm, sklearnex.svm):
        attempt(f"{library.__name__} on a constant target", constant_target, library)
