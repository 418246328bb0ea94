"""Optional dependencies, which are installed as extras and imported when a feature needs them."""

from importlib.util import find_spec

from markovia.errors import MissingExtraError


def require(extra: str, *modules: str) -> None:
    """Say how to install `extra` if one of its top-level `modules` is absent. Call before importing them."""
    if missing := [module for module in modules if find_spec(module) is None]:
        raise MissingExtraError(
            f"this needs {', '.join(missing)}. To install the extra that has it, run this in Markovia's "
            f'folder: pip install ".[{extra}]"'
        )
