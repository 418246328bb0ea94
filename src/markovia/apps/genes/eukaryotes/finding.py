"""Decoding records of any size, and reading genes off the best path."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from markovia.apps.genes import dna
from markovia.apps.genes.dna import Codes, Record
from markovia.apps.genes.eukaryotes import grammar as g
from markovia.apps.genes.eukaryotes.sites import Parameters, lattice_of
from markovia.apps.genes.eukaryotes.strands import MARGIN, Strand
from markovia.apps.genes.gene import Gene
from markovia.models.segmental.lattice import Lattice
from markovia.models.segmental.windows import windows

WINDOW = 600_000  # bases in one lattice
OVERLAP = 60_000
_BATCH = 100_000  # of short pieces, which share a lattice
_SHORTEST_PIECE = 9
_SHORTEST_PART = 30  # coding bases of a gene that is cut off
_JOINTS = np.flatnonzero(g.KIND_OF[: g.N_TRACKS] >= g.INTRON)


class _Piece(NamedTuple):
    """A stretch of a record between gaps."""

    record: str
    start: int
    codes: Codes


class _Exon(NamedTuple):
    start: int  # in its piece, and without the stop codon
    stop: int
    kind: int
    reverse: bool
    phase: int  # bases before its first whole codon
    probability: float

    @property
    def begins(self) -> bool:
        return self.kind in (g.SINGLE, g.FIRST)

    @property
    def ends(self) -> bool:
        return self.kind in (g.SINGLE, g.LAST)


def find(model: Parameters, records: Sequence[Record]) -> list[Gene]:
    genes: list[Gene] = []
    ranks = dict.fromkeys((record.name for record in records), 0)
    for batch in _batches(records):
        long = len(batch[0].codes) > WINDOW
        found = [_exons_of_long(model, batch[0].codes)] if long else _exons_of_short(model, batch)
        for piece, exons in zip(batch, found, strict=True):
            for own in _grouped(exons):
                if _is_a_scrap(own):
                    continue
                ranks[piece.record] += 1
                genes.append(_gene(piece, own, f"{piece.record}_{ranks[piece.record]}"))
    return genes


def _batches(records: Sequence[Record]) -> Iterator[list[_Piece]]:
    batch: list[_Piece] = []
    size = 0
    for record in records:
        gap_starts, gap_stops = dna.gaps(record.codes)
        for start, stop in zip([0, *gap_stops.tolist()], [*gap_starts.tolist(), len(record)], strict=True):
            if stop - start < _SHORTEST_PIECE:
                continue
            if batch and size + stop - start > _BATCH:
                yield batch
                batch, size = [], 0
            batch.append(_Piece(record.name, start, record.codes[start:stop]))
            size += stop - start + MARGIN
    if batch:
        yield batch


def _exons_of_short(model: Parameters, batch: list[_Piece]) -> list[list[_Exon]]:
    strand = Strand.of([piece.codes for piece in batch])
    found: list[list[_Exon]] = [[] for _ in batch]
    for piece, exon in _exons(lattice_of(strand, model), strand.starts):
        found[piece].append(exon)
    return found


def _exons_of_long(model: Parameters, codes: Codes) -> list[_Exon]:
    def build(start: int, stop: int) -> Lattice:
        strand = Strand.of([codes[start:stop]], lead=start % 3)  # so that the shift keeps the frames
        return lattice_of(strand, model, start - int(strand.starts[0]))

    return [
        exon
        for window in windows(build, len(codes), join_on=_JOINTS, size=WINDOW, overlap=OVERLAP)
        for _, exon in _exons(window.lattice, np.array([0]))
        if window.first <= exon.start < window.last
    ]


def _exons(lattice: Lattice, origins: g.Indices) -> Iterator[tuple[int, _Exon]]:
    """The best path's exons, each with the number of its piece."""
    route = lattice.best()
    opening = np.flatnonzero(g.KIND_OF[route.opens] < g.INTRON)
    if not len(opening):
        return iter(())
    tracks, pieces = route.opens[opening], route.sequence[opening]
    starts, stops = route.stop[opening], route.start[opening + 1]
    kinds, frames, reverse = g.KIND_OF[tracks], g.frame_of(tracks), tracks > g.PER_STRAND
    phases = (frames + np.where(reverse, stops, -starts)) % 3
    # The same bases are the same exon, whether they begin with a start codon or after an acceptor.
    twins = tracks + g.exon_track(kinds ^ 1, 0) - g.exon_track(kinds, 0)
    probs = lattice.segment_probs(np.stack([tracks, twins]), starts, stops, pieces).reshape(2, -1).sum(axis=0)
    columns = starts - origins[pieces], stops - origins[pieces], kinds, reverse, phases, probs.clip(max=1)
    return zip(pieces.tolist(), map(_Exon, *(column.tolist() for column in columns)), strict=True)


def _grouped(exons: list[_Exon]) -> Iterator[list[_Exon]]:
    """Each gene's exons, from 5' to 3'."""
    gene: list[_Exon] = []
    for rank, exon in enumerate(exons, 1):
        gene.append(exon)
        if rank == len(exons) or (exon.begins if exon.reverse else exon.ends):
            yield gene[::-1] if exon.reverse else gene
            gene = []


def _is_a_scrap(exons: list[_Exon]) -> bool:
    whole = exons[0].begins and exons[-1].ends
    return not whole and sum(exon.stop - exon.start for exon in exons) < _SHORTEST_PART


def _gene(piece: _Piece, exons: list[_Exon], name: str) -> Gene:
    first, last = exons[0], exons[-1]
    spans = [(piece.start + exon.start, piece.start + exon.stop) for exon in exons]
    if last.ends:
        start, stop = spans[-1]
        spans[-1] = (start - 3, stop) if last.reverse else (start, stop + 3)
    step = -1 if first.reverse else 1
    return Gene(
        piece.record,
        "-" if first.reverse else "+",
        tuple(spans[::step]),
        name,
        has_start=first.begins,
        has_stop=last.ends,
        phase=first.phase,
        exon_probs=tuple(exon.probability for exon in exons[::step]),
    )
