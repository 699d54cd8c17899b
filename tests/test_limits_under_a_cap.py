"""Input past a stated limit is refused quickly, even where memory is capped."""

import subprocess
import sys

import pytest

resource = pytest.importorskip("resource")

SETUP = "import numpy as np, tubefit; from tubefit import problems as p; z = np.zeros\n"


def capped():
    resource.setrlimit(resource.RLIMIT_DATA, (2**31, 2**31))
    resource.setrlimit(resource.RLIMIT_CPU, (30, 30))


@pytest.mark.skipif(sys.platform != "linux", reason="the caps are Linux's")
@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("p.NuSVR(z((300_000, 2)), z(300_000))", "at most 250,000 rows"),
        ("p.NuELR(z((10**6, 2)), z(10**6), kernel=p.RandomFeatures(10**6))", "would need"),
        ("tubefit.reference(p.NuSVR(z((200_000, 2)), np.arange(200_000)))", "would need"),
        ("tubefit.prove(p.NuSVR(z((1001, 2)), z(1001)))", "at most 1,000 rows"),
        ("tubefit.solve(p.NuSVR(z((2001, 2)), z(2001)), 'textbook')", "at most 2,000 rows"),
    ],
)
def test_refused_with_the_cause(code, cause):
    result = subprocess.run(
        [sys.executable, "-c", SETUP + code],
        preexec_fn=capped,
        env={"OMP_NUM_THREADS": "1"},
        capture_output=True,
        text=True,
    )
    assert cause in result.stderr.splitlines()[-1]
