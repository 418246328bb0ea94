"""From the models' scores to probabilities that can be believed.

An HMM takes neighbouring rows for independent evidence, so its likelihood ratios are far too sure.
Here a class's odds fall as a power of its score's gap from the best, by a curve fitted to held-out sequences.
"""

import numpy as np
from scipy import optimize, special

from markovia.apps.classify.cases import Indices
from markovia.data.parameters import Array

_USUAL = np.array([1.5, -1.0])  # the logs of the curve's two numbers


def log_probabilities(scores: Array, curve: Array, counts: Array) -> Array:
    """(sequences, classes). `curve` is the power and the gap at which it sets in; `counts` give the prior."""
    gaps = scores.max(axis=1, keepdims=True) - scores
    return special.log_softmax(np.log(counts) - curve[0] * np.log1p(gaps / curve[1]), axis=1)


def calibrate(scores: Array, classes: Indices, counts: Array) -> tuple[Array, float]:
    """The curve that predicts the classes best, and its loss.

    Each target leaves one part in n + 2 to the other classes, as n successes do not prove certainty.
    """
    n, n_classes = scores.shape
    doubt = 1 / (n + 2)
    targets = np.where(classes[:, None] == np.arange(n_classes), 1 - doubt, doubt / (n_classes - 1))

    def loss(logs: Array) -> float:
        # Where no held-out sequence is a near thing, the data leave the curve open, and the prior settles it.
        prior = ((logs - _USUAL) ** 2).sum() / 2
        return float(prior - (targets * log_probabilities(scores, np.exp(logs), counts)).sum()) / n

    best = optimize.minimize(loss, _USUAL, bounds=[(-8, 8)] * 2)
    return np.exp(best.x), float(best.fun)


def margin(scores: Array) -> float:
    """The usual lead of the best class over the next, which puts different designs' scores on one scale."""
    ranked = np.sort(scores, axis=1)
    return max(float(np.median(ranked[:, -1] - ranked[:, -2])), 1e-9)
