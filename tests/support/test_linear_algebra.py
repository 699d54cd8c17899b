import numpy as np
import pytest
from samples import wavy
from threadpoolctl import threadpool_limits

from tubefit import problems
from tubefit.support.blas import add_product, solve_transposed
from tubefit.support.linear_algebra import ChosenRows, add_outer_products, factorise, substitute


def test_a_large_factor_solves_its_system_with_the_same_bits_on_any_threads():
    X, y = wavy(1700)
    K, factors = problems.Gaussian(5.0).matrix(X, X), []
    for threads in (1, 3):
        with threadpool_limits(threads):
            factors.append(np.triu(factorise(K.copy(), 0.1)))
    np.testing.assert_array_equal(*factors)
    solved = substitute(factors[0], y)
    np.testing.assert_allclose(K @ solved + 0.1 * solved, y, atol=1e-9)
    with pytest.raises(np.linalg.LinAlgError):
        factorise(K, np.append(np.full(1699, 0.1), -1.0))


@pytest.mark.parametrize("n", [5, 1700])
def test_outer_products_are_added_to_the_lower_triangle(n):
    vectors, matrix = wavy(40, n)[0], np.ones((n, n))
    add_outer_products(matrix, vectors, -2.0)
    np.testing.assert_allclose(np.tril(matrix), np.tril(1 - 2 * vectors.T @ vectors), atol=1e-12)


def test_blas_changes_only_the_part_that_it_is_given():
    random = np.random.default_rng(0)
    A, whole = random.random((5, 9)), random.random((8, 11))
    expected = whole.copy()
    expected[1:4, 2:9] += -2 * A[:, :3].T @ A[:, 2:]
    add_product(whole[1:4, 2:9], -2, A[:, :3], A[:, 2:])
    np.testing.assert_allclose(whole, expected)
    expected[3:, 1:7] = np.linalg.solve(np.triu(A[:, 4:]).T, expected[3:, 1:7])
    solve_transposed(A[:, 4:], whole[3:, 1:7])
    np.testing.assert_allclose(whole, expected)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("count", [7, 20_000])
def test_chosen_rows_act_as_their_copy_does(order, count):
    random = np.random.default_rng(0)
    matrix, rows = random.random((50, 90)).copy(order), random.integers(50, size=count)
    chosen, G, weights = ChosenRows(matrix, rows), matrix[rows], random.random((2, count))
    np.testing.assert_allclose(chosen.combine(weights), weights @ G)
    np.testing.assert_allclose(chosen.apply(matrix[:2]), matrix[:2] @ G.T)
    np.testing.assert_allclose(chosen.square(weights[0], lambda: None), G.T * weights[0] @ G)
