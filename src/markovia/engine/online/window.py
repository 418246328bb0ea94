"""Fixed-lag smoothing: the filter's vector, carried back over the last few rows.

For each of those rows a ring holds P(an edge | the node that it leads to, the data up to that row). These lie
in [0, 1], so plain floats carry a posterior through them without loss.
"""

import numpy as np

from markovia.engine.arrivals import Moves, arrivals, backwards, hand_back, load_step, moves_in, predecessors
from markovia.engine.compiler import entry_point, inline
from markovia.engine.elementary import exp
from markovia.engine.lanes import LANES, splat
from markovia.engine.layout import fill
from markovia.engine.memory import FloatArray, Floats, IntArray, Rows, as_floats, as_rows, pointer
from markovia.engine.problem import Problem
from markovia.engine.retrace import Array, spans
from markovia.engine.transfer import whole_vectors
from markovia.errors import ModelError

_MOST_CELLS = 1 << 27  # a gigabyte


@inline
def _write(posterior: Rows, n: int, target: Floats) -> None:
    for node in range(n):
        target[node] = min(as_floats(posterior)[node], 1.0)


@inline
def _one_back(moves: Moves, slot: Rows, later: Rows, earlier: Rows) -> None:
    n, rows = moves.n_nodes, whole_vectors(moves.n_all)
    if moves.complete:  # a product with a matrix, whose sums can stay in a register
        for r in range(rows):
            posterior = splat(0.0)
            for after in range(n):
                posterior += slot[after * rows + r] * as_floats(later)[after]
            earlier[r] = posterior
        return
    fill(earlier, rows, 0.0)
    for k in range(moves.n_all):
        node = backwards(moves, k)
        hand_back(
            moves, node, slot + moves.firsts[node], as_floats(later if node < n else earlier)[node], earlier
        )


@inline
def _carry_back(
    moves: Moves,
    row: Rows,
    later: Rows,
    ring: Rows,
    lag: int,
    step: int,
    count: int,
    output: Floats,
    pitch: int,
) -> None:
    """Write the posteriors of `step` and of the `count` rows before it, `pitch` apart and oldest first."""
    n, slot, earlier = moves.n_nodes, step % lag if lag else 0, later + whole_vectors(moves.n_all)
    for r in range(whole_vectors(n)):
        later[r] = exp(row[r])
    for back in range(count):
        if pitch:
            _write(later, n, output + (count - back) * pitch)
        slot = (slot if slot else lag) - 1
        _one_back(moves, ring + slot * moves.firsts[moves.n_all], later, earlier)
        later, earlier = earlier, later
    _write(later, n, output)


@entry_point
def _look_back(
    places: IntArray,
    logs: FloatArray,
    ring: FloatArray,
    scratch: FloatArray,
    lag: int,
    first: int,
    closing: int,
    table: FloatArray,
    output: FloatArray,
) -> None:
    """Take the filter's logs from step `first` on. If `closing`, they are those of the last step again."""
    moves, slots, target = moves_in(places, logs), as_rows(pointer(ring)), pointer(output)
    n, spare = moves.n_nodes, as_rows(pointer(scratch))
    later = spare + len(logs) // LANES
    row = later + 2 * whole_vectors(moves.n_all)
    for step in range(first, first + len(table) // n):
        load_step(moves, pointer(table) + (step - first) * n, pointer(table), row, spare)
        if closing or step >= lag:
            count = min(lag - 1, step) if closing else lag
            _carry_back(moves, row, later, slots, lag, step, count, target, closing * n)
            target = target + n
        for node in range(moves.n_all if lag and not closing else 0):
            predecessors(
                moves, row, node, slots + (step % lag * moves.firsts[moves.n_all] + moves.firsts[node])
            )


class Window:
    """Takes logs by node, and gives probabilities by reported state."""

    def __init__(self, problem: Problem, lag: int) -> None:
        if problem.graph.n_classes:
            raise ModelError("a chain whose moves are scored at each step has no fixed-lag smoother")
        moves = arrivals(problem)
        vectors = moves.n_vectors - whole_vectors(problem.n_nodes)  # without the edges to the end
        if lag * vectors * LANES > _MOST_CELLS:
            longest = _MOST_CELLS // (vectors * LANES)
            raise ModelError(
                f"lag is {lag}, but with {problem.graph.n_edges:,} transitions it can be at most {longest}"
            )
        self.ring = np.zeros((lag, vectors, LANES))  # [step % lag], then as the arrivals' logs
        self._graph, self._lag = problem.graph, lag
        self._model = (
            *moves,
            self.ring.ravel(),
            np.zeros((moves.n_vectors + 3 * moves.row_vectors) * LANES),
            lag,
        )
        self._compiled = _look_back()

    def push(self, first: int, table: Array) -> Array:
        """Take a filter's logs for the steps from `first` on, and return the rows that they complete."""
        assert table.shape[1] == self._graph.n_nodes
        waiting = max(self._lag - first, 0)
        output = np.empty((max(len(table) - waiting, 0), table.shape[1]))
        if len(table) == 1:
            self._compiled(*self._model, first, 0, table.ravel(), output.ravel())
            return self._graph.report(output)
        for begin, stop in spans(len(table), 1 + self.ring.size // LANES):
            target = output[max(begin - waiting, 0) :]
            self._compiled(*self._model, first + begin, 0, table[begin:stop].ravel(), target.ravel())
        return self._graph.report(output)

    def close(self, n_steps: int, logs: Array) -> Array:
        """The rows still open, given the logs of the last one's posterior."""
        output = np.empty((min(self._lag, n_steps), self._graph.n_nodes))
        if len(output):
            self._compiled(*self._model, n_steps - 1, 1, logs, output.ravel())
        return self._graph.report(output)
