"""Sums over all the paths through a lattice, in the numbers of `wide`, so that nothing underflows.

The backward pass keeps no table of its own. It hands each site's posterior back to the slots before it, in
proportion to what they brought.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from markovia.data.parameters import Array
from markovia.engine.compiler import entry_point, inline
from markovia.engine.elementary import INF
from markovia.engine.memory import FloatArray, IntArray, pointer
from markovia.engine.segments import wide
from markovia.engine.segments.plan import (
    EDGE,
    IndexArray,
    Plan,
    Sites,
    Tracks,
    batches,
    first_from,
    log_length,
)
from markovia.engine.segments.wide import ONE, ZERO, Wide, from_log, normal, plus, read, share, times, write


class Forward(NamedTuple):
    """Total weights of the paths so far, as wide numbers."""

    lengths: FloatArray  # exp(tracks.logs)
    arriving: FloatArray  # by site, before its own score
    slots: FloatArray
    tails: FloatArray  # by slot: its run up to it, each decayed to its position


class Backward(NamedTuple):
    """Posteriors and expected counts."""

    sites: FloatArray
    slots: FloatArray
    tails: FloatArray  # by slot: what has been handed to its `Forward.tails`
    counts: FloatArray  # like `Tracks.logs`; the tail's segments count at the longest length
    excess: FloatArray  # by track: the total length past the longest


@inline
def _carried(tracks: Tracks, plan: Plan, forward: Forward, track: int, slot: int) -> Wide:
    """What the earlier slots of a run bring to a slot's tail."""
    if pointer(plan.runs)[slot] == slot:
        return ZERO
    gap = pointer(plan.positions)[slot] - pointer(plan.positions)[slot - 1]
    return normal(times(read(pointer(forward.tails), slot - 1), from_log(gap * pointer(tracks.decay)[track])))


@inline
def _leaving(sites: Sites, forward: Forward, site: int) -> Wide:
    return times(read(pointer(forward.arriving), site), from_log(pointer(sites.scores)[site]))


@entry_point
def _advance(tracks: Tracks, sites: Sites, plan: Plan, forward: Forward, first: int, last: int) -> None:
    positions, slots, tails = pointer(plan.positions), pointer(forward.slots), pointer(forward.tails)
    for site in range(first, last):
        track, start, total = pointer(sites.closes)[site], pointer(sites.starts)[site], ONE
        if track != EDGE:
            reach = pointer(plan.ranges) + 3 * site
            lengths = pointer(forward.lengths) + 2 * pointer(tracks.origin)[track]
            top, summed = -INF, 0.0
            for slot in range(reach[1], reach[2]):
                top = max(top, read(slots, slot)[1] + read(lengths, start - positions[slot])[1])
            for slot in range(reach[1], reach[2]):
                summed += wide.in_units(times(read(slots, slot), read(lengths, start - positions[slot])), top)
            total, far = (summed, top), reach[1] - 1
            while far >= reach[0]:
                weight = from_log(log_length(tracks, track, start - positions[far]))
                total = plus(total, times(read(tails, far), weight))
                far = pointer(plan.runs)[far] - 1
        write(pointer(forward.arriving), site, normal(total))

        track, fed = pointer(sites.opens)[site], pointer(plan.feeds)[site]
        total = plus(read(slots, fed), _leaving(sites, forward, site))
        write(slots, fed, total)
        if track != EDGE and pointer(tracks.decay)[track] > -INF:
            write(tails, fed, plus(total, _carried(tracks, plan, forward, track, fed)))


@entry_point
def _retreat(
    tracks: Tracks, sites: Sites, plan: Plan, forward: Forward, back: Backward, first: int, last: int
) -> None:
    positions, slots, tails = pointer(plan.positions), pointer(forward.slots), pointer(forward.tails)
    slot_probs, tail_probs, excess = pointer(back.slots), pointer(back.tails), pointer(back.excess)
    for site in range(last - 1, first - 1, -1):
        track, fed = pointer(sites.opens)[site], pointer(plan.feeds)[site]
        if tail_probs[fed] > 0:  # all who read this slot come later, so its tail has all it will get
            slot_probs[fed] += tail_probs[fed] * share(read(slots, fed), read(tails, fed))
            older = tail_probs[fed] * share(_carried(tracks, plan, forward, track, fed), read(tails, fed))
            tail_probs[fed - 1] += older
            excess[track] += older * (positions[fed] - positions[fed - 1])
            tail_probs[fed] = 0.0
        if slot_probs[fed] == 0:
            continue
        prob = slot_probs[fed] * share(_leaving(sites, forward, site), read(slots, fed))
        pointer(back.sites)[site] = prob

        track, start = pointer(sites.closes)[site], pointer(sites.starts)[site]
        if track == EDGE or prob == 0:
            continue
        reach, total = pointer(plan.ranges) + 3 * site, read(pointer(forward.arriving), site)
        origin, longest = pointer(tracks.origin)[track], pointer(tracks.longest)[track]
        for slot in range(reach[1], reach[2]):
            at = origin + start - positions[slot]
            part = prob * share(times(read(slots, slot), read(pointer(forward.lengths), at)), total)
            slot_probs[slot] += part
            pointer(back.counts)[at] += part
        far = reach[1] - 1
        while far >= reach[0]:
            weight = from_log(log_length(tracks, track, start - positions[far]))
            part = prob * share(times(read(tails, far), weight), total)
            tail_probs[far] += part
            pointer(back.counts)[origin + longest] += part
            excess[track] += part * (start - positions[far] - longest)
            far = pointer(plan.runs)[far] - 1


