"""From a command's arguments to a model and its observations."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain

import markovia as mk
from markovia.cli.terminal import note
from markovia.data.arriving import arriving_tables
from markovia.data.batches import Batches, up_to_a_fault
from markovia.data.columns import ROW_LABELS, choose_columns, role_of
from markovia.data.files import FileError
from markovia.data.reading import read_table
from markovia.data.selection import Alphabets, Selection, holds_numbers, select
from markovia.data.tables import ReadOptions, Table, listing


def load_hmm(path: str) -> mk.HMM:
    """The model in a file, for a command that needs hidden states."""
    model = mk.load(path)
    if not isinstance(model, mk.HMM):
        raise FileError("this is a plain Markov chain, and the command needs a hidden Markov model", path)
    return model


@dataclass(frozen=True)
class Source:
    """A data file and what the user said about it."""

    path: str
    columns: tuple[str, ...]
    by: str | None
    options: ReadOptions
    reserved: tuple[str, ...] = ()  # columns that are not observations, such as labels

    def table(self, expected: Sequence[str] = (), symbols: Collection[str] | None = ()) -> Table:
        """The file's cells. See `read_table` for the arguments."""
        expected = [*(self.columns or expected), *self.reserved, *filter(None, (self.by, self.options.time))]
        table = read_table(self.path, self._options(), expected=expected, symbols=symbols)
        note(*table.notes)
        return table

    def select(
        self,
        table: Table,
        columns: list[int],
        numeric: bool | Sequence[bool] = True,
        alphabets: Alphabets = (),
    ) -> Selection:
        """Some columns as observations, in time order."""
        by, reserved = self._asides(table)
        observed = select(table, columns, numeric=numeric, alphabets=alphabets, by=by, reserved=reserved)
        note(*observed.notes)
        return observed

    def read(self, *, numeric: bool | Sequence[bool] | None) -> Selection:
        """Observations for a new model, whose family takes numbers, or symbols, or is still open."""
        return self._read(numeric, (), ())

    def read_for(self, model: mk.HMM) -> Selection:
        """Observations in the columns that a model remembers, unless the user named others."""
        emissions = model.emissions
        alphabets = emissions.alphabets()
        kinds = [alphabet is None for alphabet in alphabets]
        numeric = kinds if len(kinds) > 1 and not all(kinds) else kinds[0]
        observed = self._read(numeric, alphabets, [str(name) for name in model.columns or ()])
        if len(observed.columns) != emissions.n_features:
            found = "plain text has 1" if observed.names is None else f"these are {listing(observed.names)}"
            cause = f"the number of columns must be the model's {emissions.n_features}, but {found}"
            raise observed.table.error(f"{cause}; name a table's columns with --column")
        return observed

    def batches(self, model: mk.HMM | None = None) -> Iterator[Selection]:
        """Observations as they arrive: a model's, or else numbers. The rows before a fault still come."""
        alphabets = model.emissions.alphabets() if model else ()
        remembered = [str(name) for name in (model and model.columns) or ()]
        width = len(alphabets) or len(self.columns) or 1
        tables = arriving_tables(
            self.path, self._options(), self.columns or remembered, _symbols(alphabets), width
        )
        first = next(tables)
        note(*first.notes)
        by, reserved = self._asides(first)
        if model and not (first.is_plain or self.columns or remembered):
            # With one row to go by, a guess must be the only one possible.
            columns = [column for column in range(len(first.names)) if column not in (by, *reserved)]
            if len(columns) > width:
                columns = [column for column in columns if role_of(first.head(1), column) not in ROW_LABELS]
        else:
            columns = self._columns_in(first.head(1), None if model else True, remembered)
        if model and len(columns) != width:
            raise first.error(f"the model takes {width} column(s); say which with --column")
        batches = Batches(first, columns, alphabets or [None] * len(columns), by, reserved)
        for table in chain([first], tables):
            yield from up_to_a_fault(batches.select, table)

    def _options(self) -> ReadOptions:
        has_columns = self.columns or self.reserved or self.by is not None or self.options.time is not None
        return replace(self.options, format=self.options.format or ("table" if has_columns else None))

    def _asides(self, table: Table) -> tuple[int | None, list[int]]:
        """The column that names the sequences, and the reserved ones."""
        if not table.is_plain:
            return None if self.by is None else table.find(self.by), list(map(table.find, self.reserved))
        if self.columns or self.reserved or self.by is not None or self.options.time is not None:
            raise table.error("plain text has no columns for --column, --by or another option to name")
        return 0 if "sequence" in table.names else None, []

    def _read(
        self, numeric: bool | Sequence[bool] | None, alphabets: Alphabets, remembered: Sequence[str]
    ) -> Selection:
        symbols = _symbols(alphabets)
        table = self.table(remembered, symbols if numeric or symbols else None)
        columns = self._columns_in(table, None if isinstance(numeric, Sequence) else numeric, remembered)
        if isinstance(numeric, Sequence) and len(numeric) != len(columns):
            found = listing([table.name(column) for column in columns])
            raise table.error(
                f"the families take {len(numeric)} columns, not {found}; name each with --column"
            )
        if numeric is None:
            numeric = holds_numbers(table, columns)
        if not numeric and len(columns) > 1:
            raise table.error("symbols come from one column; give --column once")
        return self.select(table, columns, numeric, alphabets)

    def _columns_in(self, table: Table, numeric: bool | None, remembered: Sequence[str]) -> list[int]:
        """The columns to model."""
        by, reserved = self._asides(table)
        if table.is_plain:
            return [len(table.columns) - 1]
        columns = [table.find(name) for name in self.columns or remembered]
        if not columns:
            columns, notes = choose_columns(table, numeric=numeric, by=by, reserved=reserved)
            note(*notes)
        if len({by, *columns}) <= len(columns):
            raise table.error("a column is named twice; each can serve once, for --column or for --by")
        if both := set(columns) & set(reserved):
            raise table.error("observations cannot also be labels, weights or inputs", column=both.pop())
        if self.columns and remembered:
            # The model's own columns match by name, in whatever order they were given.
            own = [column for name in remembered for column in table.matches(name)[:1]]
            columns = own if sorted(own) == sorted(columns) else columns
        return columns


def _symbols(alphabets: Alphabets) -> set[str]:
    return {str(symbol) for alphabet in alphabets for symbol in alphabet or ()}
