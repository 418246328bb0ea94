"""How genes lie along a genome: their lengths, and the gaps and overlaps between them, as a lattice.

A candidate is a wide site. The four tracks are the gaps after a gene on either strand and before one on
either, so a candidate enters once for each pair of strands that its neighbours may have.
"""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d

from markovia.apps.genes.dna import codon_number
from markovia.apps.genes.prokaryotes.content import Content, shares
from markovia.apps.genes.prokaryotes.frames import MARGIN, SHORTEST_GENE, Candidates, Indices, Strands
from markovia.data.parameters import Array
from markovia.models.segmental.lattice import Lattice
from markovia.models.segmental.tracks import Sites, Track

TANDEM_OVERLAP = 60  # the most bases that neighbours on one strand may share
TAIL_OVERLAP = 200  # likewise for genes that run into each other; those that point apart share none
FAR = 300  # from here on, gaps have a geometric tail
GAPS = np.arange(-TAIL_OVERLAP, FAR + 1)

_TAIL_MEAN = 200
_KINDS = 0, 1, 2, 0  # by track, 2 x the left gene's strand + the right's: tandem, converging or diverging
_SHORTEST_GAPS = -TANDEM_OVERLAP, -TAIL_OVERLAP, 0
_GENE_SPACING = 1000
_PRIOR_GENES = 100
# Lengths, in codons, are a gamma of shape 2, with a few giants. Only its scale is learned: a freer shape
# feeds on its own mistakes among short genes.
_SHORTEST = SHORTEST_GENE // 3
_GIANTS, _GIANT_SCALE = 0.005, 2000


