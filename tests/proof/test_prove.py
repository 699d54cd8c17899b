"""`prove` against optima known in closed form, and its bounds at points that are not optimal."""

from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction as F

import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import KERNELS, make, raw_columns, toy, wavy
from scipy import sparse

import tubefit
from tubefit import problems
from tubefit.problems import Gaussian, Linear, Polynomial, Precomputed, RandomFeatures
from tubefit.validation.proof.balls import balls, fraction, matrix, precision
from tubefit.validation.proof.bounds import ExactProblem
from tubefit.validation.proof.definiteness import is_semidefinite
from tubefit.validation.proof.kernels import ExactKernel
from tubefit.validation.proof.refinement import Refinement

LINEAR, GIVEN = {"kernel": Linear()}, {"kernel": Precomputed()}
COST = F(0.1) * F(0.3)  # Not a double.
CLOSED_FORMS = {
    "nu-elr, one row": (problems.NuELR([[1]], [2], **LINEAR), F(7, 8)),
    "nu-elr, no tube": (problems.NuELR([[1]], [0.25], **LINEAR), F(1, 32)),
    "nu-elr, loose epsilon": (problems.NuELR([[1], [1]], [3, 2], **LINEAR), F(5, 2)),
    "nu-svr, singular": (problems.NuSVR([[1], [1]], [3, 2], **LINEAR), F(1, 2)),
    "nu-svr, loose intercept": (
        problems.NuSVR(np.eye(4), [0, 1, 3, 10], C=0.1, **GIVEN),
        10 * F(0.1) - F(0.1) ** 2,
    ),
    "svr, repeated rows": (
        problems.EpsilonSVR([[0], [0], [1]], [1, 1, 0], C=10, **LINEAR),
        (1 - 2 * F(0.1)) ** 2 / 2,
    ),
    "exact cost": (
        problems.ELR([[1]], [2], C=0.1, epsilon=0, sample_weight=[0.3], **LINEAR),
        2 * COST - COST**2 / 2,
    ),
    "exact budget": (
        problems.NuELR([[1]], [2], C=0.1, nu=0.7, sample_weight=[0.3], **LINEAR),
        2 * COST * F(0.7) - (COST * F(0.7)) ** 2 / 2,
    ),
    "lssvr": (problems.EpsilonLSSVR([[0], [1]], [0, 1], C=3, epsilon=0.25, **LINEAR), F(3, 40)),
    "wlssvr, exact cost": (
        problems.EpsilonWLSSVR(
            [[0], [1]], [0, 1], C=0.1, epsilon=0, weights=[0.3, 1], sample_weight=[0.7, 1], **LINEAR
        ),
        1 / (2 * (1 + 1 / (COST * F(0.7)) + 1 / F(0.1))),
    ),
    "ridge": (problems.Ridge([[1], [2]], [1, 1], C=3, **LINEAR), F(15, 32)),
    "polynomial": (
        problems.ELR([[0.1]], [1], kernel=Polynomial(3, 0.3, 0.7), C=9, epsilon=0),
        1 / (2 * (F(0.3) * F(0.1) ** 2 + F(0.7)) ** 3),
    ),
    "barely outside the tube": (
        problems.ELR([[1]], [1 + 2**-52], epsilon=1, **LINEAR),
        F(1, 2**105),
    ),
    "inputs far from the origin": (
        problems.ELR([[1e100, 1e-9]], [1], kernel=Gaussian(1e100), epsilon=0),
        F(1, 2),
    ),
    "constant target": (problems.NuSVR(toy()[0], np.full(20, 5.0)), F(0)),
    "wide tube": (problems.EpsilonLSSVR(*toy(), epsilon=3), F(0)),
}


@pytest.mark.parametrize(("problem", "optimum"), CLOSED_FORMS.values(), ids=CLOSED_FORMS)
def test_closed_forms(problem, optimum):
    proof = tubefit.prove(problem)
    assert proof.lower <= optimum <= proof.upper
    assert proof.width <= 1e-25


@pytest.mark.parametrize(
    ("kernel", "entry"),
    [
        (Gaussian(0.3), lambda: 2 - 2 * mpmath.exp(-mpmath.mpf(0.3) * mpmath.mpf(0.1) ** 2)),
        *(
            (
                RandomFeatures(activation=name, weights=[[0.3]], biases=[0.7]),
                lambda G=G: (G(mpmath.mpf(0.1) * 0.3 + 0.7) - G(mpmath.mpf(0.7))) ** 2,
            )
            for name, G in [
                ("sigmoid", mpmath.sigmoid),
                ("sin", mpmath.sin),
                ("exp", lambda z: mpmath.exp(-z)),
            ]
        ),
    ],
)
def test_the_kernel_is_not_rounded(kernel, entry):
    """Two points that are interpolated cost 1 / (2 |h(x_1) - h(x_2)|^2)."""
    proof = tubefit.prove(
        problems.EpsilonSVR([[0], [0.1]], [0, 1], kernel=kernel, C=1e9, epsilon=0)
    )
    with mpmath.workdps(200):
        optimum = F(str(1 / (2 * entry())))
    assert proof.lower <= optimum <= proof.upper
    assert proof.width <= 1e-25


