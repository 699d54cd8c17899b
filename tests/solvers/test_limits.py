"""Limits, warm starts, paths, traces and Ctrl-C."""

import os
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from samples import KERNELS, make, wavy

from tubefit import ConvergenceWarning, check, solve, solve_path
from tubefit.problems import MODELS, Gaussian, NuELR, NuSVR
from tubefit.solvers import METHODS

every_method = pytest.mark.parametrize("method", METHODS)


@every_method
@pytest.mark.parametrize("model", ["nu-elr", "epsilon-svr", "epsilon-lssvr"])
@pytest.mark.parametrize(("limit", "value"), [("max_iter", 2), ("time_limit", 1e-9)])
def test_stopping_short_warns_with_the_true_gap(method, model, limit, value):
    problem = make(model, *wavy(200), C=100)
    with pytest.warns(ConvergenceWarning, match="relative gap of") as caught:
        solution = solve(problem, method, **{limit: value})
    assert (solution.converged, solution.status) == (False, limit)
    assert solution.iterations <= 2
    assert f"{solution.gap:.2e}" in str(caught[0].message)
    report = check(problem, solution, diagnose=False)
    assert report.verdict == "not optimal"
    assert report.gap == pytest.approx(solution.gap, rel=1e-6)


def test_a_crawling_smo_says_so():
    with pytest.warns(ConvergenceWarning, match="smo stopped making progress"):
        solve(NuELR(*wavy(200), C=1e4), "smo")


def test_precision_is_blamed_where_doubles_cannot_hold_the_intercept():
    X, y = wavy()
    with pytest.warns(ConvergenceWarning, match="limit of double precision"):
        solution = solve(NuSVR(X, 1e-4 * y + 1e9, C=1e-3))
    assert 1e-9 < solution.gap < 1e-2


@every_method
def test_a_looser_tolerance_stops_sooner(method):
    problem = NuSVR(*wavy(250), kernel=Gaussian(3.0))
    loose, tight = (solve(problem, method, tol=tol) for tol in (1e-1, 1e-9))
    assert tight.gap <= 1e-9
    assert loose.gap <= 1e-1
    assert loose.iterations < tight.iterations


@every_method
@pytest.mark.parametrize("model", MODELS)
def test_warm_starts(method, model):
    problem = make(model, *wavy(60), kernel=Gaussian(8.0))
    cold = solve(problem, method)
    assert solve(problem, method, warm_start=cold).iterations <= cold.iterations / 2
    infeasible = 100 * np.random.default_rng(0).standard_normal(60)
    assert solve(problem, method, warm_start=infeasible).objective == pytest.approx(cold.objective)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("kernel", ["gaussian", "elm"])
def test_a_path_gives_each_settings_own_solution_in_order(model, kernel):
    problem = make(model, *wavy(80), kernel=KERNELS[kernel])
    tube = "nu" if problem.nu else "epsilon"
    settings = [{"C": C, tube: size} for C in (10, 0.01, 1) for size in (0.5, 0.1)]
    settings.append({"kernel": Gaussian(9.0)})
    for setting, found in zip(settings, solve_path(problem, settings), strict=True):
        assert found.objective == pytest.approx(solve(problem.replace(**setting)).objective, 2e-9)


@pytest.mark.parametrize("model", ["nu-svr", "epsilon-svr"])
def test_later_solves_on_a_path_leave_earlier_certificates_whole(model):
    problem = make(model, *wavy(150))
    tube = "nu" if problem.nu else "epsilon"
    grid = [{"C": 4.0**k, tube: size} for k in range(-4, 6) for size in (0.1, 0.3, 0.5, 0.9)]
    for found in solve_path(problem, grid):
        np.testing.assert_array_equal(found.certificate.feasible, found.coef)
        assert check(found.problem, found, tol=1e-9)


@every_method
def test_a_trace_runs_from_the_start_to_the_optimum(method):
    problem = NuSVR(*wavy(12), C=3)
    trace = solve(problem, method, trace=True).trace
    assert not trace[0].coef.any()
    assert trace[-1].certificate.gap <= 1e-9 < trace[1].certificate.gap
    assert any(step.entering for step in trace)
    assert solve(problem, method).trace == ()


def test_a_long_solve_reports_its_progress_and_is_not_changed_by_it(monkeypatch):
    problem, reports = NuSVR(*wavy(1200), kernel=Gaussian(9.0)), []
    quiet = solve(problem, progress=lambda *report: reports.append(report))
    monkeypatch.setattr("tubefit.solvers.run._PROGRESS_SECONDS", 0.0)
    watched = solve(problem, progress=lambda *report: reports.append(report))
    np.testing.assert_array_equal(watched.coef, quiet.coef)
    assert reports[-1][0] == watched.iterations
    assert max(violating for _, _, violating in reports) > 100


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"method": "newton"}, "method must be one of"),
        ({"tol": 0}, "tol must be in"),
        ({"max_iter": 0}, "max_iter must be at least 1"),
        ({"time_limit": -1}, "time_limit must be in"),
        ({"warm_start": [0.0]}, "warm_start has 1 entries"),
    ],
)
def test_bad_options(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        solve(NuSVR(*wavy()), **arguments)


LONG_SOLVE = """
import sys, time, numpy as np, tubefit
X = np.random.default_rng(0).random((6000, 8))
build = lambda n: tubefit.problems.NuSVR(X[:n], np.sin(50 * X[:n, 0]), C=1e3)
tubefit.solve(build(400), sys.argv[1], tol=0.9)
try:
    print(flush=True)
    tubefit.solve(build(6000), sys.argv[1])
except KeyboardInterrupt:
    print("interrupted")
"""


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals")
@pytest.mark.parametrize("method", ["auto", "active-set", "smo"])
def test_ctrl_c_is_heard_within_a_second_of_work(method):
    import psutil

    command = [sys.executable, "-c", LONG_SOLVE + "    sys.stdout.flush(); input()", method]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as child:
        child.stdout.readline()
        time.sleep(0.7)
        # The child's processor time, unlike the clock, does not depend on the machine's load.
        before = psutil.Process(child.pid).cpu_times().user
        child.send_signal(signal.SIGINT)
        assert child.stdout.readline() == "interrupted\n"
        assert psutil.Process(child.pid).cpu_times().user - before < 1
        child.communicate("\n")
