"""P(tag | spelling): a logistic regression, learned from the rarer words."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy import optimize, sparse, special

from markovia.apps.tagging.counts import Indices
from markovia.apps.tagging.keys import Table
from markovia.apps.tagging.spelling import Forms, Spelling
from markovia.data.parameters import Array

STEPS = 50

_RARE = 30  # occurrences, up to which a word is like an unknown one
_MOST_WORDS = 100_000
_PENALTY = 0.3
_COMMON = 20  # words with a feature, from which it also has weights for tags that it never came with


def _design(rows: Indices, columns: Indices, shape: tuple[int, int]) -> sparse.coo_array:
    kept = columns >= 0
    return sparse.coo_array((np.ones(kept.sum()), (rows[kept], columns[kept])), shape=shape)


class Guesser:
    """`weights` is what `fit_guesser` gave for these known words and their counts."""

    def __init__(self, known: Forms, counts: Array, weights: Array) -> None:
        features, columns = np.unique(weights[0].astype(np.int64), return_inverse=True)
        self._spelling, self._features = Spelling(known, counts), Table(features)
        self._weights = np.zeros((len(features), counts.shape[1]))
        self._weights[columns, weights[1].astype(np.int64)] = weights[2]

    def probs(self, forms: Forms) -> Array:
        rows, keys = self._spelling.features(forms)
        x = _design(rows, self._features.first(keys), (len(forms.cases), len(self._weights)))
        return special.softmax(x @ self._weights, axis=1)


def fit_guesser(words: Sequence[str], counts: Array, advance: Callable[[], None]) -> Array:
    """A row each of features' keys, tags and weights. Each word counts once, however common."""
    spelling, totals = Spelling(Forms(words), counts), counts.sum(axis=1)
    rare = np.flatnonzero(totals <= max(_RARE, np.median(totals)))
    rare = rare[:: -(-len(rare) // _MOST_WORDS)]
    rows, keys = spelling.features(Forms([words[row] for row in rare.tolist()]))
    features, times = np.unique(keys, return_counts=True)
    features = features[times >= min(2, len(rare))]
    x = _design(rows, Table(features).first(keys), (len(rare), len(features))).tocsr()
    transposed, uses = x.T.tocsr(), x.sum(axis=0)
    together = transposed @ (counts[rare] / totals[rare, None])
    free = np.flatnonzero((together > 0) | (uses[:, None] >= _COMMON))
    weights, observed = np.zeros(together.shape), together.ravel()[free]
    # Steps are taken in units of each weight's rough curvature, without which the rare features lag.
    units = (_PENALTY + 0.1 * observed + 0.002 * uses[free // counts.shape[1]]) ** -0.5

    def loss(scaled: Array) -> tuple[float, Array]:
        values = weights.ravel()[free] = scaled * units
        logs = special.log_softmax(scores := x @ weights, axis=1)
        slopes = (transposed @ np.exp(logs)).ravel()[free] - observed + _PENALTY * values
        return (scores - logs)[:, 0].sum() + (_PENALTY / 2 * values - observed) @ values, slopes * units

    found = optimize.minimize(
        loss,
        np.zeros(len(free)),
        jac=True,
        method="L-BFGS-B",
        callback=lambda _: advance(),
        options={"maxiter": STEPS, "maxcor": 5},
    )
    columns, tags = np.divmod(free, counts.shape[1])
    return np.vstack([features[columns], tags, np.round(found.x * units, 3)])
