"""The kinds of segment that make up a gene, numbered as a lattice's tracks.

One strand's tracks are described here, from 5' to 3'. The other strand's are their mirror images, and follow
at PER_STRAND. An exon's *frame* is where its codons begin, modulo 3, so that stop codons can bar its track.
An intron's track remembers the part of a codon before it, as far as that could begin a stop codon.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from markovia.apps.genes.dna import BASES, Codes, codon_number
from markovia.models.segmental.lattice import Lattice

Indices = NDArray[np.int64]

EDGE = Lattice.EDGE
START_CODON = codon_number("ATG")
STOP_CODONS = [codon_number(codon) for codon in ("TAA", "TAG", "TGA")]
A, C, G, T = range(len(BASES))

# Kinds of segment. An exon's low bit says that an intron comes before it, and the next that one follows.
SINGLE, LAST, FIRST, INTERNAL, INTRON, SPACER = range(6)
KINDS = "single_exon", "last_exon", "first_exon", "internal_exon", "intron", "intergenic"
START, DONOR, ACCEPTOR, STOP = range(4)
SIGNALS = "start", "donor", "acceptor", "stop"

INTERGENIC = 0
INTRONS = range(13, 19)
PHASE_0, PHASE_1, PHASE_2, AFTER_T, AFTER_TA, AFTER_TG = INTRONS
PHASES = dict(zip(INTRONS, (0, 1, 2, 1, 2, 2), strict=True))
PER_STRAND = INTRONS[-1]

# What a site does, each with a score of its own. A donor's move is DONOR_MOVE plus the intron's phase.
START_MOVE, DONOR_MOVE, ACCEPTOR_MOVE, STOP_MOVE = 0, 1, 4, 5
ENTER_EXON, ENTER_INTRON, LEAVE_EXON, LEAVE_INTRON, BETWEEN_GENES = range(6, 11)  # at a sequence's ends
LATER_START_MOVE = 11  # and the next two: a start that follows another in its reading frame, by how closely
N_MOVES = 14

_OWN_KINDS = [*np.repeat([SINGLE, LAST, FIRST, INTERNAL], 3), *[INTRON] * len(INTRONS)]
KIND_OF = np.array([SPACER, *_OWN_KINDS, *_OWN_KINDS, SPACER])  # by track; EDGE, at -1, reads the last
N_TRACKS = len(KIND_OF) - 1
MIRRORED = np.array([INTERGENIC, *range(PER_STRAND + 1, N_TRACKS), *range(1, PER_STRAND + 1), EDGE], np.int8)


def exon_track(kind: Any, frame: Any) -> Any:
    return 1 + 3 * kind + frame % 3


def frame_of(track: Any) -> Any:
    return (track - 1) % 3


def intron_after(codes: Codes, donors: Any, phase: int) -> Any:
    """The track of an intron that begins `phase` bases into a codon."""
    last = codes[donors - 1]
    if phase == 2:
        begun = np.where(last == A, AFTER_TA, np.where(last == G, AFTER_TG, PHASE_2))
        return np.where(codes[donors - 2] == T, begun, PHASE_2)
    return np.where((last == T) & (phase == 1), AFTER_T, PHASE_0 + phase)


def splices_a_stop(codes: Codes, acceptors: Indices, track: int) -> NDArray[np.bool_]:
    """Whether the bases after each acceptor would finish a stop codon that began before the intron."""
    first, second = codes[acceptors], codes[acceptors + 1]
    if track == AFTER_T:
        return ((first == A) & ((second == A) | (second == G))) | ((first == G) & (second == A))
    return ((first == A) & (track in (AFTER_TA, AFTER_TG))) | ((first == G) & (track == AFTER_TA))
