"""Times `tubefit verify` from a cold start, and how soon it hears Ctrl-C at 1,200 rows.

python benchmarks/verify.py cold        # with nothing compiled yet
python benchmarks/verify.py interrupt   # POSIX only
"""

import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from sklearn.datasets import make_friedman1

VERIFY = [sys.executable, "-m", "tubefit", "verify"]


def cold() -> None:
    with tempfile.TemporaryDirectory() as cache:
        started = time.perf_counter()
        done = subprocess.run(
            VERIFY, env=os.environ | {"NUMBA_CACHE_DIR": cache}, capture_output=True, text=True
        )
    print(f"{time.perf_counter() - started:.1f} s: {done.stdout.splitlines()[-1]}")


def interrupt() -> None:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "data.csv"
        table = np.column_stack(make_friedman1(1200, noise=1, random_state=0))
        header = ",".join(f"x{i}" for i in range(table.shape[1]))
        np.savetxt(file, table, delimiter=",", header=header, comments="")
        for after in (3, 4, 5, 7, 9, 12, 15, 19):
            process = subprocess.Popen(
                [*VERIFY, file],
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                # A shell's background job ignores Ctrl-C, and its children would inherit that.
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            )
            time.sleep(after)
            process.send_signal(signal.SIGINT)
            sent = time.perf_counter()
            status = process.wait()
            waited = time.perf_counter() - sent
            print(f"Ctrl-C after {after} s: exit {status} in {waited:.2f} s", flush=True)


if __name__ == "__main__":
    {"cold": cold, "interrupt": interrupt}[sys.argv[1]]()
