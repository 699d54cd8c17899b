"""Least squares whose unknowns must be doubles."""

import numpy as np
from scipy.linalg import qr

from tubefit.problems.arrays import Floats

_BEAM = 32
_STEPS = (0, 1, -1)


class Lattice:
    """The doubles x near `start`, as seen through `system` @ (x - start)."""

    def __init__(self, system: Floats, start: Floats) -> None:
        self.start = start
        # The coarsest unknowns are rounded first, and the finest mend their errors.
        self.order = np.argsort(np.linalg.norm(system, axis=0) * np.spacing(abs(start)))
        self.Q, self.R = qr(system[:, self.order], mode="economic")

    def nearest(self, wanted: Floats) -> Floats:
        """Points whose images are near `wanted`, which is padded with zeros; the nearest first.

        This is Babai's nearest-plane rounding, with a beam of the best partial points kept.
        """
        left = (wanted @ self.Q[: len(wanted)])[None]
        points, distances = self.start[None], np.zeros(1)
        for k, unknown in reversed(list(enumerate(self.order))):
            start, pivot, needed = self.start[unknown], self.R[k, k], left[:, k, None]
            ideal = start + needed / pivot
            values = ideal + np.spacing(ideal) * _STEPS
            totals = distances[:, None] + np.square(needed - (values - start) * pivot)
            kept = np.argsort(totals, axis=None, kind="stable")[:_BEAM]
            parents = kept // len(_STEPS)
            points, distances = points[parents], totals.flat[kept]
            points[:, unknown] = values.flat[kept]
            left = left[parents, :k] - np.outer(points[:, unknown] - start, self.R[:k, k])
        return points
