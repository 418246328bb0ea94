"""Compiled scorers, and the one that joins a graph's emissions and edge scores into one row of scores."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from markovia.engine.compiler import Kernel, call, inline
from markovia.engine.job import COLLECT, N_FEATURES, N_STATES, PARAMETERS, SCORE
from markovia.engine.layout import copy, fill
from markovia.engine.memory import Floats, Rows, as_ints, read_record
from markovia.engine.roles import Indices

# A kernel written in Python cannot raise through compiled code. Its guard, around the run, does so for it.
Guards = tuple[Callable[[], AbstractContextManager[None]], ...]


class Scorer(NamedTuple):
    """An emission family, or a chain's edge scores, compiled."""

    table: NDArray[np.float64]  # kernel addresses and sizes (see `job`), then the parameters
    support: NDArray[np.float64]  # flat (features, 3): lowest, highest, largest distance from a whole number
    n_features: int
    n_statistics: int
    scratch_per_step: int  # vectors
    scratch: int
    cycles: int  # roughly, to score one step of eight lanes
    guards: Guards = ()


@contextmanager
def guarded(guards: Guards) -> Iterator[None]:
    with ExitStack() as stack:
        for guard in dict.fromkeys(guards):
            stack.enter_context(guard())
        yield


class Part(NamedTuple):
    """A scorer that reads from `column` on, and whose `chosen` scores fill the row from `place` on."""

    scorer: Scorer
    column: int
    chosen: Indices
    place: int


class _Header(NamedTuple):
    """A part of the table, whose parameters are the number of parts, then [header][chosen][table]..."""

    column: int
    n_chosen: int
    place: int
    sums: int  # where its statistics begin
    size: int  # floats up to the next header


_HEADER = len(_Header._fields)


@inline
def _columns(x: Rows, steps: int, width: int, first: int, count: int, spare: Rows) -> Rows:
    if count == width:
        return x
    for t in range(steps):
        copy(x + (t * width + first), spare + t * count, count)
    return spare


def _score(table: Floats, x: Rows, steps: int, missing: int, out: Rows, scratch: Rows) -> None:
    pitch, width, part = int(table[N_STATES]), int(table[N_FEATURES]), table + (PARAMETERS + 1)
    for _ in range(int(table[PARAMETERS])):
        header, chosen = read_record(as_ints(part), _Header), as_ints(part + _HEADER)
        inner = part + (_HEADER + header.n_chosen)
        n_inner, n_features = int(inner[N_STATES]), int(inner[N_FEATURES])
        own = _columns(x, steps, width, header.column, n_features, scratch + steps * n_inner)
        call(
            int(inner[SCORE]), (inner, own, steps, missing, scratch, scratch + steps * (n_inner + n_features))
        )
        for t in range(steps):
            scores, row = scratch + t * n_inner, out + (t * pitch + header.place)
            for k in range(header.n_chosen):
                row[k] = scores[chosen[k]]
        part = part + header.size


def _collect(
    table: Floats, x: Rows, steps: int, missing: int, weights: Rows, sums: Floats, scratch: Rows
) -> None:
    pitch, width, part = int(table[N_STATES]), int(table[N_FEATURES]), table + (PARAMETERS + 1)
    for _ in range(int(table[PARAMETERS])):
        header, chosen = read_record(as_ints(part), _Header), as_ints(part + _HEADER)
        inner = part + (_HEADER + header.n_chosen)
        n_inner, n_features = int(inner[N_STATES]), int(inner[N_FEATURES])
        fill(scratch, steps * n_inner, 0.0)
        for k in range(header.n_chosen):  # steps inside, so that one sum does not wait for the one before
            pooled, row = scratch + chosen[k], weights + (header.place + k)
            for t in range(steps):
                pooled[t * n_inner] += row[t * pitch]
        own = _columns(x, steps, width, header.column, n_features, scratch + steps * n_inner)
        spare = scratch + steps * (n_inner + n_features)
        call(int(inner[COLLECT]), (inner, own, steps, missing, scratch, sums + header.sums, spare))
        part = part + header.size


_SCORE, _COLLECT = Kernel(_score), Kernel(_collect)


def joined(parts: Sequence[Part], n_columns: int, collecting: bool) -> Scorer:
    """One scorer for rows of `n_columns`. Its statistics are the parts', in order."""
    n_scores, n_statistics = parts[-1].place + len(parts[-1].chosen), 0
    addresses = [_SCORE.address, _COLLECT.address if collecting else 0]
    tables = [np.array([*addresses, n_scores, n_columns, len(parts)], np.float64)]
    support = np.tile([-np.inf, np.inf, 1.0], (n_columns, 1))
    for scorer, column, chosen, place in parts:
        header = _Header(column, len(chosen), place, n_statistics, _HEADER + len(chosen) + len(scorer.table))
        tables += [np.concatenate([header, chosen], dtype=np.int64).view(np.float64), scorer.table]
        n_statistics += scorer.n_statistics
        shared, own = support[column : column + scorer.n_features], scorer.support.reshape(-1, 3)
        shared[:, 0], shared[:, 1:] = (
            np.maximum(shared[:, 0], own[:, 0]),
            np.minimum(shared[:, 1:], own[:, 1:]),
        )
    scorers = [part.scorer for part in parts]
    return Scorer(
        np.concatenate(tables),
        support.ravel(),
        n_columns,
        n_statistics,
        max(int(s.table[N_STATES]) + s.n_features + s.scratch_per_step for s in scorers),
        max(s.scratch for s in scorers),
        sum(s.cycles for s in scorers) + n_scores,
        sum((s.guards for s in scorers), ()),
    )
