"""Case files, the QP export, and `tubefit reference`."""

import json
import signal
import subprocess
import sys
from pathlib import Path

import clarabel
import jsonschema
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import KERNELS, make, toy, wavy
from scipy import io, sparse

import tubefit
from tubefit import problems
from tubefit.validation.conformance.runner import ASSETS, SUITE
from tubefit.validation.qp import export_qp

STORED = Path(__file__).parents[1] / "stored"
TEXT = (SUITE / "nu-svr.weights-elm.json").read_text()


@pytest.fixture
def table(tmp_path):
    X, y = toy()
    path = tmp_path / "data.csv"
    np.savetxt(path, np.column_stack([10 * X, y]), delimiter=",", header="a,b,t", comments="")
    return path


@pytest.mark.parametrize(
    ("model", "kernel"), list(zip(problems.MODELS, [*KERNELS, "elm", "gaussian"], strict=True))
)
def test_a_case_loads_back_exactly_and_fits_the_schema(model, kernel, tmp_path):
    problem = make(model, *wavy(15), kernel=KERNELS[kernel], sample_weight=np.arange(15) / 7)
    case = tubefit.make_case(problem, tags="mine")
    case.save(tmp_path / "case.json")
    loaded = tubefit.load_case(tmp_path / "case.json")
    assert loaded.document == case.document
    assert loaded.tags == ["mine"]
    assert np.array_equal(loaded.problem.gram.matrix(), problem.gram.matrix())
    assert np.array_equal(loaded.problem.cost, problem.cost)
    assert loaded.recheck() == []
    proof = tubefit.prove(loaded.problem)
    assert loaded.lower <= proof.upper
    assert proof.lower <= loaded.upper <= loaded.lower * (10**25 + 1) / 10**25
    content = json.loads((tmp_path / "case.json").read_text())
    jsonschema.validate(content, json.loads((ASSETS / "case.schema.json").read_text()))
    assert "seed" not in content["problem"]["kernel"]


@pytest.mark.parametrize(("rows", "prove"), [(20, False), (1001, None)])
def test_bounds_that_are_not_proved_say_so(rows, prove):
    case = tubefit.make_case(problems.NuSVR(*wavy(rows)), prove=prove)
    assert not case.proved
    assert 0 <= case.upper - case.lower <= 1e-9 * case.upper
    assert case.recheck() == []


def test_intervals_of_what_is_not_unique():
    linear = problems.Linear()
    case = tubefit.make_case(problems.EpsilonSVR([[0], [0], [1]], [1, 1, 0], kernel=linear, C=10))
    assert (case.unique.coef, case.unique.intercept) == (False, True)
    np.testing.assert_allclose(case.intervals.coef, [(0, 0.8), (0, 0.8), (-0.8, -0.8)], atol=1e-12)

    given = problems.Precomputed()
    case = tubefit.make_case(problems.NuSVR(np.eye(4), [0, 1, 3, 10], kernel=given, C=0.1))
    assert (case.unique.coef, case.unique.intercept, case.unique.fitted) == (True, False, False)
    assert case.intervals.intercept == pytest.approx((1.55, 5.45))
    assert case.intervals.upper_edge == pytest.approx((3, 9.9))

    case = tubefit.make_case(problems.NuELR([[1], [1]], [3, 2], kernel=linear))
    assert case.intervals.epsilon == pytest.approx((1, 2))
    assert all(unique for _, unique in tubefit.make_case(problems.NuSVR(*toy())).unique)


@pytest.mark.parametrize(
    ("part", "key", "value", "fault"),
    [
        ("solution", "intercept", 9.0, "not optimal"),
        ("solution", "objective", 9.0, "stored objective"),
        ("solution", "fitted", [0.0] * 16, "fitted"),
        ("problem", "C", 2.5, "not optimal"),
        (None, "bounds", {"lower": "1", "upper": "1", "proved": True}, "outside the bounds"),
    ],
)
def test_rechecking_finds_an_edited_number(part, key, value, fault, tmp_path, cli):
    content = json.loads(TEXT)
    content.get(part, content)[key] = value
    (tmp_path / "case.json").write_text(json.dumps(content))
    run = cli("reference", tmp_path / "case.json", "--recheck")
    assert run.status == 1
    assert fault in run.out


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"version":1', '"version":2', "newer tubefit"),
        ('"tubefit-case"', '"other"', "not a tubefit-case file"),
        ('"coef":[', '"coef":[1,', "solution.coef has 17 entries"),
        ('"nu":0.45', '"nu":null', "nu-svr needs nu"),
        ('"lower":"', '"lower":"9', "lower bound is above"),
        ('"X":[[', '"X":[[1,', "damaged"),
    ],
)
def test_damage_is_named(old, new, message, tmp_path):
    (tmp_path / "case.json").write_text(TEXT.replace(old, new, 1))
    with pytest.raises(ValueError, match=message):
        tubefit.load_case(tmp_path / "case.json")


JUNK = [None, True, -1, 0, 1e308, 1e-320, 10**400, float("nan"), "", "9E+999", [], [[]], [0.5], {}]


