"""However its entries are kept, a Gram matrix gives the kernel's."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import wavy

from tubefit import problems, solve
from tubefit.solvers.cache import CachedGram, LazyGram, WholeGram, for_solving

FORMS = {
    "lazy": LazyGram,
    "whole": WholeGram,
    "roomy cache": lambda gram: CachedGram(gram, 1e9),
    "tight cache": lambda gram: CachedGram(gram, 8 * 20 * len(gram)),
}


@pytest.mark.parametrize("form", FORMS)
@given(st.integers(0, 10**6), st.integers(1, 150), st.integers(1, 7), st.booleans())
def test_any_sequence_of_requests(form, seed, n, inputs, rough):
    random = np.random.default_rng(seed)
    source = problems.NuSVR(*wavy(n, inputs, seed), kernel=problems.Gaussian(3.0)).gram
    K, gram = source.matrix(), FORMS[form](source)
    gram, tolerance = (gram.rough(), 1e-4) if rough else (gram, 1e-13)
    for _ in range(12):
        rows, columns = (random.integers(n, size=random.integers(1, 40)) for _ in range(2))
        coef = random.standard_normal(len(rows))
        dot = getattr(gram, random.choice(["dot", "dot_once"]), gram.dot)
        np.testing.assert_allclose(dot(rows, coef), coef @ K[rows], atol=tolerance)
        np.testing.assert_allclose(gram.block(columns, rows), K[columns][:, rows], atol=tolerance)


def test_smo_takes_the_same_steps_whether_rows_are_stored_or_computed_on_the_way():
    problem = problems.NuSVR(*wavy(200), nu=0.05)
    assert isinstance(for_solving(problem, 1e9), LazyGram)
    stored = problem.replace(X=problem.gram.matrix(), kernel=problems.Precomputed())
    lazily, wholly = solve(problem, "smo"), solve(stored, "smo")
    assert lazily.iterations == wholly.iterations
    np.testing.assert_array_equal(lazily.coef, wholly.coef)
