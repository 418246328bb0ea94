"""The ways to hand over sequences, and the one form that the rest of the library sees."""

import sys
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from markovia.errors import DataError

Data = Any  # a string, list, array, Series, frame, list of those, or Sequences
Columns = tuple[Hashable, ...] | None


class Sequences:
    """Several sequences. Each is a string, a flat list, a list of rows, an array, a Series or a frame."""

    def __init__(self, sequences: Iterable[Data]) -> None:
        if isinstance(sequences, str) or not isinstance(sequences, Iterable):
            raise DataError("Sequences takes a list of sequences")
        self._items = list(sequences)
        try:
            self.lengths = np.array([len(item) for item in self._items], np.int64)
        except TypeError:
            raise DataError(
                "each of several sequences must be a string, list, array, Series or frame"
            ) from None

    def __len__(self) -> int:
        return len(self._items)

    def __iter__(self) -> Iterator[Data]:
        return iter(self._items)

    def __getitem__(self, index: int) -> Data:
        return self._items[index]

    def __repr__(self) -> str:
        return f"<Sequences: {len(self)} of them, {self.lengths.sum()} rows in all>"

    def split(self, result: Any) -> list[Any]:
        """Cut a result with one row per input row into one part per sequence."""
        if len(result) != self.lengths.sum():
            raise DataError(f"the result has {len(result)} rows, but the sequences have {self.lengths.sum()}")
        rows, stops = getattr(result, "iloc", result), np.cumsum(self.lengths).tolist()
        return [rows[start:stop] for start, stop in zip([0, *stops], stops, strict=False)]


class Observations:
    """Sequences joined end to end, and what it takes to hand results back in the user's form."""

    __slots__ = ("columns", "ids", "index", "inputs", "lengths", "order", "values")

    def __init__(self, values: NDArray[Any], columns: Columns = None, index: Any = None) -> None:
        self.values = values  # (T, D), of any type
        self.columns = columns
        self.index = index  # pandas', in input order
        self.lengths: NDArray[np.int64] | None = None  # None for one sequence
        self.order: NDArray[np.intp] | None = None  # each row's input row, where `by` regrouped them
        self.ids: Any = None
        self.inputs: Observations | None = None  # as given, with their rows in the order of `values`

    def take(self, rows: NDArray[np.intp]) -> "Observations":
        """Some rows, as one sequence. Errors still name the user's rows."""
        part = Observations(self.values[rows], self.columns)
        part.order = rows if self.order is None else self.order[rows]
        part.inputs = None if self.inputs is None else self.inputs.take(rows)
        return part

    def sequence_lengths(self) -> NDArray[np.int64]:
        return np.array([len(self.values)]) if self.lengths is None else self.lengths

    def error(
        self, cause: str, row: int, column: int | None = None, kind: type[DataError] = DataError
    ) -> DataError:
        """An error that names the user's row and column."""
        name: object = column if self.values.shape[1] > 1 else None
        if self.columns is not None and column is not None:
            name = self.columns[column]
        return kind(cause, int(row if self.order is None else self.order[row]), name)

    def result(self, rows: NDArray[Any], name: str, columns: Sequence[Hashable] | None = None) -> Any:
        """Per-row results in input order, and as pandas if that is what came in."""
        if self.order is not None:
            grouped, rows = rows, np.empty_like(rows)
            rows[self.order] = grouped
        if self.index is None or rows.ndim > 2:
            return rows
        import pandas as pd

        if rows.ndim == 1:
            return pd.Series(rows, index=self.index, name=name, copy=False)
        return pd.DataFrame(rows, index=self.index, columns=list(columns or ()), copy=False)

    def per_sequence(self, values: NDArray[Any], name: str) -> Any:
        if self.index is None:
            return values
        import pandas as pd

        return pd.Series(values, index=self.ids, name=name)

    def require_same_order(self, name: str, other: "Observations") -> None:
        """Rows pair up by position, which a pandas user would not expect of a shuffled index."""
        ours, theirs = self.index, other.index
        if ours is None or theirs is None or theirs.equals(ours):
            return
        if theirs.is_unique and theirs.isin(ours).all():
            raise DataError(f"{name} has the data's index in another order; align it with .reindex")

    def aligned(self, name: str, per_row: Data, wide: bool = False) -> "Observations":
        """Another argument with a value (or if `wide`, several) for each input row, in `values`' order."""
        other = observe(per_row)
        shape = other.values.shape
        if shape != (len(self.values), shape[1] if wide else 1):
            raise DataError(
                f"{name} needs one value for each of {len(self.values)} rows, but has shape {shape}"
            )
        self.require_same_order(name, other)
        other.columns = other.columns if shape[1] > 1 or (wide and other.columns) else (name,)
        other.order = self.order
        if self.order is not None:
            other.values = other.values[self.order]
        return other


