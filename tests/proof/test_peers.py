"""The adapters in examples/peers put the right problem to each package that is installed."""

import shutil
import subprocess
from pathlib import Path

import pytest
from samples import KERNELS, make, wavy

import tubefit
from tubefit import conformance

PEERS = Path(__file__).parents[2] / "examples" / "peers"
pytestmark = pytest.mark.filterwarnings("ignore::SyntaxWarning")


@pytest.mark.parametrize(
    ("adapter", "model", "kernel", "epsilon", "options"),
    [
        ("opencv_svm", "epsilon-svr", "gaussian", 0.05, {}),
        ("opencv_svm", "epsilon-svr", "polynomial", 0.05, {"max_iter": 10**6}),
        ("opencv_svm", "epsilon-svr", "linear", 0.05, {}),
        ("liblinear_svr", "elr", "linear", 0.05, {"tol": 1e-9}),
        ("liblinear_svr", "ridge", "elm", 0.05, {}),
        ("liblinear_svr", "epsilon-lssvr", "linear", 0.05, {}),
        ("lssvr_package", "epsilon-lssvr", "gaussian", 0, {}),
        ("hpelm_package", "ridge", "elm", 0, {}),
    ],
)
def test_python_adapters(adapter, model, kernel, epsilon, options, monkeypatch):
    monkeypatch.syspath_prepend(PEERS)
    solve = pytest.importorskip(adapter).solve
    problem = make(model, *wavy(12), kernel=KERNELS[kernel], C=0.7, epsilon=epsilon)
    assert tubefit.check(problem, solve(problem, **options), tol=1e-4).passed


@pytest.mark.parametrize("package", ["e1071", "kernlab"])
def test_r_adapter(package):
    find = f"find.package(c('jsonlite', '{package}'))"
    if not shutil.which("Rscript") or subprocess.run(["Rscript", "-e", find]).returncode:
        pytest.skip(f"needs R with jsonlite and {package}")
    (case,) = conformance.cases(name="nu-svr.polynomial")
    command = conformance.Command(["Rscript", PEERS / "svm.R", package, "1e-8"])
    conformance.assert_solves(command, case, level="loose")
