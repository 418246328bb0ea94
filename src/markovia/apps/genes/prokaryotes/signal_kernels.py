"""The odds of the window about a start codon, with a motif in each lane. It is read as triplets."""

from typing import NamedTuple

from markovia.engine.compiler import entry_point, inline
from markovia.engine.lanes import Vector, lane_sum, splat
from markovia.engine.memory import ByteArray, Bytes, FloatArray, IntArray, as_rows, pointer

UPSTREAM = 40
WINDOW = UPSTREAM + 3 + 30
WIDTH = 6  # of a motif: two triplets
N_PLACES = UPSTREAM - WIDTH + 1


class Tables(NamedTuple):
    words: FloatArray  # [word][lane]: its odds as the motif
    places: FloatArray  # [place][lane]
    opening: (
        FloatArray  # [base]: its preference in the first place, after which whole triplets fill the window
    )
    inverses: FloatArray  # [place][triplet]: 1 / the product of its bases' preferences
    without: float  # the chance of no motif


class Sums(NamedTuple):
    words: FloatArray
    places: FloatArray
    opening: FloatArray
    triplets: FloatArray  # [place][triplet]: those that fill the window, less those of motifs


@inline
def _is_known(window: Bytes) -> bool:
    seen = window[0]
    for place in range(1, WINDOW, 3):
        seen |= window[place]
    return seen < 64


@inline
def _motif_at(tables: Tables, window: Bytes, place: int) -> tuple[int, Vector]:
    """A word, and its odds as each motif against the preferences that it replaces."""
    first, second, inverses = window[place], window[place + 3], pointer(tables.inverses) + 64 * place
    word, replaced = 64 * first + second, inverses[first] * inverses[3 * 64 + second]
    return word, as_rows(pointer(tables.words))[word] * (as_rows(pointer(tables.places))[place] * replaced)


@inline
def _motif_odds(tables: Tables, window: Bytes) -> float:
    total = splat(0.0)
    for place in range(N_PLACES):
        total += _motif_at(tables, window, place)[1]
    return lane_sum(total) + tables.without


@entry_point
def score(tables: Tables, triplets: ByteArray, starts: IntArray, out: FloatArray) -> None:
    for k in range(len(starts)):
        window, odds, inverse = pointer(triplets) + (starts[k] - UPSTREAM), 1.0, 1.0
        if _is_known(window):
            odds = _motif_odds(tables, window) * tables.opening[window[0] >> 4]
            for place in range(1, WINDOW, 3):
                inverse *= pointer(tables.inverses)[64 * place + window[place]]
        pointer(out)[k] = odds / inverse


@entry_point
def collect(tables: Tables, triplets: ByteArray, starts: IntArray, weights: FloatArray, sums: Sums) -> float:
    """Returns the weight of the starts that counted."""
    counted, seen = 0.0, pointer(sums.triplets)
    for k in range(len(starts)):
        window = pointer(triplets) + (starts[k] - UPSTREAM)
        if not _is_known(window):
            continue
        scale, counted = weights[k] / _motif_odds(tables, window), counted + weights[k]
        pointer(sums.opening)[window[0] >> 4] += weights[k]
        for place in range(1, WINDOW, 3):
            seen[64 * place + window[place]] += weights[k]
        for place in range(N_PLACES):
            word, odds = _motif_at(tables, window, place)
            as_rows(pointer(sums.words))[word] += odds * scale
            as_rows(pointer(sums.places))[place] += odds * scale
            seen[64 * place + window[place]] -= lane_sum(odds) * scale
            seen[64 * (place + 3) + window[place + 3]] -= lane_sum(odds) * scale
    return counted
