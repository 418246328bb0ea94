"""Densities that users give: a frozen `scipy.stats` distribution, or a function that returns the log."""

from typing import Any

import numpy as np

from markovia.data.parameters import Array
from markovia.errors import ModelError


def log_density(name: str, density: Any, x: Array, shape: tuple[int, int]) -> Array:
    """Its logs at `x`, which broadcasts against the density's own parameters to `shape`."""
    function = getattr(density, "logpmf" if is_discrete(density) else "logpdf", density)
    if not callable(function):
        raise ModelError(
            f"{name}() must return a scipy.stats distribution, or a function that gives the log-density, "
            f"not {type(density).__name__}"
        )
    with np.errstate(all="ignore"):
        logs = np.asarray(function(x), np.float64)
    try:
        logs = np.broadcast_to(logs, shape)
    except ValueError:
        raise ModelError(
            f"{name}() gave log-densities of shape {logs.shape}, but {shape} is needed"
        ) from None
    if not logs.max() < np.inf:
        place = tuple(np.argwhere(~(logs < np.inf))[0])
        raise ModelError(
            f"{name}() gave the log-density {logs[place]} at {np.broadcast_to(x, shape)[place]:.6g}. An "
            "impossible value is -inf; if the state has limits, declare them as `bounds`"
        )
    return logs


def is_discrete(density: Any) -> bool:
    # A frozen continuous distribution has no logpmf.
    return hasattr(density, "logpmf")
