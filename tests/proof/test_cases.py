"""Case files and `tubefit reference`."""

import json
import signal
import subprocess
import sys
from itertools import cycle
from pathlib import Path

import jsonschema
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import KERNELS, make, toy, wavy
from scipy import sparse

import tubefit
from tubefit import problems
from tubefit.validation.conformance.selection import ASSETS
from tubefit.validation.qp import export_qp, qp_matrices

STORED = Path(__file__).parents[1] / "stored"
TEXT = (STORED / "case-v2.json").read_text()


@pytest.fixture
def table(tmp_path):
    X, y = toy()
    path = tmp_path / "data.csv"
    np.savetxt(path, np.column_stack([10 * X, y]), delimiter=",", header="a,b,t", comments="")
    return path


@pytest.mark.parametrize(
    ("model", "kernel"), list(zip(problems.MODELS, cycle(KERNELS), strict=False))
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


@pytest.mark.parametrize("kernel", KERNELS)
def test_held_out_predictions_and_w_are_those_of_the_optimum(kernel):
    (X, y), new = wavy(15), 2 * wavy(6, seed=1)[0]
    problem = problems.EpsilonLSSVR(X, y, kernel=KERNELS[kernel], C=3, epsilon=0)
    case = tubefit.make_case(problem, held_out=new)
    ones = np.ones((15, 1))
    system = np.block([[problem.kernel.matrix(X, X) + np.eye(15) / 3, ones], [ones.T, 0]])
    *coef, intercept = np.linalg.solve(system, np.append(y, 0))
    assert np.array_equal(case.held_out.X, new)
    expected = problem.kernel.matrix(new, X) @ coef + intercept
    assert case.held_out.predictions == pytest.approx(expected, abs=1e-10)
    if kernel in ("linear", "elm"):
        assert case.solution.w == pytest.approx(coef @ problem.kernel.features(X), abs=1e-10)
    else:
        assert case.solution.w is None
    with pytest.raises(ValueError, match="held_out has 2 columns, but X has 3"):
        tubefit.make_case(problem, held_out=new[:, :2])


@pytest.mark.parametrize("model", ["epsilon-lssvr", "epsilon-svr"])
@pytest.mark.parametrize("prove", [True, False])
def test_w_keeps_the_digits_that_coef_cannot_carry(model, prove):
    i = np.arange(30)
    X = np.column_stack([2000 + i % 16, 1e8 * (1.1 + np.sin(i)), np.cos(3 * i)])
    y = X @ [0.3, 2e-8, 5] + np.sin(7 * i)
    case = tubefit.make_case(make(model, X, y, kernel=problems.Linear()), held_out=X, prove=prove)
    assert case.recheck() == []
    assert case.solution.w == pytest.approx([0.3, 2e-8, 5], rel=0.3)
    assert np.std(case.held_out.predictions - y) < 1


@pytest.mark.parametrize("kernel", ["linear", "gaussian"])
def test_sparse_inputs_stay_sparse(kernel, tmp_path):
    X, y = wavy(12)
    X = X * (X > 0.5)
    wide = sparse.hstack([X, sparse.csr_array((12, 20_000))], format="csr")
    tubefit.make_case(problems.NuSVR(wide, y, kernel=KERNELS[kernel])).save(tmp_path / "case.json")
    case = tubefit.load_case(tmp_path / "case.json")
    dense = tubefit.make_case(problems.NuSVR(X, y, kernel=KERNELS[kernel]))
    assert (wide != case.problem.X).nnz == 0
    assert len(case.document.problem.X.data) == np.count_nonzero(X)
    assert sparse.issparse(case.held_out.X)
    assert case.held_out.predictions == pytest.approx(dense.held_out.predictions)
    assert case.recheck() == []
    assert qp_matrices(case.problem)["P"] == pytest.approx(qp_matrices(dense.problem)["P"])


@pytest.mark.parametrize("precision", [np.float64, np.float32])
def test_a_kernel_function_is_stored_as_its_values(precision, tmp_path):
    (X, y), new = wavy(12), wavy(3, seed=1)[0]
    problem = problems.NuSVR(X, y, kernel=lambda A, B: (A @ B.T).astype(precision))
    tubefit.make_case(problem, held_out=new).save(tmp_path / "case.json")
    case = tubefit.load_case(tmp_path / "case.json")
    assert np.array_equal(case.problem.X, problem.gram.matrix())
    assert case.recheck() == []
    assert ("added to the diagonal" in case.document.notes[-1]) == (precision is np.float32)
    linear = tubefit.solve(problem.replace(kernel=problems.Linear()))
    assert case.held_out.predictions == pytest.approx(linear.predict(new), abs=1e-4)
    assert qp_matrices(problem)["P"][:12, :12] == pytest.approx(case.problem.X)


def test_held_out_columns_in_another_order_are_refused():
    X, y = toy()
    frame = pd.DataFrame(X, columns=["a", "b"])
    with pytest.raises(ValueError, match="columns of X, in their order"):
        tubefit.make_case(problems.NuSVR(frame, y), held_out=frame[["b", "a"]])


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"version":2', '"version":3', "newer tubefit"),
        ('"tubefit-case"', '"other"', "not a tubefit-case file"),
        ('"coef":[', '"coef":[1,', "solution.coef has 17 entries"),
        ('"nu":0.45', '"nu":null', "nu-svr needs nu"),
        ('"w":[', '"w":[1,', "solution.w has 25 entries for 24 features"),
        ('"predictions":[', '"predictions":[1,', "held_out.predictions has 5 entries"),
        ('","upper"', 'E+999","upper"', "bounds are beyond"),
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
        assert {fault.partition(".")[0] for fault in case.recheck(prove=False)} <= content.keys()
    else:
        assert message.startswith(str(path))
        assert len(message) < 600


def test_files_of_version_1_open_whole(tmp_path):
    case = tubefit.load_case(STORED / "case-v1.json")
    assert case.recheck() == []
    case.save(tmp_path / "case.json")
    new, old = (
        json.loads(p.read_text()) for p in (tmp_path / "case.json", STORED / "case-v1.json")
    )
    assert new == old | {"version": 2, "held_out": None, "solution": old["solution"] | {"w": None}}
    assert tubefit.load_case(tmp_path / "case.json").recheck() == []
    export_qp(case, tmp_path / "qp.json")
    new, old = (json.loads(p.read_text()) for p in (tmp_path / "qp.json", STORED / "qp-v1.json"))
    assert new.pop("P") == pytest.approx(np.array(old.pop("P")), rel=1e-14)
    assert new == old


def test_the_command_encodes_held_out_rows_as_it_did_the_training_rows(table, cli):
    new, path = table.with_name("new.csv"), table.with_name("mine.json")
    new.write_text("b,a\n" + "".join(f"{b},{a}\n" for a, b in 10 * toy()[0][[7, 2]]))
    arguments = "--model", "nu-svr", "--held-out", new, "--libsvm", table.with_name("mine")
    assert cli("reference", table, "-o", path, *arguments).status == 0
    case = tubefit.load_case(path)
    assert case.held_out.predictions == pytest.approx(np.take(case.solution.fitted, [7, 2]))
    assert len(table.with_name("mine.test").read_text().splitlines()) == 2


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
        (["--qp", "data.csv"], "would overwrite"),
        (["--qp", "qp.txt", "-o", "case.json"], "must end in"),
        (["-o", "case.mat"], "writes a .json file, not .mat"),
        (["-o", "case.mps"], "writes a .json file, not .mps"),
        (["-o", "case.json.gz"], "writes a .json file, not .gz"),
        (["-o", "case.json", "--libsvm", "case"], "not nu-elr"),
        (["-o", "case.model", "--libsvm", "case"], "would overwrite"),
        (["-o", "case.json", "--held-out", "missing.csv"], "missing.csv"),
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
def test_a_killed_write_leaves_the_earlier_file(tmp_path):
    path = tmp_path / "case.json"
    path.write_text(TEXT)
    # The limit starts with the write, so that it does not fall on a compiler's cache.
    script = """
import resource, signal, sys, tubefit
case = tubefit.load_case(sys.argv[1])
signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
case.save(sys.argv[1])
"""
    assert subprocess.run([sys.executable, "-c", script, path]).returncode == -signal.SIGXFSZ
    assert path.read_text() == TEXT
