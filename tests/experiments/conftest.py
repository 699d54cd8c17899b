import hashlib
import socket
from dataclasses import replace

import numpy as np
import pytest

from tubefit.experiments.catalogue import CATALOGUE


@pytest.fixture(autouse=True)
def offline(monkeypatch, tmp_path):
    """No test may reach the real host or the user's cache: downloads meet a closed local port."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        monkeypatch.setenv("TUBEFIT_MIRROR", f"http://127.0.0.1:{reserved.getsockname()[1]}")
        monkeypatch.setenv("TUBEFIT_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield


@pytest.fixture
def stand_ins(monkeypatch, tmp_path):
    """A folder of made-up files, which the catalogue takes for bolts and baskball."""
    folder = tmp_path / "originals"
    folder.mkdir()
    for name, rows in (("bolts", 40), ("baskball", 70)):
        random = np.random.default_rng(rows)
        X = random.random((rows, 2))
        table = np.column_stack([X, np.sin(3 * X[:, 0]) + 0.2 * random.standard_normal(rows)])
        head = "@relation made\n" + "".join(f"@attribute {c} real\n" for c in "abc") + "@data"
        np.savetxt(folder / f"{name}.arff", table, "%.4f", ",", header=head, comments="")
        digest = hashlib.sha256((folder / f"{name}.arff").read_bytes()).hexdigest()
        monkeypatch.setitem(CATALOGUE, name, replace(CATALOGUE[name], sha256=digest))
    return folder
