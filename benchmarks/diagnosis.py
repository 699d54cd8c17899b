"""Plant mistakes in seeded problems, and count what the judge says of them.

    python benchmarks/diagnosis.py [listed] [unlisted] [early] [--cases 100] [--rows 30 200]
                                   [--first-seed 10000] [--form coef] [--misses]

- listed: mistakes that have a name. It should be given.
- unlisted: mistakes that have none. Any cause but "unknown" is wrong.
- early: correct solvers that were stopped early. That should be the cause.

A mistake is planted in an exact answer, and in one that LIBSVM gives at its default tolerance. A
draw in which it changes nothing is replaced; the objective decides that, not the judge. The judge
sees numbers alone, and no solver's status. The diagnosis was tuned on seeds below 10,000, and
never on the kinds that are held back.
"""

import argparse
import itertools
import warnings
from collections import Counter

import early_stops
import mistakes
import numpy as np
import specimens
from specimens import exact, libsvm, objective

import tubefit

MISTAKES = mistakes.LISTED | mistakes.MORE_LISTED | mistakes.UNLISTED | mistakes.HELD_BACK
STOPS = early_stops.EARLY_STOPS | early_stops.HELD_BACK_STOPS
FORMS = {
    "coef": lambda p, coef, b: {"coef": coef, "intercept": b},
    "no-intercept": lambda p, coef, b: {"coef": coef},
    "fitted": lambda p, coef, b: {"fitted": p.gram.matrix() @ coef + _intercept(p, coef, b)},
}


def _intercept(problem, coef, given):
    return tubefit.problems.certify(problem, coef).intercept if given is None else given


def planted(kind, solver, first_seed):
    """Endless (seed, problem, wrong answer, right answer). An early stop has its own solver."""
    for seed in itertools.count(first_seed):
        random = np.random.default_rng([seed, *kind.encode()])
        with warnings.catch_warnings(action="ignore"):
            if kind in STOPS:
                problem, witness = STOPS[kind](random)
            else:
                problem, mistaken = MISTAKES[kind](random)
                # LIBSVM's leftover error is no evidence that the planted mistake matters.
                witness = mistaken(solver if kind == "stopped-early" else exact)
            right, coef = exact(problem), witness[0]
            reached = objective(problem, coef, _intercept(problem, *witness))
            if abs(reached / objective(problem, *right) - 1) < 2e-6:
                continue
            answer = witness if solver is exact else mistaken(solver)
        yield seed, problem, answer, right


def tally(kind, solver, cases, first_seed, form="coef", show_misses=False):
    """How many answers were rejected and named rightly, and how many right ones accepted."""
    truth = "stopped-early" if kind in STOPS else kind
    truth = "unknown" if kind in mistakes.UNLISTED | mistakes.HELD_BACK else truth
    counts = Counter()
    for seed, problem, answer, right in itertools.islice(planted(kind, solver, first_seed), cases):
        report = tubefit.check(problem, **FORMS[form](problem, *answer))
        said = report.diagnosis.mistake if report.diagnosis else None
        counts.update(
            cases=1,
            rejected=int(report.verdict == "not optimal"),
            named=int(said == truth),
            misnamed=int(said not in (truth, "unknown", None)),
            accepted=int(tubefit.check(problem, **FORMS[form](problem, *right)).passed),
        )
        if show_misses and said != truth:
            print(f"{kind}, {solver.__name__}, seed {seed}: {problem.name}, {problem.kernel.name}")
            print(f"    KKT {report.kkt:.1e}, gap {report.gap:.1e}, {report.diagnosis!s:.110}")
    return counts


def table(title, kinds, solvers, given):
    columns = ("rejected", "named", "misnamed")
    options = given.cases, given.first_seed, given.form, given.misses
    rows = {kind: [tally(kind, solver, *options) for solver in solvers] for kind in kinds}
    rows["All"] = [sum(column, Counter()) for column in zip(*rows.values(), strict=True)]
    headings = [f"{solver.__name__}: {column}" for solver in solvers for column in columns]
    print(f"\n| {title} | {' | '.join(headings if len(solvers) > 1 else columns)} |")
    print("|---|" + "--:|" * len(headings))
    for kind, counts in rows.items():
        cells = [f"{count[key] / count['cases']:.1%}" for count in counts for key in columns]
        print(f"| {kind} | {' | '.join(cells)} |")
    total = sum(rows["All"], Counter())
    print(f"\nRight answers accepted: {total['accepted']} of {total['cases']}.", flush=True)


def main():
    both = exact, libsvm
    parts = {
        "listed": [("Listed", mistakes.LISTED, both), ("Listed", mistakes.MORE_LISTED, both)],
        "unlisted": [
            ("Unlisted", mistakes.UNLISTED, both),
            ("Held back", mistakes.HELD_BACK, both),
        ],
        "early": [
            ("Early stop", early_stops.EARLY_STOPS, [exact]),
            ("Held back", early_stops.HELD_BACK_STOPS, [exact]),
        ],
    }
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(parts))
    parser.add_argument("--cases", type=int, default=100, help="for each kind and solver")
    parser.add_argument("--rows", type=int, nargs=2, default=specimens.ROWS, metavar=("FROM", "TO"))
    parser.add_argument("--first-seed", type=int, default=10_000)
    parser.add_argument("--form", choices=FORMS, default="coef", help="what the judge is given")
    parser.add_argument("--misses", action="store_true", help="list each wrong diagnosis")
    given = parser.parse_args()
    specimens.ROWS[:] = given.rows
    for part in given.parts or parts:
        for title, kinds, solvers in parts[part]:
            table(title, kinds, solvers, given)


if __name__ == "__main__":
    main()
