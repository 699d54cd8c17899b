"""Estimators at their defaults, on data as people bring it, beside LIBSVM and intelex.

    TUBEFIT_DATA=... python benchmarks/everyday.py [fit|predict|check|search|precomputed ...]

A third of the cases run only with --unseen or --all, so that tuning can leave them out. A ratio is
the faster peer's time over ours. OMP_NUM_THREADS sets the threads.
"""

import argparse
import re
import warnings
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from everyday_data import CASES, Case, standardised
from harness import geometric_mean, print_table, timed
from peers import REPEATING, faster_peer, timed_within
from sklearn import svm
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV

import tubefit
from tubefit import estimators, problems

GRID = {"C": [0.1, 1.0, 10.0], "epsilon": [0.05, 0.2]}
LARGEST_SEARCH = 2000  # Rows. Beyond this the peers' searches take minutes.
FITS = 3  # On each side. A virtual machine can take longer to find fresh memory than to use it.
Row = dict[str, Any]


def fit(case: Case) -> Row:
    X, y = case.data()
    ours = getattr(estimators, case.model)(kernel=case.kernel)
    seconds, _ = timed(partial(ours.fit, X, y), REPEATING, FITS)
    assert ours.fit_status_ == 0, f"{case.name} is not certified"
    limit = 10 * seconds + 1
    name, peer, _ = faster_peer(case.model, {"kernel": case.kernel}, X, y, limit, FITS)
    return {"ours": seconds, "peer": peer, "faster peer": name}


def predict(case: Case) -> Row:
    """On the training rows. A peer's own fit is capped, which leaves it no more support vectors."""
    import sklearnex.svm

    X, y = case.data()
    ours = getattr(estimators, case.model)(kernel=case.kernel).fit(X, y)
    seconds, _ = timed(partial(ours.predict, X), REPEATING)
    best = 10 * seconds + 1
    for library in (sklearnex.svm, svm):
        peer = getattr(library, case.model)(kernel=case.kernel, max_iter=len(y))
        prepare = partial(peer.fit, X, y)
        best = timed_within(partial(peer.predict, X), best, prepare, patience=3 * best + 3)[0]
    return {"ours": seconds, "peer": best}


def check(case: Case) -> Row:
    """Judging a right answer, from the arrays, beside one fit by the faster peer."""
    X, y = case.data()
    build = partial(getattr(estimators, case.model)(kernel=case.kernel).problem, X, y)
    solution = tubefit.solve(build())
    seconds, report = timed(lambda: tubefit.check(build(), solution.coef), REPEATING)
    assert report.passed
    peer = faster_peer(case.model, {"kernel": case.kernel}, X, y, 10 * seconds + 1)[1]
    return {"ours": seconds, "peer": peer}


def search(case: Case) -> Row | None:
    import sklearnex.svm

    X, y = case.data()
    if len(y) > LARGEST_SEARCH or case.model != "SVR":
        return None
    ours = estimators.PathSearchCV(estimators.SVR(kernel=case.kernel), GRID)
    seconds, _ = timed(partial(ours.fit, X, y), REPEATING)
    best = 10 * seconds + 1
    for library in (sklearnex.svm, svm):
        peer = GridSearchCV(library.SVR(kernel=case.kernel), GRID)
        best = timed_within(lambda: peer.fit(X, y) and None, best)[0]  # noqa: B023
    return {"ours": seconds, "peer": best}


def precomputed() -> Iterator[list[Any]]:
    """A new matrix pays for the check of semidefiniteness; the same one again is only hashed."""
    for name, rows in (("concrete", 1030), ("space_ga", 3000), ("cpusmall", 5000)):
        X, y = standardised(name, rows)
        K = rbf_kernel(X)
        build = partial(problems.EpsilonSVR, K, y, kernel=problems.Precomputed())
        checks = [build().gram.check_seconds for _ in range(2)]
        solving, _ = timed(partial(tubefit.solve, build()), REPEATING)
        peer = faster_peer("SVR", {"kernel": "precomputed"}, K, y, 60)[1]
        yield [len(y), *checks, solving, peer]


def summarise(rows: pd.DataFrame) -> None:
    print_table(list(rows), rows.itertuples(index=False))
    groups = [*rows.groupby("kind", sort=False), *rows.groupby("unseen"), ("all", rows)]
    print_table(
        ("Cases", "Count", "Geometric mean", "Least", "Most"),
        (
            (key, len(group), geometric_mean(group.ratio), group.ratio.min(), group.ratio.max())
            for key, group in groups
        ),
    )


def main() -> None:
    parts = {part.__name__: part for part in (fit, predict, check, search)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=[*parts, "precomputed"])
    parser.add_argument("--unseen", action="store_true")
    parser.add_argument("--all", action="store_true")
    parser.add_argument("--match", default="", help="only the cases whose name has this pattern")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    cases = [case for case in CASES if options.all or case.unseen == options.unseen]
    cases = [case for case in cases if re.search(options.match, case.name)]
    for case in cases:  # Load every compiled loop.
        X, y = case.data()
        estimators.SVR(kernel=case.kernel).fit(X[:400], y[:400]).predict(X[:2])
    for name in options.parts:
        print(f"## {name}\n")
        if name == "precomputed":
            print_table(("Rows", "Check, s", "Again, s", "Solve, s", "Peer, s"), precomputed())
            continue
        found = ((case, parts[name](case)) for case in cases)
        rows = pd.DataFrame(
            {"case": case.name, "kind": case.kind, "unseen": case.unseen} | row
            for case, row in found
            if row
        )
        summarise(rows.assign(ratio=np.divide(rows.peer, rows.ours)))


if __name__ == "__main__":
    main()
