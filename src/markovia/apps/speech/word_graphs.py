"""Which words may follow which: a free loop, one word, a transcript, or bigrams."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise


@dataclass(frozen=True)
class WordGraph:
    """Slots for words, between junctions at which a speaker may pause. Speech begins at junction 0.

    Weights are log-probabilities. A junction with a `backoffs` weight may also go on to any slot, at that
    weight plus the slot's in `unigrams`, which spares a bigram model an entry for every pair.
    """

    words: Sequence[str]  # by slot
    exits: Sequence[int]  # the junction after each slot
    entries: Sequence[tuple[int, int, float]]  # from a junction into a slot
    finals: dict[int, float]  # the junctions at which speech may stop
    backoffs: dict[int, float] = field(default_factory=dict)
    unigrams: Sequence[float] = ()

    @property
    def n_junctions(self) -> int:
        return max(self.exits, default=0) + 1


def any_words(words: Sequence[str]) -> WordGraph:
    entries = [(junction, slot, 0.0) for junction in (0, 1) for slot in range(len(words))]
    return WordGraph(words, [1] * len(words), entries, {0: 0.0, 1: 0.0})


def one_word(words: Sequence[str]) -> WordGraph:
    return WordGraph(words, [1] * len(words), [(0, slot, 0.0) for slot in range(len(words))], {1: 0.0})


def these_words(words: Sequence[str]) -> WordGraph:
    slots = range(len(words))
    return WordGraph(words, [slot + 1 for slot in slots], [(s, s, 0.0) for s in slots], {len(words): 0.0})


def bigrams(sentences: Iterable[Sequence[str]]) -> WordGraph:
    """Witten-Bell bigrams over the sentences' words. A pair that they lack stays possible."""
    numbers: dict[str, int] = {}  # from 1, as 0 is the sentence's edge; a word's junction has its number
    pairs: Counter[tuple[int, int]] = Counter()
    for sentence in sentences:
        pairs.update(pairwise([0, *(numbers.setdefault(word, len(numbers) + 1) for word in sentence), 0]))
    totals, kinds, alone = ([0] * (len(numbers) + 1) for _ in range(3))
    for (first, second), count in pairs.items():
        totals[first] += count
        kinds[first] += 1
        alone[second] += count
    n_pairs = pairs.total()

    def weight(first: int, second: int) -> float:
        share = pairs[first, second] + kinds[first] * alone[second] / n_pairs
        return math.log(share / (totals[first] + kinds[first]))

    junctions = range(len(totals))
    return WordGraph(
        list(numbers),
        junctions[1:],
        [(first, second - 1, weight(first, second)) for first, second in pairs if second],
        {junction: weight(junction, 0) for junction in junctions},
        {
            junction: math.log(kinds[junction] / (totals[junction] + kinds[junction]))
            for junction in junctions
        },
        [math.log(count / n_pairs) for count in alone[1:]],
    )