class Layout(NamedTuple):
    length_scale: float
    gap_probs: Array  # [kind, gap], for GAPS; the last is for the whole tail
    tandem_prob: float  # that the next gene is on the same strand
    evidence: float  # a gene's usual log-odds a base, which two that overlap cannot both claim

    def score(self, found: Candidates) -> Array:
        """The log-probability of each candidate's length or, if it is cut off, of at least that length."""
        sizes = np.arange(20 * _GIANT_SCALE, dtype=np.float64)
        usual, giant = sizes * np.exp(-sizes / self.length_scale), np.exp(-sizes / _GIANT_SCALE)
        usual[:_SHORTEST] = giant[:_SHORTEST] = 0
        probs = (1 - _GIANTS) * shares(usual) + _GIANTS * shares(giant)
        lasting = np.cumsum(probs[::-1])[::-1]
        by_cuts = np.array([probs, lasting, np.cumsum(lasting[::-1])[::-1]])
        cuts = 2 - found.has_start.astype(np.intp) - found.has_stop
        return np.log(by_cuts[cuts, np.minimum((found.stops - found.starts) // 3, len(sizes) - 1)])

    def tracks(self, content: Content) -> list[Track]:
        probs = self.gap_probs * np.array(
            [[self.tandem_prob], [1 - self.tandem_prob], [1 - self.tandem_prob]]
        )
        probs[:, -1] /= _TAIL_MEAN
        # In ATGA and TGATG a stop codon supplies bases of the next start, which is then no coincidence.
        tga, taa = (content.stop_probs[codon_number(stop)] for stop in ("TGA", "TAA"))
        probs[0, GAPS == -4] /= max(16 * tga, 1)
        probs[0, GAPS == -1] /= max(4 * (tga + taa), 1)
        tracks = []
        for row, shortest in zip(probs, _SHORTEST_GAPS, strict=True):
            allowed = shortest <= GAPS
            logs = np.log(row[allowed]) + self.evidence * np.minimum(GAPS[allowed], 0)
            tracks.append(Track(logs, shortest, -1 / _TAIL_MEAN))
        return [tracks[kind] for kind in _KINDS]


class Arrangements(Lattice):
    """Every way to choose among scored candidates. The first sequence begins at the position `origin`."""

    def __init__(
        self, strands: Strands, found: Candidates, scores: Array, tracks: list[Track], origin: int = 0
    ) -> None:
        lefts, rights, reverse = strands.placed(found)
        shift = origin - MARGIN
        closed_left = np.where(reverse, found.has_stop, found.has_start)
        closed_right = np.where(reverse, found.has_start, found.has_stop)
        # Sorted here, the four copies only need merging.
        order = np.argsort(rights, kind="stable")
        pieces = np.searchsorted(strands.piece_stops, rights)
        entering = -np.log(2 * _GENE_SPACING)  # that a gene on a given strand begins at a given base
        scores = scores + entering * ~closed_left
        sites, owners = [], []
        for before, after in np.ndindex(2, 2):
            own = order[((closed_left | (before == 0)) & (closed_right | (after == 0)))[order]]
            closes = np.where(closed_left[own], 2 * before + reverse[own], self.EDGE)
            opens = np.where(closed_right[own], 2 * reverse[own] + after, self.EDGE)
            sites.append(
                Sites(closes, opens, lefts[own] + shift, rights[own] + shift, scores[own], pieces[own])
            )
            owners.append(own)
        # A piece's ends act as genes that lie a tail's length beyond it, less what such a gap would cost.
        each, refund = np.arange(len(strands.piece_starts)), -np.asarray(tracks[0].log_lengths)[-1] - 1
        for track in (0, 3):
            first, last = strands.piece_starts + shift - FAR, strands.piece_stops + shift + FAR
            sites.append(Sites(self.EDGE, track, first, score=refund + entering, sequence=each))
            sites.append(Sites(track, self.EDGE, last, score=refund, sequence=each))
        super().__init__(tracks, sites)
        self.strands, self.found, self.origin, self._owners = strands, found, origin, np.concatenate(owners)

    def probs(self) -> Array:
        """The posterior of each candidate."""
        weights = self.site_probs()[: len(self._owners)]
        return np.bincount(self._owners, weights, len(self.found.starts)).astype(np.float64)

    def chosen(self) -> Indices:
        """The candidates on the best path, from left to right."""
        sites = self.best().sites
        return self._owners[sites[sites < len(self._owners)]]

    def between(self) -> tuple[Indices, Indices]:
        """The starts and stops of the stretches that the best path leaves noncoding."""
        lefts, rights, _ = self.strands.placed(self.found.take(self.chosen()))
        return np.append(0, rights), np.append(lefts, self.strands.half)


def first_layout() -> Layout:
    """Broad shapes that fit prokaryotes at large."""
    gaps = np.array(
        [
            np.exp(np.where(GAPS < 0, GAPS / 12, -GAPS / 70)) + 10 * (GAPS == -4) + 5 * (GAPS == -1),
            np.where(GAPS < 0, np.exp(GAPS / 25) / 2, np.exp(-GAPS / 100)),
            (1 - np.exp(-(np.abs(GAPS) + 1) / 60)) * np.exp(-GAPS / 200),
        ]
    )
    gaps = (gaps + 0.03 * (GAPS >= 0)) * (np.array(_SHORTEST_GAPS)[:, None] <= GAPS)
    gaps[:, -1] *= 200
    return Layout(150.0, shares(gaps), 0.7, 0.05)


def learn_layout(arranged: Arrangements, probs: Array, odds: Array) -> Layout:
    """From the candidates' posteriors, and their log-odds by content."""
    first, found = first_layout(), arranged.found
    sizes, whole = found.stops - found.starts, probs * (found.has_start & found.has_stop)
    gaps = np.zeros(first.gap_probs.shape)
    for track, kind in enumerate(_KINDS):
        counts = arranged.length_counts(track)[0]
        gaps[kind, -len(counts) :] += counts
    gaps[0, -1] = max(
        gaps[0, -1] - 2 * len(arranged.strands.piece_starts), gaps[0, :-1].sum() / 20
    )  # the ends
    tandem = (gaps[0].sum() + 20 * first.tandem_prob) / (gaps.sum() + 20)
    for rough in (GAPS < -20, (GAPS > 20) & (GAPS < FAR)):  # near 0, each distance is a case of its own
        gaps[:, rough] = gaussian_filter1d(gaps[:, rough], 5, axis=1)
    return Layout(
        float((whole @ sizes / 6 + _PRIOR_GENES * first.length_scale) / (whole.sum() + _PRIOR_GENES)),
        shares(gaps * (first.gap_probs > 0) + _PRIOR_GENES * first.gap_probs),
        float(tandem),
        float((max(float(odds @ probs), 0) + 1000 * first.evidence) / (sizes @ probs + 1000)),
    )
