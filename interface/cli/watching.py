"""A long solve's progress, on a terminal."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tubefit.cli.output import progress


@contextmanager
def watching(description: str) -> Iterator[Callable[[int, float, int], None]]:
    """A bar on stderr, if that is a terminal. Gives the `progress` argument of `solve`."""
    with progress(description, None) as advance:
        yield lambda steps, seconds, violating: advance(
            0, f"{description}: step {steps:,}, {violating:,} rows not yet optimal"
        )
