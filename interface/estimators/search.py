"""A cross-validated grid search that solves each kernel's candidates as one warm-started path."""

# Some annotations here make sense only to a type checker, and would break `inspect.signature`.
from __future__ import annotations

import warnings
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from time import perf_counter
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn import get_config
from sklearn.metrics import check_scoring
from sklearn.model_selection import GridSearchCV, ParameterGrid, check_cv
from sklearn.utils import indexable
from sklearn.utils.validation import check_is_fitted

from tubefit.estimators.folds import (
    MEASURES,
    PATH_PARAMETERS,
    Batch,
    Evaluator,
    configured,
    fit_weighted,
    innermost,
)
from tubefit.estimators.parallel import run_tasks
from tubefit.problems import ConvergenceWarning
from tubefit.problems.arrays import Floats, Rows, as_weights
from tubefit.support.extras import require_extra

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Candidate = dict[str, Any]

_LONGEST_PATH = 500  # A path's solutions are all in memory at once.


class PathSearchCV(GridSearchCV):  # type: ignore[misc]
    """GridSearchCV's choice, from one kernel and one path over C, nu and epsilon per fold.

    `estimator` may be wrapped in Scaled, a Pipeline or a TransformedTargetRegressor, whose scaling
    is then learnt inside each fold. `scheduler` is the address of a Dask scheduler, used in place
    of `n_jobs` local processes.
    """

    def __init__(
        self,
        estimator: Any,
        param_grid: Any,
        *,
        scoring: Any = None,
        cv: Any = None,
        refit: bool = True,
        n_jobs: int | None = None,
        scheduler: str | None = None,
    ) -> None:
        self.estimator, self.param_grid = estimator, param_grid
        self.scoring, self.cv, self.refit = scoring, cv, refit
        self.n_jobs, self.scheduler = n_jobs, scheduler

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: ArrayLike | None = None,
        *,
        groups: ArrayLike | None = None,
        progress: Callable[[int], None] | None = None,
    ) -> Self:
        """Search, calling `progress(n)` whenever n more of the candidates x folds fits are done.

        `sample_weight` weighs both the fits and the scores. `groups` goes to the splitter.
        """
        if not (self.scoring is None or isinstance(self.scoring, str) or callable(self.scoring)):
            raise TypeError(f"scoring must be one name or one scorer, got {self.scoring!r}")
        if not isinstance(self.refit, bool):
            raise TypeError(f"refit must be True or False, got {self.refit!r}")
        if y is None:
            raise ValueError("the search requires y to be passed, but the target y is None")
        self.scorer_, self.multimetric_ = check_scoring(self.estimator, self.scoring), False
        X, y, groups = indexable(X, y, groups)
        weights = None
        if sample_weight is not None:
            weights = as_weights("sample_weight", sample_weight, len(y))
        candidates = list(ParameterGrid(self.param_grid))
        rows = np.arange(len(y))  # A splitter may give lists, or masks.
        folds = [(rows[train], rows[test]) for train, test in check_cv(self.cv).split(X, y, groups)]
        if not candidates or not folds:
            raise ValueError(f"nothing to fit: {len(candidates)} candidates on {len(folds)} folds")
        evaluator = Evaluator(self.estimator, X, y, weights, self.scoring, get_config())

        found = self._measure(evaluator, candidates, folds, progress)
        tied = _contenders(found)
        if len(tied) > 1:
            # Rounding decides between equal models, so it has to be GridSearchCV's rounding.
            again = [candidates[i] for i in tied]
            found[tied] = self._measure(evaluator, again, folds, afresh=True)
        evaluator.kept.clear()  # The refit needs the memory.
        _warn_if_short(found)

        self.n_splits_, self.cv_results_ = len(folds), _results(candidates, found)
        self.best_index_ = int(self.cv_results_["rank_test_score"].argmin())
        self.best_params_ = candidates[self.best_index_]
        self.best_score_ = float(self.cv_results_["mean_test_score"][self.best_index_])
        if self.refit:
            start = perf_counter()
            best = fit_weighted(configured(self.estimator, self.best_params_), X, y, weights)
            self.best_estimator_, self.refit_time_ = best, perf_counter() - start
            if hasattr(best, "feature_names_in_"):
                self.feature_names_in_ = best.feature_names_in_
        return self

    def heat_map(self) -> Figure:
        """The mean scores over C and nu or epsilon, in a panel for each kernel."""
        check_is_fitted(self, "cv_results_")
        require_extra("plots", "matplotlib")
        from tubefit.estimators.heat_map import heat_map

        settings = pd.DataFrame(self.cv_results_["params"])
        settings.columns = settings.columns.str.removeprefix(innermost(self.estimator)[0])
        scores = self.cv_results_["mean_test_score"]
        return heat_map(settings, scores, "mean test score", best=self.best_index_)

    def _measure(
        self,
        evaluator: Evaluator,
        candidates: list[Candidate],
        folds: list[tuple[Rows, Rows]],
        progress: Callable[[int], None] | None = None,
        *,
        afresh: bool = False,
    ) -> np.ndarray:
        """The MEASURES of every candidate (rows) on every fold (columns)."""
        prefix = innermost(self.estimator)[0]
        on_path = set() if afresh else {prefix + name for name in PATH_PARAMETERS}
        places, batches = [], []
        for members in _sharing_a_kernel(candidates, on_path):
            shared = {k: v for k, v in candidates[members[0]].items() if k not in on_path}
            own = [{k: v for k, v in candidates[i].items() if k in on_path} for i in members]
            for fold, (train, test) in enumerate(folds):
                places.append((members, fold))
                batches.append(Batch(shared, own, train, test, afresh))
        found = np.empty((len(candidates), len(folds)), MEASURES)
        finished = run_tasks(evaluator, batches, jobs=self.n_jobs, scheduler=self.scheduler)
        for position, measures in finished:
            found[places[position]] = measures
            if progress is not None:
                progress(len(measures))
        return found


