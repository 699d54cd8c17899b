"""Each hand-written method beside CVXPY, on seeded random problems."""

import numpy as np
import pytest
from samples import KERNELS, make, wavy

from tubefit import cross_check, problems

SITUATIONS = {
    "plain": {},
    "one row": {"n": 1},
    "two rows": {"n": 2},
    "duplicate rows": {"duplicates": True},
    "rank deficient": {"kernel": "linear"},
    "whole nu N": {"n": 30, "nu": 0.7},
    "no tube": {"nu": 1.0, "epsilon": 0.0},
    "weights": {"weighted": True},
    **{f"C = {C:g}": {"C": C} for C in (1e-4, 1e-2, 1e2, 1e4)},
}


def drawn(model, seed, n=None, kernel=None, duplicates=False, weighted=False, **given):
    random = np.random.default_rng(seed)
    n = n or int(random.integers(5, 40))
    X, y = wavy(n, inputs=int(random.integers(1, 5)), seed=seed)
    if duplicates:  # Some copies keep a target of their own.
        X[-(n // 2) :], y[-(n // 3) :] = X[: n // 2], y[n // 2 - n // 3 : n // 2]
    arguments = {
        "kernel": KERNELS[kernel or random.choice(list(KERNELS))],
        "C": 10 ** random.uniform(-1, 1),
        "nu": random.uniform(0.05, 1),
        "epsilon": random.uniform(0, 0.4),
        "sample_weight": np.append(1, random.integers(0, 4, n - 1)) if weighted else None,
    }
    return make(model, X, y, **(arguments | given))


@pytest.mark.parametrize("situation", SITUATIONS)
@pytest.mark.parametrize("model", problems.MODELS)
def test_every_method_agrees_with_clarabel(model, situation):
    for repeat in range(2):
        seed = 100 * list(SITUATIONS).index(situation) + repeat
        problem = drawn(model, seed, **SITUATIONS[situation])
        found = cross_check(problem, forms=["dual"], backends=["clarabel"], time_limit=2)
        verdicts = {name: entry.verdict for name, entry in found.entries.items()}
        # SMO alone may crawl where C K is large, as long as it says so.
        if problem.C * problem.gram.largest > 50 and verdicts["smo"] == "stopped short":
            del verdicts["smo"]
        assert set(verdicts.values()) == {"agrees"}, f"seed {seed}\n{found}"
