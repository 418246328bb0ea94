"""Tags, specialised in levels: by a word's case, then by its last letters, then by the word itself.

Each state learns which tags come before and after it, leaning on the state that it specialises. What comes
before makes its emission depend on the previous tag, by Bayes' rule. What comes after is its transitions.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from markovia.apps.tagging.counts import Events, Indices, grouped, interpolated, tally
from markovia.apps.tagging.keys import Keys, Table, mixed
from markovia.apps.tagging.lattice import Contexts
from markovia.apps.tagging.spelling import Forms
from markovia.data.parameters import Array

# The strengths of the interpolations, chosen on held-out English and French.
_TRIGRAMS = 3.0
_SPELLINGS = 12.0
_WORDS = 3.0
_WORD_TRIGRAMS = 8.0

_MOST_SAY = 2  # occurrences of one word that count towards its spelling's states, which serve rare words
_FREQUENT = 10  # occurrences, from which a word's state has a table of trigrams to itself
_MOST_CELLS = 1 << 21  # in those tables


def _spellings(forms: Forms) -> Keys:
    """A word's group at each level."""
    return mixed(forms.cases, forms.suffixes[[0, 2]])


class States:
    """`of_words` is (words, tags): the most special state that there is for each known word with each tag."""

    def __init__(self, events: Events, forms: Forms, lower: Indices, n_tags: int) -> None:
        self._events, self._n_tags = events, n_tags
        before, word, tag, _, after, times = events
        size = n_tags + 1
        self.shares = interpolated(
            tally((size,), (np.append(tag, after),), np.append(times, times * (after == n_tags))), 1 / size, 1
        )
        trigrams = tally((n_tags, size, size), (tag, before, after), times)
        self._moves = interpolated(
            trigrams, interpolated(trigrams.sum(axis=1), self.shares, 1)[:, None], _TRIGRAMS
        )
        self._first = interpolated(tally((size,), (tag,), times * (before == n_tags)), self.shares, 1)

        self._tags = np.arange(n_tags)  # these three are by state
        self._before = interpolated(trigrams.sum(axis=2), self.shares, 1)
        self._tilts = np.ones((n_tags, size))  # how much likelier each next tag is than the trigrams say

        self.of_words = np.tile(self._tags, (len(lower), 1))
        self._levels: list[tuple[Table, Indices]] = []
        damped = times * np.minimum(1, _MOST_SAY / np.bincount(word, times)[word])
        for keys in _spellings(forms):
            distinct, members, groups = np.unique(keys, return_index=True, return_inverse=True)
            self._specialise(groups, groups, damped, _SPELLINGS)
            self._levels.append((Table(distinct), self.of_words[members]))
        self.first_of_word = len(self._tags)
        self._specialise(np.arange(len(lower)), lower, times, _WORDS)

    def _specialise(self, groups: Indices, pools: Indices, times: NDArray[Any], strength: float) -> None:
        """Add a state for each group of words and tag that it had. A pool's words share what follows."""
        before, word, tag, _, after, _ = self._events
        members, states = grouped(groups[word], tag)
        pooled = grouped(pools[word], tag)[1]
        tags, parents, shape = (
            tag[members],
            self.of_words[word, tag][members],
            (len(members), self._n_tags + 1),
        )
        entering, leaving = (tally(shape, (pooled, side), times)[pooled[members]] for side in (before, after))
        # What the parent would expect to follow, given what came before. The surprise is the state's own.
        entering, tilts = interpolated(entering, self._before[parents], 1), self._tilts[parents]
        expected = tilts * self._through(
            entering / self._through(tilts, tags, self._moves.mT), tags, self._moves
        )
        own = interpolated(tally(shape, (states, before), times), self._before[parents], strength)

        added = np.full((groups.max() + 1, self._n_tags), -1)
        added[groups[word[members]], tags] = len(self._tags) + np.arange(len(members))
        self.of_words = np.maximum(self.of_words, added[groups])
        self._tags = np.append(self._tags, tags)
        self._before = np.vstack([self._before, own])
        self._tilts = np.vstack([self._tilts, tilts * interpolated(leaving, expected, strength) / expected])

    @staticmethod
    def _through(rows: Array, tags: Indices, matrices: Array) -> Array:
        """Each row times its tag's matrix."""
        products = np.empty_like(rows)
        for tag, matrix in enumerate(matrices):
            products[tags == tag] = rows[tags == tag] @ matrix
        return products

    def of_unknown(self, forms: Forms) -> Indices:
        """Like `of_words`, for other words."""
        states = np.arange(self._n_tags)
        for keys, (known, table) in zip(_spellings(forms), self._levels, strict=True):
            groups = known.first(keys)
            states = np.where(groups[:, None] < 0, states, table[groups])
        return states

    def contexts(self) -> Contexts:
        before, word, tag, _, after, times = self._events
        n_tags, tags, states = self._n_tags, self._tags, self.of_words[word, tag]
        totals = self._through(self._tilts, tags, self._moves.mT)  # by state and previous tag
        left = np.log(self._before / self._before[tags] / totals)
        left[:, n_tags] += np.log(self._first[tags])

        uses = np.bincount(states, times, len(tags))
        frequent = np.argsort(-uses, kind="stable")[: _MOST_CELLS // (n_tags + 1) ** 2]
        frequent = frequent[uses[frequent] >= _FREQUENT]
        table = tags.copy()
        table[frequent] = n_tags + np.arange(len(frequent))
        shape = (n_tags + len(frequent), n_tags + 1, n_tags + 1)
        counts = tally(shape, (table[states], before, after), times)[n_tags:]
        tilts = self._tilts[frequent, None, :] / totals[frequent, :, None]  # `left` and `right` bring these
        own = interpolated(counts, self._moves[tags[frequent]] * tilts, _WORD_TRIGRAMS) / tilts
        return Contexts(table, left, np.log(self._tilts), np.log(np.vstack([self._moves, own])))
