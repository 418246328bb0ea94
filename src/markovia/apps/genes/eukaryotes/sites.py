"""From DNA to a lattice: every place where a segment could end and the next begin, with its score."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from markovia.apps.genes.eukaryotes import content, lengths, signals
from markovia.apps.genes.eukaryotes import grammar as g
from markovia.apps.genes.eukaryotes.grammar import EDGE, INTERGENIC, Indices, exon_track
from markovia.apps.genes.eukaryotes.strands import Strand
from markovia.data.parameters import Array
from markovia.models.segmental.lattice import Lattice
from markovia.models.segmental.tracks import Barriers, Sites, Track

# An intron or a gap between genes that runs off an end may be of any length, so it is scored in its tail.
_OVERHANG = np.where(g.KIND_OF >= g.INTRON, lengths.LONGEST[g.KIND_OF], 0)
_START_DISTANCES = 30, 120


class Parameters(NamedTuple):
    signal_tables: Sequence[Array]  # by signal: (window, word)
    thresholds: Array  # by signal: the score below which a place is no candidate
    part_weights: Array  # (signal, part)
    move_scores: Array
    content_table: Array
    log_lengths: Sequence[Array]  # by kind
    decays: Array


class Layout(NamedTuple):
    """Sites of either strand, in the lattice's terms."""

    closes: Indices
    opens: Indices
    at: Indices
    piece: Indices
    exon: Indices  # the track of the exon that lies 3' of the site, or EDGE
    stop_codon: Indices  # where the first one in that exon's frame begins

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls._make(map(np.concatenate, zip(*parts, strict=True)))

    def lattice(self, tracks: Sequence[Track], scores: Array, shift: int = 0) -> Lattice:
        barred = np.flatnonzero(self.exon != EDGE)
        stops = self.stop_codon[barred] + shift
        return Lattice(
            tracks,
            [Sites(self.closes, self.opens, self.at + shift, score=scores, sequence=self.piece)],
            barriers=[Barriers(self.exon[barred], stops, stops + 3, self.piece[barred])],
        )


