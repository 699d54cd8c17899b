"""One fill value among the targets makes every model's relative gap small. It must fool nobody."""

import json

import numpy as np
import pytest
from sklearn.svm import SVR

from tubefit import audit, check, problems

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

i = np.arange(1500)
X = np.column_stack([0.618034 * i % 1, 0.414214 * i % 1])


def wave(first):
    return np.where(i == 0, first, np.sin(6 * X[:, 0]) + 0.05 * np.sin(977 * i))


def coef_of(fitted):
    coef = np.zeros(len(X))
    coef[fitted.support_] = fitted.dual_coef_[0]
    return coef


@pytest.mark.parametrize("fill", [999999999, 9.96921e36])
@pytest.mark.parametrize(
    ("limits", "verdict"), [({"max_iter": 1}, "not optimal"), ({"tol": 1e-9}, "optimal")]
)
def test_audit_check_and_the_command_agree(fill, limits, verdict, cli, tmp_path):
    y = wave(fill)
    # Moving a row that is outside the tube further out changes no solution.
    fitted = SVR(gamma=6, **limits).fit(X, y if fill < 1e10 else wave(100))
    coef, intercept = coef_of(fitted), fitted.intercept_[0]
    problem = problems.EpsilonSVR(X, y, kernel=problems.Gaussian(6))
    reports = [
        audit(fitted, X, y),
        check(problem, coef, intercept),
        check(problem, fitted=fitted.predict(X)),
    ]
    for report in reports:
        assert report.verdict == verdict
        assert report.gap < 1e-6
        assert report.passed or "far outliers moved in" in " ".join(str(report).split())
    assert reports[0].passed or reports[0].diagnosis.mistake == "stopped-early"

    np.savetxt(
        tmp_path / "wave.csv", np.column_stack([X, y]), delimiter=",", header="p,q,y", comments=""
    )
    (tmp_path / "answer.json").write_text(json.dumps({"coef": coef.tolist(), "b": intercept}))
    stated = ["--model", "epsilon-svr", "--gamma", 6, "--C", 1, "--epsilon", 0.1, "--json"]
    result = cli("check", tmp_path / "wave.csv", tmp_path / "answer.json", *stated)
    assert (json.loads(result.out)["verdict"], result.status) == (verdict, verdict != "optimal")


def test_weights_are_not_excused_either():
    problem = problems.EpsilonSVR(X, wave(999999999), kernel=problems.Linear())
    fitted = SVR(kernel="linear", tol=1e-9).fit(X, wave(100))
    assert check(problem, w=fitted.coef_, intercept=fitted.intercept_, tol=1e-5)
    assert check(problem, w=0.9 * fitted.coef_, diagnose=False).verdict == "not optimal"
