"""Viterbi and BCJR on blocks of one length, through the engine."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from markovia.apps.codes.polynomials import Bits, oldest_first
from markovia.apps.codes.received import Values
from markovia.apps.codes.trellis import Trellis, over_registers, over_states
from markovia.engine import inference
from markovia.engine.job import Request
from markovia.engine.pieces import Batch
from markovia.engine.problem import Problem
from markovia.errors import ImpossibleSequenceError

Array = NDArray[np.float64]

LARGEST_LLR = 300.0  # the engine keeps every digit of a probability down to e^-300
_GROUP_VALUES = 1 << 22


def groups(n_blocks: int, size: int) -> Iterator[slice]:
    """As many blocks of `size` values at a time as keep the working memory modest."""
    count = max(_GROUP_VALUES // size, 1)
    return (slice(first, first + count) for first in range(0, n_blocks, count))


def run(problem: Problem, request: Request, rows: Values) -> inference.Outcome:
    n_blocks, length, width = rows.shape
    lengths = np.full(n_blocks, length) if n_blocks > 1 else None
    return inference.run(problem, request, Batch(np.ascontiguousarray(rows.reshape(-1, width)), lengths))


def require_possible(scores: Array, first_block: int = 0) -> None:
    if not (scores > -np.inf).all():
        raise ImpossibleSequenceError(
            f"no codeword agrees with all the infinite values in block {first_block + scores.argmin()}"
        )


def best_paths(
    trellis: Trellis, rows: Values, opens_at_zero: bool, closes_at_zero: bool
) -> tuple[Bits, Array]:
    """The (blocks, memory + steps) bits that most likely entered the register, and each block's score."""
    (n_blocks, steps, width), memory = rows.shape, trellis.memory
    # Two steps to an edge halve what the engine must remember. With more outputs, scoring them eats the gain.
    stride = 2 if width == 2 and memory > 1 and opens_at_zero else 1
    lead = steps % stride
    problem = over_states(trellis, stride, opens_at_zero, closes_at_zero)
    scores, path, _ = run(problem, inference.VITERBI, by_edge(trellis, rows, stride))
    states = path.astype(np.uint16).reshape(n_blocks, -1)
    entered = np.empty((n_blocks, memory + lead + steps), np.uint8)
    entered[:, :memory] = oldest_first(states[:, 0], memory)
    for step in range(stride):
        entered[:, memory + step :: stride] = states[:, 1:] >> (memory - stride + step) & 1
    return entered[:, lead:], scores


def by_edge(trellis: Trellis, rows: Values, stride: int) -> Values:
    """`stride` steps to a row, and a last row of zeros for the state in which the last edge ends.

    An odd block gets a first step that is certain to stay in state 0.
    """
    n_blocks, steps, width = rows.shape
    lead = steps % stride
    padded = np.zeros((n_blocks, lead + steps + stride, width), np.result_type(rows, np.float32))
    padded[:, :lead] = np.where(trellis.inverted, -np.inf, np.inf)
    padded[:, lead : lead + steps] = rows
    return padded.reshape(n_blocks, -1, stride * width)


def bit_probs(trellis: Trellis, rows: Values, closes_at_zero: bool, coded: bool) -> tuple[Array, Array]:
    """The (blocks, steps, bits, 2) posteriors of a 0 and a 1, and each block's log-likelihood."""
    totals, probs, _ = run(over_registers(trellis, closes_at_zero, coded), inference.SMOOTH, rows)
    probs[np.repeat(totals == -np.inf, rows.shape[1])] = 0
    return probs.reshape(*rows.shape[:2], -1, 2), totals


def log_ratios(probs: Array) -> Array:
    with np.errstate(divide="ignore", over="ignore"):
        return np.log(probs[..., 0] / probs[..., 1]).clip(-LARGEST_LLR, LARGEST_LLR)
