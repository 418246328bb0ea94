"""Blocks that end in the state in which they began, decoded exactly.

The code is linear, so the codewords through one state are those from 0 to 0, plus any one that goes through
it. Flipping the received signs by that one turns each state's case into a terminated block.
"""

import numpy as np
from numpy.typing import NDArray

from markovia.apps.codes.blocks import Array, best_paths, bit_probs, by_edge, groups, run
from markovia.apps.codes.polynomials import Bits, divide, multiply, oldest_first
from markovia.apps.codes.received import Values, flipped
from markovia.apps.codes.trellis import Trellis, over_states
from markovia.engine.job import Request
from markovia.errors import DataError

_LAST_SCORES = Request(decodes=True, last=True)
_MOST_WORK = 1 << 32  # states squared, times steps, for one block's ratios


def _around(entered: Bits, memory: int) -> Bits:
    """The bits, after the history that makes a circle of them."""
    return np.concatenate([entered[:, np.arange(-memory, 0) % entered.shape[1]], entered], axis=1)


def circulation(trellis: Trellis, steps: int) -> NDArray[np.int64]:
    """The state to start in, by the state in which the message would leave a register that started at 0."""
    states = np.arange(trellis.n_states)
    jump = (states + trellis.n_states * trellis.parities[states, -1].astype(np.int64)) >> 1  # on a message 0
    drifted = states
    for place in range(steps.bit_length()):
        drifted, jump = jump[drifted] if steps >> place & 1 else drifted, jump[jump]
    if (drifted == states)[1:].any():
        raise DataError(
            f"with the feedback {trellis.feedback:o}, not every message of {steps:,} bits has a tail-biting "
            "codeword; choose another length of block, or terminate it"
        )
    return np.argsort(drifted ^ states)


def entering(trellis: Trellis, bits: Bits) -> Bits:
    memory = trellis.memory
    if not trellis.recursive:
        return _around(bits, memory)
    from_zero = divide(bits, trellis.feedback, np.zeros((len(bits), memory), np.uint8))
    starts = circulation(trellis, bits.shape[1])[from_zero[:, -memory:] @ (1 << np.arange(memory))]
    return divide(bits, trellis.feedback, oldest_first(starts, memory))


def _through(endings: NDArray[np.int64], steps: int, memory: int) -> Bits:
    """Circles that are zero but for their last bits: a state's worth, or all of a shorter block."""
    entered, count = np.zeros((len(endings), steps), np.uint8), min(steps, memory)
    entered[:, -count:] = oldest_first(endings, count)
    return _around(entered, memory)


def best_circles(trellis: Trellis, rows: Values) -> tuple[Bits, Array]:
    """Like `best_paths`. The best path into a state from anywhere bounds its circles, so few are tried."""
    n_blocks, steps, memory = len(rows), rows.shape[1], trellis.memory
    best, entered = np.full(n_blocks, -np.inf), np.zeros((n_blocks, memory + steps), np.uint8)
    totals, last, _ = run(over_states(trellis, 1, False, False), _LAST_SCORES, by_edge(trellis, rows, 1))
    bounds = last.reshape(n_blocks, 1 << min(steps, memory), -1).max(axis=2)
    with np.errstate(invalid="ignore"):  # an impossible block gets NaN, and no state is tried
        bounds += (totals - bounds.max(axis=1))[:, None]
    order = np.argsort(-bounds, axis=1, kind="stable")
    bounds, first = np.take_along_axis(bounds, order, axis=1), 0
    while (promising := bounds[:, first : 2 * first + 1] > best[:, None] * (1 - 1e-13)).any():
        owners, ranks = np.nonzero(promising)
        for part in groups(len(owners), rows[0].size):
            own = owners[part]
            circles = _through(order[own, first + ranks[part]], steps, memory)
            moved = flipped(rows[own], multiply(circles, trellis.generators, memory))
            found, scores = best_paths(trellis, moved, True, True)
            np.maximum.at(best, own, scores)
            wins = scores == best[own]
            entered[own[wins]] = (found ^ circles)[wins]
        first = 2 * first + 1
    return entered, best


def circle_probs(trellis: Trellis, rows: Values, coded: bool) -> tuple[Array, Array]:
    """Like `bit_probs`, but not normalised: a sum over every state."""
    (n_blocks, steps, _), memory = rows.shape, trellis.memory
    n_endings = 1 << min(steps, memory)
    if n_endings * trellis.n_states * steps > _MOST_WORK:
        longest = max(_MOST_WORK // trellis.n_states**2, 1)
        raise DataError(
            f"ratios for a tail-biting block take a pass for each of {trellis.n_states:,} states, so this "
            f"code's blocks may have at most {longest:,} bits, not {steps:,}"
        )
    sums, peak = np.zeros((n_blocks, steps, trellis.width if coded else 1, 2)), np.full(n_blocks, -np.inf)
    for part in groups(n_endings, 2 * rows.size):
        circles = _through(np.arange(n_endings)[part], steps, memory)
        flips = multiply(circles, [*trellis.generators, trellis.feedback], memory)
        moved = rows * (1 - 2 * flips.view(np.int8))[:, None]
        probs, totals = bit_probs(trellis, moved.reshape(-1, *rows.shape[1:]), True, coded)
        probs, totals = probs.reshape(-1, *sums.shape), totals.reshape(-1, n_blocks)
        swapped = (flips[..., :-1] if coded else flips[..., -1:])[:, None, ..., None]
        probs = np.where(swapped, probs[..., ::-1], probs)
        before, peak = peak, np.maximum(peak, totals.max(axis=0))
        base = np.where(peak > -np.inf, peak, 0)
        sums *= np.exp(before - base)[:, None, None, None]
        sums += np.einsum("sb,sb...->b...", np.exp(totals - base), probs)
    return sums, peak
