"""The plot functions draw what the solution holds."""

import numpy as np
import pytest
from matplotlib.figure import Figure
from samples import make, wavy

from tubefit import lessons, problems, reference, solve, solve_path
from tubefit.lessons.examples import sinc_problem


@pytest.fixture
def ax():
    return Figure().subplots()


@pytest.mark.parametrize("model", problems.MODELS)
def test_each_row_lies_where_its_mark_says(ax, model):
    solution = solve(sinc_problem(model, **{} if model.startswith("nu") else {"epsilon": 0.1}))
    assert lessons.plot_tube(solution, ax) is ax
    points = [np.asarray(marks.get_offsets()) for marks in ax.collections[1:]]
    assert sum(map(len, points)) == 40
    inside, second, third = (xy[:, 1] - solution.predict(xy[:, :1]) for xy in points)
    width = solution.epsilon
    assert abs(inside).max() <= width + 1e-6
    if solution.problem.squared_loss:
        assert second.min() > width > -width > third.max()
    else:
        np.testing.assert_allclose(abs(second), width, atol=1e-6)
        assert abs(third).min() >= width - 1e-6


def test_a_cvxpy_answer_has_the_same_cases():
    problem = sinc_problem("nu-svr")
    cases = lessons.row_cases(solve(problem))
    np.testing.assert_array_equal(lessons.row_cases(reference(problem)), cases)
    assert set(cases) == {0, 1, 2}


def test_several_inputs_are_drawn_against_the_fit_without_dropped_rows(ax):
    X, y = wavy()
    solution = solve(problems.NuSVR(X, y, sample_weight=np.arange(40) >= 5))
    lessons.plot_tube(solution, ax)
    drawn = np.concatenate([marks.get_offsets()[:, 0] for marks in ax.collections[1:]])
    np.testing.assert_allclose(np.sort(drawn), np.sort(solution.predict(X[5:])), atol=1e-9)


def test_sparsity_shows_the_nu_property(ax):
    path = solve_path(sinc_problem("nu-svr"), [{"nu": nu} for nu in (0.6, 0.2, 0.4)])
    support, outside, nu = (line.get_ydata() for line in lessons.plot_sparsity(path, ax).lines)
    assert list(nu) == [0.2, 0.4, 0.6]
    assert ((outside > 0) & (outside <= nu) & (nu <= support) & (support < 1)).all()


def test_the_gap_closes_along_a_trace(ax):
    solution = solve(sinc_problem("epsilon-lssvr"), "smo", trace=True)
    gaps = lessons.plot_gap(solution, ax).lines[0].get_ydata()
    assert len(gaps) == len(solution.trace)
    assert gaps[0] > 0.1 > 1e-9 >= gaps[-1]


def test_weights_are_drawn_against_residuals(ax):
    solution = solve(make("epsilon-wlssvr", *wavy()))
    drawn = lessons.plot_weights(solution, ax).collections[0].get_offsets()
    np.testing.assert_array_equal(drawn.T, [solution.residuals, solution.problem.weights])


def test_a_plot_says_what_it_lacks(ax):
    problem = sinc_problem("elr")
    with pytest.raises(TypeError, match="must be a Solution"):
        lessons.plot_tube(problem, ax)
    with pytest.raises(ValueError, match="trace=True"):
        lessons.plot_gap(solve(problem), ax)
    with pytest.raises(ValueError, match="epsilon-wlssvr"):
        lessons.plot_weights(solve(problem), ax)
    with pytest.raises(ValueError, match="one model"):
        lessons.plot_sparsity([], ax)