@inline
def _came_from(tracks: Tracks, sites: Sites, plan: Plan, forward: Forward, site: int, slot: int) -> float:
    """P(the path came from a slot that the site can follow | it has the site)."""
    length = pointer(sites.starts)[site] - pointer(plan.positions)[slot]
    weight = from_log(log_length(tracks, pointer(sites.closes)[site], length))
    return share(times(read(pointer(forward.slots), slot), weight), read(pointer(forward.arriving), site))


@entry_point
def _openings(
    tracks: Tracks, sites: Sites, plan: Plan, forward: Forward, asked: IntArray, at: IntArray, out: FloatArray
) -> None:
    positions = pointer(plan.positions)
    for k in range(len(asked)):
        reach = pointer(plan.ranges) + 3 * asked[k]
        slot = first_from(positions, reach[0] + 0, reach[2] + 0, at[k])  # adding widens to 64 bits
        while slot < reach[2] and positions[slot] == at[k]:
            pointer(out)[k] += _came_from(tracks, sites, plan, forward, asked[k], slot)
            slot += 1


@entry_point
def _draw(
    tracks: Tracks,
    sites: Sites,
    plan: Plan,
    forward: Forward,
    ends: IntArray,
    dice: FloatArray,
    out: IndexArray,
) -> int:
    """Each choice scans back only as far as the path then goes, so a draw takes linear time."""
    at = len(out)
    for sequence in range(len(ends) - 1, -1, -1):
        site, slot = ends[sequence], sequence
        while read(pointer(forward.slots), slot)[1] > -INF:
            at -= 1
            left, earlier = dice[2 * at], site - 1
            while earlier >= 0 and left >= 0:
                if plan.feeds[earlier] == slot:
                    part = share(_leaving(sites, forward, earlier), read(pointer(forward.slots), slot))
                    left, site = left - part, earlier if part > 0 else site
                earlier -= 1
            pointer(out)[at] = site
            if sites.closes[site] == EDGE:
                break
            left, earlier = dice[2 * at + 1], plan.ranges[3 * site + 2] - 1
            while earlier >= plan.ranges[3 * site] and left >= 0:
                part = _came_from(tracks, sites, plan, forward, site, earlier)
                left, slot = left - part, earlier if part > 0 else slot
                earlier -= 1
    return at


def sum_forward(tracks: Tracks, sites: Sites, plan: Plan) -> Forward:
    n_slots, n_sites = len(plan.positions), len(sites.scores)
    forward = Forward(
        wide.split_logs(tracks.logs), np.empty(2 * n_sites), wide.zeros(n_slots), np.empty(2 * n_slots)
    )
    for first, last in batches(n_sites):
        _advance()(tracks, sites, plan, forward, first, last)
    return forward


def sum_backward(tracks: Tracks, sites: Sites, plan: Plan, forward: Forward, n_sequences: int) -> Backward:
    """A sequence with no path has no posterior mass."""
    n_slots, n_sites = len(plan.positions), len(sites.scores)
    back = Backward(*map(np.zeros, (n_sites, n_slots, n_slots, len(tracks.logs), len(tracks.decay))))
    back.slots[:n_sequences] = forward.slots[1 : 2 * n_sequences : 2] > -INF
    for first, last in reversed(list(batches(n_sites))):
        _retreat()(tracks, sites, plan, forward, back, first, last)
    return back


def opened_at(
    tracks: Tracks, sites: Sites, plan: Plan, forward: Forward, asked: IntArray, at: IntArray
) -> Array:
    """P(the segment that site `asked[k]` closes began at position `at[k]` | the path has that site)."""
    out = np.zeros(len(asked))
    _openings()(tracks, sites, plan, forward, asked, at, out)
    return out


def draw(
    tracks: Tracks, sites: Sites, plan: Plan, forward: Forward, ends: IntArray, rng: np.random.Generator
) -> NDArray[np.int32]:
    """The sites of a random path for each sequence. `ends` is one past each sequence's last site."""
    out = np.empty(len(sites.scores), np.int32)
    return out[_draw()(tracks, sites, plan, forward, ends, rng.random(2 * len(out)), out) :].copy()
