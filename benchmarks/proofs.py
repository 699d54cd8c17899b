"""Time `prove` at N = 300 for every model: python benchmarks/proofs.py

The target is bounds at most 1e-25 apart, relatively, in under 10 s. The time includes the solve
that the proof starts from. Then, at the most rows that a proof takes, the longest that Ctrl-C would
have to wait; the target is a second.
"""

import signal
import time

import numpy as np

import tubefit
from tubefit import problems

ROWS = 300
SETTINGS = {
    "gaussian, C = 10": (problems.Gaussian(gamma=2.0), 10.0),
    "gaussian, C = 1e6": (problems.Gaussian(gamma=2.0), 1e6),
    "elm, 1000 nodes, C = 10": (problems.RandomFeatures(), 10.0),
    "linear, C = 1e12": (problems.Linear(), 1e12),
    "precomputed, C = 10": (problems.Precomputed(), 10.0),
}


def longest_wait(problem):
    """The most processor time that passes without Python handling a signal."""
    heard = [time.process_time()]
    signal.signal(signal.SIGPROF, lambda *_: heard.append(time.process_time()))
    signal.setitimer(signal.ITIMER_PROF, 0.01, 0.01)
    tubefit.prove(problem)
    signal.setitimer(signal.ITIMER_PROF, 0)
    return np.diff([*heard, time.process_time()]).max()


def main():
    random = np.random.default_rng(0)
    X = random.random((ROWS, 5))
    y = np.sin(4 * X[:, 0]) + X[:, -1] + 0.2 * random.standard_normal(ROWS)
    weights = random.uniform(0.1, 1, ROWS)
    tubefit.prove(problems.NuSVR(X[:20], y[:20]))  # Imports are not timed.
    print(f"Seconds, and the bounds' relative width, at N = {ROWS}.\n")
    print("| Model | " + " | ".join(SETTINGS) + " |\n" + "|---" * (1 + len(SETTINGS)) + "|")
    for name, model in problems.MODELS.items():
        cells = []
        for kernel, C in SETTINGS.values():
            inputs = problems.Gaussian().matrix(X, X) if kernel.name == "precomputed" else X
            extra = {"weights": weights} if name == "epsilon-wlssvr" else {}
            started = time.perf_counter()
            proof = tubefit.prove(model(inputs, y, kernel=kernel, C=C, **extra))
            cells.append(f"{time.perf_counter() - started:.1f} s, {proof.width:.0e}")
        print(f"| {name} | " + " | ".join(cells) + " |", flush=True)

    X = random.random((1000, 5))
    y = np.sin(4 * X[:, 0]) + 0.2 * random.standard_normal(len(X))
    for problem in (problems.EpsilonLSSVR(X, y, epsilon=0), problems.NuELR(X, y)):
        print(f"\nCtrl-C waits at most {longest_wait(problem):.2f} s in {problem!r}")


if __name__ == "__main__":
    main()
