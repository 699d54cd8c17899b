"""Independent tasks on joblib: in this process, in several, or on a Dask cluster."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, nullcontext
from typing import Any

from joblib import Parallel, delayed, effective_n_jobs
from joblib.parallel import ParallelBackendBase

from tubefit.support.extras import require_extra
from tubefit.support.threads import one_thread

PATIENCE = 10.0
"""Seconds to wait for a scheduler to answer, and then for its first worker."""


def run_tasks[Task, Result](
    function: Callable[[Task], Result],
    tasks: Iterable[Task],
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> Iterator[tuple[int, Result]]:
    """Yield (position in `tasks`, function(task)) as each task finishes.

    `jobs` is joblib's number of processes: -1 is one per core. `scheduler` is the address of a Dask
    scheduler, all of whose workers are used instead; one that dies has its tasks run again.
    A task that runs beside others keeps to one thread, so that they do not fight over the cores.
    """
    if jobs == 0:
        raise ValueError("jobs must be positive, or -1 for one per core, got 0")
    shares_cores = scheduler is not None or effective_n_jobs(jobs) > 1
    calls = (delayed(_run)(function, *numbered, shares_cores) for numbered in enumerate(tasks))
    if scheduler is None:
        yield from Parallel(jobs, return_as="generator_unordered", batch_size=1)(calls)
        return
    with _connection(scheduler) as client:
        yield from Parallel(
            -1, _Cluster(client), return_as="generator_unordered", batch_size=1, pre_dispatch="all"
        )(calls)


def _run[Task, Result](
    function: Callable[[Task], Result], position: int, task: Task, shares_cores: bool
) -> tuple[int, Result]:
    with one_thread() if shares_cores else nullcontext():
        return position, function(task)


@contextmanager
def _connection(address: str) -> Iterator[Any]:
    if not address.strip():
        raise ValueError("scheduler must be an address such as tcp://host:8786, but it is empty")
    require_extra("cluster", "distributed")
    from distributed import Client, KilledWorker

    try:
        client = Client(address, timeout=PATIENCE, set_as_default=False)  # type: ignore[no-untyped-call, unused-ignore]
    except (OSError, ValueError) as error:
        raise ConnectionError(f"no Dask scheduler answers at {address}: {error}") from None
    with client:
        try:
            client.wait_for_workers(1, timeout=PATIENCE)
        except TimeoutError:
            raise ConnectionError(f"the Dask scheduler at {address} has no workers") from None
        try:
            yield client
        except CancelledError as error:
            raise ConnectionError(f"the Dask scheduler at {address} was lost mid-run") from error
        except KilledWorker as error:
            raise ConnectionError(
                f"every worker at {address} that ran one of the tasks died, perhaps out of memory"
            ) from error


class _Cluster(ParallelBackendBase):  # type: ignore[misc]
    """A joblib backend whose tasks carry their own data, so that any worker can repeat them.

    joblib's own Dask backend scatters arrays, which are lost with the worker that holds them, and
    never reports a task that the scheduler has given up on.
    """

    supports_retrieve_callback = True

    def __init__(self, client: Any) -> None:
        super().__init__(nesting_level=0)
        self.client = client

    def effective_n_jobs(self, n_jobs: int) -> int:
        return 2  # With 1, joblib would run the tasks here. The scheduler decides the true number.

    def submit(self, func: Callable[[], Any], callback: Any = None) -> Any:
        future = self.client.submit(func, pure=False)
        future.add_done_callback(callback)
        return future

    def retrieve_result_callback(self, future: Any) -> Any:
        return future.result()
