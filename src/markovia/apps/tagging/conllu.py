"""CoNLL-U, the format of Universal Dependencies: a line of ten fields for each word."""

import re
from collections.abc import Iterable, Sequence

from markovia.apps.tagging.corpus import EMPTY, FIELDS, Corpus, column_number
from markovia.apps.tagging.sentences import MOST_WORDS
from markovia.apps.tagging.splitting import Token
from markovia.data.files import FileError

_NO_WORD = re.compile(r"([0-9]{1,9})([-.])([0-9]{1,9})")  # a multiword range, or an empty node


def parse(lines: list[str], source: str, column: str) -> Corpus:
    corpus, tag_at = Corpus([], [], column, source, lines, is_conllu=True), column_number(column)
    words: list[str] = []
    tags: list[str] = []
    places: list[int] = []
    others: list[tuple[int, str, int, int]] = []  # a line that is no word, its form, and the words it spans
    for place, line in enumerate([*lines, ""]):
        fields = line.split("\t")
        if len(fields) == len(FIELDS) and fields[0] == str(len(words) + 1) and fields[1]:
            if len(words) == MOST_WORDS:
                raise FileError(f"a sentence can have at most {MOST_WORDS:,} words", source, place + 1)
            words.append(fields[1])
            tags.append(fields[tag_at].strip() or EMPTY)
            places.append(place)
        elif not line.strip():
            for at, form, first, last in others:
                if last > len(words) or not words:
                    raise FileError("the sentence ends before the words that this needs", source, at + 1)
                if last:
                    corpus.contractions.append((form, *words[first - 1 : last]))
            if words:
                corpus.sentences.append(words)
                corpus.tags.append(tags)
                corpus.places.append(places)
            words, tags, places, others = [], [], [], []
        elif not line.startswith("#"):
            try:
                others.append((place, fields[1 % len(fields)], *_span(fields, len(words) + 1)))
            except ValueError as error:
                raise FileError(str(error), source, place + 1) from None
    return corpus


def _span(fields: list[str], expected: int) -> tuple[int, int]:
    """A range's first and last word, or zeros for an empty node. Any other line is at fault."""
    if len(fields) != len(FIELDS):
        raise ValueError(f"this has {len(fields)} field(s), but CoNLL-U has 10, with tabs between them")
    if not fields[1]:
        raise ValueError("the word (FORM) is empty")
    if not (match := _NO_WORD.fullmatch(fields[0])):
        hint = "; a blank line must end each sentence" * (fields[0] == "1")
        raise ValueError(f"the ID is {fields[0]!r:.40}, but word {expected} comes next{hint}")
    if match[2] == ".":
        return 0, 0
    if not expected == int(match[1]) < int(match[3]):
        raise ValueError(f"the range is {fields[0]}, but must run from word {expected} to a later one")
    return expected, int(match[3])


def lines_of(sentences: Iterable[Sequence[Token]]) -> list[str]:
    """CoNLL-U without any annotation."""
    lines, blank = [], "\t".join([EMPTY] * 7)
    for number, tokens in enumerate(sentences, 1):
        text = "".join(token.form + " " * token.spaced for token in tokens).rstrip(" ")
        lines += [f"# sent_id = {number}", f"# text = {text}"]
        count = 0
        for form, words, spaced in tokens:
            misc = EMPTY if spaced else "SpaceAfter=No"
            if len(words) > 1:
                lines.append(f"{count + 1}-{count + len(words)}\t{form}\t{blank}\t{misc}")
                misc = EMPTY
            lines += [f"{count + k}\t{word}\t{blank}\t{misc}" for k, word in enumerate(words, 1)]
            count += len(words)
        lines.append("")
    return [*lines, ""]
