"""The best path through a lattice, in logs. The earliest opening, and then the earliest site, wins a tie."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from markovia.data.parameters import Array
from markovia.engine.compiler import entry_point
from markovia.engine.elementary import INF
from markovia.engine.memory import FloatArray, pointer
from markovia.engine.segments.plan import EDGE, IndexArray, Plan, Sites, Tracks, batches, log_length


class _Best(NamedTuple):
    scores: FloatArray  # by slot
    winners: IndexArray  # by slot: its best site
    leaders: IndexArray  # by slot: the best so far in its run, once the tail's decay is allowed for
    previous: IndexArray  # by site: the one before it on its best path


@entry_point
def _advance(tracks: Tracks, sites: Sites, plan: Plan, best: _Best, first: int, last: int) -> None:
    positions, runs = pointer(plan.positions), pointer(plan.runs)
    scores, winners, leaders = pointer(best.scores), pointer(best.winners), pointer(best.leaders)
    for site in range(first, last):
        track, start, top, before = pointer(sites.closes)[site], pointer(sites.starts)[site], 0.0, -1
        if track != EDGE:
            reach = pointer(plan.ranges) + 3 * site
            top, chosen, slot = -INF, -1, reach[1] - 1
            logs = pointer(tracks.logs) + pointer(tracks.origin)[track]
            for near in range(reach[2] - 1, slot, -1):
                score = scores[near] + logs[start - positions[near]]
                if score >= top:
                    top, chosen = score, near
            while slot >= reach[0]:
                far = leaders[slot]
                score = scores[far] + log_length(tracks, track, start - positions[far])
                if score >= top:
                    top, chosen = score, far
                slot = runs[slot] - 1
            before = winners[chosen] if chosen >= 0 else -1
        pointer(best.previous)[site] = before

        track, slot = pointer(sites.opens)[site], pointer(plan.feeds)[site]
        top += pointer(sites.scores)[site]
        if top > scores[slot]:
            scores[slot], winners[slot] = top, site
        if track != EDGE and pointer(tracks.decay)[track] > -INF:
            rival = slot if runs[slot] == slot else leaders[slot - 1]
            decayed = scores[rival] + (positions[slot] - positions[rival]) * pointer(tracks.decay)[track]
            leaders[slot] = rival if decayed >= scores[slot] else slot


@entry_point
def _trace(best: _Best, n_sequences: int, path: IndexArray) -> int:
    """Writes the paths from the back of `path`, and returns where they begin."""
    at = len(path)
    for sequence in range(n_sequences - 1, -1, -1):
        site = best.winners[sequence]
        while site >= 0:
            at -= 1
            pointer(path)[at] = site
            site = best.previous[site]
    return at


def best_paths(tracks: Tracks, sites: Sites, plan: Plan, n_sequences: int) -> tuple[NDArray[np.int32], Array]:
    """The sites of each sequence's best path, joined end to end, and the paths' scores."""
    n_slots, n_sites = len(plan.positions), len(sites.scores)
    best = _Best(
        np.full(n_slots, -INF),
        np.full(n_slots, -1, np.int32),
        np.empty(n_slots, np.int32),
        np.empty(n_sites, np.int32),
    )
    for first, last in batches(n_sites):
        _advance()(tracks, sites, plan, best, first, last)
    path = np.empty(n_sites, np.int32)
    return path[_trace()(best, n_sequences, path) :].copy(), best.scores[:n_sequences].copy()
