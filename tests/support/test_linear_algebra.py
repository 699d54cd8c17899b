import numpy as np
import pytest
from samples import wavy
from threadpoolctl import threadpool_limits

from tubefit import problems
from tubefit.support.linear_algebra import add_outer_products, factorise, substitute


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
