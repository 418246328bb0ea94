"""Tables of probabilities as lists of entries, so that their size follows what is in them."""

import math
import sys
from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from markovia.errors import ModelError

Array = NDArray[np.float64]
Indices = NDArray[np.int64]

MOST_CELLS = 2**62  # a cell is known by its place in the flattened table


def is_sparse(given: object) -> bool:
    """Whether it is one of SciPy's sparse arrays or matrices, or what a model file has for one."""
    sparse = sys.modules.get("scipy.sparse")  # whoever has one has imported it
    return isinstance(given, Mapping) or (sparse is not None and sparse.issparse(given))


def sums(groups: NDArray[Any], values: Array) -> Array:
    """For each group from 0, the sum of its values."""
    return np.bincount(groups, values).astype(np.float64, copy=False)


class Listed(NamedTuple):
    """Entries in the order of their cells. A listed zero stays listed, so that a fit keeps its shape."""

    shape: tuple[int, ...]
    cells: Indices
    values: Array

    @classmethod
    def whole(cls, table: Array) -> Self:
        return cls(table.shape, np.arange(table.size), table.ravel())

    @classmethod
    def summed(cls, shape: tuple[int, ...], cells: Indices, values: Array) -> Self:
        """From entries in any order. Those in one cell are added."""
        if (np.diff(cells) > 0).all():
            return cls(shape, cells, values)
        distinct, places = np.unique(cells, return_inverse=True)
        return cls(shape, distinct, sums(places, values))

    @classmethod
    def read(cls, name: str, given: Any) -> Self:
        """From what `is_sparse`, or from the cells of an array that are not zero."""
        places: Any
        if isinstance(given, np.ndarray):
            shape, places, values = given.shape, np.nonzero(given), given[given != 0]
        elif isinstance(given, Mapping):
            shape, places, values = _from_fields(name, given)
        else:
            entries = given.tocoo()
            shape, places, values = entries.shape, entries.coords, entries.data
        if values.dtype.kind not in "biuf" or not len(values):
            raise ModelError(f"{name} must hold numbers, and at least one")
        if math.prod(shape) > MOST_CELLS:
            raise ModelError(f"{name} has the shape {shape}, but can have at most 2^62 cells, listed or not")
        if not (sound := np.isfinite(values) & (values >= 0)).all():
            place = ", ".join(str(axis[sound.argmin()]) for axis in places)
            raise ModelError(f"{name}[{place}] is {values[sound.argmin()]:g}, but must be a probability")
        cells = np.ravel_multi_index(tuple(places), shape)
        return cls.summed(tuple(map(int, shape)), np.asarray(cells, np.int64), values.astype(np.float64))

    @property
    def places(self) -> Indices:
        """(entries, axes)"""
        return np.column_stack(np.unravel_index(self.cells, self.shape))

    @property
    def rows(self) -> Indices:
        """For each entry, the number of its row among those that are listed."""
        return np.cumsum(np.diff(self.cells // self.shape[-1], prepend=-1) > 0) - 1

    def plus(self, other: Self) -> Self:
        return self.summed(
            self.shape, np.append(self.cells, other.cells), np.append(self.values, other.values)
        )

    def find(self, cells: Indices) -> Indices:
        """Each cell's entry, or -1."""
        found = np.minimum(np.searchsorted(self.cells, cells), len(self.cells) - 1)
        return np.where(self.cells[found] == cells, found, -1)

    def at(self, cells: Indices) -> Array:
        found = self.find(cells)
        return np.where(found >= 0, self.values[found], 0.0)

    def totals(self) -> Array:
        """For each entry, the sum of its row."""
        rows = self.rows
        return sums(rows, self.values)[rows]

    def normalised(self) -> Self:
        """Rows that sum to 1, or stay at 0."""
        totals = self.totals()
        return self._replace(values=self.values / np.where(totals > 0, totals, 1.0))

    def dense(self) -> Array:
        table = np.zeros(self.shape)
        table.flat[self.cells] = self.values
        return table

    def sparse(self) -> Any:
        """SciPy's array of coordinates, which has a copy of the values."""
        from scipy.sparse import coo_array

        places: Any = np.unravel_index(self.cells, self.shape)
        return coo_array((self.values.copy(), places), shape=self.shape)


def _from_fields(name: str, fields: Mapping[str, Any]) -> tuple[tuple[int, ...], Indices, Array]:
    form = f'a sparse {name} is {{"shape": [...], "entries": [[row, column, probability], ...]}}'
    try:
        shape, entries = tuple(fields["shape"]), np.array(fields["entries"], np.float64)
    except (KeyError, TypeError, ValueError, OverflowError):
        raise ModelError(form) from None
    sized = all(type(size) is int and 0 < size <= MOST_CELLS for size in shape)
    if len(fields) != 2 or not (shape and sized) or entries.shape[1:] != (len(shape) + 1,):
        raise ModelError(form)
    places = entries[:, :-1]
    if not (inside := ((places >= 0) & (places < shape) & (places == np.floor(places))).all(axis=1)).all():
        raise ModelError(f"entry {inside.argmin()} of {name} is not a cell of a table of shape {shape}")
    return shape, places.T.astype(np.int64), entries[:, -1]


def fields_of(table: Any) -> dict[str, Any]:
    """One of SciPy's arrays, as a model file has it."""
    entries = table.tocoo()
    columns = [*(axis.tolist() for axis in entries.coords), entries.data.tolist()]
    return {"shape": list(map(int, entries.shape)), "entries": list(map(list, zip(*columns, strict=True)))}
