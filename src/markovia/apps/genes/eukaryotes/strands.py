"""Pieces of DNA laid end to end, as one strand reads them."""

from collections.abc import Sequence
from functools import cached_property
from typing import Self

import numpy as np

from markovia.apps.genes import dna
from markovia.apps.genes.dna import Codes
from markovia.apps.genes.eukaryotes.grammar import START_CODON, STOP_CODONS, A, C, G, Indices, T

WORD = 6
N_WORDS = 4**WORD  # and the number of any word with an unknown base
MARGIN = 129  # unknown bases around each piece, so that a signal's window never sees another


class Strand:
    """Genes are sought in the pieces from `starts` to `stops`, each of which is a sequence of the lattice."""

    def __init__(self, codes: Codes, starts: Indices, stops: Indices) -> None:
        self.codes, self.starts, self.stops = codes, starts, stops

    @classmethod
    def of(cls, pieces: Sequence[Codes], lead: int = 0) -> Self:
        """The whole is a multiple of 3 long, so that one strand's frames are the negatives of the other's."""
        sizes = np.array([len(piece) for piece in pieces])
        stops = lead + np.cumsum(sizes + MARGIN)
        codes = np.full(stops[-1] + MARGIN + -stops[-1] % 3, dna.UNKNOWN, np.uint8)
        for piece, stop in zip(pieces, stops, strict=True):
            codes[stop - len(piece) : stop] = piece
        return cls(codes, stops - sizes, stops)

    def __len__(self) -> int:
        return len(self.codes)

    def other(self) -> "Strand":
        return Strand(
            dna.other_strand(self.codes), len(self) - self.stops[::-1], len(self) - self.starts[::-1]
        )

    @cached_property
    def codons(self) -> Codes:
        return dna.codons(self.codes)

    @cached_property
    def words(self) -> Indices:
        """The number of the WORD bases that end at each position, with the last in the lowest bits."""
        early, late = self.codons[:-3], self.codons[3:]
        words = np.full(len(self), N_WORDS)
        known = (early | late) < dna.UNKNOWN_CODON
        np.copyto(words[WORD - 1 :], early.astype(np.int16) << 6 | late, where=known)
        return words

    @cached_property
    def anchors(self) -> list[Indices]:
        """For each signal, the boundaries that have its fixed bases: |ATG, |GT or |GC, AG| and |stop."""
        first, second = self.codes[:-1], self.codes[1:]
        return [
            np.flatnonzero(self.codons == START_CODON),
            np.flatnonzero((first == G) & ((second == T) | (second == C))),
            np.flatnonzero((first == A) & (second == G)) + 2,
            np.flatnonzero(np.logical_or.reduce([self.codons == codon for codon in STOP_CODONS])),
        ]
