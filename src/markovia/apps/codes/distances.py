"""How far apart codewords lie: catastrophic codes, the free distance, the spectrum and the union bound."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from markovia.apps.codes.trellis import Trellis

Array = NDArray[np.float64]


class Spectrum(NamedTuple):
    """The detours from the sent path that begin at one step, on average over the puncturing period."""

    distances: NDArray[np.int64]  # from the free distance up
    paths: Array  # detours at each distance
    bit_errors: Array  # the wrong message bits in all of those


def _weights(trellis: Trellis) -> NDArray[np.int64]:
    """[step of the period][register] the ones that are sent."""
    return np.array(trellis.pattern, np.int64) @ trellis.parities[:, :-1].T


def is_catastrophic(trellis: Trellis) -> bool:
    """Whether a path can send only zeros for ever, other than by staying in state 0."""
    silent = _weights(trellis) == 0
    silent[:, 0] = False
    endless, count = np.ones(trellis.n_states, bool), -1
    while count != (count := int(endless.sum())):
        for edges in silent[::-1]:
            endless = (edges & endless.repeat(2)).reshape(2, -1).any(axis=0)
    return count > 0


def free_distance(trellis: Trellis) -> int:
    weights, n = _weights(trellis), trellis.n_states
    nearest, best, before = np.full(n, np.inf), np.inf, None
    while before is None or not np.array_equal(before, nearest):
        before = nearest
        for step in weights:
            arriving = np.tile(np.append(0, nearest[1:]), 2) + step  # a detour may begin at any step
            arriving[0] = np.inf
            nearest = np.minimum(arriving[::2], arriving[1::2])
            best = min(best, nearest[0])
    return int(best)


def spectrum(trellis: Trellis, free: int, terms: int) -> Spectrum:
    weights, n, size = _weights(trellis), trellis.n_states, free + terms
    wrong = trellis.parities[:, -1:]
    # [paths, bit errors][state][weight so far], for detours that are under way.
    live, found, step = np.zeros((2, n, size)), np.zeros((2, size)), 0
    while step < len(weights) or live.any():
        live[0, 0, 0] = step < len(weights)
        active = np.flatnonzero(live[0].any(axis=1))
        arrived = np.zeros_like(live)
        for registers in (active[active > 0], active + n):
            added = weights[step % len(weights), registers]
            for parity, weight in np.ndindex(2, min(trellis.width + 1, size)):
                # Registers of one parity lead to different states, so each is added once.
                chosen = registers[(added == weight) & (registers & 1 == parity)]
                moved = live[:, chosen % n, : size - weight]
                moved[1] += moved[0] * wrong[chosen]
                arrived[:, chosen >> 1, weight:] += moved
        found += arrived[:, 0]
        arrived[:, 0] = 0
        live, step = arrived, step + 1
    paths, bit_errors = found[:, free:] / len(weights)
    return Spectrum(np.arange(free, size), paths, bit_errors)


def uncoded_error_rate(ebn0_db: ArrayLike) -> Array:
    """Of binary phase-shift keying in white Gaussian noise."""
    from scipy.special import ndtr

    return ndtr(-np.sqrt(2 * 10 ** (np.asarray(ebn0_db, np.float64) / 10)))


def union_bound(detours: Spectrum, rate: float, ebn0_db: ArrayLike, soft: bool) -> Array:
    from scipy.special import bdtrc

    per_symbol, d = np.asarray(ebn0_db, np.float64)[..., None] + 10 * np.log10(rate), detours.distances
    if soft:
        return uncoded_error_rate(per_symbol + 10 * np.log10(d)) @ detours.bit_errors
    flips = uncoded_error_rate(per_symbol)
    return (bdtrc(d // 2, d, flips) + bdtrc((d - 1) // 2, d, flips)) / 2 @ detours.bit_errors  # ties split
