"""What a lattice is built from: tracks, sites and barriers."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from markovia.data.parameters import Array
from markovia.engine.segments import plan
from markovia.errors import ModelError

_FARTHEST = 1 << (plan.SEQUENCE_SHIFT - 1)
_MOST_SEQUENCES = 1 << (61 - plan.SEQUENCE_SHIFT)
_LARGEST_SCORE = 1e15  # past this, a float cannot hold a weight's power of two


@dataclass(frozen=True, eq=False)
class Track:
    """A kind of segment, and the log-score of each length: `log_lengths[n - shortest]` for the length n.

    With `decay`, the log of a ratio, each further step adds that to the table's last score, at no cost in
    time. A negative `shortest` lets sites overlap. `Track()` has only the length 0, to join sites.
    """

    log_lengths: ArrayLike = (0.0,)
    shortest: int = 0
    decay: float = -math.inf


class Sites(NamedTuple):
    """Candidates for a path, as arrays or as single values that all share.

    A site covers the positions from `start` up to but not including `stop`, or without `stop` is a boundary
    before `start`. It ends a segment on the track `closes` and begins one on `opens`. For a path's first and
    last site, those are `Lattice.EDGE`.
    """

    closes: ArrayLike
    opens: ArrayLike
    start: ArrayLike
    stop: ArrayLike | None = None
    score: ArrayLike = 0.0
    sequence: ArrayLike = 0


class Barriers(NamedTuple):
    """Stretches, such as stop codons, that no segment on `track` may hold whole. `stop` is not included."""

    track: ArrayLike
    start: ArrayLike
    stop: ArrayLike
    sequence: ArrayLike = 0


def log_scores(name: str, values: ArrayLike) -> Array:
    """A flat array of scores, in which -inf rules a thing out."""
    try:
        scores = np.asarray(values, np.float64).ravel()
    except (TypeError, ValueError):
        raise ModelError(f"{name} must hold numbers only") from None
    if not (usable := (np.abs(scores) <= _LARGEST_SCORE) | (scores == -np.inf)).all():
        at = int(usable.argmin())
        raise ModelError(f"{name}[{at}] is {scores[at]:g}, but a log-score is -inf or within 1e15 of 0")
    return scores


def whole_numbers(name: str, values: NDArray[Any], lowest: int, highest: int) -> NDArray[Any]:
    if values.size and (values.dtype.kind not in "iu" or values.min() < lowest or values.max() > highest):
        raise ModelError(f"{name} must hold whole numbers from {lowest} to {highest}")
    return values


def keys(name: str, positions: NDArray[Any], sequence: NDArray[Any]) -> NDArray[np.int64]:
    """Positions as the engine has them, with the sequence's number in the high bits."""
    whole_numbers(name, positions, -_FARTHEST, _FARTHEST - 1)
    whole_numbers("sequence", sequence, 0, _MOST_SEQUENCES - 1)
    return (sequence.astype(np.int64) << plan.SEQUENCE_SHIFT) + _FARTHEST + positions.astype(np.int64)


def positions_of(keys: NDArray[np.int64]) -> NDArray[np.int64]:
    return (keys & (2 * _FARTHEST - 1)) - _FARTHEST


def columns(name: str, blocks: Sequence[Sequence[Any]], width: int) -> list[NDArray[Any]]:
    """The blocks' fields, each spread to its block's size and joined end to end."""
    try:
        spread = [np.broadcast_arrays(*map(np.atleast_1d, block)) for block in blocks]
    except (TypeError, ValueError):
        raise ModelError(f"the fields of {name} must be single numbers, or arrays of one length") from None
    spread = [block for block in spread if block[0].size] or [(np.zeros(0, np.int64),) * width]
    return [np.concatenate(field, axis=None) for field in zip(*spread, strict=True)]


def packed(tracks: Sequence[Track]) -> plan.Tracks:
    if not len(tracks) or not all(isinstance(track, Track) for track in tracks):
        raise ModelError("tracks must be a list of one or more Track")
    tables = [log_scores(f"tracks[{k}].log_lengths", track.log_lengths) for k, track in enumerate(tracks)]
    sizes = np.array([len(table) for table in tables])
    if not sizes.all():
        raise ModelError(f"tracks[{sizes.argmin()}].log_lengths is empty")
    given = np.array([track.shortest for track in tracks])
    shortest = whole_numbers("shortest", given, -_FARTHEST, _FARTHEST).astype(np.int64)
    decay = log_scores("decay", [track.decay for track in tracks])
    origin = np.cumsum(sizes) - sizes - shortest
    return plan.Tracks(shortest, shortest + sizes - 1, origin, decay, np.concatenate(tables))
