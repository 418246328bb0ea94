"""What exons and introns are made of: Markov models of several orders, as log-odds against non-coding DNA.

A table has a row for each of a codon's three positions and one for introns, and a column for each word.
"""

import numpy as np
from numpy.typing import NDArray

from markovia.apps.genes.eukaryotes.grammar import (
    INTERGENIC,
    INTRON,
    KIND_OF,
    N_TRACKS,
    PER_STRAND,
    Indices,
    frame_of,
)
from markovia.apps.genes.eukaryotes.strands import N_WORDS, WORD
from markovia.data.parameters import Array
from markovia.engine.compiler import entry_point
from markovia.engine.memory import FloatArray, IntArray, pointer

N_ROWS = 4
_INTRON_ROW = 3
_SHRINKAGE = 60.0  # the counts that a context borrows from the next shorter one
_CODING_ORDERS = {0: 0.0, 1: 0.0, 2: 0.1, 3: 0.1, 4: 0.2, 5: 0.1}  # and the weights that training starts from
_UNFRAMED_ORDERS = 0, 2, 4
_INTRON_ORDERS = 0, 2, 4
FIRST_WEIGHTS = np.array(
    [*_CODING_ORDERS.values(), *[0.0] * (len(_UNFRAMED_ORDERS) + len(_INTRON_ORDERS) + 1)]
)

# By track, the running sum that scores it: one for each frame, one for introns, and one that stays 0.
_SUM_OF = np.where(KIND_OF < INTRON, frame_of(np.arange(N_TRACKS + 1)), KIND_OF - INTRON + _INTRON_ROW)


def count(words: Indices, tracks: NDArray[np.int8]) -> Array:
    """Words by row, and in a further row those of all non-coding DNA, given each base's track."""
    kinds, own = KIND_OF[tracks], (tracks > INTERGENIC) & (tracks <= PER_STRAND)
    coding = np.flatnonzero(own & (kinds < INTRON))
    positions = (coding - frame_of(tracks[coding])) % 3
    groups = [words[coding[positions == k]] for k in range(3)]
    groups += [words[own & (kinds == INTRON)], words[kinds >= INTRON]]
    return np.array([np.bincount(group, minlength=N_WORDS + 1)[:-1] for group in groups], float)


def _log_probs(counts: Array) -> Array:
    """By order, the log-probability of each word's last base. Rare contexts lean on shorter ones."""
    probs, by_order = np.full((1, 4), 0.25), []
    for order in range(WORD):
        seen = counts.reshape(-1, 4**order, 4).sum(axis=0)
        shorter = np.tile(probs, (len(seen) // len(probs), 1))
        probs = (seen + _SHRINKAGE * shorter) / (seen.sum(axis=1, keepdims=True) + _SHRINKAGE)
        by_order.append(np.tile(np.log(probs).ravel(), N_WORDS // probs.size))
    return np.array(by_order)


def measures(counts: Array) -> Array:
    """Tables, of which the trained one is a weighted sum."""
    background = _log_probs(counts[-1])
    odds = np.stack([_log_probs(row) - background for row in counts[:-1]], axis=1)
    unframed = _log_probs(counts[:3].sum(axis=0)) - background
    coding = (np.arange(N_ROWS) < _INTRON_ROW)[:, None]
    return np.array(
        [
            *(odds[order] * coding for order in _CODING_ORDERS),
            *(unframed[order] * coding for order in _UNFRAMED_ORDERS),
            *(odds[order] * ~coding for order in _INTRON_ORDERS),
            np.full(N_WORDS, 0.05) * coding,
        ]
    )


@entry_point
def _accumulate(words: IntArray, table: FloatArray, sums: FloatArray) -> None:
    for at in range(len(words)):
        before, scores = pointer(sums) + at * (N_ROWS + 1), pointer(table) + pointer(words)[at] * N_ROWS
        after = before + (N_ROWS + 1)
        for frame in range(3):
            after[frame] = before[frame] + scores[(at + 3 - frame) % 3]
        after[_INTRON_ROW] = before[_INTRON_ROW] + scores[_INTRON_ROW]


def site_scores(table: Array, words: Indices, at: Indices, closes: Indices, opens: Indices) -> Array:
    """Scores for sites, which along any path add up to those of its segments' bases."""
    sums = np.zeros((len(words) + 1) * (N_ROWS + 1))
    _accumulate()(words, np.pad(table, ((0, 0), (0, 1))).T.ravel(), sums)
    rows = at * (N_ROWS + 1)
    return sums[rows + _SUM_OF[closes]] - sums[rows + _SUM_OF[opens]]
