"""Training loci joined into short contigs, with the true track of every base."""

import copy
from collections.abc import Sequence
from typing import Self

import numpy as np
from numpy.typing import NDArray

from markovia.apps.genes import dna
from markovia.apps.genes.eukaryotes import grammar as g
from markovia.apps.genes.eukaryotes.loci import Locus
from markovia.apps.genes.eukaryotes.sites import Layout
from markovia.apps.genes.eukaryotes.strands import Strand

_LOCI_A_CONTIG = 3
_CUT_SHARE = 0.3  # of contigs
_CLEARANCE = 8  # between a cut and a true boundary


class Fold:
    """A share of the loci, on random strands.

    Neighbours teach where one gene ends and the next begins, which loci alone would not. Some contigs are cut
    in two at random, to teach what a gene that runs off an end looks like.
    """

    def __init__(self, loci: Sequence[Locus], random: np.random.Generator) -> None:
        self.loci, reverse = loci, random.random(len(loci)) < 0.5
        laid = [
            dna.other_strand(locus.codes) if flip else locus.codes
            for locus, flip in zip(loci, reverse, strict=True)
        ]
        firsts = range(0, len(loci), _LOCI_A_CONTIG)
        whole = Strand.of([np.concatenate(laid[first : first + _LOCI_A_CONTIG]) for first in firsts])
        tracks = np.full(len(whole), g.INTERGENIC, np.int8)
        for first, at in zip(firsts, whole.starts.tolist(), strict=True):
            for locus, flip in list(zip(loci, reverse, strict=True))[first : first + _LOCI_A_CONTIG]:
                stop = at + len(locus.codes)
                tracks[at:stop] = g.MIRRORED[locus.tracks(-stop)][::-1] if flip else locus.tracks(at)
                at = stop
        drawn = random.integers(whole.starts, whole.stops)[random.random(len(firsts)) < _CUT_SHARE]
        near = drawn[:, None] + np.arange(-_CLEARANCE, _CLEARANCE)
        cuts = drawn[((tracks[near] == tracks[drawn, None]) & (whole.codes[near] < dna.UNKNOWN)).all(axis=1)]
        forward = Strand(whole.codes, np.sort(np.r_[whole.starts, cuts]), np.sort(np.r_[whole.stops, cuts]))
        self.strands = forward, forward.other()
        self.tracks = tracks, g.MIRRORED[tracks][::-1]  # as each strand sees them
        self._path = _cut_through(tracks, cuts)

    def without(self, hidden: NDArray[np.bool_]) -> Self:
        """The same fold, with some bases of the forward strand unknown."""
        fold, strand = copy.copy(self), self.strands[0]
        forward = Strand(np.where(hidden, dna.UNKNOWN, strand.codes), strand.starts, strand.stops)
        fold.strands = forward, forward.other()
        return fold

    def boundaries(self, side: int) -> NDArray[np.int8]:
        """At each position, the signal that one strand's genes have there, or -1."""
        tracks = self.tracks[side]
        own = np.where(tracks > g.PER_STRAND, g.INTERGENIC, tracks)
        at = np.flatnonzero(own[1:] != own[:-1]) + 1
        before, after = g.KIND_OF[own[at - 1]], g.KIND_OF[own[at]]
        signals = np.full(len(tracks) + 1, -1, np.int8)
        cases = [before == g.SPACER, after == g.INTRON, before == g.INTRON]
        signals[at] = np.select(cases, [g.START, g.DONOR, g.ACCEPTOR], g.STOP)
        return signals

    def is_true(self, layout: Layout) -> NDArray[np.bool_]:
        """Which sites the annotated path takes."""
        tracks, strand = self._path, self.strands[0]
        low, high = strand.starts[layout.piece], strand.stops[layout.piece]
        at = layout.at.clip(low, high)
        enters, leaves = layout.closes == g.EDGE, layout.opens == g.EDGE
        return (enters | (tracks[at - 1] == layout.closes)) & (leaves | (tracks[at] == layout.opens))


def _cut_through(tracks: NDArray[np.int8], cuts: g.Indices) -> NDArray[np.int8]:
    """An exon that runs off an end is on the track of one that has an intron there."""
    path, changes = tracks.copy(), np.flatnonzero(np.diff(tracks)) + 1
    for cut in cuts[g.KIND_OF[tracks[cuts]] < g.INTRON]:
        kind, after = g.KIND_OF[tracks[cut]], np.searchsorted(changes, cut)
        halves = slice(changes[after - 1], cut), slice(cut, changes[after])
        for half, bit in zip(
            halves, (g.LAST, g.FIRST) if tracks[cut] > g.PER_STRAND else (g.FIRST, g.LAST), strict=True
        ):
            path[half] += g.exon_track(kind | bit, 0) - g.exon_track(kind, 0)
    return path
