"""The shipped conformance cases, and faulty solvers to run on them."""

import sys

import numpy as np
import pytest

import tubefit
from tubefit import conformance

CASES = conformance.cases(including=["ridge"])
SMALL = [case for case in CASES if "medium" not in case.tags]
NAMED = {case.name: case for case in CASES}
PAIR = [NAMED["epsilon-svr.gaussian"], NAMED["nu-svr.gaussian"]]
posix = pytest.mark.skipif(sys.platform != "linux", reason="forks, and runs sh")


def stored(case):
    return {key: getattr(case.solution, key) for key in ("coef", "intercept", "epsilon")}


def statuses(results):
    return [result.status for result in results.results]


def altered(**changes):
    return lambda p: tubefit.solve(p.replace(**{k: f(p) for k, f in changes.items()}))


def mangled(change):
    return lambda p: change(tubefit.solve(p))


BUGS = {
    "flipped sign": (mangled(lambda s: (-s.coef, s.intercept)), "ordinary"),
    "rho for intercept": (mangled(lambda s: (s.coef, -s.intercept)), "ordinary"),
    "wrong tube": (mangled(lambda s: (s.coef, s.intercept, s.epsilon / 2)), "ordinary"),
    "four digits": (mangled(lambda s: (s.coef.round(4), round(s.intercept, 4))), "ordinary"),
    "all zero": (lambda p: (np.zeros(p.n_samples), 0.0), "ordinary"),
    "C over N": (altered(C=lambda p: p.C / p.n_samples), "ordinary"),
    "another nu": (altered(nu=lambda p: p.nu * 0.99), "ordinary"),
    "weights ignored": (altered(sample_weight=lambda p: None), "weights"),
}


def decline(problem):
    raise conformance.Unsupported("no")
