"""Checking the sentences that a caller gives, and going through them a part at a time."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from markovia.apps.tagging.counts import Indices
from markovia.apps.tagging.lexicon import BOUNDARY
from markovia.errors import DataError

Sentences = Sequence[Sequence[str]]

MOST_WORDS = 100_000  # in a sentence

_PART = 32_768  # words at a time, which bounds the memory


def _all_words(sentences: Sentences) -> bool:
    try:
        list(map("".join, sentences))  # the quickest check of each word's type
    except TypeError:
        return False
    return all(map(all, sentences))


def as_sentences(given: Any, noun: str = "word") -> list[Sequence[str]]:
    """A list of lists of non-empty strings."""
    if isinstance(given, str | bytes) or not isinstance(given, Iterable):
        hint = "; tagger.split(text) makes them from text" * (noun == "word")
        raise DataError(f"give a list of sentences, each a list of {noun}s{hint}")
    sentences = list(given)
    for number, sentence in enumerate(sentences):
        if type(sentence) is not list:
            if isinstance(sentence, str | bytes | set | dict) or not isinstance(sentence, Iterable):
                shown = f"sentence {number} is {sentence!r:.40}"
                raise DataError(f"{shown}, but must be a list of {noun}s; give a lone sentence as [{noun}s]")
            sentence = sentences[number] = list(sentence)
        if len(sentence) > MOST_WORDS:
            raise DataError(f"sentence {number} has {len(sentence):,} words, and the most is {MOST_WORDS:,}")
    if not _all_words(sentences):
        for number, sentence in enumerate(sentences):
            for place, word in enumerate(sentence):
                if not (isinstance(word, str) and word):
                    shown = f"sentence {number}, {noun} {place} is {word!r:.40}"
                    raise DataError(f"{shown}, but must be a string that is not empty")
    return sentences


def with_tags(sentences: Any, tags: Any) -> tuple[list[Sequence[str]], list[Sequence[str]]]:
    """Sentences and their tags, checked against each other."""
    sentences, tags = as_sentences(sentences), as_sentences(tags, "tag")
    if len(tags) != len(sentences):
        raise DataError(f"there are {len(sentences):,} sentence(s), but {len(tags):,} list(s) of tags")
    for number, (words, own) in enumerate(zip(sentences, tags, strict=True)):
        if len(own) != len(words):
            raise DataError(f"sentence {number} has {len(words)} word(s), but {len(own)} tag(s)")
    if not any(sentences):
        raise DataError("there are no words")
    return sentences, tags


def running_text(sentences: Sentences) -> list[str]:
    text: list[str] = []
    for sentence in sentences:
        text += sentence
        text.append(BOUNDARY)
    return text


def parts(sentences: Sentences) -> Iterator[tuple[list[str], Indices]]:
    """Running text of whole sentences, and their lengths with the boundaries."""
    lengths = np.fromiter(map(len, sentences), np.int64, len(sentences)) + 1
    first, stops = 0, np.cumsum(lengths)
    while first < len(sentences):
        stop = int(np.searchsorted(stops, stops[first] + _PART))
        yield running_text(sentences[first:stop]), lengths[first:stop]
        first = stop


def by_sentence(items: Any, lengths: Indices) -> list[Any]:
    """A value for each row of running text, cut up, without the boundaries."""
    stops = np.cumsum(lengths).tolist()
    return [items[first : stop - 1] for first, stop in zip([0, *stops], stops, strict=False)]
