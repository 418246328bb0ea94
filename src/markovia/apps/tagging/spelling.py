"""What a word's spelling, and the known words that are spelled like it, say about it, in any language.

Model files hold the features' keys, so a change to them needs a new format version.
"""

import unicodedata
from collections.abc import Iterator, Sequence

import numpy as np

from markovia.apps.tagging.counts import Indices
from markovia.apps.tagging.keys import Keys, Letters, Table, mixed
from markovia.data.parameters import Array

KEY_BITS = 52  # of a feature's key, which any reader of JSON keeps exactly

_SIZES = np.arange(6)[:, None]  # of affixes
_SHORTEST_STEM = 3
_MOST_RELATIVES = 5  # of one stem
_USUAL_SHARE = 0.1  # of a word's occurrences, that makes a tag one of its usual ones
_UPPER, _LOWER, _DIGIT, _ALL_UPPER, _OTHER = map(ord, "Xx9U.")
_RECASED, _RECASED_TAG, _HAS_RECASED, _RELATIVE, _STEM, _AFTER_HYPHEN, _FIRST_OWN = range(7)


def normal_form(word: str) -> str:
    """One spelling for composed and decomposed accents, and for curly and straight apostrophes."""
    return word if word.isascii() else unicodedata.normalize("NFC", word).replace("\u2019", "'")


class Forms:
    """Words, taken apart. Row k of `prefixes` and `suffixes` has the keys of k letters, in lower case."""

    def __init__(self, words: Sequence[str]) -> None:
        written, self.letters = Letters.of(words), Letters.of(list(map(str.lower, words)))
        self.exact, self.lower = written.wholes(), self.letters.wholes()
        self.prefixes, self.suffixes = self.letters.heads(_SIZES), self.letters.tails(_SIZES)
        self.lengths = self.letters.stops - self.letters.starts

        signs = written.codes.view("<U1")
        kinds = np.where(np.strings.isalpha(signs), _LOWER, written.codes)
        kinds[np.strings.isupper(signs)], kinds[np.strings.isdigit(signs)] = _UPPER, _DIGIT
        first, has_lower = kinds[written.starts], np.logical_or.reduceat(kinds == _LOWER, written.starts)
        self.cases = np.where((first == _UPPER) | (first == _LOWER) | (first == _DIGIT), first, _OTHER)
        self.cases[(first == _UPPER) & ~has_lower] = _ALL_UPPER

        kept = np.ones(len(kinds), bool)  # a shape keeps two of each run
        kept[2:] = (kinds[2:] != kinds[1:-1]) | (kinds[2:] != kinds[:-2])
        places = np.append(0, np.cumsum(kept))
        self.shapes = Letters(kinds[kept], places[written.starts], places[written.stops]).heads(8)

    def stems(self, most: int) -> tuple[Indices, Keys, Keys]:
        """Each way to cut up to `most` letters off a word: its row, its stem and its ending."""
        sizes, rows = np.nonzero(self.lengths - _SIZES[: most + 1] >= _SHORTEST_STEM)
        stems = self.letters.key(self.letters.starts[rows], self.letters.stops[rows] - sizes)
        return rows, stems, self.suffixes[sizes, rows]

    def after_hyphens(self) -> tuple[Indices, Keys]:
        """The words with a hyphen, and what follows their last."""
        letters = self.letters
        hyphens = np.append(-1, np.flatnonzero(letters.codes == ord("-")))
        last = hyphens[np.searchsorted(hyphens, letters.stops) - 1]
        rows = np.flatnonzero(last >= letters.starts)
        return rows, letters.key(last[rows] + 1, letters.stops[rows])


class Spelling:
    """Features of words, given the known words and their (words, tags) counts.

    None reads a word's own counts, so what is learned from known words holds for unknown ones.
    """

    def __init__(self, known: Forms, counts: Array) -> None:
        totals, commonest = counts.sum(axis=1), counts.argmax(axis=1)
        self._known, self._commonest, self._by_form = known, commonest, Table(known.exact)
        self._rows, self._tags = np.nonzero(counts > _USUAL_SHARE * totals[:, None])
        self._by_lower = Table(known.lower[self._rows], 8)
        rows, stems, endings = known.stems(3)
        # A stem's relatives are the stem itself, then the commonest words, in lower case.
        order = np.lexsort((-totals[rows], endings != 0))
        order = order[(known.exact == known.lower)[rows[order]]]
        self._by_stem = Table(stems[order], _MOST_RELATIVES)
        self._endings, self._ending_tags = endings[order], commonest[rows[order]]

    def features(self, forms: Forms) -> tuple[Indices, Indices]:
        """Each feature's word, and its key."""
        cases, bias = forms.cases.astype(np.uint64), np.zeros_like(forms.shapes)
        own = np.vstack(
            [
                bias,
                forms.shapes,
                *(forms.prefixes[1:5], forms.suffixes[1:]),
                mixed(cases, forms.suffixes[:4]),
                mixed(cases, np.minimum(forms.lengths, 10)),
            ]
        )
        kinds = _FIRST_OWN + np.arange(len(own))[:, None]
        found = [
            (np.tile(np.arange(len(cases)), len(own)), mixed(kinds, own).ravel()),
            *self._of_others(forms),
        ]
        rows, keys = map(np.concatenate, zip(*found, strict=True))
        return rows, (keys >> np.uint64(64 - KEY_BITS)).astype(np.int64)

    def _of_others(self, forms: Forms) -> Iterator[tuple[Indices, Keys]]:
        """The tags of the word in other cases, with other endings, and after its hyphen."""
        rows, entries = self._by_lower.matches(forms.lower)
        other = self._known.exact[self._rows[entries]] != forms.exact[rows]
        rows, others, tags = rows[other], self._rows[entries[other]], self._tags[entries[other]]
        yield rows, mixed(_RECASED_TAG, tags)
        top = tags == self._commonest[others]
        rows, others, tags = rows[top], others[top], tags[top]
        yield rows, mixed(_RECASED, forms.cases[rows], self._known.cases[others], tags)
        rows = np.flatnonzero(np.bincount(rows))
        yield rows, mixed(_HAS_RECASED, forms.cases[rows])

        rows, stems, endings = forms.stems(4)
        places, entries = self._by_stem.matches(stems)
        other = self._endings[entries] != endings[places]
        rows, endings, entries = rows[places[other]], endings[places[other]], entries[other]
        yield rows, mixed(_RELATIVE, endings, self._endings[entries], self._ending_tags[entries])
        bare = self._endings[entries] == 0
        yield rows[bare], mixed(_STEM, forms.cases[rows[bare]], self._ending_tags[entries[bare]])

        rows, rests = forms.after_hyphens()
        found = self._by_form.first(rests)
        yield rows, mixed(_AFTER_HYPHEN, np.where(found >= 0, self._commonest[found] + 1, 0))
