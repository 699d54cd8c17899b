import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from samples import wavy

from tubefit import problems
from tubefit.solvers.point import Point
from tubefit.solvers.run import Run
from tubefit.solvers.working_set import WorkingSet, most_free_rows


@given(st.integers(0, 10**6), st.integers(1, 600), st.sampled_from([1e4, 1e9]), st.booleans())
def test_it_holds_the_free_rows_and_the_steepest_of_every_kind(seed, n, memory, tied):
    random = np.random.default_rng(seed)
    X, y = wavy(n, seed=seed)
    weight = np.append(random.integers(0, 3, n - 1), 1)
    problem = problems.EpsilonSVR(X, y.round(0 if tied else 9), sample_weight=weight)
    run = Run(problem, Point(problem.gram), memory, 1e-9, np.inf, np.inf, False)
    u = run.point.coef = weight * random.choice([0, 0, 1, -1, 0.3, -0.3], n)
    chosen, slope = WorkingSet(run), run.slope()
    is_chosen, is_free = np.isin(np.arange(n), chosen.rows), (u != 0) & (abs(u) < weight)

    assert len(set(chosen.rows)) == len(chosen.rows) <= 2 * most_free_rows(run.memory)
    assert chosen.n_free == is_free.sum()
    assert is_chosen[is_free].all() or chosen.n_free > most_free_rows(run.memory)
    for way in (1, -1):
        for kind in ((way * u >= 0) & (abs(u) < weight), way * u < 0):
            if kind.any():
                assert (way * slope[kind & is_chosen]).max() == (way * slope[kind]).max()
    intercept, epsilon = chosen.offsets
    violations = problem.dual.violations(u, slope - intercept, epsilon)
    assert chosen.n_violating == np.count_nonzero((violations > 1e-10) & ~is_free)