@pytest.mark.parametrize(("small", "on"), [(-1e-99, 0), (1e-99, 1), (0.0, 1)])
def test_hardlim_is_settled_exactly_at_its_jump(small, on):
    kernel = RandomFeatures(activation="hardlim", weights=[[1], [1e-99], [-1]], biases=[0])
    with precision(320):
        assert (
            ExactKernel(problems.ELR([[1e50, small, 1e50]], [1], kernel=kernel).gram).K[0, 0] == on
        )


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("model", problems.MODELS)
def test_every_model_and_kernel_with_weights(model, kernel):
    problem = make(model, *wavy(24), kernel=KERNELS[kernel], sample_weight=np.arange(24) % 3 * 0.7)
    proof = tubefit.prove(problem)
    assert 0 <= proof.width <= 1e-25
    report = tubefit.check(problem, proof.coef, proof.intercept, proof.epsilon, tol=1e-12)
    assert report.passed
    assert report.upper == pytest.approx(float(proof.upper), rel=1e-12)


@pytest.mark.parametrize("C", [1e-12, 1, 1e15])
@pytest.mark.parametrize("model", problems.MODELS)
def test_a_wrong_face_is_corrected_on_degenerate_data(model, C):
    X, y = wavy(10, inputs=2)
    X, y = np.vstack([X, X]), np.concatenate([y, y[:5], y[5:] + 1])
    problem = make(model, X, y, kernel=Linear(), C=C)
    proofs = [tubefit.prove(problem, start) for start in (np.zeros(20), -y, None)]
    assert max(proof.width for proof in proofs) <= 1e-25
    assert max(proof.lower for proof in proofs) <= min(proof.upper for proof in proofs)


@given(st.sampled_from(list(problems.MODELS)), st.integers(0, 999), st.integers(-16, 1))
def test_bounds_hold_at_points_that_are_infeasible_or_far_off(model, seed, power):
    problem = make(model, *wavy(8, seed=seed), kernel=Gaussian(), sample_weight=np.arange(8) % 3)
    proof = tubefit.prove(problem, np.zeros(8))
    noise = 10.0**power * np.random.default_rng(seed).standard_normal(10)
    with precision(320):
        exact = ExactProblem(problem)
        point = exact.model(proof.coef + noise[2:], proof.intercept + noise[0], noise[1])
        assert fraction(exact.lower(point).lower()) <= proof.upper
        assert fraction(exact.upper(point).upper()) >= proof.lower


def test_a_poor_start_takes_few_steps_in_ball_arithmetic(monkeypatch):
    faces, solve_face = [], Refinement._solve
    monkeypatch.setattr(Refinement, "_solve", lambda *given: faces.append(1) or solve_face(*given))
    X, y = wavy(80)
    problem = problems.NuSVR(X, 1e-6 * y, kernel=Polynomial(2), C=1e6)
    assert tubefit.prove(problem, np.zeros(80)).width <= 1e-25
    assert len(faces) < 20


@pytest.mark.parametrize("kernel", [*KERNELS, "precomputed"])
@pytest.mark.parametrize("model", ["nu-svr", "epsilon-lssvr"])
def test_tiles_change_nothing(model, kernel, monkeypatch):
    """Ctrl-C is heard between calls into FLINT, so none may get more than a tile."""
    X, y = wavy(14, inputs=4 if kernel == "linear" else 5)
    given = kernel == "precomputed"
    inputs = Gaussian().matrix(X, X) if given else X
    problem = make(model, inputs, y, kernel=Precomputed() if given else KERNELS[kernel], C=30)
    whole = tubefit.prove(problem)
    monkeypatch.setattr("tubefit.validation.proof.balls._TILE", 4)
    sizes = []
    monkeypatch.setattr(
        "tubefit.validation.proof.balls.matrix",
        lambda part: sizes.append(part.size) or matrix(part),
    )
    tiled = tubefit.prove(problem)
    assert max(sizes) == 16
    assert tiled.width <= 1e-30
    assert max(whole.lower, tiled.lower) <= min(whole.upper, tiled.upper)


@pytest.mark.parametrize("kernel", KERNELS)
def test_sparse_inputs(kernel):
    X, y = wavy(12, inputs=6)
    X *= (X > 0.5) * [0, 1, 1, 0, 1, 1]
    full, thin = (
        tubefit.prove(problems.NuSVR(inputs, y, kernel=KERNELS[kernel]))
        for inputs in (X, sparse.csr_array(X))
    )
    assert thin.width <= 1e-25
    assert max(full.lower, thin.lower) <= min(full.upper, thin.upper)
    assert full.w is None or thin.w == pytest.approx(full.w)


