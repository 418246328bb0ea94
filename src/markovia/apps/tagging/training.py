"""Training a tagger: counting, and fitting the guesser of unknown words."""

from collections import Counter
from collections.abc import Iterable
from itertools import chain

import numpy as np

from markovia.apps.tagging.corpus import Corpus, tagged_sentences
from markovia.apps.tagging.counts import Events, check_size, grouped, tally
from markovia.apps.tagging.guesser import STEPS, fit_guesser
from markovia.apps.tagging.lexicon import BOUNDARY
from markovia.apps.tagging.sentences import Sentences, running_text
from markovia.apps.tagging.spelling import normal_form
from markovia.apps.tagging.tagger import CANDIDATES, Tagger
from markovia.errors import DataError
from markovia.progress import counter


def train(
    sentences: Corpus | Sentences,
    tags: Sentences | None = None,
    *,
    candidates: int = CANDIDATES,
    progress: bool | None = None,
) -> Tagger:
    """Learn from a corpus that `read` gave, or from lists of words and of their tags."""
    corpus = sentences if isinstance(sentences, Corpus) else Corpus([], [], "upos")
    sentences, tags = tagged_sentences(sentences, tags)
    names = sorted(set(chain(*tags)))
    if len(names) < 2:
        raise DataError(f"every word has the tag {names[0]!r}, so there is nothing to learn")
    text = list(map(normal_form, running_text(sentences)))
    words = sorted(set(text) - {BOUNDARY})
    check_size(len(words), len(names), DataError)
    events = _events(text, words, running_text(tags), names)
    with counter("Training", STEPS, progress) as advance:
        counts = tally((len(words), len(names)), (events.word, events.tag), events.times)
        weights = fit_guesser(words, counts, advance)
    return Tagger(
        tags=names,
        words=words,
        counts=np.array(events),
        weights=weights,
        contractions=_contractions(corpus.contractions, Counter(map(str.lower, text))),
        column=corpus.column,
        candidates=candidates,
    )


def _events(text: list[str], words: list[str], tags: list[str], names: list[str]) -> Events:
    word, tag = (
        np.array(list(map({key: k for k, key in enumerate([*keys, BOUNDARY])}.__getitem__, items)))
        for items, keys in ((text, words), (tags, names))
    )
    rows = np.flatnonzero(word < len(words))
    fields = tag[rows - 1], word[rows], tag[rows], word[rows + 1], tag[rows + 1]
    members, groups = grouped(*fields)
    return Events._make([*(field[members] for field in fields), np.bincount(groups)])


def _contractions(seen: Iterable[tuple[str, ...]], uses: Counter[str]) -> dict[str, list[str]]:
    """The written forms that stood for several words more often than for one, in lower case."""
    times = Counter(tuple(normal_form(word).lower() for word in own) for own in seen)
    return {form: words for (form, *words), n in reversed(times.most_common()) if n > uses[form]}
