"""Fits that are timed, scored and counted. Times are the CPU time of the calling thread."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from time import thread_time
from typing import Any

import numpy as np

from tubefit.estimators import ELM, MODELS
from tubefit.estimators.search import PathSearchCV
from tubefit.experiments.datasets import Split, sinc
from tubefit.problems.arrays import Floats

TOLERANCE = 1e-9


def rmse(model: Any, X: Floats, y: Floats) -> float:
    return float(np.sqrt(np.mean(np.square(y - model.predict(X)))))


class _SearchKeepingGaps(PathSearchCV):
    """`cv_results_` holds only each candidate's worst gap, which cannot count the fits."""

    gaps: tuple[float, ...] = ()

    def _measure(self, *arguments: Any, **options: Any) -> np.ndarray:
        found = super()._measure(*arguments, **options)
        self.gaps += tuple(found["gap"].ravel().tolist())
        return found


@dataclass
class Ledger:
    """Makes fits, and counts those that are not certified to the TOLERANCE.

    ELM has no duality gap, and is held to the residual of its normal equations instead.
    """

    fits: int = 0
    uncertified: int = 0
    uncertified_elm: int = 0
    worst_gap: float = 0.0

    def record(self, *gaps: float) -> None:
        self.fits += len(gaps)
        self.uncertified += sum(not gap <= TOLERANCE for gap in gaps)
        # An undefined gap must count as the worst, and still be a number that JSON can hold.
        self.worst_gap = float(np.fmin(np.max([self.worst_gap, *gaps]), np.finfo(float).max))

    def trial(self, estimator: Any, split: Split) -> dict[str, float]:
        """Fit on the training rows, kernel and certificate included, and score on the test rows."""
        X, y = split.train
        start = thread_time()
        estimator.fit(X, y)
        seconds = thread_time() - start
        return {"rmse": self._score(estimator, *split.test), "seconds": seconds}

    def search(
        self, estimator: Any, X: Floats, y: Floats, candidates: Sequence[dict[str, Any]], cv: Any
    ) -> tuple[Floats, float]:
        """Each candidate's mean RMSE over the folds of `cv`, and the seconds that it all took."""
        grids = [{name: [value] for name, value in each.items()} for each in candidates]
        # The search knows every model's gap but ELM's, which only a scorer gets to see.
        is_elm = isinstance(estimator, ELM)
        scoring = (lambda *fit: -self._score(*fit)) if is_elm else "neg_root_mean_squared_error"
        start = thread_time()
        search = _SearchKeepingGaps(estimator, grids, scoring=scoring, cv=cv, refit=False).fit(X, y)
        seconds = thread_time() - start
        if not is_elm:
            self.record(*search.gaps)
        return -search.cv_results_["mean_test_score"], seconds

    def _score(self, fitted: Any, X: Floats, y: Floats) -> float:
        if isinstance(fitted, ELM):
            self.record(fitted.stationarity_)
            self.uncertified_elm += not fitted.stationarity_ <= TOLERANCE
        else:
            self.record(fitted.gap_)
        return rmse(fitted, X, y)


@cache
def warm_up() -> None:
    """Load the compiled loops, so that no timed fit pays for that."""
    X, y = sinc("sinc", 100, 0, 0, outliers=0.0).train
    for name in ("elm", "elr", "nu-elr", "nu-svr", "epsilon-lssvr"):
        MODELS[name]().fit(X, y).predict(X)
