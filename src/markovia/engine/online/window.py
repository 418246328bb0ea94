"""Fixed-lag smoothing: the filter's vector, carried back over the last few rows.

For each of those rows a ring holds P(its state | the next state, the data up to it). These lie in [0, 1], so
plain floats carry a posterior through them without loss.
"""

import numpy as np

from markovia.engine.compiler import entry_point, inline
from markovia.engine.elementary import exp
from markovia.engine.lanes import LANES, splat
from markovia.engine.memory import FloatArray, Floats, Rows, as_floats, as_rows, pointer
from markovia.engine.problem import Problem
from markovia.engine.retrace import Array, arrivals, load_row, predecessors, spans
from markovia.engine.transfer import whole_vectors


@inline
def _write(posterior: Rows, n: int, target: Floats) -> None:
    for state in range(n):
        target[state] = min(as_floats(posterior)[state], 1.0)


@inline
def _carry_back(
    logs: Rows, ring: Rows, n: int, lag: int, step: int, count: int, output: Floats, pitch: int
) -> None:
    """Write the posteriors of `step` and of the `count` rows before it, `pitch` apart and oldest first."""
    rows, slot = whole_vectors(n), step % lag if lag else 0
    later, earlier = logs + rows, logs + 2 * rows
    for r in range(rows):
        later[r] = exp(logs[r])
    for back in range(count):
        if pitch:
            _write(later, n, output + (count - back) * pitch)
        slot = (slot if slot else lag) - 1
        for r in range(rows):
            shares, posterior = ring + (slot * n * rows + r), splat(0.0)
            for after in range(n):
                posterior += shares[after * rows] * as_floats(later)[after]
            earlier[r] = posterior
        later, earlier = earlier, later
    _write(later, n, output)


@entry_point
def _look_back(
    moves: FloatArray,
    ring: FloatArray,
    scratch: FloatArray,
    n: int,
    lag: int,
    first: int,
    closing: int,
    table: FloatArray,
    output: FloatArray,
) -> None:
    """Take the filter's logs from step `first` on. If `closing`, they are those of the last step again."""
    rows, logs, slots = whole_vectors(n), as_rows(pointer(scratch)), as_rows(pointer(ring))
    target = pointer(output)
    for step in range(first, first + len(table) // n):
        load_row(pointer(table) + (step - first) * n, n, logs)
        if closing or step >= lag:
            _carry_back(
                logs, slots, n, lag, step, min(lag - 1, step) if closing else lag, target, closing * n
            )
            target = target + n
        for after in range(n if lag and not closing else 0):
            into = as_rows(pointer(moves)) + after * rows
            predecessors(logs, into, rows, slots + (step % lag * n + after) * rows)


class Window:
    def __init__(self, problem: Problem, lag: int) -> None:
        n, moves = problem.n_states, arrivals(problem)
        self.ring = np.zeros((lag, n, moves.shape[1]))  # [step % lag][next state][state]
        self._n_states, self._lag = n, lag
        self._model = (moves.ravel(), self.ring.ravel(), np.zeros(3 * moves.shape[1]), n, lag)
        self._compiled = _look_back()

    def push(self, first: int, table: Array) -> Array:
        """Take a filter's logs for the steps from `first` on, and return the rows that they complete."""
        waiting = max(self._lag - first, 0)
        output = np.empty((max(len(table) - waiting, 0), self._n_states))
        if len(table) == 1:
            self._compiled(*self._model, first, 0, table.ravel(), output.ravel())
            return output
        for begin, stop in spans(len(table), 1 + self.ring.size // LANES):
            target = output[max(begin - waiting, 0) :]
            self._compiled(*self._model, first + begin, 0, table[begin:stop].ravel(), target.ravel())
        return output

    def close(self, n_steps: int, logs: Array) -> Array:
        """The rows still open, given the logs of the last one's posterior."""
        output = np.empty((min(self._lag, n_steps), self._n_states))
        if len(output):
            self._compiled(*self._model, n_steps - 1, 1, logs, output.ravel())
        return output
