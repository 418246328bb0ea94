"""Data that a model could have produced in place of the user's, for checks and bootstraps."""

import numpy as np
from numpy.typing import NDArray

from markovia.chains.base import Chain
from markovia.data.sequences import Observations
from markovia.errors import ModelError
from markovia.models.dataset import Dataset
from markovia.models.hmm import HMM

Indices = NDArray[np.int64]


def simulate_like(
    hmm: HMM, data: Dataset, rng: np.random.Generator, copies: int = 1
) -> tuple[Observations, Indices, Indices]:
    """Sequences with the lengths and gaps of `data`, their states, and the row that each row stands for.

    A chain with end probabilities draws its own lengths, and each row then stands for a random one.
    """
    lengths, n_rows = np.tile(data.observations.sequence_lengths(), copies), len(data.batch.values)
    chain, inputs = hmm.chain, data.observations.inputs
    if not chain.can_end:
        rows = np.tile(np.arange(n_rows), copies)
        inputs = inputs and inputs.take(rows)
        states = _paths(chain, lengths, rng, inputs)
    elif inputs is None:
        states, lengths = chain.walk(None, len(lengths), rng, None)
        rows = rng.integers(n_rows, size=len(states))
    else:
        raise ModelError("a model that ends by itself and reads inputs cannot simulate data like these")
    values = hmm.emissions.simulate(states, lengths, rng, inputs)
    if (gaps := np.isnan(data.observed)).any():
        values = values.astype(np.float64 if values.dtype.kind == "f" else object)
        values[gaps[rows]] = np.nan
    observations = Observations(values, data.observations.columns)
    observations.lengths = lengths if len(lengths) > 1 or data.batch.lengths is not None else None
    observations.inputs = inputs
    return observations, states, rows


def _paths(chain: Chain, lengths: Indices, rng: np.random.Generator, inputs: Observations | None) -> Indices:
    """Sequences within a factor of two in length are drawn together, and cut short."""
    states, sizes = np.empty(lengths.sum(), np.int64), np.frexp(lengths)[1]
    for size in np.unique(sizes):
        wanted, firsts = lengths[sizes == size, None], (np.cumsum(lengths) - lengths)[sizes == size, None]
        steps = np.arange(wanted.max())
        padded = inputs and inputs.take((firsts + np.minimum(steps, wanted - 1)).ravel())
        drawn, _ = chain.walk(len(steps), len(wanted), rng, padded)
        states[np.repeat(sizes == size, lengths)] = drawn[(steps < wanted).ravel()]
    return states
