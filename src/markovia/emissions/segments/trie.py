"""Finding a list's words, and their beginnings, in text that may have gaps."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from markovia.data.parameters import Array
from markovia.emissions.segments.base import Indices
from markovia.engine.segments.table import Block

_WIDEST_FRONT = 1 << 17  # gaps match every branch, so the search could otherwise hold the trie for each row


class Matches(NamedTuple):
    """Beginnings of words of one length. A row that is matched in several ways repeats."""

    length: int
    rows: Indices  # where they end in the block, rising
    nodes: Indices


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
        rows = np.arange(max(block.first - len(self._levels) + 2, 0), block.last)
        fronts = [(1, rows, np.zeros(len(rows), np.int64))]  # each is about to read the letters at its rows
        while fronts:
            length, rows, nodes = fronts.pop()
            if len(rows) > _WIDEST_FRONT:
                halves = np.array_split(rows, 2), np.array_split(nodes, 2)
                fronts += zip([length] * 2, *halves, strict=True)
                continue
            rows, nodes = self._step(text[rows], rows, nodes)
            inside = int(np.searchsorted(rows, block.first))
            if inside < len(rows):
                yield Matches(length, rows[inside:] - block.first, nodes[inside:])
            going = (rows + 1 < block.last) & (block.ages[rows + 1] > 1)
            if going.any():
                fronts.append((length + 1, rows[going] + 1, nodes[going]))

    def _step(self, letters: Indices, rows: Indices, nodes: Indices) -> tuple[Indices, Indices]:
        keys, gaps = nodes * self._n_letters + letters, letters == self._n_letters
        found = np.searchsorted(self._keys, keys)
        matched = self._keys.take(found, mode="clip") == keys
        if not gaps.any():
            return rows[matched], found[matched]
        firsts = np.where(gaps, self._children[nodes], found)
        counts = np.where(gaps, self._children[nodes + 1] - firsts, matched)
        offsets = np.repeat(firsts - np.cumsum(counts) + counts, counts)
        return np.repeat(rows, counts), np.arange(len(offsets)) + offsets
