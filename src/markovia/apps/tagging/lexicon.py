"""From words to the rows of the lattice: each word's candidate states, and their scores."""

from collections.abc import Sequence
from itertools import repeat

import numpy as np
from numpy.typing import NDArray

from markovia.apps.tagging.counts import Events, Indices, tally
from markovia.apps.tagging.guesser import Guesser
from markovia.apps.tagging.keys import Table
from markovia.apps.tagging.lattice import Bonuses, Candidates, Contexts
from markovia.apps.tagging.pairs import Pairs
from markovia.apps.tagging.spelling import Forms, normal_form
from markovia.apps.tagging.states import States
from markovia.data.parameters import Array

BOUNDARY = ""  # follows each sentence

_GUESS = 0.7  # the occurrences that a known word's spelling is worth


class Lexicon:
    """A word scores log P(tag | word) / P(tag), which is its emission up to a factor that no tag changes."""

    def __init__(
        self, events: Events, words: Sequence[str], weights: Array, n_tags: int, n_slots: int
    ) -> None:
        forms, counts = Forms(words), tally((len(words), n_tags), (events.word, events.tag), events.times)
        self._numbers = {word: number for number, word in enumerate([*words, BOUNDARY])}
        self._n_slots, self._lowers = n_slots, Table(forms.lower)
        lower = self._lowers.first(forms.lower)
        self._guesser, self._pairs = Guesser(forms, counts, weights), Pairs(events, lower, n_tags)
        self._states = States(events, forms, lower, n_tags)

        probs = (counts + _GUESS * self._guesser.probs(forms)) / (counts.sum(axis=1, keepdims=True) + _GUESS)
        boundary = np.where(np.arange(n_slots), -np.inf, 0), np.full(n_slots, n_tags), np.zeros(n_slots, int)
        known = self._candidates(probs, self._states.of_words)
        self._known = Candidates._make(map(np.vstack, zip(known, boundary, strict=True)))
        self._lower = np.append(lower, -1)

        self.contexts: Contexts = self._states.contexts()
        word, tag = np.nonzero(counts)
        self.contexts.right[self._states.of_words[word, tag]] += self._pairs.discounts(
            lower[word], tag, n_tags
        )

    def _candidates(self, probs: Array, states: Indices) -> Candidates:
        rows, tags = np.arange(len(probs))[:, None], np.argsort(-probs, kind="stable")[:, : self._n_slots]
        with np.errstate(divide="ignore"):
            return Candidates(np.log(probs[rows, tags] / self._states.shares[tags]), tags, states[rows, tags])

    def look_up(self, text: Sequence[str]) -> tuple[Candidates, Bonuses, NDArray[np.bool_]]:
        """For running text: its candidates, its pairs' bonuses, and which words are known."""
        n_known = len(self._numbers)
        numbers = np.fromiter(map(self._numbers.get, text, repeat(-1)), np.int64, len(text))
        unknown: dict[str, int] = {}
        missed = np.flatnonzero(numbers < 0)
        numbers[missed] = [
            self._numbers[word] if word in self._numbers else n_known + unknown.setdefault(word, len(unknown))
            for word in (normal_form(text[row]) for row in missed.tolist())
        ]
        known = numbers < n_known
        found = Candidates._make(part.take(numbers, axis=0, mode="clip") for part in self._known)
        lower = self._lower.take(numbers, mode="clip")
        if unknown:
            rows, forms = np.flatnonzero(~known), Forms(list(unknown))
            guessed = self._candidates(self._guesser.probs(forms), self._states.of_unknown(forms))
            own = numbers[rows] - n_known
            for part, new in zip((*found, lower), (*guessed, self._lowers.first(forms.lower)), strict=True):
                part[rows] = new.take(own, axis=0)
        return found, self._bonuses(found, lower), known

    def _bonuses(self, found: Candidates, lower: Indices) -> Bonuses:
        """Those of the pairs whose tags are candidates, after a state that bore the discount."""
        rows, tags, afters, scores = self._pairs.bonuses(lower)
        first = (found.tags.take(rows - 1, axis=0) == tags[:, None]).argmax(axis=1)
        second = (found.tags.take(rows, axis=0) == afters[:, None]).argmax(axis=1)
        before, own = (rows - 1) * self._n_slots + first, rows * self._n_slots + second
        due = (found.tags.take(before) == tags) & (found.tags.take(own) == afters)
        due &= found.states.take(before) >= self._states.first_of_word
        return Bonuses(rows[due], first[due], second[due], scores[due])
