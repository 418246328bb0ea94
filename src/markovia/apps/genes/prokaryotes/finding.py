"""Decoding records with a trained model, in bounded memory."""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from markovia.apps.genes.dna import Codes, Record
from markovia.apps.genes.gene import Gene
from markovia.apps.genes.prokaryotes.frames import MARGIN, Strands
from markovia.apps.genes.prokaryotes.layout import Arrangements
from markovia.apps.genes.prokaryotes.scoring import BEFORE_SIGNALS, FINAL, Parameters
from markovia.models.segmental.windows import windows

_BASES_AT_ONCE = 8_000_000
_OVERLAP = 200_000  # of the windows of a longer record
_ANY_TRACK = np.arange(Arrangements.EDGE, 4)  # EDGE too, since a gap in the assembly lies on none


class _Call(NamedTuple):
    record: int
    left: int
    right: int
    reverse: bool
    has_start: bool
    has_stop: bool
    phase: int
    stop_prob: float  # of a gene with this stop, whatever its start
    exact_prob: float


def find(model: Parameters, table: int, records: Sequence[Record]) -> list[Gene]:
    genes = []
    for batch in _batches(records):
        calls = sorted(_decode(model, table, [record.codes for record in batch]))
        for number, own in itertools.groupby(calls, key=lambda call: call.record):
            genes += [_gene(call, batch[number].name, rank, table) for rank, call in enumerate(own, 1)]
    return genes


def _batches(records: Sequence[Record]) -> Iterator[list[Record]]:
    """Short records together, and each long one alone."""
    batch: list[Record] = []
    size = 0
    for record in records:
        if batch and size + len(record) > _BASES_AT_ONCE:
            yield batch
            batch, size = [], 0
        batch.append(record)
        size += len(record) + MARGIN
    yield batch


def _decode(model: Parameters, table: int, sequences: list[Codes]) -> Iterator[_Call]:
    def arrange(parts: list[Codes], origin: int) -> Arrangements:
        strands = Strands(parts)
        plain = model.without_signals(strands, strands.candidates(table)).cut(BEFORE_SIGNALS)
        return model.arrange(strands, model.with_signals(strands, plain).cut(FINAL), origin)

    def build(start: int, stop: int) -> Arrangements:
        return arrange([sequences[0][start:stop]], start)

    if len(sequences[0]) <= _BASES_AT_ONCE:
        yield from _calls(arrange(sequences, 0))
        return
    for window in windows(
        build, len(sequences[0]), join_on=_ANY_TRACK, size=_BASES_AT_ONCE, overlap=_OVERLAP
    ):
        assert isinstance(window.lattice, Arrangements)
        yield from (call for call in _calls(window.lattice) if window.first <= call.left < window.last)


def _calls(arranged: Arrangements) -> Iterator[_Call]:
    """The best path's genes. One that is cut off takes in the odd bases up to the cut."""
    strands, chosen, probs = arranged.strands, arranged.chosen(), arranged.probs()
    genes, frames = arranged.found.take(chosen), arranged.found.frames()[1]
    lefts, rights, reverse = strands.placed(genes)
    pieces, records = (
        np.searchsorted(strands.piece_stops, rights),
        np.searchsorted(strands.offsets, rights) - 1,
    )
    before = np.where(reverse, ~genes.has_stop, ~genes.has_start) * (lefts - strands.piece_starts[pieces])
    after = np.where(reverse, ~genes.has_start, ~genes.has_stop) * (strands.piece_stops[pieces] - rights)
    shift = arranged.origin - strands.offsets[records]
    columns = [
        records,
        lefts - before + shift,
        rights + after + shift,
        reverse,
        genes.has_start,
        genes.has_stop,
    ]
    columns.append(np.where(reverse, after, before))
    columns += list(np.minimum([np.bincount(frames, probs)[frames[chosen]], probs[chosen]], 1))
    return map(_Call, *(column.tolist() for column in columns))


def _gene(call: _Call, record: str, rank: int, table: int) -> Gene:
    return Gene(
        record,
        "-" if call.reverse else "+",
        ((call.left, call.right),),
        f"{record}_{rank}",
        call.has_start,
        call.has_stop,
        call.phase,
        table,
        call.stop_prob,
        (call.exact_prob,),
    )
