"""Optional dependencies."""

from importlib.util import find_spec


def require_extra(extra: str, *modules: str) -> None:
    """Raise an ImportError with the install command, unless every module can be imported."""
    missing = [module for module in modules if find_spec(module) is None]
    if missing:
        raise ModuleNotFoundError(
            f"this needs {' and '.join(missing)}, from the '{extra}' extra: "
            f'in your clone of tubefit, run pip install ".[{extra}]"',
            name=missing[0],
        )
