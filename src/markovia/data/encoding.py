"""Observations as the numbers that kernels read. NaN is a missing value."""

import numbers
import operator
from collections.abc import Hashable
from contextlib import suppress
from decimal import Decimal
from functools import cached_property
from itertools import repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from markovia.data.sequences import Observations

# Read in place. Other types are copied to float64, which is cheaper than compiling a reader for each.
_NATIVE = frozenset(map(np.dtype, (np.float64, np.float32, np.int64, np.int32, np.uint8)))
_UNKNOWN = -1


def is_missing(value: object) -> bool:
    if isinstance(value, float | np.floating):
        return bool(value != value)
    return value is None or type(value).__name__ in ("NAType", "NaTType")


def as_numbers(observations: Observations, expected: str = "a number") -> NDArray[Any]:
    """A C-contiguous (T, D) array of a native type."""
    values = observations.values
    if values.dtype in _NATIVE and values.flags.aligned:
        return np.ascontiguousarray(values)
    if values.dtype.kind in "biuf":
        with np.errstate(over="ignore"):
            return values.astype(np.float64, order="C")
    if values.dtype == object and set(map(type, values.flat)) <= {float, int, type(None)}:
        with suppress(OverflowError):  # an integer beyond the floats is clipped below
            return values.astype(np.float64, order="C")
    converted = np.full(values.shape, np.nan)
    for (row, column), value in np.ndenumerate(values):
        if isinstance(value, numbers.Real | Decimal | np.bool_) and not isinstance(value, np.timedelta64):
            converted[row, column] = max(min(value, 1e308), -1e308) if isinstance(value, int) else value
        elif not is_missing(value):
            raise observations.error(f"{_plain(value)!r} is not {expected}", row, column)
    return converted


def _plain(value: object) -> object:
    return value.item() if isinstance(value, np.str_ | np.number | np.bool_) else value


def symbols_in(observations: Observations) -> tuple[Hashable, ...]:
    """The distinct values, sorted, with numbers before text. Whole floats become integers."""
    values = observations.values.ravel()
    try:
        found = set(values.tolist()) if values.dtype == object else set(np.unique(values).tolist())
    except TypeError:
        raise observations.error("symbols must be names or numbers, not lists", 0) from None
    plain = [_plain(value) for value in found if not is_missing(value)]
    if infinite := [value for value in plain if value in (np.inf, -np.inf)]:
        raise observations.error("the value is infinite", int(np.argmax(values == infinite[0])), 0)
    whole: list[Any] = [int(v) if isinstance(v, float) and v.is_integer() else v for v in plain]
    return tuple(sorted(whole, key=lambda v: (0, v) if isinstance(v, numbers.Real) else (1, str(v))))


class Alphabet:
    """Maps symbols to their positions. Any other is read as `fallback`, or refused with `advice`."""

    def __init__(
        self, symbols: tuple[Hashable, ...], noun: str = "symbol", fallback: Hashable = None, advice: str = ""
    ) -> None:
        self.symbols = symbols
        self._noun, self._fallback, self._advice = noun, fallback, advice
        self._codes: dict[object, int] = {symbol: code for code, symbol in enumerate(symbols)}

    @cached_property
    def _by_character(self) -> NDArray[np.int32]:
        return _lookup(
            {ord(s): code for s, code in self._codes.items() if isinstance(s, str) and len(s) == 1}
        )

    @cached_property
    def _by_integer(self) -> NDArray[np.int32]:
        return _lookup(
            {s: code for s, code in self._codes.items() if isinstance(s, int) and 0 <= s < 1 << 20}
        )

    def encode(self, observations: Observations) -> NDArray[Any]:
        """(T, 1) positions. They are floats if any value is missing."""
        values = observations.values[:, 0]
        if values.dtype == "U1":
            codes = self._by_character.take(values.view(np.uint32), mode="clip")
        elif values.dtype.kind in "iu" and self._in_table(values):
            codes = self._by_integer[values]
        elif values.dtype.kind == "f" and self._in_table(whole := np.where(np.isnan(values), 0, values)):
            codes = np.where(np.isnan(values), np.int32(_UNKNOWN), self._by_integer[whole.astype(np.intp)])
        else:
            try:
                codes = np.fromiter(
                    map(self._codes.get, values.tolist(), repeat(_UNKNOWN)), np.int32, len(values)
                )
            except TypeError:
                raise observations.error("symbols must be names or numbers, not lists", 0) from None
        if codes.min() != _UNKNOWN:
            return codes[:, None]
        for row in np.flatnonzero((codes == _UNKNOWN) & ~_plain_gaps(values)).tolist():
            if is_missing(values[row]):
                continue
            if self._fallback is None:
                raise observations.error(self._unknown(_plain(values[row])), row, 0)
            codes[row] = self._codes[self._fallback]
        return np.where(codes == _UNKNOWN, np.nan, codes)[:, None]

    def _in_table(self, values: NDArray[Any]) -> bool:
        inside = values.min() >= 0 and values.max() < len(self._by_integer) - 1
        return bool(inside and (values.dtype.kind != "f" or (values == np.floor(values)).all()))

    def decode(self, codes: NDArray[np.int64]) -> NDArray[Any]:
        if all(type(symbol) is int for symbol in self.symbols):
            return np.array(self.symbols)[codes]
        return np.fromiter(self.symbols, object, len(self.symbols))[codes]

    def _unknown(self, value: object) -> str:
        known = ", ".join(map(repr, self.symbols[:12])) + (", ..." if len(self.symbols) > 12 else "")
        cause = f"unknown {self._noun} {value!r:.60}; the model has {known}"
        if isinstance(value, str) and value and all(character in self._codes for character in value):
            return f"{cause}. For several strings, write mk.Sequences([...])"
        return f"{cause}. {self._advice}" if self._advice else cause


def _plain_gaps(values: NDArray[Any]) -> NDArray[np.bool_]:
    """The missing values that can be found in bulk."""
    if values.dtype == object:
        return np.fromiter(map(operator.is_, values.tolist(), repeat(None)), bool, len(values))
    return values != values


def _lookup(codes: dict[int, int]) -> NDArray[np.int32]:
    """A table by key, whose last entry stands for every larger key."""
    table = np.full(max(codes, default=0) + 2, _UNKNOWN, np.int32)
    table[list(codes)] = list(codes.values())
    return table
