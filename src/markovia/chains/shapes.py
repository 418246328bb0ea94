"""Transition matrices whose zeros follow a pattern."""

import numbers
from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np

from markovia.data.parameters import Array, whole_number
from markovia.errors import ModelError


def band(n_states: int, below: int, above: int, stay: float | None) -> Array:
    """Rows that spread evenly over the states within reach, apart from `stay` on the diagonal."""
    states = np.arange(whole_number("n_states", n_states, 1))
    steps = states - states[:, None]
    allowed = (-whole_number("below", below, 0) <= steps) & (steps <= whole_number("above", above, 0))
    if stay is None:
        return allowed / allowed.sum(axis=1, keepdims=True)
    if not (isinstance(stay, numbers.Real) and 0 <= stay < 1):
        raise ModelError(f"stay must be a probability below 1, not {stay!r}")
    leaving = allowed & (steps != 0)
    exits = leaving.sum(axis=1)
    return np.diag(np.where(exits, stay, 1.0)) + (1 - stay) * leaving / np.maximum(exits, 1)[:, None]


def pairs(moves: Any) -> list[tuple[Hashable, Hashable]]:
    listed = list(moves) if isinstance(moves, Iterable) else [moves]
    for move in listed:
        if not isinstance(move, tuple | list | np.ndarray) or len(move) != 2:
            raise ModelError(f"forbidden moves are a list of (from, to) pairs, but one is {move!r}")
    return [tuple(move) for move in listed]
