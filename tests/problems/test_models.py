"""Problems are immutable values, and their solutions know the columns they were fitted on."""

import numpy as np
import pandas as pd
import pytest
from samples import make, wavy
from sklearn import linear_model

import tubefit
from tubefit import problems
from tubefit.problems import Gaussian, Linear, RandomFeatures

X, y = wavy()
FRAME = pd.DataFrame(X, columns=["a", "b", "c"])
every_model = pytest.mark.parametrize("model", problems.MODELS)


@every_model
def test_nothing_of_a_problem_can_be_changed(model):
    problem = make(model, X, y)
    for name in ("C", "epsilon", "nu", "X", "y", "kernel", "gram", "dual", "misspelt"):
        with pytest.raises(AttributeError, match=r"immutable.*replace"):
            setattr(problem, name, 1)
    with pytest.raises(AttributeError, match="immutable"):
        del problem.C
    for name in ("X", "y", "sample_weight", "cost", "weights"):
        with pytest.raises(ValueError, match="read-only"):
            getattr(problem, name, problem.y)[0] = 1


def test_ridge_is_scikit_learns():
    weights = 1 + np.arange(len(y)) % 3
    ours = tubefit.solve(problems.Ridge(X, y, kernel=Linear(), C=4, sample_weight=weights))
    theirs = linear_model.Ridge(alpha=1 / 4, fit_intercept=False).fit(X, y, weights)
    np.testing.assert_allclose(ours.w, theirs.coef_, rtol=1e-7)
    assert (ours.intercept, ours.epsilon) == (0, 0)


@every_model
@pytest.mark.parametrize("part", [np.s_[:25], np.s_[:, :2], np.s_[:25, :2]])
def test_replace_takes_other_rows_and_columns(model, part):
    inputs = X[part]
    targets, kind = y[: len(inputs)], problems.MODELS[model]
    replaced = kind(X, y, C=3).replace(C=2).replace(X=inputs, y=targets)
    assert tubefit.solve(replaced).objective == tubefit.solve(kind(inputs, targets, C=2)).objective


def test_replace_keeps_a_settled_kernel_while_it_fits():
    problem = problems.NuSVR(X, y, kernel=Gaussian("scale"))
    assert problem.replace(X=2 * X).kernel == problem.kernel
    assert problem.replace(C=2).gram is problem.gram
    assert problem.replace(kernel=Linear()).kernel == Linear()


@pytest.mark.parametrize("name", ["y", "sample_weight", "weights"])
def test_replace_names_what_belongs_to_the_old_rows(name):
    problem = problems.EpsilonWLSSVR(X, **({"y": y} | {name: 1 + y**2}))
    smaller = {"X": X[:25]} | ({} if name == "y" else {"y": y[:25]})
    with pytest.raises(ValueError, match=f"give {name} for the new rows too"):
        problem.replace(**smaller)
    assert problem.replace(**smaller, **{name: np.ones(25)}).n_samples == 25


@pytest.mark.parametrize("kernel", [Gaussian(), Linear(), RandomFeatures(9)])
def test_columns_are_matched_by_name(kernel):
    problem = problems.NuSVR(FRAME, y, kernel=kernel)
    for same in (problem, problem.replace(C=2), problem.replace(kernel=kernel)):
        solution = tubefit.solve(same)
        np.testing.assert_array_equal(solution.predict(FRAME[["c", "a", "b"]]), solution.predict(X))
        np.testing.assert_array_equal(solution.predict(pd.DataFrame(X)), solution.predict(X))


def test_columns_that_cannot_be_matched_are_refused():
    with pytest.raises(ValueError, match="no column 'b'"):
        tubefit.solve(problems.NuSVR(FRAME, y)).predict(FRAME.rename(columns={"b": "B"}))
    twice = FRAME.set_axis(["a", "a", "c"], axis=1)
    with pytest.raises(ValueError, match="repeated names"):
        tubefit.solve(problems.NuSVR(twice, y)).predict(twice.iloc[:, ::-1])