def observe(x: Data, lengths: Any = None, by: Any = None, columns: Columns = None) -> Observations:
    """Read data in any accepted form. Frames give the named `columns`, or all but `by`."""
    if isinstance(x, list | tuple) and x and _is_container(x[0]):
        x = _several(x)
    if isinstance(x, Sequences) or getattr(x, "ndim", 0) == 3:
        if lengths is not None or by is not None:
            raise DataError("these are several sequences already, so lengths= and by= do not apply")
        found, lengths = _join(x, columns)
    elif by is not None:
        if lengths is not None:
            raise DataError("give lengths= or by=, not both")
        found, lengths = _group(x, by, columns)
    else:
        found = _single(x, columns)
    if not found.values.size:
        raise DataError("the data are empty")
    if lengths is not None:
        found.lengths = _checked_lengths(lengths, len(found.values))
    return found


def _is_pandas(x: object) -> bool:
    pandas = sys.modules.get("pandas")  # whoever has a frame has imported it; others need not wait for it
    return pandas is not None and isinstance(x, pandas.Series | pandas.DataFrame)


def _is_container(x: object) -> bool:
    return isinstance(x, list | tuple | range) or getattr(x, "ndim", 0) > 0


def _several(items: Sequence[Any]) -> Sequences:
    plain = all(isinstance(item, list | tuple) for item in items)
    if plain and all(v is None or isinstance(v, int | float | np.number) for item in items for v in item):
        raise DataError(
            "a list of lists of numbers can be read in two ways: write np.array(x) for one sequence with "
            "a row per step, or mk.Sequences(x) for several sequences"
        )
    return Sequences(items)


def _single(x: Data, columns: Columns) -> Observations:
    if type(x) is np.ndarray:
        values = x
    elif isinstance(x, str):
        values = np.frombuffer(x.encode("utf-32-le", "surrogatepass"), "<U1")
    elif _is_pandas(x):
        return _from_pandas(x, columns)
    elif isinstance(x, np.ma.MaskedArray):
        values = np.where(np.ma.getmaskarray(x), np.nan if x.dtype.kind in "biuf" else None, x.data)  # type: ignore[arg-type]
    elif isinstance(x, list | tuple):
        values = _from_list(x)
    else:
        values = np.asarray(x) if hasattr(x, "__array__") or isinstance(x, Sequence) else np.array(None)
    if values.ndim not in (1, 2):
        given = f"{values.ndim} axes" if values.ndim else f"a value of type {type(x).__name__}"
        raise DataError(f"a sequence is a string, list, Series, frame or 1-D or 2-D array, not {given}")
    return Observations(values[:, None] if values.ndim == 1 else values)


def _from_list(items: Sequence[Any]) -> NDArray[Any]:
    if items and isinstance(items[0], str):
        return np.fromiter(items, object, len(items))
    try:
        values = np.array(items)
    except ValueError:
        raise DataError("the rows of a sequence must all have the same length") from None
    return values if values.dtype.kind in "biufO" else np.array(items, object)  # keep 1 apart from "1"


