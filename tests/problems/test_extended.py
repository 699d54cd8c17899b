"""Double-double products against the same ones in ball arithmetic."""

import numpy as np
import pytest
from samples import wavy
from scipy import sparse

from tubefit import problems
from tubefit.problems import Gaussian, Linear, Polynomial, Precomputed, RandomFeatures, extended
from tubefit.problems.kernels import ACTIVATIONS
from tubefit.validation.proof.balls import balls, precision
from tubefit.validation.proof.kernels import ExactKernel

FORMULAS = {
    "gaussian": Gaussian(0.7),
    "narrow gaussian": Gaussian(300.0),
    "polynomial": Polynomial(5, 0.3, 0.7),
    "constant": Polynomial(0),
    "linear": Linear(),
    **{name: RandomFeatures(7, name) for name in ACTIVATIONS},
}


def assert_within_stated_error(gram, accuracy=1e-22):
    coef = np.random.default_rng(0).standard_normal(len(gram)) * (np.arange(len(gram)) % 9 > 0)
    fitted, error = extended.measure(gram, coef)
    with precision(320):
        exact = ExactKernel(gram).K @ balls(coef)
        wrong = abs(exact - fitted.high - fitted.low).astype(float)
    assert (wrong <= error).all()
    assert error.max() <= accuracy * gram.largest * np.linalg.norm(coef)
    some = np.array([5, 2])
    np.testing.assert_array_equal(extended.measure(gram, coef, some)[0].high, fitted.high[some])


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
@pytest.mark.parametrize("kernel", FORMULAS)
def test_every_kernel(kernel, form):
    X, y = wavy(150 if kernel == "gaussian" else 30, inputs=4)
    X = 6 * (X - 0.5) * (X > 0.3)
    X[3] = 0
    assert_within_stated_error(problems.ELR(form(X), y, kernel=FORMULAS[kernel]).gram)


def test_a_precomputed_kernel():
    X, y = wavy(30)
    gram = problems.ELR(X @ X.T, y, kernel=Precomputed()).gram
    assert_within_stated_error(gram, accuracy=1e-28)


@pytest.mark.parametrize(
    ("kernel", "scale", "offset"),
    [
        (Gaussian(), 1, 1.7e9),
        (Gaussian(), 1e50, 0),
        (Linear(), [1, 1e12, 1e-6], 0),
        (RandomFeatures(7, "sin"), 1e6, 0),
        (RandomFeatures(7), 1e4, -5e3),
    ],
)
def test_raw_inputs(kernel, scale, offset):
    X, y = wavy(30)
    X = X * scale + offset
    assert_within_stated_error(problems.ELR(X, y, kernel=kernel).gram)
