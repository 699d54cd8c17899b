import os
import signal
import subprocess
import sys
from functools import partial
from pathlib import Path

import pandas as pd
import pytest

from tubefit import estimators
from tubefit.experiments import nu_elr_protocol, runs
from tubefit.support.storage import read_document

MODELS = ["elm", "elr", "nu-svr", "nu-elr"]


@pytest.fixture
def nu_elr(cli, stand_ins, tmp_path):
    """Run on the stand-in for bolts, into tmp_path / out; `.table` is rmse.csv."""

    def run(*options, out="out"):
        usual = ["--data-dir", stand_ins, "--datasets", "bolts", "--only", "rmse"]
        usual += [] if "--trials" in options else ["--trials", 2]
        result = cli("reproduce", "nu-elr", "--out", tmp_path / out, *usual, *options)
        if result.status == 0:
            result.table = pd.read_csv(tmp_path / out / "rmse.csv")
        return result

    return run


def files_in(folder):
    return {path.name: path.read_bytes() for path in folder.glob("[!.]*.*")}


def test_every_experiment_of_the_first_paper_writes_its_files(nu_elr, tmp_path, monkeypatch):
    monkeypatch.setitem(nu_elr_protocol.GRIDS, "nu-svr", {"nu": [0.3, 0.6], "gamma": [1, 5]})
    monkeypatch.setitem(nu_elr_protocol.GRIDS, "nu-elr", {"nu": [0.3, 0.6], "total_C": [1, 5]})
    monkeypatch.setattr("tubefit.experiments.nu_elr.FIGURE_1", "bolts")
    monkeypatch.setattr("tubefit.experiments.nu_elr_claims.CANDIDATES", 2)
    result = nu_elr(
        "--datasets", "Baskball", "--only", "surfaces,activations", "--select", "--fair"
    )
    out, table = tmp_path / "out", result.table
    assert table["name"].tolist() == ["baskball"] * 4 + ["bolts"] * 4
    assert table.model.tolist() == MODELS * 2
    assert table.published[4:].tolist() == [0.2571, 0.1524, 0.1998, 0.1442]
    trials = pd.read_csv(out / "rmse-trials.csv").groupby(["name", "model"], sort=False).rmse
    assert table.rmse.tolist() == pytest.approx(trials.mean().tolist())
    assert f"{table.rmse[7]:.4f} ± {table.rmse_std[7]:.4f} (0.1442)" in (out / "rmse.md").read_text(
        "utf-8"
    )
    assert "All 16 fits are certified" in result.out
    for text in (result.err, (out / "fair.md").read_text("utf-8")):
        assert "Stephenson" in text
        assert "non-commercial" in text
    for name in ("rmse", "figure-1", "figure-2", "fair"):
        assert (out / f"{name}.png").read_bytes().startswith(b"\x89PNG")

    sigmoid = pd.read_csv(out / "activations.csv").query("activation == 'sigmoid'")
    assert sigmoid.rmse.tolist() == pytest.approx(table.query("model == 'nu-elr'").rmse.tolist())
    assert sigmoid.published.tolist() == [0.1559, 0.1492]
    best = pd.read_csv(out / "select-grids.csv").query("name == 'bolts' and model == 'nu-elr'")
    best, selected = best.loc[best.rmse.idxmin()], pd.read_csv(out / "select.csv").iloc[7]
    assert (selected.nu, selected.total_C) == (best.nu, best.total_C)
    assert (selected.published_nu, selected.published_total_C) == (0.6, 2)


def test_the_second_paper_sets_its_figures_beside_ours(cli, data_dir, tmp_path):
    options = ["--data-dir", data_dir / "originals", "--datasets", "housing", "--trials", 1]
    assert cli("reproduce", "epsilon-lssvr", "--out", tmp_path, *options).status == 0
    table = pd.read_csv(tmp_path / "sparsity.csv", index_col="model")
    assert table.published_flatness.tolist() == [258, 246, 208, 172, 141]
    assert table.support["lssvr"] == 250 > table.support["epsilon-lssvr"]
    assert table.test_rmse.between(1, 9.2).all()  # In raw units, and below the targets' spread.


def test_an_interrupted_run_resumes_to_the_same_result(nu_elr, monkeypatch, tmp_path):
    def interrupted(*arguments, finished=runs.run_tasks, **options):
        yield next(finished(*arguments, **options))
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(runs, "run_tasks", interrupted)
        assert nu_elr().status != 0
    kept = files_in(tmp_path / "out/tasks")
    resumed = nu_elr()
    assert "1 of 2 tasks done earlier" in resumed.err
    assert kept.items() < files_in(tmp_path / "out/tasks").items()
    assert resumed.table.rmse.equals(nu_elr(out="fresh").table.rmse)


