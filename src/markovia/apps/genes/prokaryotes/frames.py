"""Open reading frames on both strands, and sums over their codons."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from markovia.apps.genes import dna
from markovia.apps.genes.dna import Codes
from markovia.data.parameters import Array
from markovia.engine.compiler import entry_point
from markovia.engine.elementary import INF, exp, log
from markovia.engine.lanes import LANES, first_lane, lane_max, lane_numbers, lane_sum, splat, where
from markovia.engine.memory import ByteArray, FloatArray, IntArray, as_rows, pointer

Indices = NDArray[np.int64]

SHORTEST_GENE = 90  # bases, with the stop codon
SHORTEST_PART = 60  # of a gene that is cut off
MARGIN = 64  # unknown bases around each sequence, so that a window about a start never leaves the array
START_CODONS = np.array([dna.codon_number(codon) for codon in ("ATG", "GTG", "TTG")])
N_CODONS = dna.UNKNOWN_CODON + 1
HALF = LANES // 2

_START, _STOP = 1, 2
_NO_START, _NO_STOP = 1, 2


class Candidates(NamedTuple):
    """Possible genes, as stretches of `Strands`. Those of one stop lie together, shortest first."""

    starts: Indices
    stops: Indices  # past the stop codon, or the last whole codon
    has_start: NDArray[np.bool_]
    has_stop: NDArray[np.bool_]

    def take(self, chosen: NDArray[np.int64] | NDArray[np.bool_]) -> "Candidates":
        return Candidates(
            self.starts[chosen], self.stops[chosen], self.has_start[chosen], self.has_stop[chosen]
        )

    def frames(self) -> tuple[Indices, Indices]:
        """The first candidate of each open reading frame, and each candidate's frame."""
        opens = np.diff(self.stops, prepend=-1) != 0
        return np.flatnonzero(opens), np.cumsum(opens) - 1


class Strands:
    """Sequences end to end with gaps between them, and then the reverse complement of all that.

    A *piece* is a stretch of the forward half between gaps, whether these or the assembly's own.
    """

    def __init__(self, sequences: Sequence[Codes]) -> None:
        margin = np.full(MARGIN, dna.UNKNOWN, np.uint8)
        forward = np.concatenate([margin, *(part for codes in sequences for part in (codes, margin))])
        self.offsets = np.cumsum([MARGIN, *(len(codes) + MARGIN for codes in sequences)])[:-1]
        gap_starts, gap_stops = dna.gaps(forward)
        self.piece_starts, self.piece_stops = gap_stops[:-1], gap_starts[1:]
        self.half, self.codons = (
            len(forward),
            dna.codons(np.concatenate([forward, dna.other_strand(forward)])),
        )

    def candidates(self, table: int) -> Candidates:
        roles = (_STOP * dna.genetic_code(table).stops).astype(np.uint8)
        roles[START_CODONS] = _START
        firsts = np.concatenate([self.piece_starts, 2 * self.half - self.piece_stops])
        lasts = np.concatenate([self.piece_stops, 2 * self.half - self.piece_starts])
        # Pages that are never written take no memory. Start codons are at least two bases apart.
        out = np.empty((self.half + 3 * len(firsts), 3), np.int64)
        found = out[: _scan()(self.codons, roles, firsts, lasts, out.ravel())].T.copy()
        return Candidates(found[0], found[1], found[2] & _NO_START == 0, found[2] & _NO_STOP == 0)

    def placed(self, found: Candidates) -> tuple[Indices, Indices, NDArray[np.bool_]]:
        """Left and right ends in the forward half, and whether each is on the other strand."""
        reverse, size = found.starts >= self.half, 2 * self.half
        lefts = np.where(reverse, size - found.stops, found.starts)
        return lefts, lefts + (found.stops - found.starts), reverse

    def odds(self, found: Candidates, scores: Array, priors: Array) -> tuple[Array, Array]:
        """Log-odds between two mixtures, and (candidates, HALF) shares of the first one's models.

        `scores[codon before, codon]` and `priors` are logs: HALF for one mixture, and then HALF for the
        other. The first and the last codon are not scored.
        """
        odds, parts = np.empty(len(found.starts)), np.empty((len(found.starts) + 1, HALF))
        _weigh()(self.codons, found.starts, found.stops, scores.ravel(), priors, odds, parts.ravel())
        return odds, parts[:-1]

    def counts(self, found: Candidates, weights: Array) -> Array:
        """[model, codon before, codon]: the pairs that `odds` scores, by (candidates, HALF) weights."""
        out, lanes = np.zeros((N_CODONS, N_CODONS, LANES)), np.tile(weights, 2)
        _count()(self.codons, found.starts, found.stops, lanes.ravel(), out.ravel())
        return out[:64, :64, :HALF].transpose(2, 0, 1)

    def triplets(self, starts: Indices, stops: Indices) -> Array:
        """The counts of the triplets in these stretches, in any frame."""
        out = np.zeros(N_CODONS, np.int64)
        _tally()(self.codons, starts, stops, out)
        return out[:64].astype(np.float64)


