"""Decoding a sequence whose whole lattice would not fit in memory."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from markovia.data.parameters import whole_number
from markovia.errors import ModelError
from markovia.models.segmental.lattice import Lattice, Route


class Window(NamedTuple):
    """A lattice and its best path, of which the part from `first` up to `last` belongs to the whole."""

    lattice: Lattice
    route: Route
    first: int
    last: int


def windows(
    build: Callable[[int, int], Lattice], length: int, *, join_on: ArrayLike, size: int, overlap: int
) -> Iterator[Window]:
    """Decode overlapping windows, where `build(start, stop)` gives one's lattice in the sequence's positions.

    Neighbours hand over near the middle of their overlap, at a position where both paths are on the same one
    of the tracks `join_on`, such as that between genes. Where there is none, the earlier window grows. The
    result is the whole lattice's as long as a path forgets its start within a quarter of the overlap.
    """
    if whole_number("size", size, 1) < 2 * whole_number("overlap", overlap, 4):
        raise ModelError("a window's size must be at least twice the overlap")
    start, stop, first = 0, min(size, length), 0
    lattice = build(start, stop)
    while stop < length:
        bounds = stop - overlap, min(stop - overlap + size, length)
        following, middle = build(*bounds), np.arange(stop - overlap + overlap // 4, stop - overlap // 4)
        ours, theirs = (_tracks_at(each.best(), middle) for each in (lattice, following))
        meeting = middle[(ours == theirs) & np.isin(ours, join_on)]
        if len(meeting):
            last = int(meeting[np.abs(meeting - (stop - overlap // 2)).argmin()])
            yield Window(lattice, lattice.best(), first, last)
            lattice, first, (start, stop) = following, last, bounds
        else:
            stop = min(stop + max(overlap, (stop - start) // 4), length)
            lattice = build(start, stop)
    yield Window(lattice, lattice.best(), first, length)


def _tracks_at(route: Route, positions: NDArray[np.int64]) -> NDArray[np.int32]:
    """The track whose segment holds each position, or EDGE."""
    opened = np.searchsorted(route.stop, positions, side="right")
    inside = positions < np.append(route.start, np.iinfo(np.int64).min)[opened]
    return np.where(inside, np.append(Lattice.EDGE, route.opens)[opened], Lattice.EDGE)
