"""Viterbi's undecided rows. A row is decided once the best paths to all possible states agree on it.

Each state's root, its ancestor in the oldest undecided row, shows that in N operations a step.
"""

import numpy as np

from markovia.engine.compiler import entry_point, inline
from markovia.engine.elementary import INF
from markovia.engine.memory import FloatArray, Floats, IntArray, Ints, pointer
from markovia.engine.retrace import Array, States

_FEWEST_ROWS = 64


@inline
def _common(ancestors: Ints, logs: Floats, n: int) -> int:
    """The one ancestor of all the possible states, or -1."""
    found = -1
    for state in range(n):
        if logs[state] > -INF:
            if found >= 0 and ancestors[state] != found:
                return -1
            found = ancestors[state]
    return found


@entry_point
def _decide(
    pointers: FloatArray, lineage: IntArray, last: FloatArray, n_old: int, n_rows: int, path: IntArray
) -> int:
    """Take in the rows from `n_old` on. Decided rows are written to `path`, dropped, and counted."""
    n, back, logs = len(last), pointer(pointers), pointer(last)
    roots, ancestors = pointer(lineage), pointer(lineage) + n
    for t in range(n_old, n_rows):
        for state in range(n):
            ancestors[state] = roots[int(back[t * n + state])] if t else state
        for state in range(n):
            roots[state] = ancestors[state]
    if n_rows == 0 or _common(roots, logs, n) < 0:
        return 0

    count = n_rows
    for state in range(n):
        ancestors[state] = state
    while _common(ancestors, logs, n) < 0:
        count -= 1
        for state in range(n):
            roots[state] = ancestors[state]
            ancestors[state] = int(back[count * n + ancestors[state]])
    state = _common(ancestors, logs, n)
    for t in range(count - 1, -1, -1):
        pointer(path)[t] = state
        state = int(back[t * n + state])
    for cell in range((n_rows - count) * n):
        back[cell] = back[count * n + cell]
    return count


class Survivors:
    def __init__(self, n_states: int) -> None:
        self.n_rows = 0
        self._lineage, self._compiled = np.zeros(2 * n_states, np.int64), _decide()
        self._pointers, self._path = np.zeros((0, n_states)), np.zeros(0, np.int64)

    @property
    def pointers(self) -> Array:
        return self._pointers[: self.n_rows]

    def push(self, pointers: Array, logs: Array) -> States:
        """Take back-pointers, and the scores at the last of them. Returns the states that are now decided."""
        n_old, n_rows = self.n_rows, self.n_rows + len(pointers)
        if n_rows > len(self._path):
            self._resize(n_rows + n_old)
        self._pointers[n_old:n_rows] = pointers
        count = self._compiled(self._pointers.ravel(), self._lineage, logs, n_old, n_rows, self._path)
        self.n_rows, decided = n_rows - count, self._path[:count].copy()
        if len(self._path) > 16 * (self.n_rows + _FEWEST_ROWS):  # after a large chunk, or a long wait
            self._resize(2 * self.n_rows)
        return decided

    def close(self, logs: Array) -> States:
        """The undecided rows, on the path to the best of these last scores."""
        return self.push(self._pointers[:0], np.where(np.arange(len(logs)) == logs.argmax(), 0, -INF))

    def _resize(self, n_rows: int) -> None:
        kept, size = self.pointers, n_rows + _FEWEST_ROWS
        self._pointers, self._path = np.empty((size, kept.shape[1])), np.empty(size, np.int64)
        self._pointers[: len(kept)] = kept
