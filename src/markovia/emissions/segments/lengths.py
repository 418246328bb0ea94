"""The M-step of a table of lengths."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, xlogy

from markovia.data.parameters import Array, normalised
from markovia.emissions.segments.base import survival


def spread_unfinished(counts: Array, length_probs: Array) -> Array:
    """Counts of segments that were cut short at each length, as expected counts of their whole lengths."""
    lasting, whole = survival(length_probs), np.zeros_like(counts)
    for state, cut in zip(*np.nonzero(counts), strict=True):
        whole[state, cut:] += counts[state, cut] * (length_probs[state, cut:] / lasting[state, cut])
    return whole


def best_lengths(counts: Array, current: Array, smooth: bool) -> Array:
    """The most likely table, in a gamma's shape if `smooth`. Zeros stay zeros, and no row gets worse."""
    found = normalised(counts, current)
    if smooth:
        for row, old in zip(found, current, strict=True):
            shaped = np.zeros_like(row)
            shaped[old > 0] = _gamma_shaped(row[old > 0], np.flatnonzero(old).astype(np.float64) + 1)
            row[:] = shaped if xlogy(row, shaped).sum() > xlogy(row, old).sum() else old
    return found


def _gamma_shaped(shares: Array, lengths: Array) -> Array:
    features = np.column_stack([lengths / (shares @ lengths), np.log(lengths)])

    def cost(weights: Array) -> tuple[float, Array]:
        logs = log_softmax(features @ weights)
        return -float(shares @ logs), (np.exp(logs) - shares) @ features

    found = minimize(cost, np.array([-1.0, 0.0]), jac=True, method="BFGS", options={"gtol": 1e-8})
    return np.exp(log_softmax(features @ found.x))
