import threading

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from tubefit.support.threads import in_parallel

pytestmark = pytest.mark.skipif(
    not any(library["user_api"] == "blas" for library in threadpool_info()),
    reason="this BLAS has no thread count to grant",
)


def test_parts_are_shared_and_come_back_in_order():
    both = threading.Barrier(2)

    def work(part):
        both.wait(timeout=30)
        return part, threading.get_ident()

    with threadpool_limits(2):
        parts, workers = zip(*in_parallel(work, range(6)), strict=True)
    assert parts == tuple(range(6))
    assert len(set(workers)) == 2


@pytest.mark.parametrize("in_the_caller", [True, False])
def test_an_error_on_any_thread_is_raised(in_the_caller):
    caller, both = threading.get_ident(), threading.Barrier(2)

    def work(part):
        if part < 2:
            both.wait(timeout=30)
            if (threading.get_ident() == caller) == in_the_caller:
                raise ValueError("planted")

    with threadpool_limits(2), pytest.raises(ValueError, match="planted"):
        in_parallel(work, range(50))