def _contenders(found: np.ndarray) -> Rows:
    """The candidates so close to the best that the solver's starting point could reorder them.

    A gap of g leaves w, and so a score, uncertain by about sqrt(g).
    """
    means = _means(found)
    best = found[means.argmax()]
    gaps = np.fmax(np.nan_to_num(found["gap"]).max(axis=1), 1e-12)
    margin = (np.sqrt(gaps) + np.sqrt(gaps[means.argmax()])) * abs(best["score"]).max()
    return np.flatnonzero(means + margin >= means.max())


def _sharing_a_kernel(candidates: list[Candidate], on_path: set[str]) -> Iterator[list[int]]:
    """The candidates' positions, grouped by all their parameters but those `on_path`."""
    groups = defaultdict(list)
    for position, candidate in enumerate(candidates):
        key = frozenset(
            (name, type(value), value if isinstance(value, Hashable) else id(value))
            for name, value in candidate.items()
            if name not in on_path
        )
        groups[key].append(position)
    for members in groups.values():
        for start in range(0, len(members), _LONGEST_PATH):
            yield members[start : start + _LONGEST_PATH]


def _means(found: np.ndarray) -> Floats:
    """Each candidate's mean score, an undefined one being the worst."""
    means = np.ascontiguousarray(found["score"]).mean(axis=1)
    return np.where(np.isnan(means), -np.inf, means)


def _warn_if_short(found: np.ndarray) -> None:
    """A worker's own warnings stay with the worker, so say here what fell short."""
    short = ~found["converged"]
    if short.any():
        warnings.warn(
            f"{short.sum()} of the search's {short.size} fits stopped short of their tolerance, "
            f"with relative gaps up to {np.max(found['gap'][short]):.2e}",
            ConvergenceWarning,
            stacklevel=3,
        )
    if np.isnan(found["score"]).any():
        warnings.warn("some scores are NaN: is a test fold too small to score?", stacklevel=3)


def _results(candidates: list[Candidate], found: np.ndarray) -> dict[str, Any]:
    """`cv_results_`, laid out as GridSearchCV lays it out."""
    results: dict[str, Any] = {"params": candidates}
    for name in sorted({name for candidate in candidates for name in candidate}):
        values = [candidate.get(name, 0) for candidate in candidates]
        numeric = all(isinstance(value, int | float | np.number) for value in values)
        column = np.array(values) if numeric else np.fromiter(values, object)
        absent = [name not in candidate for candidate in candidates]
        results[f"param_{name}"] = np.ma.masked_array(column, absent)
    scores, losses = np.ascontiguousarray(found["score"]), -_means(found)
    results |= {f"split{fold}_test_score": column for fold, column in enumerate(scores.T)}
    return results | {
        "mean_test_score": scores.mean(axis=1),
        "std_test_score": scores.std(axis=1),
        "rank_test_score": 1 + np.sort(losses).searchsorted(losses).astype(np.int32),
        "mean_fit_time": found["seconds"].mean(axis=1),
        "std_fit_time": found["seconds"].std(axis=1),
        "max_gap": found["gap"].max(axis=1),
    }
