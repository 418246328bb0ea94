"""Which sites of a lattice can follow which, found once for every recursion.

A site closes a segment on one track at its start, and opens one on another at its stop. Sites that open a
track at one position feed one *slot*. A track's slots lie together in order of position, so a site follows a
range of them: first those far enough back for the track's geometric tail, then those within its table of
lengths. A tail costs one running sum, which begins again at each barrier; the slots between are a *run*.

Positions carry their sequence's number above SEQUENCE_SHIFT bits. The first slots end each sequence's paths.
"""

from collections.abc import Iterator
from typing import Annotated, NamedTuple

import numpy as np
from numba import types
from numpy.typing import NDArray

from markovia.engine.compiler import entry_point, inline
from markovia.engine.elementary import INF
from markovia.engine.memory import FloatArray, IntArray, Ints, pointer

IndexArray = Annotated[NDArray[np.int32], types.Array(types.int32, 1, "C", readonly=True)]

EDGE = -1  # the track that a path's first site closes, and its last site opens
SEQUENCE_SHIFT = 40
_SITES_A_CALL = 1 << 20  # between these, Python can take Ctrl-C


class Tracks(NamedTuple):
    """A segment of length n on track k scores `logs[origin[k] + n]`, and past `longest[k]` decays from it."""

    shortest: IntArray
    longest: IntArray
    origin: IntArray
    decay: FloatArray  # the log of the tail's ratio; -inf without a tail
    logs: FloatArray


class Sites(NamedTuple):
    """In order of `stops`. A site can only follow one that comes before it here."""

    starts: IntArray
    stops: IntArray
    closes: IndexArray
    opens: IndexArray
    scores: FloatArray


class Walls(NamedTuple):
    """Barriers by track, from `first[k]` on, with rising starts and stops. Sentinels flank each track's."""

    first: IntArray
    starts: IntArray
    stops: IntArray


class Plan(NamedTuple):
    feeds: IndexArray  # by site: its slot
    ranges: IndexArray  # by site: it follows the slots [low, middle) by the tail, [middle, high) by the table
    positions: IntArray  # by slot
    runs: IndexArray  # by slot: the first of its run


def batches(n_sites: int) -> Iterator[tuple[int, int]]:
    return ((first, min(first + _SITES_A_CALL, n_sites)) for first in range(0, n_sites, _SITES_A_CALL))


@inline
def first_from(positions: Ints, low: int, high: int, position: int) -> int:
    """The first slot in [low, high) at or after a position. It is quickest for one near `high`."""
    step = 1
    while high - step >= low and positions[high - step] >= position:
        high -= step
        step *= 2
    low = max(low, high - step + 1)
    while low < high:
        middle = (low + high) // 2
        low, high = (low, middle) if positions[middle] >= position else (middle + 1, high)
    return high


@inline
def log_length(tracks: Tracks, track: int, length: int) -> float:
    """For a length that the track allows."""
    longest = pointer(tracks.longest)[track]
    listed = pointer(tracks.logs)[pointer(tracks.origin)[track] + min(length, longest)]
    return listed if length <= longest else listed + (length - longest) * pointer(tracks.decay)[track]


@entry_point
def _link(tracks: Tracks, sites: Sites, walls: Walls, plan: Plan, state: IntArray) -> None:
    n_tracks = len(tracks.decay)
    # By track: the next slot, the sequence's first, the end of those read, and two places among the barriers.
    ends = pointer(state)
    floors, read = ends + n_tracks, ends + 2 * n_tracks
    passed, entered = ends + 3 * n_tracks, ends + 4 * n_tracks
    positions, runs, sequence = pointer(plan.positions), pointer(plan.runs), -1
    wall_starts, wall_stops = pointer(walls.starts), pointer(walls.stops)
    for site in range(len(sites.scores)):
        start, stop = pointer(sites.starts)[site], pointer(sites.stops)[site]
        if stop >> SEQUENCE_SHIFT != sequence:
            sequence = stop >> SEQUENCE_SHIFT
            for k in range(n_tracks):
                floors[k] = ends[k]

        track, found = pointer(sites.closes)[site], pointer(plan.ranges) + 3 * site
        if track != EDGE:
            wall = passed[track]
            while wall_stops[wall + 1] <= start:
                wall += 1
            while wall_stops[wall] > start:
                wall -= 1
            passed[track] = wall
            low, nearest = floors[track], start - pointer(tracks.shortest)[track]
            high = first_from(positions, low, ends[track], nearest + 1)
            if wall > pointer(walls.first)[track]:
                low = first_from(positions, low, high, wall_starts[wall] + 1)
            middle = first_from(positions, low, high, start - pointer(tracks.longest)[track])
            found[0] = low if pointer(tracks.decay)[track] > -INF else middle
            found[1], found[2] = middle, high
            read[track] = max(read[track], high)

        track = pointer(sites.opens)[site]
        if track == EDGE:
            pointer(plan.feeds)[site] = sequence
            continue
        slot = ends[track]
        # A slot that has been read is complete, even if another site opens at its position.
        if slot == floors[track] or positions[slot - 1] != stop or read[track] == slot:
            wall = entered[track]
            while wall_starts[wall + 1] < stop:
                wall += 1
            fresh = slot == floors[track] or wall > entered[track]
            positions[slot], runs[slot] = stop, slot if fresh else runs[slot - 1]
            entered[track], ends[track] = wall, slot + 1
        pointer(plan.feeds)[site] = ends[track] - 1


def link(tracks: Tracks, sites: Sites, walls: Walls, n_sequences: int) -> Plan:
    n_sites = len(sites.scores)
    room = np.bincount(sites.opens + 1, minlength=len(tracks.decay) + 1)
    room[0] = n_sequences
    bounds = np.cumsum(room)
    plan = Plan(
        np.empty(n_sites, np.int32),
        np.zeros(3 * n_sites, np.int32),
        np.zeros(bounds[-1], np.int64),
        np.zeros(bounds[-1], np.int32),
    )
    _link()(tracks, sites, walls, plan, np.concatenate([bounds[:-1]] * 3 + [walls.first] * 2))
    return plan


def walls_of(n_tracks: int, tracks: IntArray, starts: IntArray, stops: IntArray) -> Walls:
    before, after = np.array([-(2**62)]), np.array([2**62])
    kept_starts, kept_stops = [], []
    order = np.argsort(tracks.astype(np.min_scalar_type(n_tracks)), kind="stable")
    for own in np.split(order, np.cumsum(np.bincount(tracks, minlength=n_tracks))[:-1]):
        own = own[np.argsort(stops[own], kind="stable")]
        # A barrier that holds another stops nothing more than that one does.
        kept_starts.append(np.concatenate([before, np.maximum.accumulate(starts[own]), after]))
        kept_stops.append(np.concatenate([before, stops[own], after]))
    sizes = np.array([len(part) for part in kept_stops])
    return Walls(np.cumsum(sizes) - sizes, np.concatenate(kept_starts), np.concatenate(kept_stops))
