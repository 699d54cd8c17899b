"""`tubefit verify`: cross-check the solvers against CVXPY on real data."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, get_args

from typer import Exit, Option

from tubefit.cli.data_options import DataOptions
from tubefit.cli.model_options import ModelOptions
from tubefit.cli.options import Json, ModelName, OptionalDataFile, Scale, grouped
from tubefit.cli.output import note, progress

if TYPE_CHECKING:
    from tubefit.files.encoding import Dataset
    from tubefit.files.table import Table
    from tubefit.problems import Problem
    from tubefit.validation.comparison_report import CrossCheck

_LEAST_SQUARES_C = 10.0


@grouped
def verify(
    *,
    file: OptionalDataFile = None,
    model: Annotated[
        list[str] | None,
        Option(
            metavar="NAME", help=f"{', '.join(get_args(ModelName))}. Repeatable. [default: all]"
        ),
    ] = None,
    backend: Annotated[
        list[str] | None,
        Option(
            metavar="NAME",
            help="Any solver that CVXPY has installed. Repeatable. [default: clarabel, osqp]",
        ),
    ] = None,
    data: DataOptions,
    settings: ModelOptions,
    scale: Scale = True,
    rows: Annotated[
        int, Option(min=1, help="The most rows to give CVXPY; a larger file is sampled.")
    ] = 1200,
    tol: Annotated[float, Option(help="The relative gap to ask of each method.")] = 1e-9,
    time_limit: Annotated[float, Option(metavar="SECONDS", help="For each run.")] = 60.0,
    as_json: Json = False,
) -> None:
    """Cross-check the solvers against CVXPY, on FILE or on scikit-learn's diabetes data.

    Every model's primal and dual is solved by Clarabel and by OSQP, and then by each hand-written
    method. The methods' answers are substituted into the declarations, and compared with the
    backends' untouched ones. Unless they are given, C and epsilon follow the target's standard
    deviation, and gamma follows the inputs' variance.
    """
    from tubefit.formulations.backends import BACKENDS, backend_named
    from tubefit.problems import MODELS
    from tubefit.problems.arrays import as_number

    models = list(dict.fromkeys(model or MODELS))
    if unknown := set(models) - set(MODELS):
        raise ValueError(f"--model must be one of {', '.join(MODELS)}, got {min(unknown)!r}")
    backends = backend or BACKENDS
    for name in backends:
        backend_named(name)
    as_number("--tol", tol, high=1.0)
    as_number("--time-limit", time_limit)
    if file is None:
        file, data = Path("scikit-learn's diabetes data"), _Diabetes(**vars(data))
    dataset = data.load(file, scale=scale)
    note(
        f"{file}: {len(dataset.y):,} rows and {dataset.X.shape[1]:,} inputs, "
        f"{'scaled to [0, 1]' if scale else 'not scaled'}; "
        f"the target {dataset.encoding.target!r} keeps its units"
    )
    sample = _sample(dataset, rows, settings.kernel == "precomputed")
    problems = _problems(models, sample, settings)
    whole = []
    if sample is not dataset:
        note(
            f"that is too many rows for CVXPY to answer soon, so it is compared on a fixed random "
            f"sample of {len(sample.y):,} (--rows changes that); then the auto method solves all "
            "the rows, and is judged by its duality gap"
        )
        try:
            whole = _problems(models, dataset, settings)
        except MemoryError as error:
            note(f"only the sample is verified: {error}")
    checks, whole_checks = _cross_check(problems, whole, backends, tol, time_limit)
    _conclude(checks, whole_checks, as_json)


class _Diabetes(DataOptions):
    """The same options, applied to the bundled data in place of a file."""

    def read(self, file: Path) -> Table:
        from sklearn.datasets import load_diabetes

        from tubefit.files.table import table_of

        return table_of(load_diabetes(as_frame=True, scaled=False).frame, str(file))


def _sample(dataset: Dataset, size: int, precomputed: bool) -> Dataset:
    """The dataset itself, or if it has more than `size` rows, that many of those with weight."""
    import numpy as np

    weight, total = dataset.sample_weight, len(dataset.y)
    # A kernel matrix that is not square is left whole, for the problem to refuse.
    if total <= size or (precomputed and dataset.X.shape[1] != total):
        return dataset
    counted = np.arange(total) if weight is None else np.flatnonzero(weight)
    kept = np.sort(np.random.default_rng(0).permutation(counted)[:size])
    return replace(
        dataset,
        X=dataset.X[np.ix_(kept, kept)] if precomputed else dataset.X[kept],
        y=dataset.y[kept],
        sample_weight=None if weight is None else weight[kept],
    )


def _problems(models: list[str], dataset: Dataset, settings: ModelOptions) -> list[Problem]:
    """The problems, with defaults that mean the same in any units of the target."""
    import numpy as np

    from tubefit.problems.arrays import as_array

    y = as_array("the target", dataset.y, ndim=1)
    deviation = np.sqrt(np.cov(y, aweights=dataset.sample_weight, ddof=0))
    unit = float(f"{deviation if deviation > 1e-14 * abs(y).max() else abs(y).max() or 1.0:.3g}")
    problems = settings.problems(models, dataset, C=unit, epsilon=unit / 10, gamma="scale")
    # With a squared loss, C has no units.
    return [
        problem.replace(C=settings.C or _LEAST_SQUARES_C) if problem.squared_loss else problem
        for problem in problems
    ]


def _cross_check(
    problems: list[Problem],
    whole: list[Problem],
    backends: Sequence[str],
    tol: float,
    time_limit: float,
) -> tuple[list[CrossCheck], list[CrossCheck]]:
    """Every run on each of `problems`, and the auto method alone on each of `whole`."""
    from tubefit.validation.comparison import cross_check, warm_up

    def checked(problem: Problem, **selection: Any) -> CrossCheck:
        def announce(run: str) -> None:
            advance(0, f"{problem.name}, {problem.n_samples:,} rows: {run}")

        announce("preparing")
        problem = _with_robust_weights(problem, time_limit)
        found = cross_check(problem, tol=tol, time_limit=time_limit, on_start=announce, **selection)
        advance()
        return found

    with progress("Compiling the solvers, once per install", len(problems + whole)) as advance:
        warm_up()
        checks = [checked(problem, backends=backends) for problem in problems]
        return checks, [checked(problem, forms=(), methods=("auto",)) for problem in whole]


def _with_robust_weights(problem: Problem, time_limit: float) -> Problem:
    """epsilon-WLSSVR gets its paper's weights, from the residuals of an unweighted fit."""
    from tubefit.problems import EpsilonLSSVR, EpsilonWLSSVR
    from tubefit.solvers import solve
    from tubefit.solvers.reweighting import weighted_problem

    if not isinstance(problem, EpsilonWLSSVR):
        return problem
    unweighted = EpsilonLSSVR(
        problem.gram,
        problem.y,
        C=problem.C,
        epsilon=problem.epsilon,
        sample_weight=problem.sample_weight,
    )
    return weighted_problem(solve(unweighted, tol=1e-6, time_limit=time_limit))


