"""Learning to split text, from text that has been split."""

import dataclasses
from collections.abc import Hashable, Iterable, Sequence

import numpy as np

from markovia.data.parameters import whole_number
from markovia.data.sequences import Sequences
from markovia.emissions.segments.lexicon import Lexicon
from markovia.errors import DataError
from markovia.learn.segmental import SegmentalFit, fit_segmental


def fit_words(
    sentences: Iterable[Sequence[str]],
    tags: Iterable[Sequence[Hashable]] | None = None,
    *,
    longest: int = 30,
    smoothing: float = 0.1,
) -> SegmentalFit:
    """Count a `Lexicon` model from sentences that are lists of words, with a state for each tag if given.

    Time grows with the longest word, so words over `longest` characters are learned in parts, and `notes`
    says so.
    """
    lists, longest = list(sentences), whole_number("longest", longest, 1)
    for number, words in enumerate(lists):
        if isinstance(words, str) or not len(words) or not all(isinstance(w, str) and w for w in words):
            raise DataError(
                f"sentence {number} must be a list of one or more words, such as text.split() gives"
            )
    sizes = np.array([len(word) for words in lists for word in words], np.int64)
    states = None
    if tags is not None:
        labels = list(tags)
        if list(map(len, labels)) != list(map(len, lists)):
            raise DataError("tags must have a list for each sentence, with a tag for each word")
        states = np.repeat(np.array([tag for own in labels for tag in own], object), sizes)
    ages = np.arange(sizes.sum()) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    fit = fit_segmental(
        Sequences(map("".join, lists)),
        emissions=Lexicon.family(longest=longest),
        known_starts=ages % longest == 0,
        known_states=states,
        smoothing=smoothing,
    )
    if cut := np.count_nonzero(sizes > longest):
        return dataclasses.replace(
            fit, notes=(f"{cut:,} word(s) over {longest} characters were learned in parts.",)
        )
    return fit
