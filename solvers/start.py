"""Where block steps start when there is no warm start, and whether they suit the problem.

They start heavily damped, with most rows free. That would mean large systems, but damping hides the
kernel's small eigenvalues, so a low-rank sketch of the kernel stands in until the damping is small.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np

from tubefit.problems.arrays import Floats
from tubefit.problems.kernels import Linear
from tubefit.problems.kernels.gram import FeatureGram
from tubefit.solvers.block import BlockSteps
from tubefit.solvers.cache import FEW_ROWS
from tubefit.solvers.cholesky import factorise, substitute
from tubefit.solvers.point import Point
from tubefit.solvers.run import Run

_FEW_FEATURES = 100


class ColdStart:
    def __init__(self, run: Run) -> None:
        self.run, self.dual, self.gram = run, run.problem.dual, run.point.gram
        self.block = BlockSteps(run, self.dual, run.point)
        self.sketch = self.block.faces.sketch
        self.n = run.problem.n_samples
        self.has_features = isinstance(self.gram, FeatureGram)

    def expects_many_support_vectors(self) -> bool:
        dual = self.dual
        if dual.budget is not None:
            return dual.budget > 0.15 * dual.total_cost
        return self._share_outside > (0.15 if dual.squared else 0.4)

    def has_low_rank(self) -> bool:
        """Whether a small sketch holds nearly all of the kernel. A poor one is given up early."""
        if not self._sketch_leaves(1, at_most=0.1):
            return False
        if not self.dual.squared:
            return self._sketch_leaves(3, at_most=0.02)
        # Every support vector stays free, so an imperfect sketch helps only if they are most rows.
        return self._sketch_leaves(6, at_most=0.02 if self._share_outside > 0.5 else 0.0)

    def has_features_of_high_rank(self) -> bool:
        """Whether there are many features and no small sketch captures them, as with hardlim."""
        roots = 6 if self.dual.squared else 3
        return not (self._is_thin() or self._sketch_leaves(roots, at_most=1e-4))

    def begin(self) -> BlockSteps:
        if self.dual.squared and not self.block.signed:
            self.block.start_at_zero(0.0)  # One linear system is the whole problem.
        elif self.n <= FEW_ROWS or self._is_thin():
            self.block.start_at_zero(self._first_damping())
        else:
            self._start_from_sketch()
        return self.block

    def _sketch_leaves(self, roots: int, at_most: float) -> bool:
        """Whether a rank of `roots` times sqrt(N) is enough, or leaves out only this share."""
        is_enough = self.sketch.grow(self._importance, roots * self.n**0.5)
        return is_enough or bool(self.sketch.left.mean() <= at_most * self.gram.largest)

    @cached_property
    def _importance(self) -> Floats:
        """What the sketch leaves out of each row's K(x, x), times this, should sum to 1 at most."""
        dual, spread = self.dual, self.run.spread
        if dual.squared:
            return dual.cost / ((3e-4 if self.has_features else 3e-3) * self.n)
        # What is left out may move a typical residual by about this much.
        blur = 3e-4 * spread if self.has_features else self._trial_errors.mean() / 16
        # At small C, the rows' errors add up instead of cancelling.
        least = 200 / (self.gram.largest or 1.0)
        return np.maximum(dual.cost / (max(blur, 1e-7 * spread) or 1.0), least) / self.n

    @cached_property
    def _trial_errors(self) -> Floats:
        """The errors, on some other rows, of a ridge regression on a few."""
        target, gram = self.dual.target, self.gram
        known, others = np.split(np.random.default_rng(0).integers(self.n, size=384), [128])
        coef = target[None, known]
        substitute(factorise(gram.block(known, known), 1e-2 * gram.largest or 1.0), coef)
        errors: Floats = target[others] - coef[0] @ gram.block(known, others)
        return abs(errors)

    @property
    def _share_outside(self) -> float:
        return float((self._trial_errors > self.dual.epsilon).mean())

    def _is_thin(self) -> bool:
        return isinstance(self.gram, FeatureGram) and self.gram.H.shape[1] < _FEW_FEATURES

    def _first_damping(self) -> float:
        """A band a third of a typical target, or more if C is so large that no bound is met."""
        dual, norms = self.dual, self.gram.norms
        damping = (1e-5 if self.has_features else 1e-3) * float(norms @ norms) / self.n
        if dual.squared:
            return damping
        return max(damping, float(abs(dual.target).sum()) / (3 * dual.total_cost))

    def _start_from_sketch(self) -> None:
        dual, sketch = self.dual, self.sketch
        sketch.grow(self._importance, self.n / 6)
        if not self.has_features:  # While columns are cheap, more of them save dearer steps later.
            sketch.grow(100 * self._importance, 1.5 * self.n**0.5)
        stand_in = Point(FeatureGram(Linear(), np.ascontiguousarray(sketch.factor)))
        # The diagonal that the sketch misses joins the ridge, which keeps isolated rows right.
        rough = BlockSteps(self.run, replace(dual, ridge=dual.ridge + sketch.left), stand_in)
        rough.start_at_zero(self._first_damping())
        missed = 0.0 if dual.squared else float(sketch.left.mean())
        for _ in range(60):
            if rough.step():
                # The sketch's errors show at about this damping, but a large face is worse.
                limit = missed * (5 if rough.n_free < 2 * sketch.rank + FEW_ROWS else 0.3)
                is_done = rough.changes <= self.n / 1000 if dual.squared else rough.unsettled <= 5
                if is_done or rough.damping < limit:
                    break
                rough.tighten()
        self.run.point.move_to(stand_in.coef.clip(-dual.bound, dual.bound))
        self.block.start_on_face(rough.status, rough.offsets, rough.damping + missed)
