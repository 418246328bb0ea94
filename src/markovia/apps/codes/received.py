"""Checking what users give, and laying it out as the engine's rows. Positive values speak for a 0."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from markovia.apps.codes.polynomials import Bits
from markovia.apps.codes.trellis import Trellis
from markovia.errors import DataError

Values = NDArray[Any]  # int8 for hard decisions, and otherwise floats


def _numbers(given: ArrayLike, name: str) -> NDArray[Any]:
    if isinstance(given, bytes | bytearray | memoryview):
        raise DataError(f"{name} must be an array; for packed bytes, use encode_bytes and decode_bytes")
    try:
        array = np.asarray(given)
        array = array.astype(np.float64) if array.dtype == object else array
    except (TypeError, ValueError):
        raise DataError(f"{name} must be numbers, in blocks of one length") from None
    if array.dtype.kind not in "biuf" or not array.ndim:
        raise DataError(f"{name} must be an array of real numbers, not {array.dtype} of shape {array.shape}")
    return np.where(given.mask, np.nan, array) if isinstance(given, np.ma.MaskedArray) else array


def _require(right: NDArray[np.bool_], array: NDArray[Any], name: str, rule: str) -> None:
    if not right.all():
        place = np.unravel_index(right.argmin(), array.shape)
        raise DataError(f"{name}[{', '.join(map(str, place))}] is {array[place]:g}, but {rule}")


def as_bits(given: ArrayLike) -> Bits:
    array = _numbers(given, "bits")
    _require((array == 0) | (array == 1), array, "bits", "must be 0 or 1")
    return array.astype(np.uint8, copy=False)


def as_values(
    given: ArrayLike, soft: bool, erased: ArrayLike | None = None, name: str = "received"
) -> Values:
    array = _numbers(given, name)
    if erased is not None:
        mask = np.asarray(erased)
        if mask.dtype != bool or mask.shape != array.shape:
            raise DataError(f"erased must be booleans of shape {array.shape}, not {mask.dtype} {mask.shape}")
    if soft:
        if array.dtype.kind in "bu":
            raise DataError(
                f"{name} is {array.dtype}, but soft values have a sign: positive for a 0, negative for a 1"
            )
        values = array.astype(
            np.float32 if array.itemsize <= 2 or array.dtype == np.float32 else np.float64, copy=False
        )
        return values if erased is None else np.where(mask, 0, values)
    zeros, ones = array == 0, array == 1
    right = zeros | ones | (array != array)
    rule = "a hard decision is 0, 1 or NaN for an erasure; for soft decisions, give soft=True"
    _require(right if erased is None else right | mask, array, name, rule)
    values = zeros.view(np.int8) - ones.view(np.int8)
    return values if erased is None else values * ~mask


def as_rows(trellis: Trellis, values: Values, steps: int, first: int = 0) -> Values:
    """(blocks, steps, outputs), with zeros for what was punctured."""
    rows = np.zeros((len(values), steps * trellis.width), values.dtype)
    rows[:, trellis.sent(first, steps)] = values
    return rows.reshape(len(values), steps, trellis.width)


def flipped(rows: Values, flips: Bits) -> Values:
    """The rows as they would be had `flips` been added to the codeword. They cover the first steps."""
    rows = rows.copy()
    rows[:, : flips.shape[1]] *= 1 - 2 * flips.view(np.int8)
    return rows


def tally(values: Values, coded: Bits) -> tuple[int, int]:
    """How many of the values are not erased, and how many speak against these bits."""
    zeros, ones, bits = values > 0, values < 0, coded.view(np.bool_)
    return int(np.count_nonzero(zeros | ones)), int(np.count_nonzero(zeros & bits | ones & ~bits))
