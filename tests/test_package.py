"""What importing and installing the package promise."""

import inspect
import os
import subprocess
import sys

import pytest

import tubefit

SOLVE = "import tubefit; s = tubefit.solve(tubefit.problems.NuSVR([[0], [1], [2]], [0, 1, 0]))"


def loaded_by(code):
    code += "\nimport sys; print(*sys.modules)"
    result = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    return set(result.stdout.split())


def test_import_and_help_load_nothing_heavy():
    code = "import tubefit.cli.app as app; app.build()(['--help'], standalone_mode=False)"
    assert not loaded_by(code) & {"numpy", "numba", "pandas", "pydantic", "rich"}


def test_solving_loads_no_other_solver():
    assert not loaded_by(SOLVE) & {"cvxpy", "clarabel", "osqp", "sklearn", "libsvm"}


@pytest.mark.parametrize("name", tubefit.__all__)
def test_every_public_name_is_there_and_documented(name):
    assert getattr(tubefit, name).__doc__


def signatures(thing):
    """Those of a function, of a class's methods, or of a module's public names."""
    if inspect.ismodule(thing):
        names = getattr(thing, "__all__", ())
        return [each for name in names for each in signatures(getattr(thing, name))]
    members = vars(thing).values() if inspect.isclass(thing) else [thing]
    return [inspect.signature(member) for member in members if inspect.isfunction(member)]


def test_no_public_signature_names_what_only_a_type_checker_imports():
    assert len(signatures(tubefit)) > 100

    def planted() -> Figure: ...  # noqa: F821

    with pytest.raises(NameError):
        signatures(planted)


def test_solving_works_where_no_compiled_code_can_be_cached(tmp_path):
    # Leaving numba one place for its cache, which is unusable, stands in for a read-only install.
    (tmp_path / "file").touch()
    environment = os.environ | {
        "NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator",
        "NUMBA_CACHE_DIR": str(tmp_path / "file" / "cache"),
    }
    cached = "tubefit.problems.kernels.loops.gather.stats.cache_path"
    code = f"{SOLVE}; assert s.converged; assert not {cached}"
    subprocess.run([sys.executable, "-c", code], env=environment, check=True)
