"""Running a family's `score` kernel by itself, with no chain."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from markovia.data.parameters import Array
from markovia.engine.compiler import call, entry_point
from markovia.engine.job import N_FEATURES, N_STATES, SCORE
from markovia.engine.lanes import LANES
from markovia.engine.memory import FloatArray, as_rows, pointer
from markovia.engine.problem import Scorer

_BLOCK = 64


@entry_point
def _score_blocks(
    table: FloatArray, x: FloatArray, missing: int, out: FloatArray, scratch: FloatArray
) -> None:
    n_states, n_features = int(table[N_STATES]), int(table[N_FEATURES])
    length = len(x) // (n_features * LANES)
    for t in range(0, length, _BLOCK):
        values, scores = as_rows(pointer(x)) + t * n_features, as_rows(pointer(out)) + t * n_states
        steps = min(_BLOCK, length - t)
        call(int(table[SCORE]), (pointer(table), values, steps, missing, scores, as_rows(pointer(scratch))))


def log_scores(scorer: Scorer, values: NDArray[Any]) -> Array:
    """(T, N), for encoded values that are known to be inside the support."""
    n_states = int(scorer.table[N_STATES])
    padded = np.pad(values.astype(np.float64), ((0, -len(values) % LANES), (0, 0)), mode="edge")
    x = np.ascontiguousarray(padded.reshape(-1, LANES, scorer.n_features).mT)
    out = np.empty((len(x), n_states, LANES))
    scratch = np.empty((_BLOCK * scorer.scratch_per_step + scorer.scratch + 1) * LANES)
    _score_blocks()(scorer.table, x.ravel(), int(np.isnan(x).any()), out.ravel(), scratch)
    return out.mT.reshape(-1, n_states)[: len(values)]
