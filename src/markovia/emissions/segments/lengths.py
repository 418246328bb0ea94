"""The M-step of a table of lengths."""

from typing import Literal

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, xlogy

from markovia.data.parameters import Array, normalised
from markovia.emissions.segments.base import survival

LengthForm = Literal["geometric", "gamma", "free"]

N_WEIGHTS = {"geometric": 1, "gamma": 2}  # of n and log n, in the log-probability of the length n


def spread_unfinished(counts: Array, length_probs: Array) -> Array:
    """Counts of segments that were cut short at each length, as expected counts of their whole lengths."""
    lasting, whole = survival(length_probs), np.zeros_like(counts)
    for state, cut in zip(*np.nonzero(counts), strict=True):
        whole[state, cut:] += counts[state, cut] * (length_probs[state, cut:] / lasting[state, cut])
    return whole


def best_lengths(counts: Array, current: Array, form: LengthForm) -> Array:
    """The most likely table, of a form. Zeros stay zeros, and no row gets worse."""
    found = normalised(counts, current)
    if form != "free":
        for row, old in zip(found, current, strict=True):
            shaped = np.zeros_like(row)
            shaped[old > 0] = _shaped(
                row[old > 0], np.flatnonzero(old).astype(np.float64) + 1, N_WEIGHTS[form]
            )
            row[:] = shaped if xlogy(row, shaped).sum() > xlogy(row, old).sum() else old
    return found


def _shaped(shares: Array, lengths: Array, n_weights: int) -> Array:
    features = np.column_stack([lengths / (shares @ lengths), np.log(lengths)])[:, :n_weights]

    def cost(weights: Array) -> tuple[float, Array]:
        logs = log_softmax(features @ weights)
        return -float(shares @ logs), (np.exp(logs) - shares) @ features

    found = minimize(cost, np.array([-1.0, 0.0])[:n_weights], jac=True, method="BFGS", options={"gtol": 1e-8})
    return np.exp(log_softmax(features @ found.x))