@entry_point
def _tally(codons: ByteArray, starts: IntArray, stops: IntArray, out: IntArray) -> None:
    for k in range(len(starts)):
        for at in range(starts[k], stops[k] - 2):
            pointer(out)[pointer(codons)[at]] += 1


@entry_point
def _scan(codons: ByteArray, roles: ByteArray, firsts: IntArray, lasts: IntArray, out: IntArray) -> int:
    written, row = 0, pointer(out)
    for piece in range(len(firsts)):
        for shift in range(3):
            stop, lacks = lasts[piece] - shift, _NO_STOP
            at = stop - 3
            while at >= firsts[piece] - 3:
                outside = at < firsts[piece]
                role = _START if outside else pointer(roles)[pointer(codons)[at]]
                if role == _STOP:
                    stop, lacks = at + 3, 0
                elif role == _START:
                    start, cut = at + 3 * outside, lacks + _NO_START * outside
                    if stop - start >= (SHORTEST_PART if cut else SHORTEST_GENE):
                        row[0], row[1], row[2] = start, stop, cut
                        written, row = written + 1, row + 3
                at -= 3
    return written


@entry_point
def _weigh(
    codons: ByteArray,
    starts: IntArray,
    stops: IntArray,
    scores: FloatArray,
    priors: FloatArray,
    odds: FloatArray,
    parts: FloatArray,
) -> None:
    text, table, total, at = pointer(codons), as_rows(pointer(scores)), splat(0.0), 0
    ours = lane_numbers() < HALF
    for k in range(len(starts)):
        if k == 0 or stops[k] != stops[k - 1]:
            total, at = as_rows(pointer(priors))[0], stops[k] - 6
        start = starts[k]
        while at > start:
            total += table[text[at - 3] * N_CODONS + text[at]]
            at -= 3
        top, rival = lane_max(where(ours, total, -INF)), lane_max(where(ours, -INF, total))
        weights = exp(total - where(ours, top, rival))
        mass = lane_sum(where(ours, weights, 0.0))
        pointer(odds)[k] = top - rival + first_lane(log(splat(mass / lane_sum(where(ours, 0.0, weights)))))
        as_rows(pointer(parts) + k * HALF)[0] = weights / mass  # the next candidate overwrites the rivals'


@entry_point
def _count(
    codons: ByteArray, starts: IntArray, stops: IntArray, weights: FloatArray, out: FloatArray
) -> None:
    text, table, weight = pointer(codons), as_rows(pointer(out)), splat(0.0)
    for k in range(len(starts) - 1, -1, -1):
        weight += as_rows(pointer(weights))[k]
        shortest = k == 0 or stops[k] != stops[k - 1]
        for at in range(starts[k] + 3, stops[k] - 3 if shortest else starts[k - 1] + 3, 3):
            table[text[at - 3] * N_CODONS + text[at]] += weight
        if shortest:
            weight = splat(0.0)