def test_the_weights_of_raw_columns_are_rounded_once():
    proof = tubefit.prove(problems.EpsilonLSSVR(*raw_columns(), epsilon=0, **LINEAR))
    np.testing.assert_allclose(proof.w, [0.296089, 1.99909e-8, 4.94335], rtol=3e-6)
    assert proof.true_gap(proof.coef, proof.intercept, w=proof.w)[1] < 1e-20
    assert proof.true_gap(proof.coef, proof.intercept)[0] > 1e-9


@pytest.mark.parametrize("model", problems.MODELS)
def test_a_fill_value(model):
    X, y = toy()
    y[0] = 9.96921e36
    proof = tubefit.prove(make(model, X, y, kernel=Gaussian()), np.zeros(20))
    assert proof.width <= 1e-25
    assert problems.certify(proof.problem, proof.coef).meets(1e-9)


def test_a_c_beyond_doubles_is_reached_from_a_smaller_one():
    assert tubefit.prove(problems.NuSVR(*wavy(60), kernel=Polynomial(), C=1e14)).width <= 1e-25


def test_saturated_sigmoids_do_not_overflow():
    X, y = toy()
    assert tubefit.prove(problems.NuELR(1e99 * X, y, kernel=RandomFeatures(9))).width <= 1e-25


def test_running_out_of_time_widens_the_bounds():
    problem = problems.NuSVR(*toy())
    hurried, patient = tubefit.prove(problem, np.zeros(20), time_limit=0), tubefit.prove(problem)
    assert hurried.lower < patient.lower <= patient.upper < hurried.upper


def test_an_indefinite_matrix_gets_no_false_upper_bound():
    """u = 0 is a stationary point but for the target, and the true maximum is at a corner."""
    K = np.array([[1, 1 + 2.0**-50], [1 + 2.0**-50, 1]])
    problem = problems.ELR(K, [1, 1], C=2.0**30, epsilon=0, **GIVEN)
    proof = tubefit.prove(problem, [0.5, 0.5])
    v = [F(2**30), 1 - F(2**30)]
    at_corner = sum(v) - (v[0] ** 2 + v[1] ** 2) / 2 - F(K[0, 1]) * v[0] * v[1]
    assert proof.upper >= at_corner > 1000


@pytest.mark.parametrize("model", problems.MODELS)
def test_a_matrix_indefinite_by_rounding(model):
    X, y = toy()
    with precision(320):
        assert not is_semidefinite(balls(X @ X.T), balls(np.full(20, 1e-30)))
    proof = tubefit.prove(make(model, X @ X.T, y, **GIVEN))
    # With more free rows than the rank, the bounds are as wide as the matrix's own rounding.
    free = (proof.coef != 0) & (abs(proof.coef) < 1) & (not proof.problem.squared_loss)
    assert 0 <= proof.width <= (1e-15 if free.sum() > 2 else 1e-25)
    assert proof.upper == pytest.approx(tubefit.prove(make(model, X, y, **LINEAR)).upper, rel=1e-12)


def test_an_unbounded_problem_is_refused():
    K = np.array([[1, 1 + 2.0**-50], [1 + 2.0**-50, 1]])
    with pytest.raises(ValueError, match="negative eigenvalues outweigh"):
        tubefit.prove(problems.EpsilonLSSVR(K, [0, 1], C=1e18, **GIVEN), [0, 0])


def test_true_gap():
    proof = tubefit.prove(problems.NuELR([[1]], [2], **LINEAR))
    assert proof.true_gap(proof.coef, proof.intercept, proof.epsilon)[1] < 1e-30
    least, most = proof.true_gap([1.0], epsilon=0.5)  # The objective is 1/2 + 1/4 + 1/2.
    assert least <= 1 - F(7, 8) / F(5, 4) <= most < least + 1e-15
    zero = tubefit.prove(CLOSED_FORMS["constant target"][0])
    assert zero.true_gap(np.zeros(20), 5.0, 0.0) == (0, 0)
    assert zero.true_gap(np.zeros(20), 5.5, 0.0)[0] > 0.1


def test_threads_get_the_same_proof():
    problem = problems.NuSVR(*toy())
    with ThreadPoolExecutor(4) as pool:
        proofs = pool.map(lambda _: tubefit.prove(problem, np.zeros(20)), range(4))
        assert len({(proof.lower, proof.upper) for proof in proofs}) == 1


def test_bad_arguments():
    with pytest.raises(ValueError, match="at most 1,000 rows"):
        tubefit.prove(problems.NuSVR(*wavy(1001)))
    with pytest.raises(ValueError, match="start has 2 entries"):
        tubefit.prove(problems.NuSVR(*toy()), [0, 0])
    with pytest.raises(TypeError, match="problem must be"):
        tubefit.prove(toy())
    with pytest.raises(ValueError, match="has no intercept"):
        tubefit.prove(problems.ELR([[1]], [2], **LINEAR)).true_gap([1], intercept=1)
