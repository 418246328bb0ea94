"""Inference when every segment up to a longest length has a score: T N (D + N) time, and T N memory.

Scores are asked for a block of rows at a time, and asked for again on the way back.
"""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from markovia.data.parameters import Array
from markovia.engine.elementary import LN2
from markovia.engine.lanes import LANES
from markovia.engine.segments import table_kernels as kernels
from markovia.engine.segments import wide

_CELLS_A_BLOCK = 1 << 17


class Block(NamedTuple):
    """The segments that end at the rows from `first` up to `last`."""

    first: int
    last: int
    ages: NDArray[np.int64]  # for every row of the data: its place in its sequence, from 1; and one more 1
    unfinished: NDArray[np.bool_]  # for each row of the block: whether its segments may go on past it


# Writes out[row - first, state, length - 1]. Lengths that reach back past a sequence's start are ignored.
Fill = Callable[[Block, Array], None]
# Takes a block, its scores, and its segments' probabilities.
Visit = Callable[[Block, Array, Array], None]


class Posteriors(NamedTuple):
    rows: Array  # (T, N): the row lies in a segment of the state
    starts: Array  # (T, N): such a segment begins at the row
    moves: Array  # (N, N) expected counts
    ends: Array  # (N,)


def _padded(values: Array) -> Array:
    return np.concatenate([values, np.zeros(LANES)], axis=None)


class Table:
    """`censored` says that a sequence's last segment may have been cut short. All arrays are logs."""

    def __init__(
        self,
        start: Array,
        transitions: Array,
        end: Array,
        lengths: NDArray[np.int64],
        longest: int,
        fill: Fill,
        censored: bool,
    ) -> None:
        self._n, self._stops = len(start), np.cumsum(lengths)
        self._n_rows, self._end = int(self._stops[-1]), end
        self._moves = kernels.Moves(
            self._n, longest, _padded(start), _padded(np.vstack([transitions.T, end]))
        )
        self._ages = np.append(np.arange(1, self._n_rows + 1) - np.repeat(self._stops - lengths, lengths), 1)
        self._fill, self._censored = fill, censored

    def _blocks(self, *, unfinished: bool = False, backwards: bool = False) -> Iterator[tuple[Block, Array]]:
        cells = self._n * self._moves.longest
        size = min(max(_CELLS_A_BLOCK // cells, 4 * self._moves.longest), self._n_rows)
        scores = np.zeros(size * cells + LANES)
        for first in range(0, self._n_rows, size)[:: -1 if backwards else 1]:
            last = min(first + size, self._n_rows)
            cut = (self._ages[first + 1 : last + 1] == 1) & self._censored
            block = Block(first, last, self._ages, cut | unfinished)
            self._fill(block, self._shaped(block, scores))
            yield block, scores

    def _shaped(self, block: Block, cells: Array) -> Array:
        shape = block.last - block.first, self._n, self._moves.longest
        return cells[: shape[0] * shape[1] * shape[2]].reshape(shape)

    def _sweep(self, advance: Callable[..., None]) -> kernels.Pass:
        kept = kernels.Pass(self._ages, *np.zeros((4, self._n_rows * self._n + LANES)))
        for block, scores in self._blocks():
            advance(self._moves, kept, scores, block.first, block.last)
        return kept

    @cached_property
    def _forward(self) -> kernels.Pass:
        return self._sweep(kernels.advance())

    def _by_row(self, values: Array) -> Array:
        return values[:-LANES].reshape(-1, self._n)

    def log_totals(self) -> Array:
        kept, last = self._forward, self._stops - 1
        logs = np.log(self._by_row(kept.exits)[last]) + self._by_row(kept.exit_powers)[last] * LN2
        return np.logaddexp.reduce(logs + self._end, axis=1)

    def last_reached(self, sequence: int) -> int:
        """The last row of a sequence at which a segment can begin, or its first if there is none."""
        stop = int(self._stops[sequence])
        first = stop - int(self._ages[stop - 1])
        begun = (self._forward.entry_powers[:-LANES].reshape(self._n, -1).max(axis=0) > -np.inf)[::-1]
        return first + int(np.flatnonzero(begun[first:stop]).max(initial=0))

    def posteriors(self, visit: Visit | None = None) -> Posteriors:
        """Every sequence must be possible. `visit` sees the blocks from last to first."""
        n, kept = self._n, self._forward
        sizes = self._n_rows * n, self._n_rows * n, (n + 1) * n, n
        flow = kernels.Flow(*(np.zeros(size + LANES) for size in sizes))
        for block, scores in self._blocks(backwards=True):
            probs = np.zeros(len(scores))
            kernels.retreat()(self._moves, kept, flow, scores, probs, block.first, block.last)
            if visit:
                visit(block, self._shaped(block, scores), self._shaped(block, probs))
        rows, into = self._by_row(flow.rows), self._by_row(flow.into)
        starts = flow.entries[:-LANES].reshape(n, -1).T[::-1]
        return Posteriors(rows / rows.sum(axis=1, keepdims=True), starts, into[:n].T, into[n])

    def filtered(self, visit: Visit | None = None) -> tuple[Array, Array]:
        """(T, N) P(state | the rows so far), and the log-probability of those rows."""
        kept, rows, totals = self._forward, np.empty((self._n_rows, self._n)), np.empty(2 * self._n_rows)
        for block, scores in self._blocks(unfinished=True):
            probs = np.zeros(len(scores))
            kernels.weigh()(self._moves, kept, scores, probs, totals, block.first, block.last)
            rows[block.first : block.last] = self._shaped(block, probs).sum(axis=2)
            if visit:
                visit(block, self._shaped(block, scores), self._shaped(block, probs))
        return rows, wide.to_logs(totals)

    def best(self) -> tuple[NDArray[np.intp], NDArray[np.int64], Array]:
        """The first rows and states of the best path's segments, and its score in each sequence.

        The lowest state, and then the shortest segment, wins a tie.
        """
        kept, opens = self._sweep(kernels.advance_best()), np.full(self._n_rows, -1)
        kernels.trace()(self._moves, kept, opens)
        firsts = np.flatnonzero(opens >= 0)
        return (
            firsts,
            opens[firsts],
            (self._by_row(kept.exit_powers)[self._stops - 1] + self._end).max(axis=1),
        )
