"""OpenCV's cv2.ml.SVM. From this folder: tubefit conformance --solver opencv_svm:solve"""

import cv2
import numpy as np

from tubefit import conformance

TYPES = {"epsilon-svr": cv2.ml.SVM_EPS_SVR, "nu-svr": cv2.ml.SVM_NU_SVR}


def solve(problem, max_iter=None):
    if problem.name not in TYPES or (problem.sample_weight != 1).any():
        raise conformance.Unsupported("only epsilon-svr and nu-svr, without weights")
    if problem.kernel.name == "precomputed" or problem.epsilon == 0 or problem.nu == 1:
        raise conformance.Unsupported("no precomputed kernel, epsilon = 0 or nu = 1")
    svm = cv2.ml.SVM_create()
    svm.setType(TYPES[problem.name])
    svm.setC(problem.C)
    svm.setP(problem.epsilon or 0)
    svm.setNu(problem.nu or 0)
    if max_iter:
        _, _, tolerance = svm.getTermCriteria()
        svm.setTermCriteria((cv2.TERM_CRITERIA_COUNT + cv2.TERM_CRITERIA_EPS, max_iter, tolerance))

    kernel, X = problem.kernel, problem.X
    if kernel.name == "gaussian":
        svm.setKernel(cv2.ml.SVM_RBF)
        svm.setGamma(kernel.gamma)
    else:
        # SVM_LINEAR merges the support vectors into w. A polynomial of degree 1 keeps them apart.
        if kernel.name == "polynomial":
            degree, gamma, coef0 = kernel.degree, kernel.gamma, kernel.coef0
        else:
            degree, gamma, coef0, X = 1, 1, 0, problem.gram.features
        svm.setKernel(cv2.ml.SVM_POLY)
        svm.setDegree(degree)
        svm.setGamma(gamma)
        svm.setCoef0(coef0)

    # OpenCV does not say which rows are support vectors, so each carries its number in one more
    # input, too small to change the kernel.
    tiny = 2.0**-100
    numbered = np.column_stack([X, tiny * np.arange(len(X))]).astype(np.float32)
    svm.train(numbered, cv2.ml.ROW_SAMPLE, problem.y.astype(np.float32))
    rho, alpha, order = svm.getDecisionFunction(0)
    coef = np.zeros(len(X))
    coef[(svm.getSupportVectors()[order.ravel(), -1] / tiny).astype(int)] = alpha.ravel()
    return coef, -rho
