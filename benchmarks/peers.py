"""LIBSVM and scikit-learn-intelex, timed in a process that can be stopped."""

import multiprocessing
import os
from collections.abc import Callable
from functools import partial
from types import SimpleNamespace
from typing import Any

from harness import timed
from sklearn import svm

THREADS = int(os.environ.get("OMP_NUM_THREADS", os.cpu_count() or 1))
_FORK = multiprocessing.get_context("fork")
REPEATING = 0.3  # Seconds for which a quick call is repeated, for the peers and for us alike.


def timed_within(
    work: Callable[[], Any],
    limit: float,
    prepare: Callable[[], Any] = lambda: None,
    patience: float | None = None,
    calls: int = 1,
) -> tuple[float, Any]:
    """The time of `work` and its result; or `limit` and None, if it takes longer.

    `prepare` runs first, untimed, for at most `patience` seconds.
    """
    receiver, sender = _FORK.Pipe(duplex=False)

    def child() -> None:
        prepare()
        sender.send("prepared")
        sender.send(timed(work, REPEATING, calls))

    process = _FORK.Process(target=child)
    process.start()
    sender.close()
    is_prepared = receiver.poll(patience) and receiver.recv()
    is_done = is_prepared and receiver.poll(calls * limit + 2 * REPEATING)
    seconds, result = receiver.recv() if is_done else (limit, None)
    process.kill()
    process.join()
    return (seconds, result) if seconds < limit else (limit, None)


def faster_peer(
    model: str, settings: dict[str, Any], X: Any, y: Any, limit: float, calls: int = 1
) -> tuple[str, float, Any]:
    """The name, time and fit of the faster. If both are stopped at `limit`, there is no fit."""
    import sklearnex.svm

    def fitted(peer: Any) -> SimpleNamespace:
        peer.fit(X, y)
        names = "support_", "dual_coef_", "intercept_"
        return SimpleNamespace(**{name: getattr(peer, name) for name in names})

    few = X[:20, :20] if settings.get("kernel") == "precomputed" else X[:20]
    peers = {
        "intelex": getattr(sklearnex.svm, model)(n_jobs=THREADS, **settings),
        "LIBSVM": getattr(svm, model)(**settings),
    }
    best: tuple[str, float, Any] = "both stopped", limit, None
    for name, peer in peers.items():
        prepare = partial(peer.fit, few, y[:20])
        seconds, fit = timed_within(partial(fitted, peer), best[1], prepare, calls=calls)
        if fit is not None:
            best = name, seconds, fit
    return best
