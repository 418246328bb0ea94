"""Finding a list's words, and their beginnings, in text that may have gaps."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from markovia.data.parameters import Array
from markovia.emissions.segments.base import Indices
from markovia.engine.compiler import entry_point
from markovia.engine.memory import IntArray, pointer
from markovia.engine.segments.plan import first_from
from markovia.engine.segments.table import Block

_ROOM = 1 << 16  # matches


class Matches(NamedTuple):
    """Stretches of a block that begin a word. With gaps, one stretch can match several nodes."""

    rows: Indices  # where they end
    backs: Indices  # their lengths, less one
    nodes: Indices


class _Progress(NamedTuple):
    start: int  # the next
    matches: int


class Trie:
    """Nodes are numbered from the root, 0, by depth. The letter `n_letters` is a gap."""

    def __init__(self, letters: Indices, sizes: Indices, n_letters: int) -> None:
        firsts, keys = np.cumsum(sizes) - sizes, [np.array([-1])]
        self.word_nodes, self._n_letters, self._levels = np.zeros(len(sizes), np.int64), n_letters, [1]
        for depth in range(sizes.max()):
            going = np.flatnonzero(sizes > depth)
            steps = self.word_nodes[going] * n_letters + letters[firsts[going] + depth]
            level, places = np.unique(steps, return_inverse=True)
            self.word_nodes[going] = self._levels[-1] + places
            self._levels.append(self._levels[-1] + len(level))
            keys.append(level)
        self._keys = np.concatenate(keys)  # by node: its parent and its letter, and so in order
        self._parents, self.letters = np.divmod(self._keys, n_letters)
        self._children = np.searchsorted(self._keys, np.arange(len(self._keys) + 1) * n_letters)

    def __len__(self) -> int:
        return len(self._keys)

    def _by_depth(self) -> list[slice]:
        return list(map(slice, self._levels, self._levels[1:]))

    def summed_below(self, by_node: Array) -> Array:
        totals = by_node.copy()
        for level in reversed(self._by_depth()):
            np.add.at(totals, self._parents[level], totals[level].copy())
        return totals

    def handed_down(self, counts: Array, below: Array) -> Array:
        """Each node's counts with a share of its ancestors', in proportion to the weight `below` it."""
        totals = counts.copy()
        for level in self._by_depth():
            parents = self._parents[level]
            shares = np.divide(
                below[level], below[parents], out=below[level].copy(), where=below[parents] > 0
            )
            totals[level] += totals[parents] * shares
        return totals

    def matches(self, text: Indices, block: Block) -> Iterator[Matches]:
        """Those that end in a block, a bufferful at a time: a run of gaps matches the whole trie."""
        start, found = max(block.first - len(self._levels) + 2, 0), np.empty((len(self) + _ROOM, 3), np.int64)
        while start < block.last:
            start, count = _search()(
                self._children,
                self.letters,
                self._n_letters,
                text,
                block.ages,
                start,
                block.last,
                found.ravel(),
            )
            rows, backs, nodes = found[:count].T
            inside = np.flatnonzero((rows >= block.first) & (backs >= 0))
            yield Matches(rows[inside] - block.first, backs[inside], nodes[inside])


@entry_point
def _search(
    children: IntArray,
    letters: IntArray,
    gap: int,
    text: IntArray,
    ages: IntArray,
    start: int,
    last: int,
    out: IntArray,
) -> _Progress:
    """Breadth first from each start, with the output as the queue."""
    found, count = pointer(out), 0
    while start < last and count < _ROOM:
        at = count
        found[3 * at], found[3 * at + 1], found[3 * at + 2] = start - 1, -1, 0
        count += 1
        while at < count:
            row, back, node = found[3 * at] + 1, found[3 * at + 1] + 1, found[3 * at + 2]
            at += 1
            if row == last or (back > 0 and ages[row] == 1):
                continue
            low, high = children[node], children[node + 1]
            if text[row] != gap:
                low = first_from(pointer(letters), low, high, text[row])
                high = low + (low < high and letters[low] == text[row])
            for child in range(low, high):
                found[3 * count], found[3 * count + 1], found[3 * count + 2] = row, back, child
                count += 1
        start += 1
    return _Progress(start, count)