class Candidates:
    """One strand's sites, in its own positions and tracks. Several sites share each place's signal."""

    def __init__(self, strand: Strand, reverse: bool, model: Parameters, forced: Any = None) -> None:
        """`forced` marks the boundaries that are candidates however weak they are."""
        self.strand, self.reverse = strand, reverse
        places, parts = [], []
        for signal, anchors in enumerate(strand.anchors):
            scores = signals.part_scores(
                strand.words, anchors, signals.WINDOWS[signal], model.signal_tables[signal]
            )
            kept = scores @ np.ones(signals.N_PARTS) >= model.thresholds[signal]
            kept = kept if forced is None else kept | forced[anchors]
            places.append(anchors[kept])
            parts.append(scores[kept])
        sizes = [len(at) for at in places]
        # The pieces' starts and stops follow, as places whose signal scores nothing.
        n_pieces = len(strand.starts)
        self.signals = np.repeat([*range(len(sizes)), g.START], [*sizes, 2 * n_pieces])
        self.parts = np.concatenate([*parts, np.zeros((2 * n_pieces, signals.N_PARTS))])
        self._places = np.concatenate([*places, strand.starts, strand.stops])
        pieces = np.searchsorted(strand.starts, np.concatenate(places), side="right") - 1
        self._pieces = np.concatenate([pieces, np.arange(n_pieces), np.arange(n_pieces)])

        numbers = np.split(np.arange(len(self._places)), np.cumsum([*sizes, n_pieces]))
        blocks = [*self._at_signals(*numbers[:-2]), *self._at_ends(*numbers[-2:])]
        columns = zip(*(np.broadcast_arrays(*block) for block in blocks), strict=True)
        self.place, self.closes, self.opens, self.moves = map(np.concatenate, columns)

    def _at_signals(
        self, starts: Indices, donors: Indices, acceptors: Indices, stops: Indices
    ) -> Iterator[Any]:
        """Blocks of sites: their places, the tracks that they close and open, and their move."""
        codes, at = self.strand.codes, self._places
        moves = _start_moves(self.strand, at[starts])
        for kind in (g.SINGLE, g.FIRST):
            yield starts, INTERGENIC, exon_track(kind, at[starts]), moves
        for phase in range(3):
            introns = g.intron_after(codes, at[donors], phase)
            for kind in (g.FIRST, g.INTERNAL):
                yield donors, exon_track(kind, at[donors] - phase), introns, g.DONOR_MOVE + phase
        for intron, phase in g.PHASES.items():
            fitting = acceptors[~g.splices_a_stop(codes, at[acceptors], intron)]
            for kind in (g.INTERNAL, g.LAST):
                yield fitting, intron, exon_track(kind, at[fitting] - phase), g.ACCEPTOR_MOVE
        for kind in (g.SINGLE, g.LAST):
            yield stops, exon_track(kind, at[stops]), INTERGENIC, g.STOP_MOVE

    def _at_ends(self, starts: Indices, stops: Indices) -> Iterator[Any]:
        def each(places: Indices, tracks: Any) -> tuple[Indices, Indices]:
            return np.repeat(places, np.size(tracks)), np.tile(np.ravel(tracks), len(places))

        frames = np.arange(3)[:, None]
        entered = (
            (g.INTRONS, g.ENTER_INTRON),
            (exon_track(np.array([g.INTERNAL, g.LAST]), frames), g.ENTER_EXON),
        )
        left = (
            (g.INTRONS, g.LEAVE_INTRON),
            (exon_track(np.array([g.INTERNAL, g.FIRST]), frames), g.LEAVE_EXON),
        )
        shared = [] if self.reverse else [(INTERGENIC, g.BETWEEN_GENES)]
        for tracks, move in (*entered, *shared):
            places, opens = each(starts, tracks)
            yield places, EDGE, opens, move
        for tracks, move in (*left, *shared):
            yield *each(stops, tracks), EDGE, move

    def keep(self, chosen: Indices) -> None:
        self.place, self.closes = self.place[chosen], self.closes[chosen]
        self.opens, self.moves = self.opens[chosen], self.moves[chosen]

    def content_scores(self, table: Array) -> Array:
        return content.site_scores(
            table, self.strand.words, self._places[self.place], self.closes, self.opens
        )

    def scores(self, model: Parameters) -> Array:
        by_place = np.einsum("ij,ij->i", self.parts, model.part_weights[self.signals])
        return by_place[self.place] + model.move_scores[self.moves] + self.content_scores(model.content_table)

    def layout(self) -> Layout:
        closes, opens, size = self.closes, self.opens, len(self.strand)
        at, piece = self._places[self.place], self._pieces[self.place]
        exon, stop_codon = np.where(g.KIND_OF[opens] < g.INTRON, opens, EDGE), np.zeros_like(at)
        stops, opening = self.strand.anchors[g.STOP], np.flatnonzero(exon != EDGE)
        frames = g.frame_of(exon[opening])
        for frame in range(3):
            own, in_frame = opening[frames == frame], np.append(stops[stops % 3 == frame], size)
            stop_codon[own] = in_frame[np.searchsorted(in_frame, at[own])]
        ends = np.flatnonzero((closes == EDGE) | (opens == EDGE))
        at[ends] += np.where(opens[ends] == EDGE, _OVERHANG[closes[ends]], -_OVERHANG[opens[ends]])
        if not self.reverse:
            return Layout(closes, opens, at, piece, exon, stop_codon)
        flipped = len(self.strand.starts) - 1 - piece
        mirrored = g.MIRRORED.astype(np.int64)
        return Layout(
            mirrored[opens], mirrored[closes], size - at, flipped, mirrored[exon], size - 3 - stop_codon
        )


def _start_moves(strand: Strand, starts: Indices) -> Indices:
    """A ribosome mostly takes the first ATG that it meets, so a later one in its frame is less likely."""
    moves = np.full(len(starts), g.START_MOVE)
    for frame in range(3):
        own = np.flatnonzero(starts % 3 == frame)
        earlier_start, earlier_stop = (
            np.append(-1, found := at[at % 3 == frame])[np.searchsorted(found, starts[own])]
            for at in (strand.anchors[g.START], strand.anchors[g.STOP])
        )
        distances = np.searchsorted(_START_DISTANCES, starts[own] - earlier_start)
        moves[own] = np.where(earlier_start > earlier_stop, g.LATER_START_MOVE + distances, g.START_MOVE)
    return moves


def lattice_of(strand: Strand, model: Parameters, shift: int = 0) -> Lattice:
    """The lattice of both strands, with `shift` added to every position."""
    both = Candidates(strand, False, model), Candidates(strand.other(), True, model)
    scores = np.concatenate([each.scores(model) for each in both])
    layout = Layout.joined([each.layout() for each in both])
    return layout.lattice(lengths.tracks(model.log_lengths, model.decays), scores, shift)
