"""Nucleotides as small integers, codons, and the genetic codes."""

import functools
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from markovia.errors import ModelError
from markovia.extras import require

Codes = NDArray[np.uint8]

BASES = "ACGT"
UNKNOWN = 4  # the code of N, and of every other ambiguous base
UNKNOWN_CODON = 64
TABLES = (1, 4, 11, 25)
LONGEST_UNKNOWN_RUN = 9  # a longer run of unknown bases is a gap in the assembly, which nothing may cross

_BLOCK = 1 << 17
_CODES = bytes(BASES.index(chr(byte)) if chr(byte) in BASES else UNKNOWN for byte in range(256))
_COMPLEMENT_CODES = bytes([3, 2, 1, 0, *[UNKNOWN] * 252])
_COMPLEMENTS = bytes.maketrans(b"ACGTRYKMBVDH", b"TGCAYRMKVBHD")


@dataclass(frozen=True)
class Record:
    """A named sequence of upper-case IUPAC letters. `read_records` makes and checks these."""

    name: str
    bases: bytes = field(repr=False)

    def __len__(self) -> int:
        return len(self.bases)

    @cached_property
    def codes(self) -> Codes:
        """0 to 3 for A, C, G and T, and UNKNOWN for the rest."""
        return encode(self.bases)


def encode(bases: bytes) -> Codes:
    return np.frombuffer(bases.translate(_CODES), np.uint8)


def reverse_complement(bases: bytes) -> bytes:
    return bases.translate(_COMPLEMENTS)[::-1]


def other_strand(codes: Codes) -> Codes:
    """The reverse complement. Its stretch [a, b) is [n - b, n - a) of the first strand."""
    return np.frombuffer(codes[::-1].tobytes().translate(_COMPLEMENT_CODES), np.uint8)


def codons(codes: Codes) -> Codes:
    """The codon that begins at each position but the last two, from 0 for AAA to 63, or UNKNOWN_CODON."""
    numbers = np.empty(max(len(codes) - 2, 0), np.uint8)
    for at in range(0, len(numbers), _BLOCK):  # so that the temporaries stay in the cache
        part = codes[at : at + _BLOCK + 2]
        first, second, third = part[:-2], part[1:-1], part[2:]
        unknown = ((first | second | third) & UNKNOWN) * np.uint8(UNKNOWN_CODON // UNKNOWN)
        numbers[at : at + _BLOCK] = ((16 * first + 4 * second + third) & 63) * (unknown == 0) | unknown
    return numbers


def codon_number(codon: str) -> int:
    return int(codons(encode(codon.encode()))[0])


def gaps(codes: Codes) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The starts and stops of the runs of more than LONGEST_UNKNOWN_RUN unknown bases."""
    edges = np.flatnonzero(np.diff(codes == UNKNOWN, prepend=False, append=False))
    starts, stops = edges[::2], edges[1::2]
    long = stops - starts > LONGEST_UNKNOWN_RUN
    return starts[long], stops[long]


class GeneticCode(NamedTuple):
    """By codon number. A stop is `*`, and UNKNOWN_CODON is `X`."""

    amino_acids: NDArray[np.uint8]
    stops: NDArray[np.bool_]


def genetic_code(table: int) -> GeneticCode:
    """One of NCBI's translation tables."""
    if isinstance(table, bool) or not isinstance(table, int | np.integer) or table not in TABLES:
        raise ModelError(f"the translation table must be one of {', '.join(map(str, TABLES))}, not {table!r}")
    return _genetic_code(int(table))


@functools.cache
def _genetic_code(table: int) -> GeneticCode:
    require("genes", "Bio")
    from Bio.Data.CodonTable import unambiguous_dna_by_id

    meanings = unambiguous_dna_by_id[table].forward_table
    letters = "".join(meanings.get(a + b + c, "*") for a in BASES for b in BASES for c in BASES) + "X"
    amino_acids = np.frombuffer(letters.encode(), np.uint8)
    return GeneticCode(amino_acids, amino_acids == ord("*"))
