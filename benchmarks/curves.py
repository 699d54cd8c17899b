"""Noisy curves of one and two inputs, in awkward units, on which `fit`'s defaults are measured."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy import cos, exp, pi, sin


class Curve(NamedTuple):
    """`function` takes inputs in [0, 1]. `noise` is in standard deviations of its values."""

    function: Callable[..., np.ndarray]
    inputs: int
    rows: int
    noise: float
    skew: float = 1.0
    """The inputs are uniform numbers to this power."""

    def sample(self, rows: int, seed: int) -> pd.DataFrame:
        random = np.random.default_rng(seed)
        X = random.random((rows, self.inputs)) ** self.skew
        y = self.function(*X.T)
        y = y + self.noise * y.std() * random.standard_normal(rows)
        return pd.DataFrame(1900 + 60 * X).add_prefix("x").assign(target=500 + 30 * y)


def bump(x: np.ndarray, centre: float, width: float) -> np.ndarray:
    return exp(-np.square((x - centre) / width))


def franke(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    hills = bump(a, 2 / 9, 2 / 9) * bump(b, 2 / 9, 2 / 9) + bump(a, -1 / 9, 7 / 9) * exp(-0.9 * b)
    third = bump(a, 7 / 9, 2 / 9) * bump(b, 1 / 3, 2 / 9)
    return 0.75 * hills + 0.5 * third - 0.2 * bump(a, 4 / 9, 1 / 9) * bump(b, 7 / 9, 1 / 9)


# The defaults were designed on these.
TUNING = {
    "line": Curve(lambda x: x, 1, 60, 0.3),
    "crash": Curve(lambda x: bump(x, 0.52, 0.07) - 3 * bump(x, 0.35, 0.075), 1, 130, 0.5),
    "sinc": Curve(lambda x: np.sinc((20 * x - 10) / pi), 1, 150, 0.05),
    "five waves": Curve(lambda x: sin(10 * pi * x), 1, 200, 0.2),
    "twenty waves": Curve(lambda x: sin(40 * pi * x), 1, 600, 0.2),
    "step": Curve(lambda x: 1.0 * (x > 0.4), 1, 200, 0.1),
    "spike": Curve(lambda x: x + 3 * bump(x, 0.8, 0.015), 1, 400, 0.1),
    "root": Curve(np.sqrt, 1, 150, 0.05, skew=4),
    "exact wave": Curve(lambda x: sin(7 * x), 1, 100, 0.0),
    "saddle": Curve(lambda a, b: (a - 0.5) * (b - 0.5), 2, 150, 0.1),
    "franke": Curve(franke, 2, 300, 0.05),
    "egg box": Curve(lambda a, b: sin(12 * a) * cos(12 * b), 2, 500, 0.1),
    "ripple": Curve(lambda a, b: cos(25 * np.hypot(a - 0.5, b - 0.5)), 2, 800, 0.2),
    "peak": Curve(lambda a, b: bump(a, 0.3, 0.1) * bump(b, 0.6, 0.1), 2, 400, 0.1),
    "one idle input": Curve(lambda a, b: sin(15 * a), 2, 300, 0.2),
}
# These were first run when the design was finished.
UNSEEN = {
    "doppler": Curve(lambda x: np.sqrt(x * (1 - x)) * sin(2.1 * pi / (x + 0.05)), 1, 1000, 0.15),
    "chirp": Curve(lambda x: sin(40 * x**2), 1, 300, 0.1),
    "runge": Curve(lambda x: 1 / (1 + 100 * (x - 0.5) ** 2), 1, 50, 0.05),
    "sawtooth": Curve(lambda x: 4 * x % 1, 1, 300, 0.2),
    "seasons": Curve(lambda x: 4 * x + sin(24 * pi * x), 1, 144, 0.1),
    "ring-down": Curve(lambda x: exp(-5 * x) * cos(35 * x), 1, 250, 0.1, skew=2),
    "growth": Curve(lambda x: exp(8 * x), 1, 80, 0.05),
    "faint wave": Curve(lambda x: sin(14 * x), 1, 2000, 1.5),
    "chequers": Curve(lambda a, b: (3 * a // 1 + 3 * b // 1) % 2, 2, 600, 0.1),
    "valley": Curve(lambda a, b: np.log1p(100 * (4 * b - 1 - (4 * a - 2) ** 2) ** 2), 2, 500, 0.1),
    "twist": Curve(lambda a, b: sin(18 * a * b), 2, 400, 0.1),
    "cone": Curve(lambda a, b: np.hypot(a - 0.4, b - 0.6), 2, 100, 0.1),
    "ring": Curve(lambda a, b: bump(np.hypot(a - 0.5, b - 0.5), 0.3, 0.07), 2, 1500, 0.3),
    "crowded corner": Curve(lambda a, b: sin(9 * np.sqrt(a)) + cos(7 * b), 2, 300, 0.1, skew=3),
}
