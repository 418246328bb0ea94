"""The M-step for a chain that starts from its stationary distribution.

The start then depends on the transitions, so normalising the counts can lower the likelihood.
"""

import numpy as np
from scipy.special import xlogy

from markovia.chains.structure import stationary_rows
from markovia.data.parameters import Array, normalised

_ROUNDS = 5
_STEP_SIZES = 0.5 ** np.arange(12)


def improve_transitions(transitions: Array, start: Array, starts: Array, moves: Array) -> Array:
    """Raise sum(moves * log A) + sum(starts * log stationary(A)), or return `transitions` unchanged."""
    value = xlogy(moves, transitions).sum() + xlogy(starts, start).sum()
    for _ in range(_ROUNDS):
        # The second term's slope in A[i, j] is start[i] * pull[j], through the fundamental matrix. Rows sum
        # to one, so a constant may be taken off `pull` to keep the update positive.
        fundamental = np.eye(len(start)) - transitions + start
        pull = np.linalg.lstsq(fundamental, starts / np.maximum(start, 1e-300), rcond=None)[0]
        target = normalised(moves + transitions * np.outer(start, pull - pull.min()), transitions)
        for size in _STEP_SIZES:
            candidate = size * target + (1 - size) * transitions
            rows = stationary_rows(candidate, None)
            gain = xlogy(moves, candidate).sum() + xlogy(starts, rows[0]).sum() - value
            if len(rows) == 1 and gain >= 0:
                break
        else:
            break
        transitions, start, value = candidate, rows[0], value + gain
        if gain < 1e-10:
            break
    return transitions
