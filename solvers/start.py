"""Where the block active set starts when there is no warm start.

It starts heavily damped, with most rows free. That would mean large systems, but damping hides the
kernel's small eigenvalues, so a low-rank sketch of the kernel stands in until the damping is small.
"""

from dataclasses import replace

import numpy as np

from tubefit.problems.gram import FeatureGram
from tubefit.problems.kernels import Linear
from tubefit.solvers.active_set import ActiveSet
from tubefit.solvers.point import Point
from tubefit.solvers.run import Run

_FEW_ROWS = 300
_FEW_FEATURES = 100


class ColdStart:
    def __init__(self, run: Run) -> None:
        self.run, self.dual = run, run.problem.dual
        self.method = ActiveSet(run, self.dual, run.point)
        self.sketch = self.method.faces.sketch
        self.n = run.problem.n_samples
        self.has_features = isinstance(run.point.gram, FeatureGram)
        # What the sketch leaves out may move a typical residual by about this much.
        blur = (3e-4 if self.has_features else 3e-3) * (1.0 if self.dual.squared else run.spread)
        self.importance = self.dual.cost / (blur * self.n)

    def is_cheap(self) -> bool:
        """Whether a sketch of low rank is good enough."""
        return self.sketch.grow(self.importance, (6 if self.dual.squared else 3) * self.n**0.5)

    def has_high_rank(self) -> bool:
        """Whether there are many features and no small sketch captures them, as with hardlim."""
        if self._is_thin() or self.is_cheap():
            return False
        return bool(self.sketch.left.mean() > 1e-4 * self.run.point.gram.largest)

    def _is_thin(self) -> bool:
        gram = self.run.point.gram
        return isinstance(gram, FeatureGram) and gram.H.shape[1] < _FEW_FEATURES

    def expected_face(self) -> float:
        """About how many rows will be free when the sketch has told all it can."""
        self.sketch.grow(self.importance, self.n / 6)
        unit = 1.0 if self.dual.squared else self.run.spread
        return self.n * min(10 * float(self.sketch.left @ self.dual.cost) / (self.n * unit), 1.0)

    def begin(self) -> ActiveSet:
        if self.dual.squared and not self.method.signed:
            self.method.start_at_zero(0.0)  # One linear system is the whole problem.
        elif self.n <= _FEW_ROWS or self._is_thin():
            self.method.start_at_zero(self._first_damping())
        else:
            self._start_from_sketch()
        return self.method

    def _first_damping(self) -> float:
        """A band a tenth as wide as the targets, or more if C is so large that no bound is met."""
        norms = self.run.point.gram.norms
        damping = (1e-5 if self.has_features else 1e-3) * float(norms @ norms) / self.n
        if self.dual.squared:
            return damping
        return max(damping, 0.1 * self.run.spread / float(self.dual.cost.mean()))

    def _start_from_sketch(self) -> None:
        dual, sketch = self.dual, self.sketch
        sketch.grow(self.importance, self.n / 6)
        stand_in = Point(FeatureGram(Linear(), np.ascontiguousarray(sketch.factor)))
        # The diagonal that the sketch misses joins the ridge, which keeps isolated rows right.
        rough = ActiveSet(self.run, replace(dual, ridge=dual.ridge + sketch.left), stand_in)
        rough.start_at_zero(self._first_damping())
        missed = 0.0 if dual.squared else float(sketch.left.mean())
        for _ in range(60):
            if rough.step():
                # The sketch's errors show at about this damping, but a large face is worse.
                limit = missed * (10 if rough.n_free < 2 * sketch.rank + _FEW_ROWS else 0.3)
                if rough.changes <= dual.squared * self.n / 1000 or rough.damping < limit:
                    break
                rough.tighten()
        self.run.point.move_to(stand_in.coef.clip(-dual.bound, dual.bound))
        self.method.start_on_face(rough.status, rough.offsets, rough.damping + missed)
