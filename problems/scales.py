"""The sizes of a problem's targets and costs, measured so that a few wild rows cannot inflate them.

Under absolute loss a row outside the tube pulls with its cost however far out it is, so a fill
value such as 9.96921e36 says nothing about the size of the solution.
"""

import numpy as np

from tubefit.problems.arrays import Floats

# Up to a tenth of the values may be wild. Four times the ninth decile of a normal sample's sizes is
# 6.6 standard deviations, so light-tailed data have no wild values.
_USUAL_SHARE, _HEADROOM = 0.9, 4.0
# However many they are, targets are wild if they are this many times further out than both the
# median target and what one row's pull can move the fit.
_OUT_OF_REACH = 1e3
# So are those in the outer half that are this many times further out than the next target. Any
# smaller jump leaves a useless model a gap above 1e-6.
_JUMP = 1e5
# Targets that fill more decades than a double has digits fade to zero, like the tails of a peak.
# The large ones are then the real ones.
_MOST_DECADES = 16


def usual_limit(sizes: Floats) -> float:
    """The size beyond which one of these sorted `sizes` is wild."""
    return _HEADROOM * float(sizes[int(_USUAL_SHARE * (len(sizes) - 1))])


def target_sizes(sizes: Floats, epsilon: float, pull: float) -> tuple[float, float]:
    """The usual size of the targets, and the size that the fit is likely to have.

    `sizes` is |target|, sorted, and `pull` is how far one row at its bound moves its own fitted
    value. The two results differ for a narrow peak on a low base: its few rows are not usual, but
    the fit can follow them.
    """
    largest, middle = float(sizes[-1]), (len(sizes) - 1) // 2
    far = _OUT_OF_REACH * (float(sizes[middle]) + epsilon + pull)
    first, end = sizes.searchsorted((0.0, far), side="right").tolist()
    if first == end:
        return (min(largest, far or largest),) * 2
    limit = usual_limit(sizes[first : _before_jump(sizes, max(first, middle), end)])
    if limit < sizes[end - 1] and _fades(sizes[first:end]):
        limit = float(sizes[end - 1])
    usual = min(largest, max(limit, _HEADROOM * epsilon))
    return usual, max(usual, min(float(sizes[end - 1]), pull) / _OUT_OF_REACH)


def _fades(sizes: Floats) -> bool:
    is_wide = sizes[-1] > 10.0 ** (_MOST_DECADES - 1) * sizes[0]
    return bool(is_wide) and len(np.unique(np.log10(sizes).round())) > _MOST_DECADES


def _before_jump(sizes: Floats, begin: int, end: int) -> int:
    """Where sizes[begin:end] first jumps, or else `end`."""
    if sizes[end - 1] <= _JUMP * sizes[begin]:
        return end
    jumps = np.flatnonzero(sizes[begin + 1 : end] > _JUMP * sizes[begin : end - 1])
    return begin + 1 + int(jumps[0]) if len(jumps) else end
