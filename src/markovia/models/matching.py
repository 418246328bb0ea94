"""Which state of one model is which state of another."""

from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from markovia.data.parameters import Array
from markovia.data.sequences import Data, Observations
from markovia.engine import inference
from markovia.errors import DataError, ModelError
from markovia.models.dataset import Dataset
from markovia.models.hmm import HMM

_MOST_PAIRS = 10**6
_DRAWS = 128  # from each state
_IMPOSSIBLE = 100.0  # stands for the log-ratio at a value that only one of two states can emit


@dataclass(frozen=True, eq=False)
class StateMatch:
    """`states[k]` is the other model's match for the reference's state k, or -1 if it has too few states."""

    states: NDArray[np.intp]
    distances: Array  # [reference's state, other's state]; 0 for states that are alike
    _reference: HMM = field(repr=False)
    _other: HMM = field(repr=False)

    @property
    def model(self) -> HMM:
        """The other model, with its states in the reference's order and under the reference's names."""
        if self._other.n_states != self._reference.n_states:
            sizes = f"{self._reference.n_states} and {self._other.n_states}"
            raise ModelError(f"the models have {sizes} states, so one cannot take the other's order")
        chain = self._other.chain.reordered(self.states)
        if not chain.wide_labels:  # joint states are named by their members'
            chain = chain.replace(state_names=self._reference.state_names)
        return self._other.replace(chain=chain, emissions=self._other.emissions.reordered(self.states))


def match_states(
    reference: HMM, other: HMM, x: Data = None, *, lengths: Any = None, by: Any = None, inputs: Any = None
) -> StateMatch:
    """Pair two models' states so that the total distance is least.

    Without data, states are close if they emit alike and last about as long. With `x`, they are close if they
    explain the same rows, which also serves for models of different columns.
    """
    for name, model in (("reference", reference), ("other", other)):
        if not isinstance(model, HMM):
            raise ModelError(f"{name} must be an HMM, such as fit.model, not {type(model).__name__}")
    if reference.n_states * other.n_states > _MOST_PAIRS:
        raise ModelError(f"matching compares every pair of states, and at most {_MOST_PAIRS:,} pairs")
    if x is None and (reference.emissions.conditional or other.emissions.conditional):
        raise ModelError("states that depend on lags or inputs are matched by the rows they explain; give x")
    if x is None:
        distances = _emission_distances(reference, other) + _emission_distances(other, reference).T
        with suppress(ModelError):  # not every chain has dwell times
            distances += np.abs(1 / reference.chain.dwell_times()[:, None] - 1 / other.chain.dwell_times())
    else:
        ours, theirs = (
            model._read(x, lengths, by, None, inputs if model.reads_inputs else None)
            for model in (reference, other)
        )
        return match_on(reference, ours, other, theirs)
    return _matched(reference, other, distances)


def match_on(reference: HMM, data: Dataset, other: HMM, other_data: Dataset) -> StateMatch:
    """By the rows that the states explain, as each model encodes them."""
    ours = data.explain(reference._solver, inference.SMOOTH)[1].output
    theirs = other_data.explain(other._solver, inference.SMOOTH)[1].output
    squares = (ours**2).sum(axis=0)[:, None] + (theirs**2).sum(axis=0) - 2 * ours.T @ theirs
    return _matched(reference, other, np.maximum(squares, 0) / len(ours))


def _matched(reference: HMM, other: HMM, distances: Array) -> StateMatch:
    from scipy.optimize import linear_sum_assignment

    ours, theirs = (getattr(m.chain, "start", np.zeros(m.n_states)) for m in (reference, other))
    # States that nothing else tells apart go by their start probability, and then stay in place.
    ties = 1e-9 * np.abs(ours[:, None] - theirs) - 1e-12 * np.eye(*distances.shape)
    rows, matches = linear_sum_assignment(distances + ties)
    states = np.full(reference.n_states, -1)
    states[rows] = matches
    return StateMatch(states, distances, reference, other)


def _emission_distances(source: HMM, other: HMM) -> Array:
    """The mean absolute log-ratio of two states' densities, over fixed draws from the first.

    Unlike a distance between parameters, this has no units, and compares different families.
    """
    n = source.n_states
    values = source.emissions.sample(np.repeat(np.arange(n), _DRAWS), np.random.default_rng(0))
    own = _log_densities(source, values).reshape(n, _DRAWS, n)[np.arange(n), :, np.arange(n)]
    if source.columns and other.columns and set(source.columns) == set(other.columns):
        values = values[:, [source.columns.index(name) for name in other.columns]]
    try:
        theirs = _log_densities(other, values).reshape(n, _DRAWS, -1)
    except DataError as error:
        cause = f"the models emit different values ({error.cause})"
        raise ModelError(
            f"{cause}; give data that both can read, to match by the rows they explain"
        ) from None
    with np.errstate(invalid="ignore"):
        ratios = np.abs(own[:, :, None] - theirs)
    return np.where(np.isfinite(ratios), ratios, _IMPOSSIBLE).mean(axis=1)


def _log_densities(model: HMM, values: NDArray[Any]) -> Array:
    data = Dataset(Observations(values), model.emissions)
    data.check()
    return model.emissions.log_scores(data.batch.values)