def test_results_of_other_settings_are_not_mixed_in(nu_elr, monkeypatch):
    first = nu_elr("--trials", 3, "--datasets", "baskball")
    fewer, reseeded = nu_elr(), nu_elr("--seed", 1)
    assert fewer.table.trials.tolist() == [2] * 4
    assert "2 of 2 tasks done earlier" in fewer.err
    assert "earlier" not in first.err + reseeded.err
    assert (reseeded.table.rmse != fewer.table.rmse).all()
    monkeypatch.setattr(runs, "__version__", "another")
    assert "earlier" not in nu_elr().err


def test_a_damaged_result_is_computed_again(nu_elr, tmp_path):
    first = nu_elr()
    damaged, swapped = sorted((tmp_path / "out/tasks").iterdir())
    swapped.write_bytes(damaged.read_bytes())
    damaged.write_bytes(damaged.read_bytes()[:50])
    again = nu_elr()
    assert "damaged" in again.err
    assert again.table.rmse.equals(first.table.rmse)


def test_uncertified_fits_are_reported(nu_elr, monkeypatch, tmp_path):
    monkeypatch.setitem(estimators.MODELS, "nu-svr", partial(estimators.NuSVR, max_iter=1))
    assert "2 of 8 fits are NOT certified" in nu_elr().out
    assert pd.read_csv(tmp_path / "out/rmse-fits.csv").uncertified.tolist() == [2]


def test_processes_give_the_same_result(nu_elr):
    alone = nu_elr().table.rmse
    assert nu_elr("--jobs", 2, out="jobs").table.rmse.equals(alone)


def test_a_cluster_gives_the_same_result(nu_elr, distributed):
    alone = nu_elr().table.rmse
    local = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": None}
    with distributed.LocalCluster(n_workers=1, processes=False, **local) as cluster:
        result = nu_elr("--scheduler", cluster.scheduler_address, out="cluster")
    assert result.table.rmse.equals(alone)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("nu-elr --datasets bolt", "is it bolts?"),
        ("nu-elr --datasets ,", "names nothing"),
        ("nu-elr --only tables", "no experiment 'tables'"),
        ("nu-elr --trials 0", "--trials"),
        ("nu-elr --data-dir nowhere", "nowhere has no bodyfat.arff"),
        ("nu-elr --out taken", "taken is a file"),
        ("nu-elr --jobs 2 --scheduler 127.0.0.1:1", "not both"),
        ("epsilon-lssvr --select", "no experiment 'select'"),
        ("epsilon-lssvr --repeats 2", "use --trials"),
    ],
)
def test_bad_options_are_refused_before_any_work(cli, options, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("taken").touch()
    result = cli("reproduce", *options.split())
    assert result.status == 2
    assert message in result.err
    assert list(tmp_path.iterdir()) == [tmp_path / "taken"]


@pytest.mark.skipif(os.name != "posix", reason="needs a limit on file size")
@pytest.mark.parametrize("killed", [False, True])
def test_a_write_that_fails_or_is_killed_leaves_earlier_files_whole(cli, tmp_path, killed):
    arguments = ["reproduce", "epsilon-lssvr", "--datasets", "sinc", "--trials", "1"]
    arguments += ["--out", str(tmp_path)]
    assert cli(*arguments).status == 0
    before = files_in(tmp_path)
    # The limit falls inside the figure. Unless it is ignored, SIGXFSZ ends the process mid-write.
    limit = len(before["sparsity.png"]) - 1000
    script = f"""
import resource, signal
from tubefit.cli.app import main
signal.signal(signal.SIGXFSZ, signal.{"SIG_DFL" if killed else "SIG_IGN"})
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, ({limit}, {limit}))
main()
"""
    command = [sys.executable, "-B", "-c", script, *arguments]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == (-signal.SIGXFSZ if killed else 2)
    assert len(list(tmp_path.glob(".sparsity.png*"))) == killed
    assert killed or f"cannot write {tmp_path / 'sparsity.png'}" in result.stderr
    assert files_in(tmp_path) == before


def test_a_stored_result_still_opens():
    outcome = read_document(Path(__file__).parents[1] / "stored/experiment.json", runs.Outcome)
    assert [row["model"] for row in outcome.rows] == MODELS
    assert (outcome.fits, outcome.uncertified) == (4, 0)