def _conclude(checks: list[CrossCheck], whole: list[CrossCheck], as_json: bool) -> None:
    """Print the findings. A run on all the rows may stop short, but it may not be wrong."""
    from tubefit.validation.comparison_report import table

    failed = [each.problem.name for each in checks + whole if each.verdict == "failed"]
    unsettled = [each.problem.name for each in checks if not each.passed]
    verdict = "failed" if failed else "inconclusive" if unsettled else "passed"
    if as_json:
        findings = {
            "verdict": verdict,
            "passed": verdict == "passed",
            "checks": [each.to_dict() for each in checks],
            "all_rows": [each.to_dict() for each in whole],
        }
        print(json.dumps(findings, indent=2))
    else:
        tally = Counter(run.verdict for each in checks + whole for run in each.entries.values())
        counts = ", ".join(f"{name}: {count}" for name, count in tally.most_common())
        culprits = f" for {', '.join(dict.fromkeys(failed or unsettled))}"
        print(table(checks + whole), end="\n\n")
        print(f"{verdict.upper()}{culprits if verdict != 'passed' else ''} ({counts})")
    if verdict == "inconclusive":
        note(
            "too few runs reached the optimum, or one missed it by far: see the notes above; "
            "a lower --C, a higher --time-limit or another --backend may settle it"
        )
    if verdict != "passed":
        raise Exit(1)
