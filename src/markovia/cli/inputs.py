"""From a command's arguments to a model and its observations."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import markovia as mk
from markovia.cli.terminal import note
from markovia.data.columns import choose_columns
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

    def _read(
        self, numeric: bool | Sequence[bool] | None, alphabets: Alphabets, remembered: Sequence[str]
    ) -> Selection:
        options, names = self.options, self.columns or remembered
        if options.format is None and (self.columns or self.reserved or self.by is not None):
            options = replace(options, format="table")
        symbols = {str(symbol) for alphabet in alphabets for symbol in alphabet or ()}
        expected = [*names, *self.reserved]
        table = read_table(
            self.path, options, expected=expected, symbols=symbols if numeric or symbols else None
        )
        note(*table.notes)
        columns, by = self.columns_in(table, None if isinstance(numeric, Sequence) else numeric, remembered)
        if isinstance(numeric, Sequence) and len(numeric) != len(columns):
            found = listing([table.name(column) for column in columns])
            raise table.error(
                f"the families take {len(numeric)} columns, not {found}; name each with --column"
            )
        if numeric is None:
            numeric = holds_numbers(table, columns)
        if not numeric and len(columns) > 1:
            raise table.error("symbols come from one column; give --column once")
        observed = select(table, columns, numeric=numeric, alphabets=alphabets, by=by)
        note(*observed.notes)
        return observed

    def columns_in(
        self, table: Table, numeric: bool | None, remembered: Sequence[str]
    ) -> tuple[list[int], int | None]:
        """The columns to model, and the one that names the sequences."""
        if table.is_plain:
            if self.columns or self.reserved or self.by is not None:
                raise table.error("plain text has no columns for --column, --by or --labels to name")
            return [len(table.columns) - 1], 0 if "sequence" in table.names else None

        by = None if self.by is None else table.find(self.by)
        columns = [table.find(name) for name in self.columns or remembered]
        reserved = [table.find(name) for name in self.reserved]
        if not columns:
            columns, notes = choose_columns(table, numeric=numeric, by=by, reserved=reserved)
            note(*notes)
        if len({by, *columns}) <= len(columns):
            raise table.error("a column is named twice; each can serve once, for --column or for --by")
        if both := set(columns) & set(reserved):
            raise table.error("observations cannot also be labels or weights", column=both.pop())
        if self.columns and remembered:
            # The model's own columns match by name, in whatever order they were given.
            own = [column for name in remembered for column in table.matches(name)[:1]]
            columns = own if sorted(own) == sorted(columns) else columns
        return columns, by
