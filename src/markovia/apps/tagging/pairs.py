"""Emissions that depend on the previous word: after `of`, a noun is unusually often `course`.

P(word | its tag, the previous word and tag) interpolates between its frequency and the emission without the
previous word. As a factor on that emission, it is a discount on whatever follows, and a bonus for seen pairs.
"""

import numpy as np

from markovia.apps.tagging.counts import Events, Indices, grouped
from markovia.apps.tagging.keys import Table
from markovia.data.parameters import Array

_STRENGTH = 5.0


class Pairs:
    """Words are numbered by their lower case, as in `lower`."""

    def __init__(self, events: Events, lower: Indices, n_tags: int) -> None:
        inside = events.after < n_tags
        _, word, tag, next_word, after, seen = (column[inside] for column in events)
        members, groups = grouped(lower[word], lower[next_word], tag, after)
        first, second, tags, afters = (
            lower[word[members]],
            lower[next_word[members]],
            tag[members],
            after[members],
        )
        times = np.bincount(groups, seen).astype(np.float64)

        def total(weights: Array, *keys: Indices) -> Array:
            alike = grouped(*keys)[1]
            return np.bincount(alike, weights)[alike].astype(np.float64)

        weights = _STRENGTH * total(np.ones(len(times)), first, tags, afters)
        otherwise = total(times, second, tags, afters) / total(times, tags, afters)
        self._bonuses, self._tags, self._afters = np.log1p(times / (otherwise * weights)), tags, afters
        self._discounts = -np.log1p(total(times, first, tags, afters) / weights)
        self._first, self._n_lower = first, int(lower.max()) + 1
        self._table = Table(first * self._n_lower + second)

    def discounts(self, lower: Indices, tags: Indices, n_tags: int) -> Array:
        """For each of these tagged words, the log of the discount on each next tag, and 0 on the boundary."""
        groups = grouped(np.append(lower, self._first), np.append(tags, self._tags))[1]
        table = np.zeros((groups.max() + 1, n_tags + 1))
        table[groups[len(lower) :], self._afters] = self._discounts
        return table[groups[: len(lower)]]

    def bonuses(self, lower: Indices) -> tuple[Indices, Indices, Indices, Array]:
        """In running text, where -1 is no known word: a pair's second row, its two tags and log-bonus."""
        keys = np.where(lower[1:] < 0, -1, lower[:-1] * self._n_lower + lower[1:])
        rows, entries = self._table.matches(keys)
        return rows + 1, self._tags[entries], self._afters[entries], self._bonuses[entries]
