"""A table's observations as a model takes them: typed, sequence by sequence, and oldest first."""

import unicodedata
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from markovia.data.cells import is_missing, mostly_numbers, spread
from markovia.data.columns import Role, role_of
from markovia.data.dates import mostly_dates, share_backwards
from markovia.data.tables import Table, listing
from markovia.errors import DataError

Alphabets = Sequence[Sequence[Hashable] | None]  # a model's symbols, by column

_EVIDENT = 0.9  # the share of steps in one direction that shows a file's order
_STEPS_CHECKED = 400


@dataclass(frozen=True)
class Selection:
    """Values in the model's order, and the way back to the rows of the file."""

    table: Table
    columns: list[int]
    values: list[NDArray[Any]]  # one array for each column
    rows: NDArray[np.int64]  # the table's row for each step
    lengths: NDArray[np.int64]
    sequence_names: list[str]
    time: int | None  # the column that dates the rows
    notes: tuple[str, ...]

    @property
    def names(self) -> list[str] | None:
        """The user's names for the columns. Plain text has none."""
        return None if self.table.is_plain else [self.table.name(column) for column in self.columns]

    @property
    def is_numeric(self) -> bool:
        """Whether the values are numbers and not symbols."""
        return self.values[0].dtype != object

    @property
    def n_missing(self) -> int:
        """The number of missing values."""
        return sum(int(pd.isna(values).sum()) for values in self.values)

    def data(self, names: Sequence[Hashable] | None) -> pd.DataFrame | NDArray[Any]:
        """A frame with these column names, or an array if there are none."""
        if names is None:
            return self.values[0] if len(self.values) == 1 else np.column_stack(self.values)
        series = [pd.Series(values, dtype=values.dtype) for values in self.values]
        return pd.DataFrame(dict(zip(names, series, strict=True)))

    def in_file_order(self, results: Any) -> NDArray[Any]:
        """Results with a row for each step, put back in the order of the file."""
        results = np.asarray(results)
        restored = np.empty_like(results)
        restored[self.rows] = results
        return restored

    @contextmanager
    def locating_errors(
        self, names: Sequence[Hashable] | None, others: Mapping[Any, int] | None = None
    ) -> Iterator[None]:
        """Give errors about `data(names)`, and about `others` with a value a row, their place in the file."""
        try:
            yield
        except DataError as error:
            keys = range(len(self.columns)) if names is None else names
            places: dict[object, int] = dict(zip(keys, self.columns, strict=False))
            column = self.columns[0] if len(self.columns) == 1 else places.get(error.column)
            column = places.get(error.column, (others or {}).get(error.column, column))
            row = None if error.row is None else int(self.rows[error.row])
            cause = error.cause.partition(". For several strings")[0]  # advice for Python only
            raise self.table.error(cause, row, column) from error


def holds_numbers(table: Table, columns: Sequence[int]) -> bool:
    """Whether columns are numbers and not symbols, when no model or option says."""
    if table.options.format == "characters":
        return False
    text = []
    for column in columns:
        texts = spread(table.columns[column], ignoring=("NA", *table.options.missing))
        if texts and not mostly_numbers(texts):
            text.append(table.name(column))
    if text and len(columns) > 1:
        raise table.error(
            f"there is text in {listing(text)}; name each column's family, "
            "as in --emissions gaussian,categorical"
        )
    return not text


