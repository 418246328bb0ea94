"""Running a family's kernels by themselves, with no chain."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from markovia.data.parameters import Array
from markovia.engine.compiler import call, entry_point
from markovia.engine.job import COLLECT, N_FEATURES, N_STATES, SCORE
from markovia.engine.lanes import LANES
from markovia.engine.memory import FloatArray, as_rows, pointer
from markovia.engine.scoring import Scorer, guarded

_BLOCK = 64


@entry_point
def _score_blocks(table: FloatArray, x: FloatArray, out: FloatArray, scratch: FloatArray) -> None:
    n_states, n_features = int(table[N_STATES]), int(table[N_FEATURES])
    length = len(x) // (n_features * LANES)
    for t in range(0, length, _BLOCK):
        values, scores = as_rows(pointer(x)) + t * n_features, as_rows(pointer(out)) + t * n_states
        steps = min(_BLOCK, length - t)
        call(int(table[SCORE]), (pointer(table), values, steps, 1, scores, as_rows(pointer(scratch))))


@entry_point
def _collect_block(
    table: FloatArray, x: FloatArray, weights: FloatArray, sums: FloatArray, scratch: FloatArray
) -> None:
    steps = len(x) // (int(table[N_FEATURES]) * LANES)
    values, shares, spare = as_rows(pointer(x)), as_rows(pointer(weights)), as_rows(pointer(scratch))
    call(int(table[COLLECT]), (pointer(table), values, steps, 1, shares, pointer(sums), spare))


def _in_lanes(rows: NDArray[Any], padding: float) -> Array:
    padded = np.full((-(-len(rows) // LANES) * LANES, rows.shape[1]), padding)
    padded[: len(rows)] = rows
    return padded.reshape(-1, LANES, rows.shape[1]).mT.ravel()


def _scratch(scorer: Scorer, steps: int) -> Array:
    return np.empty((steps * scorer.scratch_per_step + scorer.scratch + 1) * LANES)


def log_scores(scorer: Scorer, values: NDArray[Any]) -> Array:
    """(T, N), for encoded values that are known to be inside the support."""
    n_states, x = int(scorer.table[N_STATES]), _in_lanes(values, np.nan)
    out = np.empty((-(-len(values) // LANES), n_states, LANES))
    with guarded(scorer.guards):
        _score_blocks()(scorer.table, x, out.ravel(), _scratch(scorer, _BLOCK))
    return out.mT.reshape(-1, n_states)[: len(values)]


def collect(scorer: Scorer, values: NDArray[Any], weights: Array) -> Array:
    """The sums of a few rows, which have these (T, N) weights."""
    sums, scratch = np.zeros(scorer.n_statistics), _scratch(scorer, len(values))
    with guarded(scorer.guards):
        _collect_block()(scorer.table, _in_lanes(values, np.nan), _in_lanes(weights, 0.0), sums, scratch)
    return sums