def _from_pandas(x: Any, columns: Columns) -> Observations:
    if x.ndim == 1:
        return Observations(
            _column_values(x)[:, None], (x.name,) if isinstance(x.name, str) else None, x.index
        )
    names = tuple(x.columns) if columns is None else columns
    for name in names:
        if name not in x.columns:
            raise DataError(f"the frame has no column {name!r}; it has {', '.join(map(repr, x.columns))}")
        if x[name].ndim > 1:
            raise DataError(f"the frame has more than one column named {name!r}")
    parts = [_column_values(x[name])[:, None] for name in names]
    return Observations(_concatenate(parts, axis=1) if parts else np.empty((0, 0)), names, x.index)


def _column_values(series: Any) -> NDArray[Any]:
    if isinstance(series.dtype, np.dtype) and series.dtype.kind in "biuf":
        return series.to_numpy()
    if series.dtype.kind in "iuf":
        return series.to_numpy(np.float64, na_value=np.nan)
    values = series.to_numpy(object, copy=True)
    values[series.isna().to_numpy()] = None
    return values


def _concatenate(parts: list[NDArray[Any]], axis: int) -> NDArray[Any]:
    """Join arrays without turning numbers into text."""
    if len(parts) == 1:
        return parts[0]
    kinds = {part.dtype.kind for part in parts}
    return np.concatenate(parts, axis=axis, dtype=None if len(kinds) == 1 or kinds <= set("biuf") else object)


def _join(x: Data, columns: Columns) -> tuple[Observations, Any]:
    if not len(x):
        raise DataError("the data are empty")
    if not isinstance(x, Sequences):
        return _single(x.reshape(x.shape[0] * x.shape[1], x.shape[2]), None), np.full(len(x), x.shape[1])
    if not x.lengths.all():
        raise DataError(f"sequence {np.argmin(x.lengths)} is empty")
    first = _single(x[0], columns)
    kinds = set(map(type, x))
    if kinds == {str}:
        return _single("".join(x), None), x.lengths
    if kinds == {np.ndarray} and len({item.shape[1:] for item in x}) == 1:
        return _single(_concatenate(list(x), axis=0), None), x.lengths
    parts = [first, *(_single(item, columns or first.columns) for item in list(x)[1:])]
    for number, part in enumerate(parts):
        if part.values.shape[1] != first.values.shape[1]:
            widths = f"{part.values.shape[1]} columns, but the first has {first.values.shape[1]}"
            raise DataError(f"sequence {number} has {widths}")
    indexes = [part.index for part in parts]
    index = None if any(index is None for index in indexes) else first.index.append(indexes[1:])
    return Observations(
        _concatenate([part.values for part in parts], axis=0), first.columns, index
    ), x.lengths


def _group(x: Data, by: Any, columns: Columns) -> tuple[Observations, Any]:
    """Sequences come in order of first appearance, and each keeps the order of its rows."""
    import pandas as pd

    name = None
    if not _is_container(by):
        if not isinstance(x, pd.DataFrame) or by not in x.columns:
            raise DataError(f"by={by!r} is neither a column of the data nor one id for each row")
        name, by, x = by, x[by], x.drop(columns=by)
    found = _single(x, columns)
    codes, ids = pd.factorize(found.aligned("by", by).values[:, 0])
    if (codes < 0).any():
        raise DataError("the sequence id is missing", int(np.argmin(codes)), name)
    found.ids = pd.Index(ids, name=name)
    if (np.diff(codes) < 0).any():
        found.order = np.argsort(codes, kind="stable")
        found.values = found.values[found.order]
    return found, np.bincount(codes)


def _checked_lengths(lengths: Any, n_rows: int) -> NDArray[np.int64]:
    given = np.asarray(lengths)
    whole = given.dtype.kind in "iu" or (given.dtype.kind == "f" and (given == np.rint(given)).all())
    if given.ndim != 1 or not whole or not given.size:
        raise DataError("lengths must be a list of whole numbers, one for each sequence")
    if given.min() < 1:
        raise DataError(f"lengths[{given.argmin()}] is {given.min()}, but a sequence needs at least one row")
    if (total := given.sum(dtype=np.float64)) != n_rows:  # in floats, which cannot wrap around
        raise DataError(f"lengths add up to {total:.0f}, but the data have {n_rows} rows")
    return given.astype(np.int64, copy=False)
