"""Bit error rates, from random messages sent as ±1 through white Gaussian noise."""

import itertools
from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from markovia.apps.codes.code import Code
from markovia.apps.codes.distances import uncoded_error_rate
from markovia.apps.codes.framing import LONGEST_BLOCK
from markovia.data.parameters import whole_number
from markovia.engine.threads import thread_count
from markovia.errors import ModelError
from markovia.progress import counter

Counts = NDArray[np.int64]

_LARGEST_DB = 100

_BATCH_WORK = 1 << 24  # bits times states, of at least 64
_FIRST_BLOCKS = 32


class ErrorRate(NamedTuple):
    """One point of a curve. `low` and `high` bound a 95% interval."""

    ebn0_db: float
    bits: int
    errors: int
    rate: float
    low: float
    high: float
    blocks: int
    block_errors: int
    uncoded: float
    union_bound: float
    soft: bool


def simulate(
    code: Code,
    ebn0_db: ArrayLike,
    *,
    soft: bool = True,
    block: int = 1000,
    errors: int = 200,
    max_bits: int = 10_000_000,
    seed: int = 0,
    progress: bool | None = None,
) -> list[ErrorRate]:
    """At each Eb/N0, send blocks until `errors` bits are wrong or `max_bits` are sent.

    Eb goes by the code's rate without the tail. A point depends on neither the others nor the threads.
    """
    levels = np.ravel(ebn0_db)
    if levels.dtype.kind not in "iuf" or not levels.size or not (np.abs(levels) <= _LARGEST_DB).all():
        raise ModelError(f"ebn0_db must be numbers of decibels between -{_LARGEST_DB} and {_LARGEST_DB}")
    block, errors = whole_number("block", block, 1), whole_number("errors", errors, 1)
    n_blocks, seed = whole_number("max_bits", max_bits, 1) // block, whole_number("seed", seed, 0)
    if block > LONGEST_BLOCK or not n_blocks:
        raise ModelError(f"block is {block:,}, but may not pass max_bits or {LONGEST_BLOCK:,}")
    points = []
    with counter("Simulating", None, progress) as advance:
        for level in levels.astype(np.float64).tolist():
            sent, total, wrong = 0, 0, []
            with closing(_batches(code, level, soft, block, n_blocks, seed)) as batches:
                for counts in batches:
                    sent, total = sent + len(counts), total + int(counts.sum())
                    wrong.append(counts[counts > 0])
                    advance(f"{level:g} dB: {total:,} errors in {sent * block:,} bits")
                    if total >= errors and sent >= _FIRST_BLOCKS:
                        break
            bursts, bits = np.concatenate(wrong), sent * block
            low, high = (min(count / bits, 1.0) for count in interval(bursts, sent, code.constraint_length))
            curves = float(uncoded_error_rate(level)), float(code.union_bound(level, soft=soft))
            points.append(
                ErrorRate(level, bits, total, total / bits, low, high, sent, len(bursts), *curves, soft)
            )
    return points


def _sizes(n_blocks: int, most: int) -> Iterator[int]:
    """Batches start small, since a noisy channel needs few blocks."""
    size = _FIRST_BLOCKS
    while n_blocks:
        size = min(size, most, n_blocks)
        yield size
        n_blocks, size = n_blocks - size, 2 * size


def _batches(
    code: Code, level: float, soft: bool, block: int, n_blocks: int, seed: int
) -> Generator[Counts, None, None]:
    """Each block's bit errors, in order. Threads work a few batches ahead."""
    spread = np.float32((2 * float(code.rate) * 10 ** (level / 10)) ** -0.5)

    def send(index: int, size: int) -> Counts:
        rng = np.random.default_rng([seed, int(np.float64(level).view(np.uint64)), index])
        bits = np.unpackbits(rng.integers(256, size=(size, -(-block // 8)), dtype=np.uint8), 1, block)
        coded = code.encode(bits)
        signal = rng.standard_normal(coded.shape, np.float32)
        signal *= spread
        signal += 1 - 2 * coded.view(np.int8)
        return np.count_nonzero(code.decode(signal if soft else signal < 0, soft=soft) != bits, axis=1)

    most = max(_BATCH_WORK // (block * max(code.trellis.n_states, 64)), 1)
    tasks, ahead = enumerate(_sizes(n_blocks, most if most < 8 else most // 8 * 8)), thread_count()
    yield send(*next(tasks))  # alone, since it may compile, and is often enough
    with ThreadPoolExecutor(ahead) as pool:
        pending = deque(pool.submit(send, *task) for task in itertools.islice(tasks, ahead))
        while pending:
            yield pending.popleft().result()
            pending.extend(pool.submit(send, *task) for task in itertools.islice(tasks, 1))


def interval(bursts: Counts, n_blocks: int, typical: int) -> tuple[float, float]:
    """A 95% interval for the expected bit errors, from the count in each block that had any.

    Errors come in bursts, so blocks are the independent trials and not bits. The total is taken for a gamma
    variable with the blocks' variance. The upper end allows for one more burst, as large as the largest seen
    and at least `typical`, which keeps it honest when there are few or none.
    """
    from scipy.special import gammaincinv

    def quantile(mean: float, variance: float, level: float) -> float:
        return float(gammaincinv(mean**2 / variance, level) * variance / mean) if variance > 0 else mean

    total = float(bursts.sum())
    centre = total / n_blocks if n_blocks >= _FIRST_BLOCKS else 0.0  # fewer say too little of their spread
    variance, unseen = float(bursts @ bursts) - total * centre, max(bursts.max(initial=0) - centre, typical)
    return quantile(total, variance, 0.025), quantile(total + unseen, variance + unseen**2, 0.975)
