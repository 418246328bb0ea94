"""Sampling paths of a chain."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from markovia.engine.compiler import entry_point
from markovia.engine.memory import FloatArray, IntArray, pointer
from markovia.errors import ModelError

_MOST_ROWS = 10**8  # a sample is held in memory, and the system kills a process that overfills it
_CHUNK = 1 << 20


class _Walker(NamedTuple):
    state: int  # n_states before a sequence's first step
    steps: int
    sequences: int
    written: int


@entry_point
def _walk(
    cumulative: FloatArray,
    n_states: int,
    limit: int,
    uniforms: FloatArray,
    states: IntArray,
    lengths: IntArray,
    at: _Walker,
) -> _Walker:
    state, steps, sequences, written = at.state, at.steps, at.sequences, 0
    for k in range(len(uniforms)):
        row, low, high = pointer(cumulative) + state * (n_states + 1), 0, n_states
        while low < high:
            middle = (low + high) // 2
            low, high = (low, middle) if pointer(uniforms)[k] < row[middle] else (middle + 1, high)
        state = low
        if state < n_states:
            pointer(states)[written] = state
            written, steps = written + 1, steps + 1
        if state == n_states or steps == limit:
            pointer(lengths)[sequences] = steps
            state, steps, sequences = n_states, 0, sequences + 1
            if sequences == len(lengths):
                break
    return _Walker(state, steps, sequences, written)


def walk(
    moves: NDArray[np.float64], limit: int | None, n_sequences: int, rng: np.random.Generator
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Paths joined end to end, and their lengths. `moves` has a last row to start and column to end."""
    too_many = ModelError(f"a sample has at most {_MOST_ROWS:,} rows; draw several, with different seeds")
    if n_sequences * (1 if moves[:, -1].any() else limit or 1) > _MOST_ROWS:
        raise too_many
    cumulative = np.cumsum(moves, axis=1)
    cumulative /= cumulative[:, -1:]  # exactly 1 from the last possible move on, so no other is drawn
    lengths, parts = np.zeros(n_sequences, np.int64), []
    at, size = _Walker(len(moves) - 1, 0, 0, 0), min((limit or 256) * n_sequences, _CHUNK)
    while at.sequences < n_sequences:
        states = np.empty(size, np.int64)
        at = _walk()(cumulative.ravel(), len(moves) - 1, limit or -1, rng.random(size), states, lengths, at)
        parts.append(states[: at.written])
        if sum(map(len, parts)) > _MOST_ROWS:
            raise too_many
        size = min(2 * size, _CHUNK)
    return np.concatenate(parts), lengths
