"""Shrink a problem of the stress campaign: `python benchmarks/stress_shrink.py SEED`.

Rows, columns, weights and digits are dropped for as long as the campaign's outcome stays the same.
What is left is printed as code for a test.
"""

import argparse
import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from stress import SECONDS, outcome_of
from stress_problems import generate

import tubefit
from tubefit.problems import Precomputed, Problem, RandomFeatures

Arguments = dict[str, Any]


def shrink(problem: Problem, fails: Callable[[Problem], bool]) -> Problem:
    """A problem that still `fails`, and that no single simplification keeps failing."""
    while True:
        arguments = _arguments(problem)
        for changes in _simplifications(arguments):
            try:
                simpler = type(problem)(**(arguments | changes))
            except ValueError:  # Such as no weight left, or a matrix rounded to an indefinite one.
                continue
            if fails(simpler):
                problem = simpler
                break
        else:
            return problem


def as_code(problem: Problem) -> str:
    """An expression that rebuilds `problem` to the last bit."""
    shown = (
        f"{name}={value.tolist() if isinstance(value, np.ndarray) else value!r}"
        for name, value in _arguments(problem).items()
    )
    return f"{type(problem).__name__}({', '.join(shown)})"


def _arguments(problem: Problem) -> Arguments:
    kernel = problem.kernel
    if isinstance(kernel, RandomFeatures):  # Drawn again from the seed, to suit the columns left.
        kernel = replace(kernel, weights=None, biases=None)
    arguments = {"X": problem.X, "y": problem.y, "kernel": kernel, **problem.hyperparameters}
    if (problem.sample_weight != 1).any():
        arguments["sample_weight"] = problem.sample_weight
    return arguments


def _simplifications(arguments: Arguments) -> Iterator[Arguments]:
    """Changes to the arguments, the boldest first."""
    X, kernel = arguments["X"], arguments["kernel"]
    arrays = {name: value for name, value in arguments.items() if isinstance(value, np.ndarray)}
    for kept in _subsets(len(X)):
        fewer = {name: value[kept] for name, value in arrays.items()}
        yield fewer | ({"X": X[np.ix_(kept, kept)]} if isinstance(kernel, Precomputed) else {})
    if not isinstance(kernel, Precomputed):
        yield from ({"X": X[:, kept]} for kept in _subsets(X.shape[1]))
    if "sample_weight" in arguments:
        yield {"sample_weight": None}
    for digits in (1, 2, 3, 5, 8):
        for name, value in arguments.items():
            if name != "kernel" and not np.array_equal(short := _rounded(value, digits), value):
                yield {name: short}
        numbers = {name: value for name, value in vars(kernel).items() if isinstance(value, float)}
        if (shorter := {name: _rounded(v, digits) for name, v in numbers.items()}) != numbers:
            yield {"kernel": replace(kernel, **shorter)}


def _subsets(count: int) -> Iterator[np.ndarray]:
    """range(count) without each half, then without each quarter, down to each single entry."""
    size = count // 2
    while size:
        for start in range(0, count, size):
            yield np.delete(np.arange(count), slice(start, start + size))
        size //= 2


def _rounded(value: Any, digits: int) -> Any:
    short = np.vectorize(lambda number: float(f"{number:.{digits}g}"))(value)
    return short if short.ndim else float(short)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seed", type=int)
    parser.add_argument("--method", default="auto")
    options = parser.parse_args()
    warnings.simplefilter("ignore", tubefit.ConvergenceWarning)

    def outcome(problem: Problem) -> str:
        try:
            solution = tubefit.solve(problem, options.method, time_limit=SECONDS)
            return outcome_of(solution, thorough=options.seed % 10 == 0)
        except Exception as error:
            return f"crash: {type(error).__name__}"

    problem = generate(options.seed)
    first = outcome(problem)
    print(f"# {first}\n{as_code(shrink(problem, lambda simpler: outcome(simpler) == first))}")


if __name__ == "__main__":
    main()
