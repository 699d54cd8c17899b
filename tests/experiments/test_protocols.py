from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from samples import wavy
from scipy import stats
from sklearn import svm
from sklearn.model_selection import KFold

from tubefit import estimators
from tubefit.experiments import lssvr, lssvr_protocol, nu_elr_claims, nu_elr_protocol
from tubefit.experiments.datasets import Dataset
from tubefit.experiments.measuring import Ledger, rmse

SPLIT = Dataset("wavy", *wavy(70)).unit().split(40, trial=1, seed=0)
SMALL = lssvr_protocol.SETTINGS | {"grid": {"C": [1.0, 64.0], "gamma": [1.0, 4.0]}, "stages": 12}


def with_other_test_rows(split):
    X, y = split.data.X.copy(), split.data.y.copy()
    X[split.test_rows] *= 3
    y[split.test_rows] -= 5
    return replace(split, data=Dataset(split.name, X, y))


def test_a_trial_gives_the_test_error_of_libsvm():
    ledger, parameters = Ledger(), {"nu": 0.4, "gamma": 2.0, "C": 1.0}
    (row,) = nu_elr_protocol.models(SPLIT, ledger, **{"nu-svr": parameters})
    peer = svm.NuSVR(**parameters, tol=1e-8).fit(*SPLIT.train)
    assert row["rmse"] == pytest.approx(rmse(peer, *SPLIT.test), rel=1e-4)
    assert (ledger.fits, ledger.uncertified) == (1, 0)


def test_a_grid_equals_separate_trials():
    values = {"nu": [0.2, 0.7], "total_C": [0.1, 10]}
    for row in nu_elr_protocol.grid(SPLIT, Ledger(), "nu-elr", values, {}):
        alone = nu_elr_protocol.fit(SPLIT, Ledger(), "nu-elr", {key: row[key] for key in values})
        assert row["rmse"] == pytest.approx(alone["rmse"], rel=1e-4)


@pytest.mark.parametrize("model", nu_elr_protocol.MODELS)
def test_fair_selection_has_one_budget_and_never_sees_the_test_rows(model):
    ledger, ranges = Ledger(), nu_elr_protocol.RANGES[model]
    (row,) = nu_elr_protocol.fair(SPLIT, ledger, model, ranges, 8, 3)
    (other,) = nu_elr_protocol.fair(with_other_test_rows(SPLIT), Ledger(), model, ranges, 8, 3)
    assert ledger.fits == 8 * 3 + 1
    assert [row[name] for name in ranges] == [other[name] for name in ranges]
    assert row["rmse"] < SPLIT.test[1].std() < other["rmse"]


@pytest.mark.filterwarnings("ignore::tubefit.problems.ConvergenceWarning")
def test_the_ledger_counts_fits_that_stop_short():
    ledger, hurried = Ledger(), estimators.NuSVR(C=100.0, max_iter=1)
    ledger.trial(hurried, SPLIT)
    ledger.search(hurried, *SPLIT.train, [{"nu": 0.5}], KFold(3))
    assert (ledger.fits, ledger.uncertified) == (4, 4)
    ledger.record(0.0, np.nan)
    assert (ledger.fits, ledger.uncertified) == (6, 5)
    assert 1e300 < ledger.worst_gap < np.inf


def test_ratios_are_paired_by_split():
    rival, factors = np.array([1.0, 10.0, 100.0, 3.0]), np.array([0.9, 0.8, 0.95, 0.85])
    trials = pd.DataFrame(
        {"name": "a", "trial": trial, "model": model, "rmse": value, "selection_seconds": 1.0}
        for model in nu_elr_protocol.MODELS
        for trial, value in enumerate(rival * factors if model == "nu-elr" else rival)
    ).sample(frac=1, random_state=0)
    found = nu_elr_claims.paired_ratios(trials).iloc[0]
    expected = stats.ttest_rel(np.log(rival * factors), np.log(rival)).confidence_interval()
    assert found.ratio == pytest.approx(stats.gmean(factors))
    assert [found.low, found.high] == pytest.approx(np.exp(expected))


@pytest.mark.parametrize(
    ("errors", "level"), [([1, 1, 3, 1], 1), ([3, 1, 2, 3], 2), ([1, 1, 1], 2), ([5, 3, 4], 1)]
)
def test_sparsity_stops_at_the_first_degradation(errors, level):
    assert lssvr_protocol.last_to_pass(np.array(errors), limit=2) == level


@pytest.fixture(scope="module")
def levels():
    return pd.DataFrame(lssvr_protocol.compare(SPLIT, Ledger(), **SMALL))


def test_a_level_within_the_margin_is_chosen_without_the_test_rows(levels):
    limit = (1 + SMALL["margin"]) * levels[levels.model == "lssvr"].validation_rmse.item()
    for _, own in levels.groupby("model"):
        (chosen,) = own[own.chosen].itertuples()
        assert chosen.validation_rmse <= max(limit, own.validation_rmse.min())
        assert (own[own.level == chosen.level + 1].validation_rmse > limit).all()
    other = pd.DataFrame(lssvr_protocol.compare(with_other_test_rows(SPLIT), Ledger(), **SMALL))
    decided = ["chosen", "C", "gamma", "epsilon", "support"]
    assert other[decided].equals(levels[decided])


@pytest.mark.parametrize("model", lssvr_protocol.TUBE)
def test_a_level_of_the_tube_is_what_its_estimator_fits(levels, model):
    row = levels[levels.model == model].iloc[6]
    fitted = estimators.MODELS[model](C=row.C, gamma=row.gamma, epsilon=row.epsilon)
    fitted.fit(*SPLIT.train)
    assert row.support == len(fitted.support_) == round(40 * row.support_share) < 40
    expected = [rmse(fitted, *SPLIT.train), rmse(fitted, *SPLIT.test), fitted.flatness_]
    assert [row.train_rmse, row.test_rmse, row.flatness] == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("model", lssvr_protocol.PRUNED)
def test_pruning_drops_a_twentieth_at_each_level(levels, model):
    assert levels[levels.model == model].support.tolist() == list(range(40, 16, -2))


def test_curves_are_compared_at_equal_support_and_never_extrapolated():
    curves = dict.fromkeys(lssvr_protocol.PRUNED, ((1.0, 2.0), (0.0, 6.0)))
    curves |= dict.fromkeys(lssvr_protocol.TUBE, ((1.0, 2.0), (0.5, 2.0)))
    table = pd.DataFrame(
        {"name": "a", "trial": 1, "model": model, "support_share": share, "test_rmse": error}
        for model, curve in curves.items()
        for share, error in curve
    )
    np.testing.assert_allclose(lssvr.at_equal_support(table).ratio, [2 / 3, 2 / 4, np.nan] * 2)


def test_the_published_figures_obey_the_orderings_and_their_reverse_does_not():
    published = lssvr_protocol.PUBLISHED
    table = pd.DataFrame({"name": "a", "trial": 1, "model": lssvr_protocol.MODELS}).assign(
        **dict.fromkeys(lssvr.MEASURES, 1.0)
        | {"support": published["concrete", "support"]}
        | {"flatness": published["housing", "flatness"]}
    )
    assert lssvr.orderings(table).holds[:4].all()
    assert not lssvr.orderings(table.assign(model=lssvr_protocol.MODELS[::-1])).holds[:4].any()
