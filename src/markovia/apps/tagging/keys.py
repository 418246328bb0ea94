"""Parts of words as 64-bit hashes, so that NumPy can look up those of all words at once.

Model files hold hashes, so a change here needs a new format version.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from markovia.apps.tagging.counts import Indices

Keys = NDArray[np.uint64]

_BASE = 0x9E3779B97F4A7C15
_MIXER = np.uint64(0xD6E8FEB86659FD93)


def mixed(*parts: Any) -> Keys:
    """One key for several keys or small numbers, which are broadcast."""
    key = np.ones(1, np.uint64)
    for part in parts:
        key = (key + np.asarray(part).astype(np.uint64, copy=False)) * _MIXER
        key ^= key >> np.uint64(32)
    return key


class Letters:
    """Words end to end, each followed by a zero. Word k is `codes[starts[k]:stops[k]]`."""

    def __init__(self, codes: NDArray[np.uint32], starts: Indices, stops: Indices) -> None:
        self.codes, self.starts, self.stops = codes, starts, stops
        powers, self._inverses = (
            np.cumprod(np.full(len(codes) + 1, base, np.uint64)) for base in (_BASE, pow(_BASE, -1, 1 << 64))
        )
        self._sums = np.zeros(len(codes) + 1, np.uint64)
        np.cumsum(codes * powers[:-1], out=self._sums[1:])

    @classmethod
    def of(cls, words: Sequence[str]) -> "Letters":
        codes = np.frombuffer("\0".join([*words, ""]).encode("utf-32-le", "surrogatepass"), "<u4")
        lengths = np.fromiter(map(len, words), np.int64, len(words))
        stops = np.cumsum(lengths + 1) - 1
        return cls(codes, stops - lengths, stops)

    def key(self, starts: Indices, stops: Indices) -> Keys:
        """A polynomial hash of each stretch, which is the same wherever it stands."""
        return (self._sums[stops] - self._sums[starts]) * self._inverses[starts]

    def heads(self, sizes: Any) -> Keys:
        return self.key(self.starts, np.minimum(self.starts + sizes, self.stops))

    def tails(self, sizes: Any) -> Keys:
        return self.key(np.maximum(self.stops - sizes, self.starts), self.stops)

    def wholes(self) -> Keys:
        return self.key(self.starts, self.stops)


class Table:
    """Finds the entries that have a key, or the first `most` of them."""

    def __init__(self, keys: NDArray[Any], most: int | None = None) -> None:
        self._order = np.argsort(keys, kind="stable")
        distinct, self._starts, counts = np.unique(keys[self._order], return_index=True, return_counts=True)
        self._index, self._counts = pd.Index(distinct), np.minimum(counts, most or len(keys))
        self._firsts = np.append(self._order[self._starts], -1)

    def first(self, keys: NDArray[Any]) -> Indices:
        """Each key's first entry, or -1."""
        return self._firsts[self._index.get_indexer(keys)]

    def matches(self, keys: NDArray[Any]) -> tuple[Indices, Indices]:
        """For each match, its place among `keys`, and its entry."""
        found = self._index.get_indexer(keys)
        places = np.flatnonzero(found >= 0)
        starts, counts = self._starts[found[places]], self._counts[found[places]]
        entries = np.arange(counts.sum()) + np.repeat(starts + counts - np.cumsum(counts), counts)
        return np.repeat(places, counts), self._order[entries]
