"""Draws gap against time: `python benchmarks/gap_plot.py docs/images/gap-against-time.png`.

Each point is a separate run, stopped by its tolerance, with its gap recomputed from the data.
"""

import sys
from functools import partial

import sklearnex.svm
from harness import gamma_of, load, timed
from matplotlib.figure import Figure
from sklearn import svm
from speed import THREADS, gap_of, warm_up

import tubefit
from tubefit import problems

CASES = (("concrete", 1000, 1.0), ("space_ga", 3000, 10.0))
TOLERANCES = (1e-1, 1e-2, 1e-3, 1e-4, 1e-5, 1e-7, 1e-9)
PEERS = {"LIBSVM": svm.NuSVR, "intelex": partial(sklearnex.svm.NuSVR, n_jobs=THREADS)}


def main(path: str) -> None:
    warm_up()
    figure = Figure(figsize=(9, 3.4), layout="constrained")
    for axis, (name, rows, C) in zip(figure.subplots(1, 2, sharey=True), CASES, strict=True):
        X, y = load(name, rows)
        gamma = gamma_of(X, "wide")
        build = partial(problems.NuSVR, X, y, kernel=problems.Gaussian(gamma), C=C)
        runs = [timed(lambda: tubefit.solve(build(), tol=tol)) for tol in TOLERANCES]  # noqa: B023
        axis.loglog(*zip(*((t, s.gap) for t, s in runs), strict=True), "o-", label="tubefit")
        for label, peer in PEERS.items():
            runs = [timed(partial(peer(gamma=gamma, C=C, tol=tol).fit, X, y)) for tol in TOLERANCES]
            points = [(seconds, gap_of(fit, build())) for seconds, fit in runs]
            (line,) = axis.loglog(*zip(*points, strict=True), "o-", label=label)
            axis.plot(*points[TOLERANCES.index(1e-3)], "*", color=line.get_color(), markersize=15)
        axis.axhline(1e-9, color="grey", linestyle=":")
        axis.tick_params(which="minor", labelbottom=False)
        axis.set(title=f"nu-SVR, {name}, N = {rows}, C = {C:g}", xlabel="seconds")
        axis.set_xlim(left=1e-3, right=max(axis.get_xlim()[1], 0.1))
    figure.axes[0].set_ylabel("true relative gap")
    figure.axes[0].legend(title="★ default tolerance")
    figure.savefig(path, dpi=100)


if __name__ == "__main__":
    main(sys.argv[1])