def select(
    table: Table,
    columns: list[int],
    *,
    numeric: bool | Sequence[bool],
    alphabets: Alphabets = (),
    by: int | None = None,
) -> Selection:
    """Read `columns` as numbers or as symbols (a model's, if given), in the sequences that `by` names."""
    names = [table.name(column) for column in columns]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise table.error(f"more than one column is named {repeated[0]!r}; rename them")
    kinds = numeric if isinstance(numeric, Sequence) else [numeric] * len(columns)
    values = [
        table.numbers(column) if kinds[d] else table.symbols(column, alphabets[d] if alphabets else None)
        for d, column in enumerate(columns)
    ]
    if all(pd.isna(column).all() for column in values):
        raise table.error("every value is missing", column=columns[0])
    sequence, sequence_names = _sequences(table, by)
    rows = np.argsort(sequence, kind="stable")
    notes = [] if alphabets else [n for v in values if v.dtype == object for n in doubtful_symbols(v)]

    others = [] if table.is_plain else [c for c in range(len(table.columns)) if c != by and c not in columns]
    times = [column for column in others if role_of(table, column) is Role.TIME]
    times.sort(key=lambda column: not mostly_dates(spread(table.columns[column])))
    for column in [] if table.options.keep_order else times:
        backwards = _share_backwards(table, column, rows, sequence)
        if backwards is None:
            continue
        if backwards >= _EVIDENT:
            rows = len(table) - 1 - np.argsort(sequence[::-1], kind="stable")
            notes.append(
                f"Rows are newest first by {table.name(column)!r}, so they were read from the last up."
            )
        if mostly_dates(spread(table.columns[column])):
            returning = _share_returning(table.columns[column][rows], sequence[rows])
            if 1 - _EVIDENT < backwards < _EVIDENT or returning > 1 - _EVIDENT:
                cause = "the rows are not in time order; sort them, part them with --by, or pass --keep-order"
                raise table.error(cause, column=column)
            if 0 < backwards < _EVIDENT:
                notes.append(
                    f"Some rows go back in time by {table.name(column)!r}; they were taken as they stand."
                )
        break

    ordered = [column[rows] for column in values]
    time = times[0] if times else None
    return Selection(table, columns, ordered, rows, np.bincount(sequence), sequence_names, time, tuple(notes))


def _sequences(table: Table, by: int | None) -> tuple[NDArray[np.int64], list[str]]:
    """Each row's sequence, numbered in order of first appearance, and the sequences' names."""
    if by is None:
        return np.zeros(len(table), dtype=np.int64), ["1"]
    codes, written = pd.factorize(table.columns[by])
    tidy = np.array([unicodedata.normalize("NFC", name.strip()) for name in written], dtype=object)
    if (blank := (tidy == "")[codes]).any():
        raise table.error("this row does not name its sequence", int(blank.argmax()), by)
    merged, names = pd.factorize(tidy)
    return merged[codes], list(names)


def _share_backwards(
    table: Table, column: int, rows: NDArray[np.int64], sequence: NDArray[np.int64]
) -> float | None:
    cells = table.columns[column][rows]
    steps = np.flatnonzero((cells[1:] != cells[:-1]) & (np.diff(sequence[rows]) == 0))
    if len(steps) > _STEPS_CHECKED:  # at random, as an even spacing could fall in with the calendar
        steps = np.random.default_rng(0).choice(steps, _STEPS_CHECKED, replace=False)
    return share_backwards(cells[steps].tolist(), cells[steps + 1].tolist()) if len(steps) else None


def _share_returning(dates: NDArray[Any], sequence: NDArray[np.int64]) -> float:
    """The share of rows whose date their sequence has already left, as when series are stacked."""
    days = pd.factorize(dates)[0]
    by_first_sight = pd.factorize(sequence * len(days) + days)[0]
    return float((by_first_sight < np.maximum.accumulate(by_first_sight)).mean())


def doubtful_symbols(values: NDArray[Any]) -> list[str]:
    """Notes on symbols that may be slips. They are kept, because `None` and `The` can be real symbols."""
    symbols = [symbol for symbol in pd.unique(values) if isinstance(symbol, str)]
    notes = []
    if blanks := [symbol for symbol in symbols if len(symbol) > 1 and is_missing(symbol)]:
        notes.append(f"Kept {listing(blanks)} among the symbols; --missing {blanks[0]} reads it as no value.")
    alike: dict[str, list[str]] = {}
    for symbol in symbols:
        alike.setdefault(unicodedata.normalize("NFKC", symbol).casefold().rstrip("."), []).append(symbol)
    if twins := next((group for group in alike.values() if len(group) > 1), None):
        notes.append(
            f"{listing(twins)} differ only in letter case or spelling, and count as different symbols."
        )
    return notes
