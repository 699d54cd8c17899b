import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import tubefit
from tubefit.experiments import lssvr_protocol
from tubefit.experiments.datasets import CATALOGUE, Dataset, load, sinc
from tubefit.experiments.nu_elr_protocol import N_TRAIN, paper_splits, published_parameters

# Where the paper's shape, after encoding, is not that of the file.
SHAPES = {
    "cloud": (108, 9),
    "machine_cpu": (209, 36),
    "mpg": (392, 7),
    "servo": (167, 19),
    "triazines": (186, 58),
}


@pytest.fixture
def server(stand_ins, tmp_path, monkeypatch):
    """A local mirror that holds bolts, at `.file`, and lists its `.requests`."""
    pytest.importorskip("pooch")
    requests = []

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *arguments):
            requests.append(self.path)

        def log_message(self, *arguments):
            pass

    file = tmp_path / "mirror" / CATALOGUE["bolts"].source / CATALOGUE["bolts"].path
    file.parent.mkdir(parents=True)
    file.write_bytes((stand_ins / "bolts.arff").read_bytes())
    with HTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path / "mirror")) as mirror:
        threading.Thread(target=mirror.serve_forever, args=[0.01]).start()
        monkeypatch.setenv("TUBEFIT_MIRROR", f"http://127.0.0.1:{mirror.server_port}")
        yield SimpleNamespace(file=file, requests=requests)
        mirror.shutdown()


def test_a_file_is_downloaded_once(server, stand_ins):
    first, second = load("bolts"), load("bolts")
    assert len(server.requests) == 1
    assert np.array_equal(first.X, load("bolts", stand_ins).X)
    assert np.array_equal(first.y, second.y)


def test_a_damaged_cache_is_downloaded_again(server, tmp_path):
    load("bolts")
    (tmp_path / "cache/bolts.arff").write_text("@relation cut")
    assert load("bolts").X.shape == (40, 2)
    assert len(server.requests) == 2


def test_a_corrupt_download_is_refused_and_not_kept(server, tmp_path):
    server.file.write_bytes(server.file.read_bytes()[:-7])
    with pytest.raises(OSError, match=r"bolts.*SHA-256.*--data-dir"):
        load("bolts")
    assert not list((tmp_path / "cache").iterdir())


def test_a_file_that_the_server_lacks_is_named(server):
    with pytest.raises(OSError, match=r"baskball.*404"):
        load("baskball")


def test_offline_the_message_says_what_to_do(cli, tmp_path):
    pytest.importorskip("pooch")
    result = cli("reproduce", "nu-elr", "--datasets", "bolts", "--out", tmp_path / "out")
    assert result.status == 2
    assert all(part in result.err for part in ("offline", "regression/bolts.arff", "--data-dir"))
    assert not (tmp_path / "out").exists()


def test_a_local_file_must_be_there_and_be_the_original(stand_ins):
    with pytest.raises(FileNotFoundError, match=r"no servo\.arff.*regression/servo\.arff"):
        load("servo", stand_ins)
    file = stand_ins / "bolts.arff"
    file.write_bytes(file.read_bytes().replace(b"0.1", b"0.2"))
    with pytest.raises(ValueError, match="not the original"):
        load("bolts", stand_ins)


def test_a_file_is_found_under_the_name_in_its_address(data_dir, tmp_path):
    (tmp_path / "autompg.arff").write_bytes((data_dir / "originals/mpg.arff").read_bytes())
    assert load("mpg", tmp_path).X.shape == SHAPES["mpg"]


def test_the_catalogue_holds_the_sets_of_both_papers():
    assert len(N_TRAIN) == 26
    assert {*N_TRAIN, *lssvr_protocol.N_TRAIN} == {*CATALOGUE, *lssvr_protocol.OUTLIERS}


@pytest.mark.parametrize("name", CATALOGUE)
def test_a_loaded_set_equals_its_clean_copy(name, data_dir):
    clean = pd.read_csv(data_dir / f"clean/{name}.csv")
    clean = clean.dropna() if name == "mpg" else clean.fillna(clean.median(numeric_only=True))
    y, expected = clean.pop("target"), []
    for column, cells in clean.items():
        if name == "servo" or column in ("season", "vendor"):
            expected.append(pd.get_dummies(cells))
        elif column in ("Sex", "seeded"):
            expected.append(cells.map({"M": 1, "F": 2, "I": 3, "S": 1, "U": 0}))
        elif name != "triazines" or cells.nunique() > 1:
            expected.append(cells)
    data = load(name, data_dir / "originals")
    assert data.X.shape == SHAPES.get(name, clean.shape)
    assert np.allclose(data.X, np.column_stack(expected), rtol=1e-13, atol=0)
    assert np.allclose(data.y, y, rtol=1e-13, atol=0)


def published_problem(data, model):
    (split,) = paper_splits(data, [0])
    parameters = published_parameters(data.name, model)
    estimator = tubefit.estimators.MODELS[model](random_state=split.seed, **parameters)
    return estimator.problem(*split.train)


@pytest.mark.parametrize("name", N_TRAIN)
def test_nu_elr_is_certified_at_the_published_size_and_parameters(name, data_dir):
    problem = published_problem(load(name, data_dir / "originals"), "nu-elr")
    solution = tubefit.solve(problem)
    assert problem.gram.features.shape == (N_TRAIN[name], 1000)
    assert solution.gap <= 1e-9
    assert tubefit.check(problem, solution, tol=1e-9).verdict == "optimal"


def test_the_published_cost_of_nu_elr_is_a_total_and_that_of_elr_is_not(stand_ins):
    data = load("bolts", stand_ins)
    assert published_problem(data, "nu-elr").hyperparameters == {"C": 2 / 20, "nu": 0.6}
    assert published_problem(data, "elr").hyperparameters == {"C": 0.1, "epsilon": 0.1}


def test_a_split_divides_the_rows_and_follows_its_trial_and_seed():
    data = Dataset("line", np.arange(30.0)[:, None], np.arange(30.0))
    split = data.split(10, trial=1, seed=0)
    assert len(split.train_rows) == 10
    assert sorted([*split.train_rows, *split.test_rows]) == list(range(30))
    digests = [data.split(10, *key).digest for key in ((1, 0), (2, 0), (1, 1), (0, 1))]
    assert digests[0] == split.digest
    assert len(set(digests)) == 4


def test_sinc_has_outliers_in_its_training_rows_alone():
    plain, spoilt = (sinc("sinc", 200, 1, 0, outliers=share) for share in (0.0, 0.05))
    assert np.count_nonzero(plain.train[1] != spoilt.train[1]) == 10
    X, y = spoilt.test
    z = 20 * X[:, 0] - 10
    np.testing.assert_allclose(y, np.sin(z) / z, atol=1e-12)
