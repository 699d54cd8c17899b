"""The search in processes, and on a Dask cluster started here on the loopback interface."""

import os
import signal
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import pytest
from joblib import parallel_config
from samples import wavy
from threadpoolctl import threadpool_limits

from tubefit.estimators import NuSVR, PathSearchCV, parallel
from tubefit.support.threads import in_parallel

GRID = {"C": [0.1, 3, 30], "nu": [0.2, 0.7], "gamma": [0.5, 1, 2, 4]}
X, y = wavy(150)
LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}


def outcome(**options):
    search = PathSearchCV(NuSVR(), GRID, cv=3, **options).fit(X, y)
    return search.best_params_, search.cv_results_["mean_test_score"].tolist()


@pytest.fixture(scope="module")
def client(distributed):
    workers = {"n_workers": 2, "threads_per_worker": 1, "worker_dashboard_address": "127.0.0.1:0"}
    cluster = distributed.LocalCluster(**workers, **LOOPBACK, silence_logs=50)
    with cluster, distributed.Client(cluster, set_as_default=False) as client:
        yield client


def test_processes_and_threads_give_the_same_results():
    expected = outcome()
    assert outcome(n_jobs=2) == expected
    with ThreadPoolExecutor(3) as threads:
        assert list(threads.map(lambda _: outcome(), range(3))) == [expected] * 3


def test_a_cluster_gives_the_same_results(client):
    assert outcome(scheduler=client.scheduler.address) == outcome()


def test_tasks_run_on_the_workers_and_their_errors_come_back(client):
    address = client.scheduler.address
    found = dict(parallel.run_tasks(lambda _: os.getpid(), range(4), scheduler=address))
    assert set(found.values()) <= set(client.run(os.getpid).values())
    with pytest.raises(ValueError, match="nu must be in"):
        PathSearchCV(NuSVR(), {"nu": [2]}, scheduler=address).fit(X, y)


def test_tasks_that_share_the_cores_start_no_threads(client):
    def starts_threads(_):
        with threadpool_limits(4):
            used = in_parallel(lambda _: threading.get_ident(), range(8))
        return set(used) != {threading.get_ident()}

    def outcomes(**pool):
        return {found for _, found in parallel.run_tasks(starts_threads, range(2), **pool)}

    assert outcomes() == {True}
    assert outcomes(jobs=2) == outcomes(scheduler=client.scheduler.address) == {False}
    with parallel_config(n_jobs=2):
        assert outcomes() == {False}


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals")
def test_a_worker_killed_mid_run_changes_nothing(client, tmp_path):
    before, victim = set(client.run(os.getpid).values()), tmp_path / "victim"

    def lethal_rbf(A, B):
        with suppress(FileExistsError):  # Only the first task dies.
            with victim.open("x") as file:
                file.write(str(os.getpid()))
            os.kill(os.getpid(), signal.SIGKILL)
        return np.exp(-np.square(A[:, None] - B).sum(axis=2))

    search = PathSearchCV(NuSVR(kernel=lethal_rbf), {"C": [1, 10], "nu": [0.2, 0.7]}, refit=False)
    scores = search.set_params(scheduler=client.scheduler.address).fit(X, y).cv_results_
    assert int(victim.read_text()) in before
    local = search.set_params(scheduler=None).fit(X, y).cv_results_
    np.testing.assert_array_equal(scores["mean_test_score"], local["mean_test_score"])


@pytest.mark.usefixtures("distributed")
def test_a_scheduler_that_does_not_answer_is_named(monkeypatch):
    monkeypatch.setattr(parallel, "PATIENCE", 0.3)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))  # Ours, and not listening.
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        with pytest.raises(ConnectionError, match=f"no Dask scheduler answers at {address}"):
            outcome(scheduler=address)


def test_a_scheduler_without_workers_is_named(distributed, monkeypatch):
    monkeypatch.setattr(parallel, "PATIENCE", 1.5)
    scheduler = {"cls": distributed.Scheduler, "options": LOOPBACK}
    empty = distributed.SpecCluster(scheduler=scheduler, silence_logs=50)
    with empty, pytest.raises(ConnectionError, match="has no workers"):
        outcome(scheduler=empty.scheduler_address)


def test_the_command_runs_on_a_cluster(client, cli, tmp_path):
    np.savetxt(tmp_path / "data.csv", np.column_stack([X, y]), delimiter=",")
    command = ("tune", tmp_path / "data.csv", "--hidden", 20, "--C", "1,10", "--json")
    on_cluster = (*command, "--scheduler", client.scheduler.address)
    assert cli(*on_cluster).out == cli(*command).out != ""
    assert "--jobs or --scheduler, not both" in cli(*on_cluster, "--jobs", 2).err
