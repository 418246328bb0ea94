"""The columns of `inputs=` that one part of a model reads, as checked numbers."""

import copy
from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np

from markovia.data.encoding import as_numbers
from markovia.data.parameters import Array, distinct
from markovia.data.sequences import Observations
from markovia.errors import DataError, ModelError

Names = tuple[Hashable, ...]
Wanted = bool | str | Iterable[Hashable]  # all the inputs, none, or those named

_LARGEST = 1e150


def checked_names(names: Iterable[Hashable] | None, count: int) -> Names:
    if names is None:
        return ()
    return distinct("input_names", [names] if isinstance(names, str) else names, count, "inputs")


def checked_wish(wanted: Any) -> bool | Names:
    """A family's `inputs=` option."""
    if isinstance(wanted, bool):
        return wanted
    if not isinstance(wanted, str | list | tuple) or not all(isinstance(v, str | int) for v in wanted):
        raise ModelError("a family's inputs= names columns, or is True for all; give the values to fit")
    names = [wanted] if isinstance(wanted, str) else wanted
    return distinct("inputs", names, len(names), "inputs") or False


def chosen_inputs(inputs: Observations | None, wanted: bool | Names, reader: str) -> tuple[Names, Array]:
    """The names, if there are any, and the values of the inputs that a family is to be fitted on."""
    if isinstance(wanted, tuple):
        return wanted, read_inputs(inputs, wanted, len(wanted), reader)
    if inputs is None:
        raise DataError(f"{reader} needs inputs=, with a row for each observation")
    return inputs.columns or (), read_inputs(inputs, (), inputs.values.shape[1], reader)


def read_inputs(inputs: Observations | None, names: Names, count: int, reader: str) -> Array:
    """(T, count). Named columns are matched by name. Where they have none, a whole number is a position."""
    if inputs is None:
        listed = f" ({', '.join(map(repr, names))})" if names else ""
        raise DataError(f"{reader} needs inputs=, with a row for each step and {count} column(s){listed}")
    taken = copy.copy(inputs)
    positions = _positions(inputs, names, count, reader)
    taken.columns = tuple((inputs.columns or range(inputs.values.shape[1]))[d] for d in positions)
    if positions != list(range(inputs.values.shape[1])):
        taken.values = inputs.values[:, positions]
    values = as_numbers(taken, "a number, as an input must be").astype(np.float64, copy=False)
    if not (values.min() >= -_LARGEST and values.max() <= _LARGEST):
        row, column = divmod(int(np.argmin(np.abs(values) <= _LARGEST)), count)
        fault = "is missing" if np.isnan(values[row, column]) else "is infinite, or beyond 1e150"
        raise taken.error(f"the input {fault}; only observations may have gaps", row, column)
    return values


def _positions(inputs: Observations, names: Names, count: int, reader: str) -> list[int]:
    width = inputs.values.shape[1]
    if names and (inputs.columns is not None or all(type(name) is int for name in names)):
        given: list[Hashable] = list(inputs.columns or range(width))
        for name in names:
            if name not in given:
                raise DataError(
                    f"the inputs have no column {name!r}; they have {', '.join(map(repr, given))}"
                )
        return [given.index(name) for name in names]
    if width != count:
        raise DataError(f"{reader} reads {count} input(s), but inputs= has {width} column(s)")
    return list(range(count))


def input_headers(names: Names, count: int) -> list[str]:
    named = any(isinstance(name, str) for name in names)
    return [str(name) if named else f"input {name}" for name in names or range(count)]


def centre_of(inputs: Array) -> Array:
    """About the mean of each column, and exactly the value of a constant one."""
    return inputs[0] + (inputs[:: -(-len(inputs) // 4096)] - inputs[0]).mean(axis=0)
