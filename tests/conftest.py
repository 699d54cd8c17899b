import os
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import settings

from tubefit.cli.app import main

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data_dir():
    """The folder of public data sets, which the project does not ship."""
    if not os.environ.get("TUBEFIT_DATA"):
        pytest.skip("TUBEFIT_DATA does not name the folder of public data sets")
    return Path(os.environ["TUBEFIT_DATA"])


@pytest.fixture(scope="session")
def svmutil():
    return pytest.importorskip("libsvm.svmutil")


@pytest.fixture(scope="session")
def distributed():
    return pytest.importorskip("distributed")


@pytest.fixture
def cli(capsys):
    """Run `tubefit ARGUMENTS` in this process; gives .status, .out and .err."""

    def run(*arguments):
        with pytest.raises(SystemExit) as stopped:
            main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        return SimpleNamespace(status=stopped.value.code or 0, out=out, err=err)

    return run
