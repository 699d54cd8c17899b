"""Repeated rows, as in surveys, one-hot tables and hard-limit features.

Rows with the same inputs and target act as one row with the sum of their costs. Left apart, they
meet the tube's edge together, and make every face there large and singular.
"""

from dataclasses import dataclass

import numpy as np

from tubefit.problems.arrays import Floats, Rows
from tubefit.problems.models import Problem

# The time of a solve grows with about the square of the rows, and merging costs a second
# certificate. It pays if at most this share of the rows remain.
_MOST_LEFT = 0.75


@dataclass(frozen=True)
class Merger:
    """Row i of `whole` is part of row groups[i] of `merged`."""

    whole: Problem
    merged: Problem
    groups: Rows

    @classmethod
    def of(cls, problem: Problem) -> Merger | None:
        """None if too few rows repeat."""
        labels, most = problem.gram.fingerprints, _MOST_LEFT * problem.n_samples
        if problem.gram.distinct_rows > most:
            return None
        _, first, groups = np.unique(
            labels + 1j * problem.y, return_index=True, return_inverse=True
        )
        if len(first) > most:
            return None
        weights = np.bincount(groups, problem.cost) / problem.C
        changes = {"weights": None} if "weights" in problem.hyperparameters else {}
        gram, y = problem.gram.subset(first), problem.y[first]
        merged = type(problem)(gram, y, sample_weight=weights, **problem.hyperparameters | changes)
        return cls(problem, merged, groups)

    def gather(self, coef: Floats) -> Floats:
        return self.merged.dual.repair(np.bincount(self.groups, coef).astype(np.float64))

    def share_out(self, coef: Floats) -> Floats:
        """In proportion to cost, so that a merged row at its bound puts all its rows at theirs."""
        cost = self.merged.cost
        shares = np.divide(coef, cost, out=np.zeros(len(cost)), where=cost > 0)
        return np.asarray(shares[self.groups] * self.whole.cost)
