"""`markovia decode --stream`: rows go out as soon as their states are known."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

import markovia as mk
from markovia.cli.decoded import known_states
from markovia.cli.inputs import Source
from markovia.cli.outputs import note_guarded, require_new_names
from markovia.cli.terminal import note
from markovia.data.arriving import arriving_tables, numbers_in
from markovia.data.columns import Role, role_of
from markovia.data.files import FileError, writing_text
from markovia.data.tables import Table
from markovia.data.writing import TableWriter

Row = tuple[Any, ...]  # the line, the cells as they came, and then the new ones


@dataclass(frozen=True)
class Wanted:
    viterbi: bool  # or each row's likeliest state
    lag: int
    probabilities: bool
    labels: str | None  # the column of known states


class _Sequence:
    """One sequence's streams. Viterbi and the smoother answer in their own time, and a row waits for both."""

    def __init__(self, model: mk.HMM, wanted: Wanted) -> None:
        self._wanted, self._names = wanted, [str(name) for name in model.state_names]
        self._streams: list[Any] = [model.stream_viterbi()] if wanted.viterbi else []
        if wanted.probabilities or not wanted.viterbi:
            self._streams.append(model.stream_smoother(wanted.lag))
        self._rows: deque[Row] = deque()
        self._answers: list[deque[Any]] = [deque() for _ in self._streams]

    def extend(self, rows: list[Row], values: NDArray[Any], known: Any) -> list[Row]:
        answers = [stream.extend(values, known_states=known) for stream in self._streams]
        self._rows.extend(rows)
        return self._ready(answers)

    def finish(self) -> list[Row]:
        return self._ready([stream.finish() for stream in self._streams])

    def _ready(self, answers: list[NDArray[Any]]) -> list[Row]:
        for waiting, new in zip(self._answers, answers, strict=True):
            waiting.extend(new.tolist())
        count = min(map(len, self._answers))
        rows, *found = ([queue.popleft() for _ in range(count)] for queue in (self._rows, *self._answers))
        states = found[0] if self._wanted.viterbi else [probs.index(max(probs)) for probs in found[0]]
        shown = found[-1] if self._wanted.probabilities else [()] * count
        return [(*row, self._names[s], *probs) for row, s, probs in zip(rows, states, shown, strict=True)]


class _Decoder:
    """Sends the rows of each table to their sequences, and gathers those that are `ready`."""

    def __init__(self, model: mk.HMM, source: Source, wanted: Wanted, first: Table) -> None:
        self._model, self._wanted = model, wanted
        self._labels = None if wanted.labels is None else first.find(wanted.labels)
        self._columns, self._by = _columns(model, source, _head(first, 1), self._labels)
        self._sequences: dict[str, _Sequence] = {}
        self.ready: list[Row] = []

    def take(self, table: Table) -> None:
        """If a row is refused, those before it are taken first."""
        try:
            values, known, members = self._read(table)
        except FileError as error:
            if before := int(np.searchsorted(table.lines, error.line or 0)):
                self.take(_head(table, before))
            raise
        rows = list(zip(table.lines.tolist(), *(column.tolist() for column in table.columns), strict=True))
        for name, own in members.items():
            by_line = table.is_plain and self._by is not None
            key = "" if by_line else name  # one line's streams serve the next
            if key not in self._sequences:
                self._sequences[key] = _Sequence(self._model, self._wanted)
            self._extend(self._sequences[key], table, own, rows, values, known)
            if by_line:
                self.finish(table, own[-1])

    def finish(self, table: Table, row: int | None = None) -> None:
        for name, sequence in self._sequences.items():
            try:
                self.ready += sequence.finish()
            except mk.DataError as error:
                raise table.error(error.cause + f" of sequence {name!r}" * bool(name), row) from None

    def _read(self, table: Table) -> tuple[NDArray[Any], Any, dict[str, list[int]]]:
        values = [
            numbers_in(table, column) if symbols is None else table.symbols(column, symbols)
            for column, symbols in zip(self._columns, self._model.emissions.alphabets(), strict=True)
        ]
        known = None if self._labels is None else known_states(table, self._labels, self._model)
        members: dict[str, list[int]] = {}
        for row, cell in enumerate([] if self._by is None else table.columns[self._by].tolist()):
            if not cell.strip():
                raise table.error("this row does not name its sequence", row, self._by)
            members.setdefault(cell.strip(), []).append(row)
        return np.column_stack(values), known, members or {"": list(range(len(table)))}

    def _extend(
        self,
        sequence: _Sequence,
        table: Table,
        own: list[int],
        rows: list[Row],
        values: NDArray[Any],
        known: Any,
    ) -> None:
        try:
            self.ready += sequence.extend(
                [rows[r] for r in own], values[own], None if known is None else known[own]
            )
        except mk.DataError as error:
            if error.row:
                self._extend(sequence, table, own[: error.row], rows, values, known)
            places: dict[object, int | None] = {
                "known_states": self._labels,
                **dict(enumerate(self._columns)),
            }
            column = places.get(error.column, self._columns[0] if len(self._columns) == 1 else None)
            cause = error.cause.partition(". For several strings")[0]  # advice for Python only
            raise table.error(cause, own[error.row or 0], column) from None

    def drained(self) -> Iterator[NDArray[Any]]:
        """The columns of the rows that are ready, in the order of the input."""
        rows, self.ready = sorted(self.ready, key=lambda row: row[0]), []
        for cells in list(zip(*rows, strict=True))[1:]:
            yield np.array(cells, object if isinstance(cells[0], str) else float)


def _head(table: Table, n_rows: int) -> Table:
    return replace(table, columns=[column[:n_rows] for column in table.columns], lines=table.lines[:n_rows])


def _columns(model: mk.HMM, source: Source, first: Table, labels: int | None) -> tuple[list[int], int | None]:
    """The observations and the sequence ids. With one row to go by, a guess must be the only one possible."""
    width, remembered = model.emissions.n_features, [str(name) for name in model.columns or ()]
    if not (first.is_plain or source.columns or remembered):
        others = [labels, None if source.by is None else first.find(source.by)]
        free = [column for column in range(len(first.names)) if column not in others]
        if len(free) > width:
            free = [c for c in free if role_of(first, c) not in (Role.TIME, Role.INDEX, Role.ID, Role.RESULT)]
        columns, by = free, others[1]
    else:
        columns, by = source.columns_in(first, None, remembered)
    if len(columns) != width:
        raise first.error(f"the model takes {width} column(s); say which with --column")
    return columns, by


def decode_stream(
    model: mk.HMM, source: Source, wanted: Wanted, added: list[str], output: str, verbatim: bool
) -> None:
    options, emissions = source.options, model.emissions
    if options.format is None and (source.columns or source.reserved or source.by is not None):
        options = replace(options, format="table")
    symbols = {str(symbol) for alphabet in emissions.alphabets() for symbol in alphabet or ()}
    expected = source.columns or [str(name) for name in model.columns or ()]
    tables = arriving_tables(source.path, options, expected, symbols, emissions.n_features)
    first = next(tables)
    note(*first.notes)
    require_new_names(first, added)
    decoder = _Decoder(model, source, wanted, first)
    with writing_text(output) as stream:
        writer = TableWriter(stream, output, verbatim)
        writer.write_names([*first.names, *added])

        def send() -> None:
            if decoder.ready:
                writer.write(list(decoder.drained()))
            stream.flush()

        try:
            for table in chain([first], tables):
                decoder.take(table)
                send()
            decoder.finish(first)
        finally:
            send()
    note_guarded(writer.guarded)
