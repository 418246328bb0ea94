"""Starting points for EM: guess each row's state, then estimate the parameters as if the guess were known."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from markovia.chains.markov import MarkovChain
from markovia.data.parameters import Array, normalised
from markovia.emissions.base import Emissions, Labels
from markovia.engine import inference
from markovia.engine.pieces import Batch
from markovia.learn import clustering
from markovia.models.dataset import problem_of
from markovia.priors import Rules

_MOST_ROWS = 50_000
_WINDOW = 500


def uniform_chain(n_states: int) -> MarkovChain:
    return MarkovChain(np.full((n_states, n_states), 1 / n_states))


def _sums(emissions: Emissions, batch: Batch) -> Array:
    statistics = inference.run(
        problem_of(uniform_chain(emissions.n_states), emissions), inference.EXPECT, batch
    ).statistics
    assert statistics is not None
    return statistics.emissions


def _sample_rows(n_rows: int, rng: np.random.Generator) -> NDArray[np.intp]:
    """Stretches from all over the data, if there is more than a guess needs."""
    if n_rows <= _MOST_ROWS:
        return np.arange(n_rows)
    windows = np.sort(rng.choice(n_rows // _WINDOW, _MOST_ROWS // _WINDOW, replace=False))
    return (windows[:, None] * _WINDOW + np.arange(_WINDOW)).ravel()


class Starts:
    """`blank` is the family's model of the data with all states alike. A given `chain` is used as it is."""

    def __init__(
        self, batch: Batch, blank: Emissions, floors: Any, chain: MarkovChain | None, stationary: bool
    ) -> None:
        self._batch, self._blank, self._floors = batch, blank, floors
        self._chain, self._stationary = chain, stationary
        self._pooled: Array | None = None

    def draw(self, count: int, rng: np.random.Generator) -> Iterator[tuple[MarkovChain, Emissions]]:
        n_states, values = self._blank.n_states, self._batch.values
        for attempt in range(count):
            rows = _sample_rows(len(values), rng)
            points = clustering.standardised(self._blank.coordinates(values[rows], rng))
            if self._chain is not None and attempt % 2 == 0 and not self._chain.forgets():
                lengths = np.array([len(values)]) if self._batch.lengths is None else self._batch.lengths
                labels = clustering.guess_stages(lengths, n_states, attempt, rng)[rows]
            else:
                labels = clustering.guess_states(points, n_states, attempt, rng)
            doubt = 10 ** rng.uniform(-3, -0.5)
            estimate = partial(self._estimate, values[rows], doubt)
            emissions = self._blank.guessed(labels, estimate, partial(clustering.subdivide, points, rng=rng))
            yield self._chain or self._chain_from(labels), emissions

    def _estimate(self, values: NDArray[Any], doubt: float, blank: Emissions, labels: Labels) -> Emissions:
        """Each state also gets a little of all the data, since EM never revives what starts at zero."""
        if self._pooled is None:
            self._pooled = _sums(blank, self._batch) / len(self._batch.values)
        sums = _sums(blank, Batch(values, None, np.ascontiguousarray(labels, np.int64)))
        return blank.maximise(sums + doubt * len(values) * self._pooled, Rules(self._floors))

    def _chain_from(self, labels: Labels) -> MarkovChain:
        uniform = uniform_chain(self._blank.n_states)
        counted = normalised(uniform.count(labels, np.array([len(labels)])).moves, uniform.transitions)
        return MarkovChain(
            0.9 * counted + 0.1 * uniform.transitions, start="stationary" if self._stationary else None
        )