@settings(max_examples=300)
@given(st.data())
def test_fuzzed_cases_load_or_get_a_clear_error(tmp_path_factory, data):
    node = content = json.loads(TEXT)
    while True:
        key = data.draw(st.sampled_from(list(node) if isinstance(node, dict) else range(len(node))))
        if not (node[key] and isinstance(node[key], dict | list) and data.draw(st.integers(0, 5))):
            break
        node = node[key]
    node[key] = data.draw(st.sampled_from(JUNK))
    text = json.dumps(content).encode()
    if data.draw(st.integers(0, 4)) == 4:
        cut = data.draw(st.integers(0, len(text)))
        text = text[:cut] + data.draw(st.binary(max_size=3)) + text[cut + 1 :]
    path = tmp_path_factory.getbasetemp() / "fuzzed.json"
    path.write_bytes(text)
    try:
        case, message = tubefit.load_case(path), None
    except ValueError as error:
        case, message = None, str(error)
    if case:
        assert all(fault.startswith("the ") for fault in case.recheck())
    else:
        assert message.startswith(str(path))
        assert len(message) < 600


def test_the_stored_files_still_open(tmp_path):
    case = tubefit.load_case(STORED / "case-v1.json")
    assert case.recheck() == []
    export_qp(case, tmp_path / "qp.json")
    new, old = (json.loads(p.read_text()) for p in (tmp_path / "qp.json", STORED / "qp-v1.json"))
    assert new == old


@pytest.mark.parametrize("model", problems.MODELS)
def test_a_general_solver_finds_the_exported_minimum(model, tmp_path):
    case = tubefit.load_case(SUITE / f"{model}.zero-weights.json")
    for suffix in ("npz", "mat", "json"):
        export_qp(case, tmp_path / f"qp.{suffix}")
    qp = dict(np.load(tmp_path / "qp.npz"))
    assert np.array_equal(io.loadmat(tmp_path / "qp.mat")["P"], qp["P"])
    assert json.loads((tmp_path / "qp.json").read_text())["q"] == qp["q"].tolist()
    assert qp["x"] @ (qp["P"] @ qp["x"] / 2 + qp["q"]) == pytest.approx(qp["minimum"], rel=1e-12)
    rows = np.vstack([qp["A"], qp["G"], -np.eye(32), np.eye(32)])
    limits = np.concatenate([qp["b"], qp["h"], -qp["lb"], qp["ub"]])
    cones = [clarabel.ZeroConeT(len(qp["b"])), clarabel.NonnegativeConeT(len(qp["h"]) + 64)]
    P, A = sparse.csc_matrix(np.triu(qp["P"])), sparse.csc_matrix(rows)
    found = clarabel.DefaultSolver(P, qp["q"], A, limits, cones, clarabel.DefaultSettings()).solve()
    assert found.obj_val == pytest.approx(qp["minimum"], rel=1e-6)


@pytest.mark.parametrize(("flag", "said"), [("--scale", "to [0, 1]"), ("--no-scale", "not scaled")])
def test_the_command_states_its_scaling_and_stores_the_data_as_solved(flag, said, table, cli):
    path = table.with_name("mine.json")
    run = cli("reference", table, "--model", "nu-svr", flag, "-o", path, "--json")
    case, X = tubefit.load_case(path), 10 * toy()[0]
    assert (run.status, json.loads(run.out)["proved"], case.name) == (0, True, "mine")
    assert said in run.err.split(";")[0]
    assert said in case.document.notes[0]
    scaled = (X - X.min(axis=0)) / np.ptp(X, axis=0)
    np.testing.assert_allclose(case.problem.X, scaled if flag == "--scale" else X, atol=1e-14)
    assert cli("reference", path, "--recheck").status == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "name the file"),
        (["-o", "data.csv"], "would overwrite"),
        (["--qp", "qp.txt", "-o", "case.json"], "must end in"),
        (["--recheck"], "not a tubefit-case file"),
        (["--recheck", "--nu", "0.3"], "takes the problem from the case"),
        (["--recheck", "--model", "elr"], "takes the problem from the case"),
    ],
)
def test_the_command_refuses_before_writing(arguments, message, table, cli, monkeypatch):
    monkeypatch.chdir(table.parent)
    run = cli("reference", table, *arguments)
    assert run.status == 2
    assert message in run.err
    assert list(table.parent.iterdir()) == [table]


@pytest.mark.skipif(sys.platform == "win32", reason="needs a file-size limit")
@pytest.mark.parametrize(("action", "status"), [("SIG_IGN", 2), ("SIG_DFL", "killed")])
def test_a_failed_or_killed_write_leaves_the_earlier_file(action, status, table):
    path = table.with_name("case.json")
    path.write_text(TEXT)
    # The limit starts with the write, so that it does not fall on a compiler's cache.
    script = f"""
import resource, signal
from tubefit.cli.app import main
from tubefit.validation.case import Case
def save(case, path, save=Case.save):
    signal.signal(signal.SIGXFSZ, signal.{action})
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
    save(case, path)
Case.save = save
main()
"""
    arguments = ["reference", table, "--model", "nu-svr", "-o", path]
    run = subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True)
    assert run.returncode == (-signal.SIGXFSZ if status == "killed" else status)
    assert path.read_text() == TEXT
